/* Multiplies two small matrices on the best route of this machine. */
#include <portkern.h>

#include <stdio.h>

int main(void)
{
    const float a[2][3] = {{1, 2, 3}, {4, 5, 6}};
    const float b[3][2] = {{7, 8}, {9, 10}, {11, 12}};
    float c[2][2] = {{0}};

    pk_context *ctx = NULL;
    if (pk_open(NULL, &ctx) != PK_OK) {
        fprintf(stderr, "%s\n", pk_last_error());
        return 1;
    }
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = 2;
    g.n = 2;
    g.k = 3;
    g.a = pk_host(a);
    g.b = pk_host(b);
    g.c = pk_host(c);
    pk_status status = pk_gemm(pk_default_queue(ctx), &g);
    if (status == PK_OK) {
        const pk_route *route = pk_context_route(ctx);
        printf("%g %g\n%g %g\n", c[0][0], c[0][1], c[1][0], c[1][1]);
        printf("computed by %s on %s\n", pk_backend_name(route->backend), route->device);
    } else {
        fprintf(stderr, "%s\n", pk_last_error());
    }
    pk_close(ctx);
    return status != PK_OK;
}
