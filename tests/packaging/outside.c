/* A program from outside the project. It fails unless its product is right, and its driver was
 * tried in a helper process. */
#include <portkern.h>

#include <stdio.h>

int main(int argc, char **argv)
{
#ifdef OWN_HELPER
    int helper_status = pk_helper_main(argc, argv);
    if (helper_status >= 0)
        return helper_status;
#endif
    (void)argc, (void)argv;
    const float a[] = {1, 2, 3}, b[] = {4, 5, 6};
    float c = 0;
    pk_options options = PK_OPTIONS_INIT;
    options.flags = PK_OPTION_REQUIRE_HELPER;
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = g.n = 1, g.k = 3;
    g.a = pk_host(a), g.b = pk_host(b), g.c = pk_host(&c);
    pk_context *ctx = NULL;
    if (pk_open(&options, &ctx) != PK_OK || pk_gemm(pk_default_queue(ctx), &g) != PK_OK) {
        fprintf(stderr, "%s\n", pk_last_error());
        return 1;
    }
    const pk_route *route = pk_last_call(pk_default_queue(ctx))->route;
    printf("%g by %s\n", c, pk_backend_name(route->backend));
    int failed = c != 32 || !route->isolated;
    pk_close(ctx);
    return failed;
}
