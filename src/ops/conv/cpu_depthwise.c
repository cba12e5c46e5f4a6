/* One filter for each channel, with the channels last. As products, those would have one column
 * each. So the filters are turned, and the lanes of a vector take neighbouring channels. */
#include "ops/conv/conv.h"

#include "cpu/product.h"

#define MULTIPLICATIONS_A_SECOND 5e9

struct job {
    struct conv c;
    const struct cpu_level *level;
    struct image_steps x, y;
    const float *taps; /* a row of channels for each */
    size_t pitch;
};

bool conv_is_depthwise_on_cpu(const struct conv *c)
{
    return c->channels_last && c->groups > 1 && c->in_channels == c->groups &&
           c->out_channels == c->groups && c->taps <= SLICE;
}

static void compute_pixel(const struct job *job, uint64_t image, uint64_t row, uint64_t column,
                          uint64_t first, size_t count)
{
    const struct conv *c = &job->c;
    struct line_pair pairs[SLICE];
    size_t inside = 0, size = type_bytes(c->x->type);
    for (uint64_t i = 0; i < c->rows.kernel; i++) {
        uint64_t down = conv_input_of(&c->rows, row, i);
        for (uint64_t j = 0; down < c->rows.in && j < c->columns.kernel; j++) {
            uint64_t right = conv_input_of(&c->columns, column, j);
            uint64_t at =
                image * job->x.image + (down * c->columns.in + right) * job->x.pixel + first;
            if (right < c->columns.in)
                pairs[inside++] = (struct line_pair){
                    c->x->data.host + at * size,
                    job->taps + (i * c->columns.kernel + j) * job->pitch + first};
        }
    }
    float sums[MOST_STORED];
    job->level->sum_of_products(c->x->type, pairs, inside, count, sums);
    uint64_t at = image * job->y.image + (row * c->columns.out + column) * job->y.pixel + first;
    conv_finish(job->level, c, at, first, sums, count);
}

static void compute_row(void *user, uint64_t line, unsigned thread)
{
    (void)thread;
    const struct job *job = user;
    const struct conv *c = &job->c;
    uint64_t image = line / c->rows.out, row = line % c->rows.out;
    for (uint64_t column = 0; column < c->columns.out; column++)
        for (uint64_t first = 0; first < c->groups; first += MOST_STORED)
            compute_pixel(job, image, row, column, first, min_u64(MOST_STORED, c->groups - first));
}

pk_status conv_depthwise_on_cpu(const struct cpu_level *level, const struct conv *c,
                                struct thread_pool *threads)
{
    size_t pitch = round_up(c->groups, MOST_TILE_COLUMNS);
    float *taps = threads_borrow(threads, size_mul(c->taps * sizeof *taps, pitch));
    if (!taps)
        return FAIL_HOST_MEMORY();
    struct lines filters = {c->w->data.host,          c->w->type, 1,
                            c->w->steps[CONV_GROUPS], c->taps,    c->groups};
    level->pack_rows(&filters, taps, pitch);
    struct job job = {*c, level, conv_steps(c, c->x), conv_steps(c, c->y), taps, pitch};
    double work = (double)conv_as_product(c).n * (double)c->groups * (double)c->taps;
    threads_run(threads, c->batch * c->rows.out,
                threads_for(threads, work / MULTIPLICATIONS_A_SECOND), compute_row, &job);
    threads_give_back(threads, taps);
    return PK_OK;
}
