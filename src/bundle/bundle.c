/* Reading a bundle, and giving its kernels rows. */
#include "bundle/bundle.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static os_mutex lock = OS_MUTEX_INIT;
static struct pk_bundle *bundles;
static const pk_kernel *kernels_by_row[MOST_GUEST_ROWS];

static pk_status check_head(const char *data, uint64_t bytes)
{
    struct bundle_head head = {0};
    memcpy(&head, data, min_u64(bytes, sizeof head));
    if (memcmp(head.magic, BUNDLE_MAGIC, sizeof head.magic) != 0)
        return FAIL(PK_ERROR_INVALID, "it is no bundle; portkern-bundle makes one of a manifest");
    if (bytes >= sizeof head && head.format != BUNDLE_FORMAT)
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "the bundle has format %" PRIu64 ", and this version reads %d", head.format,
                    BUNDLE_FORMAT);
    if (bytes < sizeof head || head.bytes != bytes)
        return FAIL(PK_ERROR_INVALID, "the bundle is %s: it has %" PRIu64 " bytes",
                    bytes > head.bytes && bytes >= sizeof head ? "too long" : "cut short", bytes);
    if (bytes > LARGEST_BUNDLE)
        return FAIL(PK_ERROR_UNSUPPORTED, "the bundle has over %" PRIu64 " bytes", LARGEST_BUNDLE);
    if (head.checksum != XXH3_64bits(data + sizeof head, bytes - sizeof head))
        return FAIL(PK_ERROR_INVALID, "the bundle is damaged: its checksum is wrong");
    return PK_OK;
}

static pk_status take_piece(const struct code_set *file, size_t *at, struct code_file *piece)
{
    struct piece_head head = {UINT32_MAX, 0};
    if (file->size - *at >= sizeof head) {
        memcpy(&head, file->bytes + *at, sizeof head);
        *at += sizeof head;
    }
    size_t left = file->size - *at;
    if (head.bytes >= left || piece_padded_bytes(head.bytes) > left ||
        file->bytes[*at + head.bytes])
        return FAIL(PK_ERROR_INVALID, "the bundle is damaged: a piece runs past its end");
    *piece = (struct code_file){"a bundle", file, *at, head.bytes, head.bytes};
    *at += piece_padded_bytes(head.bytes);
    return PK_OK;
}

/* It covers the code and the tests, so a kernel that is mended gets a new try. */
static pk_status name_kernel(pk_kernel *k)
{
    char *declaration = cJSON_PrintUnformatted(k->build->kernel);
    if (!declaration)
        return FAIL_HOST_MEMORY();
    uint64_t hash = XXH3_64bits(declaration, strlen(declaration));
    cJSON_free(declaration);
    for (const struct code_file *code = k->guest.code; code < k->guest.code + CODE_KINDS; code++)
        hash = XXH3_64bits_withSeed(code_stored(code), code->size, hash);
    TEXT_APPEND(k->name, GUEST_PREFIX "%s.%s.%016" PRIx64, k->bundle->manifest.name, k->build->name,
                hash);
    return PK_OK;
}

static pk_status read_kernel(pk_bundle *bundle, size_t index, size_t *at)
{
    pk_kernel *k = &bundle->kernels[index];
    const struct build *b = &bundle->manifest.builds[index];
    k->bundle = bundle;
    k->build = b;
    k->guest = (struct guest_source){
        .file = &bundle->file,
        .index = (uint32_t)index,
        .outputs = (1U << b->buffer_count) - (1U << b->input_count),
    };
    k->source = (struct kernel_source){.name = b->entry,
                                       .bindings = b->buffer_count,
                                       .argument_bytes = (1 + b->argument_count) * sizeof(u32),
                                       .guest = &k->guest};
    for (unsigned kind = 0; kind < CODE_KINDS; kind++)
        TRY(take_piece(&bundle->file, at, &k->guest.code[kind]));
    return name_kernel(k);
}

