/* ggml changes its structs and renumbers its operations without changing its API number. So the
 * version must be the same, and the commit where both are known. A copy that was edited may still
 * differ, so the layouts and numbers that the plug-in relies on are tried too. */
#include "card.h"

#include <string.h>

#define COMMIT_DIGITS 7

static bool commits_agree(void)
{
    return strcmp(BUILT_FOR_COMMIT, "unknown") == 0 || strcmp(ggml_commit(), "unknown") == 0 ||
           !ggml_commit()[0] || strncmp(ggml_commit(), BUILT_FOR_COMMIT, COMMIT_DIGITS) == 0;
}

/* Each of these reads the first field after a table of functions. */
static bool tables_agree(void)
{
    union {
        struct ggml_backend backend;
        struct ggml_backend_device device;
        struct ggml_backend_buffer buffer;
        struct ggml_backend_buffer_type type;
        void *room_for_longer_ones[128];
    } probes[4];
    memset(probes, 0, sizeof probes);
    void *mark = probes;
    probes[0].backend.device = mark;
    probes[1].device.reg = mark;
    probes[2].buffer.buft = mark;
    probes[3].type.device = mark;
    return ggml_backend_get_device(&probes[0].backend) == mark &&
           ggml_backend_dev_backend_reg(&probes[1].device) == mark &&
           ggml_backend_buffer_get_type(&probes[2].buffer) == mark &&
           ggml_backend_buft_get_device(&probes[3].type) == mark;
}

static bool tensors_agree(void)
{
    struct ggml_tensor probes[2] = {0};
    return ggml_get_name(probes) == probes->name;
}

/* One that is added or removed moves all the later ones. The search is from the start, and ends at
 * the first name that matches, so it stays inside the program's table. */
static bool operations_agree(void)
{
    int glu = 0;
    while (glu < GGML_OP_GLU && strcmp(ggml_op_name(glu), "GLU") != 0)
        glu++;
    return glu == GGML_OP_GLU && strcmp(ggml_op_name(glu), "GLU") == 0 &&
           strcmp(ggml_unary_op_name(GGML_UNARY_OP_GELU_ERF), "GELU_ERF") == 0 &&
           strcmp(ggml_glu_op_name(GGML_GLU_OP_GEGLU_QUICK), "GEGLU_QUICK") == 0;
}

bool ggml_is_as_built(void)
{
    const char *what = strcmp(ggml_version(), BUILT_FOR_VERSION) != 0 ? "versions"
                       : !commits_agree()                             ? "commits"
                       : !tables_agree() || !tensors_agree()          ? "structs"
                       : !operations_agree()                          ? "lists of operations"
                                                                      : NULL;
    if (what)
        GGML_LOG_ERROR("portkern: this plug-in was built for ggml %s (commit %s), but the program "
                       "has ggml %s (commit %s). Their %s differ, so it is not used. Build it "
                       "again with PORTKERN_GGML set to the program's source.\n",
                       BUILT_FOR_VERSION, BUILT_FOR_COMMIT, ggml_version(), ggml_commit(), what);
    return !what;
}
