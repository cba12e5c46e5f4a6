/* Finds the other BLAS in the process, and the program's error handlers. */
#include "blas.h"

#include "base/numbers.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

/* Referring to them also makes the linker export those that a program defines. */
#define IF_PRESENT __attribute__((weak, visibility("default")))
IF_PRESENT void xerbla_(const char *name, const int *position, size_t name_length);
IF_PRESENT void cblas_xerbla(int position, const char *name, const char *format, ...);
IF_PRESENT extern int RowMajorStrg;

static struct next_blas next;

static bool is_ours(const void *symbol)
{
    Dl_info theirs, ours;
    return dladdr(symbol, &theirs) && dladdr(&next, &ours) && theirs.dli_fbase == ours.dli_fbase;
}

/* RTLD_NEXT does not see a BLAS that came with a plug-in, as NumPy's does. This loads nothing. */
static void *find(const char *name)
{
    static const char *const libraries[] = {"libblas.so.3",     "libcblas.so.3",
                                            "libopenblas.so.0", "libflexiblas.so.3",
                                            "libblis.so.4",     "libmkl_rt.so.2"};
    void *symbol = dlsym(RTLD_NEXT, name);
    for (size_t i = 0; i < COUNT_OF(libraries) && (!symbol || is_ours(symbol)); i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        symbol = library ? dlsym(library, name) : NULL;
    }
    (void)dlerror(); /* a miss is not the program's error */
    return symbol && !is_ours(symbol) ? symbol : NULL;
}

static void find_both(void)
{
    void *fortran = find("sgemm_"), *c = find("cblas_sgemm");
    memcpy(&next.sgemm, &fortran, sizeof fortran);
    memcpy(&next.cblas_sgemm, &c, sizeof c);
}

const struct next_blas *next_blas(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_both);
    return &next;
}

bool tell_xerbla(int position)
{
    if (xerbla_)
        xerbla_("SGEMM ", &position, strlen("SGEMM "));
    return xerbla_ != NULL;
}

bool tell_cblas_xerbla(int position)
{
    /* While this flag of its own is set, netlib's handler exchanges m with n, and lda with ldb. */
    static const int exchanged[15] = {[4] = 5, [5] = 4, [9] = 11, [11] = 9};
    if (&RowMajorStrg && RowMajorStrg && exchanged[position])
        position = exchanged[position];
    if (cblas_xerbla)
        cblas_xerbla(position, "cblas_sgemm", "");
    return cblas_xerbla != NULL;
}
