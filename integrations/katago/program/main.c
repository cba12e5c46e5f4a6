#include "program.h"

#include "support/fail.h"
#include "support/options.h"

#include <errno.h>
#include <string.h>

static const char usage[] =
    "usage: katago_net MODEL SPATIAL.npy GLOBAL.npy [--f16] [--metadata FILE.npy]\n"
    "       katago_net MODEL --bench [--f16] [--json]\n"
    "Evaluates positions with one of KataGo's networks, and prints the results as JSON.\n"
    "  --f16            compute the trunk in f16; with --bench, leave out f32\n"
    "  --metadata FILE  the further inputs of a network that imitates people\n"
    "  --bench          time each route, and name the fastest\n"
    "  --json           print those times as JSON\n"
    "PORTKERN_BACKEND and PORTKERN_DEVICE choose where it runs.\n";

void check_katago(pk_status status)
{
    bool is_the_input = status == PK_ERROR_INVALID || status == PK_ERROR_UNSUPPORTED;
    if (status != PK_OK)
        fail(status == PK_ERROR_WRONG_RESULT ? EXIT_WRONG_RESULT
             : is_the_input                  ? EXIT_BAD_INPUT
                                             : EXIT_UNAVAILABLE,
             "%s", katago_last_error());
}

int main(int argc, char **argv)
{
    int status = pk_helper_main(argc, argv);
    if (status >= 0)
        return status;

    const char *path = NULL;
    struct position_files files = {0};
    bool f16 = false, bench = false, as_json = false;
    const struct option options[] = {
        {"MODEL", .text = &path, .required = true},
        {"SPATIAL.npy", .text = &files.spatial},
        {"GLOBAL.npy", .text = &files.global},
        {"--metadata", .text = &files.metadata},
        {"--f16", .flag = &f16},
        {"--bench", .flag = &bench},
        {"--json", .flag = &as_json},
        {0},
    };
    options_parse(argv, options, usage);
    if (bench && (files.spatial || files.metadata))
        fail(EXIT_BAD_INPUT, "--bench makes its own positions, and takes no files of them");
    if (!bench && !files.global)
        fail(EXIT_BAD_INPUT, "%s is missing; see --help",
             files.spatial ? "GLOBAL.npy" : "SPATIAL.npy");

    katago_model *model = NULL;
    check_katago(katago_model_load(path, &model));
    status = 0;
    if (bench)
        status = print_speeds(model, f16, as_json);
    else
        print_positions(model, &files, f16);
    katago_model_free(model);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail(EXIT_BAD_INPUT, "the output cannot be written: %s", strerror(errno));
    return status;
}
