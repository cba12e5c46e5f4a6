#include "../trials.h"

#include "base/text.h"
#include "compilers.h"

#include <errno.h>
#include <string.h>

static bool write_source(const pk_bundle *bundle, const char *path)
{
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    const pk_kernel *end = bundle->kernels + bundle->manifest.count;
    for (const pk_kernel *k = bundle->kernels; k < end; k++)
        fputs(code_stored(&k->guest.code[CODE_C]), file);
    fputs("void (*const " CPU_CODE_FUNCTIONS "[])(void *) = {", file);
    for (const pk_kernel *k = bundle->kernels; k < end; k++)
        fprintf(file, "%s, ", k->build->entry);
    fputs("};\n", file);
    bool is_whole = !ferror(file);
    return fclose(file) == 0 && is_whole;
}

pk_status cpu_code_compile(const pk_bundle *bundle, struct cpu_code *code)
{
    char folder[OS_PATH_MAX], source[OS_PATH_MAX] = "";
    TRY(work_folder_create(folder));
    TEXT_COPY(code->folder, folder);
    TEXT_APPEND(source, "%s/kernels.c", folder);
    TEXT_APPEND(code->library, "%s/kernels.so", folder);
    if (!write_source(bundle, source))
        return FAIL(PK_ERROR_UNAVAILABLE, "cannot write %s: %s", source, strerror(errno));
    return compiler_run((const char *[]){"cc", "-O2", "-w", "-shared", "-fPIC", source, "-o",
                                         code->library, "-lm", NULL});
}

void cpu_code_remove(const struct cpu_code *code)
{
    if (code->folder[0])
        work_folder_remove(code->folder);
}
