/* `hash`: the digests of files, many to a call. */
#include "portbench.h"

#include "base/numbers.h"
#include "base/text.h"
#include "os/os.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BATCH_FILES 4096
#define BATCH_BYTES (64 * MIB)
#define DIGEST_BYTES 8

struct batch {
    pk_queue *queue;
    cJSON *json; /* the list of files, or NULL for plain lines */
    size_t count;
    uint64_t bytes;
    const char *names[BATCH_FILES];
    char *contents[BATCH_FILES];
    uint64_t offsets[BATCH_FILES], lengths[BATCH_FILES];
    uint8_t digests[BATCH_FILES][DIGEST_BYTES];
};

/* As sha256sum does: a line whose name needed escapes begins with a backslash. */
static void print_line(const char *digest, const char *name)
{
    printf("%s%s  ", strpbrk(name, "\\\n\r") ? "\\" : "", digest);
    for (; *name; name++) {
        if (strchr("\\\n\r", *name))
            printf("\\%c", *name == '\n' ? 'n' : *name == '\r' ? 'r' : '\\');
        else
            putchar(*name);
    }
    putchar('\n');
}

static void print_digest(const struct batch *batch, size_t index)
{
    char digest[2 * DIGEST_BYTES + 1] = "";
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        TEXT_APPEND(digest, "%02x", batch->digests[index][i]);
    if (!batch->json) {
        print_line(digest, batch->names[index]);
        return;
    }
    cJSON *object = json_append_object(batch->json);
    json_text(object, "file", batch->names[index]);
    json_text(object, "digest", digest);
}

static pk_status flush(struct batch *batch)
{
    /* The files lie in separate allocations; offsets count from the lowest. */
    const char *lowest = batch->contents[0];
    for (size_t i = 1; i < batch->count; i++)
        if ((uintptr_t)batch->contents[i] < (uintptr_t)lowest)
            lowest = batch->contents[i];
    for (size_t i = 0; i < batch->count; i++)
        batch->offsets[i] = (uintptr_t)batch->contents[i] - (uintptr_t)lowest;
    pk_hash_desc h = {.size = sizeof h,
                      .algorithm = PK_HASH_XXH3_64,
                      .count = batch->count,
                      .offsets = batch->offsets,
                      .lengths = batch->lengths,
                      .data = pk_host(lowest),
                      .digests = pk_host(batch->digests)};
    pk_status status = pk_hash(batch->queue, &h);
    for (size_t i = 0; i < batch->count; i++) {
        if (status == PK_OK)
            print_digest(batch, i);
        free(batch->contents[i]);
    }
    batch->count = batch->bytes = 0;
    return status;
}

static int add_file(struct batch *batch, const char *name, uint64_t limit)
{
    char *bytes = NULL;
    size_t size = 0;
    if (!(strcmp(name, "-") == 0 ? os_read_stream(stdin, limit, &bytes, &size)
                                 : os_read_file(name, limit, &bytes, &size))) {
        if (errno == EFBIG)
            return complain(EXIT_USAGE, "%s is over the limit of %" PRIu64 " bytes on this route",
                            name, limit);
        return complain(EXIT_USAGE, "cannot read %s: %s", name, strerror(errno));
    }
    batch->names[batch->count] = name;
    batch->contents[batch->count] = bytes;
    batch->lengths[batch->count++] = size;
    batch->bytes += size;
    return EXIT_DONE;
}

/* A file that cannot be read is reported, and the rest go on. */
static int hash_files(const struct arguments *arguments, pk_context *ctx, struct batch *batch)
{
    uint64_t limit = os_memory_bytes() / 2;
    (void)ctx;
    int count = arguments->file_count ? arguments->file_count : 1, status = EXIT_DONE;
    for (int i = 0; i < count; i++) {
        if (add_file(batch, arguments->file_count ? arguments->files[i] : "-", limit) != EXIT_DONE)
            status = EXIT_USAGE;
        if (i + 1 == count || batch->count == BATCH_FILES || batch->bytes >= BATCH_BYTES) {
            pk_status hashed = flush(batch);
            if (hashed != PK_OK)
                return complain_of(hashed);
        }
    }
    return status;
}

int command_hash(const struct arguments *arguments)
{
    const char *algorithm = arguments->values[OPTION_ALGORITHM];
    if (!algorithm)
        return complain(EXIT_USAGE, "name the algorithm with -a: xxh3");
    if (!text_equal(algorithm, "xxh3"))
        return complain(EXIT_USAGE, "unknown algorithm '%s'; this version has xxh3", algorithm);
    pk_context *ctx = NULL;
    int status = open_context(arguments, &ctx);
    if (status != EXIT_DONE)
        return status;

    static struct batch batch;
    batch.queue = pk_default_queue(ctx);
    cJSON *root = arguments->values[OPTION_JSON] ? cJSON_CreateObject() : NULL;
    if (root) {
        cJSON_AddNumberToObject(root, "format", 1);
        json_text(root, "algorithm", "xxh3");
        batch.json = cJSON_AddArrayToObject(root, "files");
    }
    status = hash_files(arguments, ctx, &batch);
    if (root) {
        const pk_call_info *call = pk_last_call(batch.queue);
        const pk_route *route = call ? call->route : pk_context_route(ctx);
        json_seat(root, &(struct seat){.backend = route->backend, .card = route});
        status = print_json(root) == EXIT_DONE ? status : EXIT_FAILED;
    }
    pk_close(ctx);
    return status;
}
