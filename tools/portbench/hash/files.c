/* Reads files and hashes them, in a fixed amount of memory.
 *
 * There are two loads: one is read while the other is hashed. A file goes into a load a piece at a
 * time. Those that end within their first piece go to pk_hash() together, and the others through a
 * pk_hasher. No size is asked for in advance, so pipes, /proc and growing files need no care.
 *
 * On the CPU, reading would take longer than some hashes. So the rest of a long file is viewed
 * where the system has it, as far as that goes. Making those views can take longer than XXH3. Its
 * files are read in small pieces, by the thread that then hashes them from its own cache. */
#include "hash.h"

#include "base/numbers.h"
#include "base/text.h"
#include "os/input.h"
#include "view.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The CPU's pieces stay in its shared cache, and a GPU's repay the round trip. */
#define CPU_PIECE_BYTES (4 * MIB)
#define GPU_PIECE_BYTES (16 * MIB)
#define CACHED_PIECE_BYTES (256 * KIB)
#define VIEWED_BYTES (16 * MIB)
/* A few times what opening a GPU costs. */
#define SECONDS_BEFORE_A_GPU 1.0
#define LOAD_PIECES 4096
#define LOAD_NAME_BYTES MIB

struct piece {
    struct hash_job job;
    const uint8_t *bytes;
    size_t size;
    bool first, last; /* of its file */
    bool waiting;     /* for pk_hash() */
    bool is_viewed;   /* it is then the only one of its load */
};

struct load {
    unsigned view;
    uint8_t *bytes; /* room for two pieces: a new one begins only in the first half */
    size_t count, used, names_used;
    struct piece pieces[LOAD_PIECES];
    char names[LOAD_NAME_BYTES];
};

struct reader {
    const struct hash_client *client;
    struct load *load;
    size_t piece_bytes;
    struct hash_job job;
    int input;      /* open while the job has more to read */
    uint64_t taken; /* of its bytes */
    bool ended, may_view;
};

struct file_hasher {
    pk_queue *queue;
    const pk_route *route;
    const struct hash_settings *settings;
    const pk_options *later;
    pk_context *later_ctx;
    double parallel_seconds; /* spent on calls that a GPU might do faster */
    size_t piece_bytes;
    pk_hasher *stream;
    int stream_error; /* of a view */
    struct load loads[VIEW_COUNT];
    uint64_t offsets[LOAD_PIECES], lengths[LOAD_PIECES];
    uint8_t digests[LOAD_PIECES * PK_MAX_DIGEST_SIZE];
};

/* ---- Reading ---- */

static bool begin_job(struct reader *reader)
{
    struct hash_job *job = &reader->job;
    *job = (struct hash_job){.file.name = ""};
    reader->ended = !reader->client->next(reader->client->user, job);
    if (reader->ended || !job->file.algorithm)
        return !reader->ended;
    reader->input = os_input_open(job->from_stdin ? NULL : job->file.name);
    job->error = reader->input == OS_NO_INPUT ? errno : 0;
    return true;
}

static void read_piece(struct reader *reader, bool first)
{
    struct load *load = reader->load;
    struct piece *piece = &load->pieces[load->count++];
    *piece = (struct piece){.job = reader->job, .bytes = load->bytes + load->used, .first = first};
    if (first)
        reader->taken = 0;
    /* Pieces stay aligned when their size changes, so that each is one subtree of BLAKE3. */
    size_t wanted = reader->piece_bytes - reader->taken % reader->piece_bytes;
    if (reader->input != OS_NO_INPUT &&
        !os_input_read(reader->input, load->bytes + load->used, wanted, &piece->size))
        piece->job.error = errno;
    load->used += piece->size;
    reader->taken += piece->size;
    piece->last = piece->size < wanted;
    piece->waiting = first && piece->last && piece->job.file.algorithm && !piece->job.error;
    if (!piece->last)
        return;
    os_input_close(reader->input);
    reader->input = OS_NO_INPUT;
    /* A name that is cut here was too long to open. */
    char *name = load->names + load->names_used;
    text_copy(name, LONGEST_LINE, piece->job.file.name);
    piece->job.file.name = name;
    load->names_used += strlen(name) + 1;
}

