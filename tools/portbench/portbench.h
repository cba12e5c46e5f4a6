/* What the commands of portbench share. */
#ifndef PORTBENCH_H
#define PORTBENCH_H

#include "reports.h"
#include "run.h"

#include <cjson/cJSON.h>
#include <stdio.h>

enum option_id {
    OPTION_BACKEND,
    OPTION_DEVICE,
    OPTION_JSON,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_CASE,
    OPTION_LIST,
    OPTION_FULL,
    OPTION_PEERS,
    OPTION_VARIANT,
    OPTION_HTML,
    OPTION_SOAK,
    OPTION_REQUIRE_GPUS,
    OPTION_TOLERANCE,
    OPTION_FLEET,
    OPTION_MACHINE,
    OPTION_SEED,
    OPTION_QUICK,
    OPTION_SHARD,
    OPTION_JOBS,
    OPTION_NO_HELPER,
    OPTION_OUTPUT,
    OPTION_BIAS,
    OPTION_ACTIVATION,
    OPTION_TYPE,
    OPTION_STRIDE,
    OPTION_PAD,
    OPTION_DILATION,
    OPTION_GROUPS,
    OPTION_LAYOUT,
    OPTION_RESIDUAL,
    OPTION_STRICT,
    OPTION_SCRATCH_LIMIT,
    OPTION_ALGORITHM,
    OPTION_KEY_FILE,
    OPTION_TAG,
    OPTION_BINARY,
    OPTION_TEXT,
    OPTION_ZERO,
    OPTION_NO_NAMES,
    OPTION_LITTLE_ENDIAN,
    OPTION_CHECK,
    OPTION_QUIET,
    OPTION_STATUS,
    OPTION_IGNORE_MISSING,
    OPTION_WARN,
    OPTION_SHAPE,
    OPTION_SECONDS,
    OPTION_AGAIN,
    OPTION_EXPORT,
    OPTION_IMPORT,
    OPTION_TUNING,
    OPTION_BUNDLE,
    OPTION_COUNT
};

_Static_assert(OPTION_COUNT <= 64, "a command has one bit for each option");

struct arguments {
    const char *values[OPTION_COUNT]; /* NULL if not given; "" for a flag */
    struct run_options run;           /* holds every --case and --shape */
    char **files;
    int file_count;
};

/* ---- arguments.c and options.c ---- */

struct command {
    const char *name; /* "" for the default run */
    int (*run)(const struct arguments *arguments);
    int least_files, most_files;
    uint64_t options; /* one bit for each, beyond those that all commands take */
    const char *usage, *summary, *details;
};

/* The default run is the first, and a NULL name ends them. */
extern const struct command commands[];

/* Returns EXIT_DONE with a command to run, or with NULL if it has printed help. */
int parse_arguments(int argc, char **argv, const struct command **command,
                    struct arguments *arguments);

/* The long name, without its dashes. */
const char *option_name(enum option_id option);

pk_options library_options(const struct arguments *arguments);

/* ---- files.c ---- */

/* As outputs_prepare(), with the files that the command reads for inputs. A failure names the
 * file and the cause. */
pk_status prepare_files(const struct arguments *arguments, struct output *outputs, size_t count);

/* ---- routes.c ---- */

/* Both print their failures and return an exit status. Free the testbed either way. `flags` are
 * added to the library's options. */
int scan_routes(const struct arguments *arguments, uint32_t flags, struct testbed *bed);
int open_context(const struct arguments *arguments, pk_context **ctx);

/* Lists the backends that are missing and, if asked, the routes that did not open. */
void print_unavailable(const struct testbed *bed, bool routes_too);
const char *verdict_name(pk_verdict verdict);
void json_seat(cJSON *object, const struct seat *seat);
void json_choice(cJSON *root, const struct seat *choice);

/* ---- run/worker.c ---- */

/* An exit status; or -1 at once, unless the process was started as a run's worker. */
int worker_main(int argc, char **argv);

/* ---- tune/report.c ---- */

struct tuner;
int print_sweeps(const struct tuner *tuner, bool as_json);

/* ---- The commands ---- */

int command_default(const struct arguments *arguments);
int command_run(const struct arguments *arguments);
int command_show(const struct arguments *arguments);
int command_compare(const struct arguments *arguments);
int command_devices(const struct arguments *arguments);
int command_explain(const struct arguments *arguments);
/* For explain: a list of the variants that some cases would get. `ctx` is NULL unless it is open.
 */
cJSON *route_kernels(const pk_machine *machine, size_t index, const pk_context *ctx);
int command_forget(const struct arguments *arguments);
int command_tune(const struct arguments *arguments);
int command_check(const struct arguments *arguments);
int command_bundle(const struct arguments *arguments, bool is_timed); /* for check and run */
int command_gemm(const struct arguments *arguments);
int command_conv(const struct arguments *arguments);
int command_hash(const struct arguments *arguments);
int command_generate(const struct arguments *arguments);

#endif
