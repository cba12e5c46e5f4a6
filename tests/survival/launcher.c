/* An ordinary program with kernels of its own. Each argument is a step, and prints a line.
 *
 *   open | open:KERNEL | KERNEL:GROUPS:ARGUMENT | hash
 *
 * The bundle is the file that BUNDLE names. Its kernels have one output and one argument. */
#include "portkern_bundle.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pk_context *ctx;

static pk_status register_file(const pk_bundle **bundle)
{
    static char data[1 << 20];
    const char *path = getenv("BUNDLE");
    FILE *file = path ? fopen(path, "rb") : NULL;
    if (!file)
        abort();
    pk_bundle_image image = {sizeof image, .data = data,
                             .bytes = fread(data, 1, sizeof data, file)};
    fclose(file);
    return pk_bundle_register(&image, bundle);
}

static pk_status launch(const pk_kernel *kernel, uint64_t groups, uint32_t argument)
{
    pk_launch_desc desc = {sizeof desc, sizeof argument, &argument, kernel, groups, .steps = 1};
    pk_status status = pk_buffer_create(ctx, PK_MEMORY_DEVICE, 16, &desc.buffers[0].buffer);
    status = status ? status : pk_launch(pk_default_queue(ctx), &desc);
    status = status ? status : pk_wait(pk_default_queue(ctx), PK_FOREVER);
    pk_buffer_free(desc.buffers[0].buffer);
    return status;
}

/* One of the library's own kernels, with no way round the route. */
static pk_status hash(void)
{
    pk_hash_desc desc = PK_HASH_DESC_INIT;
    desc.algorithm = PK_HASH_XXH32;
    desc.count = 1;
    desc.length = 16;
    pk_plan *plan = NULL;
    pk_status status = pk_plan_hash(ctx, &desc, &plan);
    pk_plan_free(plan);
    return status;
}

static pk_status take_step(const pk_bundle *bundle, char *step)
{
    const char *name = strtok(step, ":"), *second = strtok(NULL, ":"), *third = strtok(NULL, ":");
    if (strcmp(name, "hash") == 0)
        return hash();
    const pk_kernel *kernel = NULL;
    bool opens = strcmp(name, "open") == 0;
    if (second && pk_bundle_kernel(bundle, opens ? second : name, &kernel) != PK_OK)
        abort();
    if (!opens && second && third)
        return launch(kernel, strtoul(second, NULL, 0), (uint32_t)strtoul(third, NULL, 0));
    pk_close(ctx);
    return pk_open_for_kernels(NULL, &kernel, kernel != NULL, &ctx);
}

int main(int argc, char **argv)
{
    const pk_bundle *bundle = NULL;
    if (register_file(&bundle) != PK_OK)
        abort();
    for (int i = 1; i < argc; i++) {
        pk_status status = take_step(bundle, argv[i]);
        printf("%s|%s|%s|||%s\n", argv[i], status ? pk_status_name(status) : "ok",
               ctx ? pk_backend_name(pk_context_route(ctx)->backend) : "",
               status ? pk_last_error() : "");
        fflush(stdout);
    }
    pk_close(ctx);
    return 0;
}