static bool view_piece(struct reader *reader)
{
    struct load *load = reader->load;
    /* The sizes double at first, which keeps the pieces aligned. */
    size_t size = min_u64(reader->taken & -reader->taken, VIEWED_BYTES);
    for (; size >= CPU_PIECE_BYTES; size /= 2) {
        const uint8_t *bytes = view_open(load->view, reader->input, reader->taken, size);
        if (!bytes)
            continue;
        load->pieces[load->count++] = (struct piece){reader->job, bytes, size, .is_viewed = true};
        reader->taken += size;
        return true;
    }
    return false;
}

static void read_load(void *user)
{
    struct reader *reader = user;
    struct load *load = reader->load;
    load->count = load->used = load->names_used = 0;
    view_close(load->view);
    if (reader->may_view && reader->input != OS_NO_INPUT && view_piece(reader))
        return;
    while (load->count < LOAD_PIECES && load->used < reader->piece_bytes &&
           load->names_used + LONGEST_LINE <= LOAD_NAME_BYTES) {
        bool first = reader->input == OS_NO_INPUT;
        if (first && !begin_job(reader))
            return;
        read_piece(reader, first);
    }
}

/* ---- Hashing ---- */

static pk_hash_desc describe(const struct file_hasher *hasher, const struct algorithm *algorithm)
{
    pk_hash_desc desc = PK_HASH_DESC_INIT;
    desc.algorithm = algorithm->id;
    desc.seed = hasher->settings->seed;
    desc.key = hasher->settings->key;
    desc.key_size = hasher->settings->key_size;
    return desc;
}

/* A core computes xxHash as fast as it could feed a GPU, and of the rest only BLAKE3 can spread one
 * message over many threads. */
static void note_call(struct file_hasher *hasher, const struct algorithm *algorithm,
                      uint64_t messages, double start)
{
    if (algorithm->tool == LIKE_B3SUM || (algorithm->tool != LIKE_XXHSUM && messages > 1))
        hasher->parallel_seconds += os_now() - start;
    const pk_call_info *call = pk_last_call(hasher->queue);
    if (call)
        hasher->route = call->route;
}

/* Hashes `first`, and every whole file after it that has the same algorithm. */
static pk_status hash_whole_files(struct file_hasher *hasher, struct load *load,
                                  struct piece *first)
{
    const struct algorithm *algorithm = first->job.file.algorithm;
    const struct piece *end = load->pieces + load->count;
    pk_hash_desc desc = describe(hasher, algorithm);
    for (const struct piece *piece = first; piece < end; piece++) {
        if (piece->waiting && piece->job.file.algorithm == algorithm) {
            hasher->offsets[desc.count] = (uint64_t)(piece->bytes - load->bytes);
            hasher->lengths[desc.count++] = piece->size;
        }
    }
    desc.offsets = hasher->offsets;
    desc.lengths = hasher->lengths;
    desc.data = pk_host(load->bytes);
    desc.digests = pk_host(hasher->digests);
    double start = os_now();
    TRY(pk_hash(hasher->queue, &desc));
    note_call(hasher, algorithm, desc.count, start);

    size_t size = pk_digest_size(algorithm->id);
    const uint8_t *digest = hasher->digests;
    for (struct piece *piece = first; piece < end; piece++) {
        if (piece->waiting && piece->job.file.algorithm == algorithm) {
            memcpy(piece->job.file.digest, digest, size);
            digest += size;
            piece->waiting = false;
        }
    }
    return PK_OK;
}

static pk_status hash_piece(struct file_hasher *hasher, const struct load *load,
                            struct piece *piece)
{
    if (piece->first) {
        pk_hash_desc desc = describe(hasher, piece->job.file.algorithm);
        pk_hasher_free(hasher->stream);
        hasher->stream = NULL;
        hasher->stream_error = 0;
        TRY(pk_hasher_create(&desc, &hasher->stream));
    }
    double start = os_now();
    TRY(pk_hasher_update(hasher->queue, hasher->stream, pk_host(piece->bytes), piece->size));
    note_call(hasher, piece->job.file.algorithm, 1, start);
    if (piece->is_viewed && view_has_failed(load->view))
        hasher->stream_error = EIO;
    piece->job.error = hasher->stream_error;
    return piece->last ? pk_hasher_digest(hasher->queue, hasher->stream, piece->job.file.digest)
                       : PK_OK;
}

