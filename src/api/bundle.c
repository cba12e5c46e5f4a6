/* A program's own kernels. */
#include "api/api.h"

#include "base/text.h"
#include "bundle/bundle.h"

#include <string.h>

pk_status pk_bundle_register(const pk_bundle_image *image, const pk_bundle **bundle)
{
    USE_DEFAULT_FLOAT_MODE();
    REQUIRE(bundle);
    *bundle = NULL;
    pk_bundle_image copy;
    TRY(read_sized(image, "image", SIZE_THROUGH(pk_bundle_image, functions), &copy, sizeof copy));
    REQUIRE(image->data);
    return bundle_register(&copy, bundle);
}

pk_status pk_bundle_kernel(const pk_bundle *bundle, const char *name, const pk_kernel **kernel)
{
    REQUIRE(kernel);
    *kernel = NULL;
    REQUIRE(bundle);
    REQUIRE(name);
    const struct manifest *m = &bundle->manifest;
    char known[ERROR_TEXT_SIZE] = "";
    for (size_t i = 0; i < m->count; i++) {
        if (strcmp(m->builds[i].name, name) == 0) {
            *kernel = &bundle->kernels[i];
            return PK_OK;
        }
        TEXT_APPEND(known, "%s%s", i ? ", " : "", m->builds[i].name);
    }
    return FAIL(PK_ERROR_INVALID, "%s has no kernel %.64s; it has %s", m->name, name, known);
}

pk_status context_require_kernel(pk_context *ctx, const pk_kernel *kernel,
                                 const struct variant **variant)
{
    REQUIRE(kernel);
    TRY(pk_context_status(ctx));
    bool on_cpu = ctx->route->info.backend == PK_BACKEND_CPU;
    return variants_require(&ctx->variants, on_cpu ? kernel->cpu_row : kernel->row, variant);
}

pk_status pk_plan_kernel(pk_context *ctx, const pk_kernel *kernel)
{
    USE_DEFAULT_FLOAT_MODE();
    return context_report(ctx, context_require_kernel(ctx, kernel, &(const struct variant *){0}));
}

pk_status pk_launch(pk_queue *queue, const pk_launch_desc *desc)
{
    return call_run(queue, &op_guest, desc);
}
