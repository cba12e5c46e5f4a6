#include "../trials.h"

pk_status cpu_code_compile(const pk_bundle *bundle, struct cpu_code *code)
{
    (void)bundle, (void)code;
    return FAIL(PK_ERROR_UNAVAILABLE, "on Windows, portbench compiles no C");
}

void cpu_code_remove(const struct cpu_code *code)
{
    (void)code;
}