static pk_status hash_load(struct file_hasher *hasher, struct load *load,
                           const struct hash_client *client)
{
    for (struct piece *piece = load->pieces; piece < load->pieces + load->count; piece++) {
        if (piece->waiting)
            TRY(hash_whole_files(hasher, load, piece));
        else if (!(piece->first && piece->last) && !piece->job.error)
            TRY(hash_piece(hasher, load, piece));
        if (piece->last)
            client->done(client->user, &piece->job);
    }
    return PK_OK;
}

static void use_context(struct file_hasher *hasher, pk_context *ctx)
{
    hasher->queue = pk_default_queue(ctx);
    hasher->route = pk_context_route(ctx);
    hasher->piece_bytes = hasher->route->type == PK_DEVICE_CPU ? CPU_PIECE_BYTES : GPU_PIECE_BYTES;
}

/* A stream's state is on the host, so this may happen in the middle of a file. */
static void consider_a_gpu(struct file_hasher *hasher)
{
    if (!hasher->later || hasher->parallel_seconds < SECONDS_BEFORE_A_GPU)
        return;
    if (pk_open(hasher->later, &hasher->later_ctx) == PK_OK)
        use_context(hasher, hasher->later_ctx);
    hasher->later = NULL;
}

static bool is_in_a_file_for_xxh3(const struct reader *reader)
{
    const struct algorithm *algorithm = reader->job.file.algorithm;
    return reader->input != OS_NO_INPUT &&
           (algorithm->id == PK_HASH_XXH3_64 || algorithm->id == PK_HASH_XXH3_128);
}

int file_hasher_run(struct file_hasher *hasher, const struct hash_client *client)
{
    struct reader reader = {.client = client,
                            .load = &hasher->loads[0],
                            .piece_bytes = hasher->piece_bytes,
                            .input = OS_NO_INPUT};
    read_load(&reader);
    int status = EXIT_DONE;
    for (bool more = true; more && status == EXIT_DONE;) {
        struct load *load = reader.load;
        struct os_thread thread = {0};
        more = !reader.ended;
        if (more)
            consider_a_gpu(hasher);
        bool on_cpu = hasher->route->type == PK_DEVICE_CPU;
        bool reads_after = on_cpu && is_in_a_file_for_xxh3(&reader);
        reader.may_view = on_cpu && !reads_after;
        reader.piece_bytes = reads_after ? CACHED_PIECE_BYTES : hasher->piece_bytes;
        if (more && !reads_after) {
            reader.load = &hasher->loads[load == &hasher->loads[0]];
            os_thread_start(&thread, read_load, &reader);
        }
        pk_status hashed = hash_load(hasher, load, client);
        status = hashed == PK_OK ? flush_results() : complain_of(hashed);
        os_thread_finish(&thread);
        if (reads_after && status == EXIT_DONE)
            read_load(&reader);
    }
    os_input_close(reader.input);
    return status;
}

struct file_hasher *file_hasher_create(pk_context *ctx, const pk_options *later,
                                       const struct hash_settings *settings)
{
    struct file_hasher *hasher = calloc(1, sizeof *hasher);
    if (!hasher)
        return NULL;
    hasher->settings = settings;
    hasher->later = later;
    use_context(hasher, ctx);
    for (size_t i = 0; i < COUNT_OF(hasher->loads); i++) {
        hasher->loads[i].view = (unsigned)i;
        hasher->loads[i].bytes = os_aligned_alloc(2 * GPU_PIECE_BYTES);
        if (!hasher->loads[i].bytes) {
            file_hasher_free(hasher);
            return NULL;
        }
    }
    return hasher;
}

void file_hasher_free(struct file_hasher *hasher)
{
    if (!hasher)
        return;
    pk_hasher_free(hasher->stream);
    pk_close(hasher->later_ctx);
    for (unsigned i = 0; i < COUNT_OF(hasher->loads); i++) {
        view_close(i);
        os_aligned_free(hasher->loads[i].bytes);
    }
    free(hasher);
}

const pk_route *file_hasher_route(const struct file_hasher *hasher)
{
    return hasher->route;
}
