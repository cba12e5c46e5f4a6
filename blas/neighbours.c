/* Finds the other BLAS in the process, and the program's error handlers. */
#include "blas.h"

#include "base/numbers.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Referring to them also makes the linker export those that a program defines. */
#define IF_PRESENT __attribute__((weak, visibility("default")))
IF_PRESENT void xerbla_(const char *name, const blas_word *position, size_t name_length);
IF_PRESENT void cblas_xerbla(blas_word position, const char *name, const char *format, ...);
IF_PRESENT extern int RowMajorStrg;

/* Plug-ins may each have a BLAS of their own, so one is found for each place that calls. The list
 * only grows, and at its head. */
static const struct site {
    const void *address;
    const char *name;
    struct next_blas next;
    const struct site *older;
    atomic_int verdict;
} * _Atomic sites;

static bool is_ours(const void *symbol)
{
    Dl_info theirs, ours;
    return dladdr(symbol, &theirs) && dladdr((void *)&sites, &ours) &&
           theirs.dli_fbase == ours.dli_fbase;
}

/* Looks in a library that is loaded already, and in those that it needs. If the symbol is there,
 * the library stays loaded. */
static void *find_in(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = library ? dlsym(library, name) : NULL;
    if (symbol && !is_ours(symbol))
        return symbol;
    if (library)
        dlclose(library);
    return NULL;
}

static void *find_beside(const void *address, const char *name)
{
    Dl_info info;
    return dladdr(address, &info) && info.dli_fname ? find_in(info.dli_fname, name) : NULL;
}

/* In the dynamic linker's order: RTLD_NEXT does not see a BLAS that came with a plug-in, as NumPy's
 * does. The usual names serve a plug-in that jumps here, and so leaves no address of its own. */
static void *find(const void *site, const char *name)
{
    static const char *const libraries[] = {"libblas.so.3",     "libcblas.so.3",
                                            "libopenblas.so.0", "libflexiblas.so.3",
                                            "libblis.so.4",     "libmkl_rt.so.2"};
    void *symbol = dlsym(RTLD_NEXT, name);
    if (!symbol || is_ours(symbol))
        symbol = find_beside(site, name);
    for (size_t i = 0; i < COUNT_OF(libraries) && !symbol; i++)
        symbol = find_in(libraries[i], name);
    return symbol;
}

/* Has the BLAS copy a count of values that is 1 in its low half, and negative as a whole. */
static enum integers measure_integers(const void *function, bool in_fortran)
{
    void *symbol = find_beside(function, in_fortran ? "scopy_" : "cblas_scopy");
    if (!symbol || sizeof(blas_word) == sizeof(int))
        return symbol ? INTEGERS_32 : INTEGERS_UNKNOWN;
    void (*scopy)(const void *, const float *, const void *, float *, const void *);
    void (*cblas_scopy)(blas_word, const float *, blas_word, float *, blas_word);
    memcpy(&scopy, &symbol, sizeof symbol);
    memcpy(&cblas_scopy, &symbol, sizeof symbol);
    const blas_word count = (blas_word)(1 - ((int64_t)1 << 32)), step = 1;
    float from = 1, to = 0;
    if (in_fortran)
        scopy(&count, &from, &step, &to, &step);
    else
        cblas_scopy(count, &from, step, &to, step);
    return to != 0 ? INTEGERS_32 : INTEGERS_64;
}

static struct next_blas next_for(const void *address, const char *name, bool in_fortran)
{
    for (const struct site *site = sites; site; site = site->older)
        if (site->address == address && site->name == name)
            return site->next;
    void *symbol = find(address, name);
    struct next_blas next = {.integers =
                                 symbol ? measure_integers(symbol, in_fortran) : INTEGERS_32,
                             .in_fortran = in_fortran};
    memcpy(&next.function, &symbol, sizeof symbol);
    (void)dlerror(); /* a miss is not the program's error */
    struct site *site = malloc(sizeof *site);
    if (site) {
        next.verdict = &site->verdict;
        *site = (struct site){address, name, next, sites, 0};
        while (!atomic_compare_exchange_weak(&sites, &site->older, site))
            continue;
    }
    return next;
}

struct next_blas next_sgemm(const void *site)
{
    return next_for(site, "sgemm_", true);
}

struct next_blas next_cblas_sgemm(const void *site)
{
    return next_for(site, "cblas_sgemm", false);
}

/* The low half comes first in memory, so a word serves a handler of either width. */
bool tell_xerbla(int position)
{
    if (xerbla_)
        xerbla_("SGEMM ", &(blas_word){position}, strlen("SGEMM "));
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