static pk_status read_contents(pk_bundle *bundle)
{
    size_t at = sizeof(struct bundle_head);
    struct code_file text;
    TRY(take_piece(&bundle->file, &at, &text));
    pk_status status = manifest_read(code_stored(&text), &bundle->manifest);
    if (status != PK_OK)
        return FAIL(status, "the bundle's manifest: %s", pk_last_error());
    bundle->kernels = calloc(bundle->manifest.count, sizeof *bundle->kernels);
    if (!bundle->kernels)
        return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < bundle->manifest.count; i++)
        TRY(read_kernel(bundle, i, &at));
    if (at != bundle->file.size)
        return FAIL(PK_ERROR_INVALID, "the bundle is damaged: it has pieces for no kernel");
    return PK_OK;
}

static const struct row *add_row(const pk_kernel *k, struct row row)
{
    size_t number = row_count() + guest_row_count();
    kernels_by_row[number - row_count()] = k;
    row.name = k->name;
    guest_row_add(&row);
    return row_at(number);
}

static pk_status add_rows(pk_bundle *bundle)
{
    size_t count = bundle->manifest.count;
    if (guest_row_count() + 2 * count > MOST_GUEST_ROWS)
        return FAIL(PK_ERROR_UNSUPPORTED, "a process may register %d kernels", MOST_GUEST_ROWS / 2);
    for (pk_kernel *k = bundle->kernels; k < bundle->kernels + count; k++) {
        k->row = add_row(k, (struct row){.specs = {{.source = &k->source, k->build->threads}},
                                         .shared_bytes = k->build->shared_words * sizeof(u32)});
        k->cpu_row = add_row(k, (struct row){.cpu = true});
    }
    return PK_OK;
}

static pk_status check_functions(const pk_bundle_image *image, const pk_bundle *bundle)
{
    if (image->function_count == (image->functions ? bundle->manifest.count : 0))
        return PK_OK;
    return FAIL(PK_ERROR_INVALID, "the image's functions are not those of its %zu kernels",
                bundle->manifest.count);
}

static pk_status add_bundle(const pk_bundle_image *image, pk_bundle **out)
{
    pk_bundle *bundle = calloc(1, sizeof *bundle);
    unsigned char *copy = malloc(image->bytes);
    pk_status status = bundle && copy ? PK_OK : FAIL_HOST_MEMORY();
    if (status == PK_OK) {
        bundle->file.bytes = memcpy(copy, image->data, image->bytes);
        bundle->file.size = image->bytes;
        bundle->file.is_plain = true;
        status = read_contents(bundle);
    }
    status = status != PK_OK ? status : check_functions(image, bundle);
    status = status != PK_OK ? status : add_rows(bundle);
    if (status == PK_OK) {
        bundle->next = bundles;
        *out = bundles = bundle;
        return PK_OK;
    }
    if (bundle) {
        manifest_free(&bundle->manifest);
        free(bundle->kernels);
    }
    free(bundle);
    free(copy);
    return status;
}

static void reset_lock(void)
{
    os_mutex_init(&lock);
}

pk_status bundle_register(const pk_bundle_image *image, const pk_bundle **out)
{
    static atomic_flag heeds_forks = ATOMIC_FLAG_INIT;
    TRY(check_head(image->data, image->bytes));
    os_after_fork(&heeds_forks, reset_lock);
    os_lock(&lock);
    pk_bundle *bundle = bundles;
    while (bundle && (bundle->file.size != image->bytes ||
                      memcmp(bundle->file.bytes, image->data, image->bytes) != 0))
        bundle = bundle->next;
    pk_status status = bundle ? check_functions(image, bundle) : add_bundle(image, &bundle);
    /* A plug-in that is loaded again has its functions in a new place. */
    for (size_t i = 0; status == PK_OK && i < image->function_count; i++)
        bundle->kernels[i].function = image->functions[i];
    os_unlock(&lock);
    *out = status == PK_OK ? bundle : NULL;
    return status;
}

const pk_kernel *kernel_of_row(const struct row *row)
{
    return kernels_by_row[row_number(row) - row_count()];
}
