/* Multiplies on host memory, waits for a file named "go", and does it again on the same context and
 * on a new one. It prints where each product ran. */
#include "portkern.h"

#include <stdio.h>

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

static void multiply(pk_context *ctx)
{
    const float a[] = {1, 2, 3}, b[] = {4, 5, 6};
    float c = 0;
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = g.n = 1, g.k = 3;
    g.a = pk_host(a), g.b = pk_host(b), g.c = pk_host(&c);
    pk_queue *queue = pk_default_queue(ctx);
    if (pk_gemm(queue, &g) == PK_OK)
        printf("%g by %s, %s\n", c, pk_backend_name(pk_last_call(queue)->route->backend),
               pk_status_name(pk_context_status(ctx)));
    fflush(stdout);
}

int main(void)
{
    pk_context *ctx = NULL;
    if (pk_open(NULL, &ctx) != PK_OK)
        return 1;
    multiply(ctx);
    fclose(fopen("ready", "w"));
    while (GetFileAttributesA("go") == INVALID_FILE_ATTRIBUTES)
        Sleep(10);
    multiply(ctx);
    pk_close(ctx);
    if (pk_open(NULL, &ctx) != PK_OK)
        return 1;
    multiply(ctx);
    pk_close(ctx);
    return 0;
}
