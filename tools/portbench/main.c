#include "portbench.h"

#include "os/process.h"

#include <limits.h>

#define TAKES(option) ((uint64_t)1 << OPTION_##option)
#define RUN_OPTIONS                                                                                \
    (TAKES(CASE) | TAKES(FULL) | TAKES(PEERS) | TAKES(VARIANT) | TAKES(HTML) | TAKES(SOAK) |       \
     TAKES(REQUIRE_GPUS) | TAKES(OUTPUT))
#define SHAPE_HELP                                                                                 \
    "A SHAPE is one of:\n"                                                                         \
    "  M,N,K[,TYPE[,LAYOUT]]\n"                                                                    \
    "    TYPE is f32 (the default), f16, bf16, i8, f32-f16, f16-f32, f16-f16-f32 or\n"             \
    "    bf16-bf16-f32; LAYOUT is nn, nt (the default), tn or tt.\n"                               \
    "  conv:N,C,H,W,K,R,S[,STRIDE[,GROUPS]][,TYPE][,nchw][,unprepared]\n"                          \
    "    K filters of R x S; TYPE is f32 (the default), f16, bf16, f16-f32 or bf16-f32."

const struct command commands[] = {
    {"", command_default, 0, 0, RUN_OPTIONS, "[OPTION]...",
     "verify and time the routes, then say which is chosen and why", ""},
    {"run", command_run, 0, 0, RUN_OPTIONS | TAKES(LIST) | TAKES(SHAPE) | TAKES(BUNDLE),
     "run [OPTION]...", "verify and time all cases",
     "Cases are named like gemm.f32.square-4096, conv.f32.go-tower, hash.xxh3.batch-4k and\n"
     "memory.read. Without --full, all but large discrete cards run smaller cases under other\n"
     "names. A time is reported only for output that was verified. With --soak, the first --case\n"
     "is the load. In the names of files, %h stands for the host and %r for the MPI rank.\n"
     "With --shape, the named cases run only if --case asks for them. " SHAPE_HELP},
    {"show", command_show, 1, 1, TAKES(HTML), "show REPORT.json [OPTION]...",
     "print a stored report, or make its page", "The findings are worked out afresh."},
    {"compare", command_compare, 1, INT_MAX, TAKES(CASE) | TAKES(TOLERANCE) | TAKES(FLEET),
     "compare REPORT.json... [OPTION]...",
     "name the cases that fail or are slow, in two reports or a fleet's",
     "Two reports are before and after, or a baseline host and another. With one, three or more,\n"
     "or --fleet, each card is held against the others of its model. A folder stands for its\n"
     "*.json files. The exit status is 1 if anything is named, and 2 if a file is unreadable or\n"
     "nothing can be compared."},
    {"devices", command_devices, 0, 0, 0, "devices [OPTION]...",
     "list the devices and the drivers that reach them",
     "With --json this is the machine description that 'explain --machine' replays."},
    {"explain", command_explain, 0, 0, TAKES(MACHINE), "explain [OPTION]...",
     "give each route's verdict and rank, with the reasons", ""},
    {"check", command_check, 0, 0,
     TAKES(SEED) | TAKES(QUICK) | TAKES(SHARD) | TAKES(JOBS) | TAKES(NO_HELPER) | TAKES(VARIANT) |
         TAKES(BUNDLE),
     "check [OPTION]...", "run the conformance suite on every route",
     "Every kernel variant that the route may use gets seeded random calls, judged against an\n"
     "independent reference. With --variant '*', so do those meant for other hardware.\n"
     "Several processes share the work, and a card gets one for each 2 GiB of its memory."},
    {"tune", command_tune, 0, 0,
     TAKES(CASE) | TAKES(FULL) | TAKES(SHAPE) | TAKES(SECONDS) | TAKES(AGAIN) | TAKES(EXPORT) |
         TAKES(IMPORT),
     "tune [OPTION]...", "find the fastest kernel variants, for all programs to use",
     "Each candidate is verified and timed in the helper process. Results are saved as they\n"
     "come, and the next run goes on from there. " SHAPE_HELP},
    {"forget", command_forget, 0, 0, TAKES(TUNING), "forget [OPTION]...",
     "clear the record of what drivers have done on this host",
     "Routes and variants that have crashed, hung, given wrong results or taken the machine\n"
     "down are then tried again. The results of tuning are kept unless --tuning is given."},
    {"gemm", command_gemm, 2, 2, TAKES(OUTPUT) | TAKES(BIAS) | TAKES(ACTIVATION) | TAKES(TYPE),
     "gemm A.npy B.npy -o C.npy [OPTION]...", "multiply two matrices",
     "A is m x k and B is k x n, as numpy saves them; either may be a batch, with a third axis\n"
     "in front. Floats give a C of float32, and int8 gives int32."},
    {"conv", command_conv, 2, 2,
     TAKES(OUTPUT) | TAKES(BIAS) | TAKES(ACTIVATION) | TAKES(TYPE) | TAKES(STRIDE) | TAKES(PAD) |
         TAKES(DILATION) | TAKES(GROUPS) | TAKES(LAYOUT) | TAKES(RESIDUAL) | TAKES(STRICT) |
         TAKES(SCRATCH_LIMIT),
     "conv X.npy W.npy -o Y.npy [OPTION]...", "convolve a batch of images or signals",
     "Y = activation(X * W + bias + residual), in float32 unless --type f16 is given. X and Y\n"
     "are NCHW and W is OIHW; with --layout nhwc they are NHWC and OHWI. Arrays of three axes\n"
     "give a 1-D convolution, with one number for --stride and --dilation, and L,R for --pad."},
    {"hash", command_hash, 0, INT_MAX,
     TAKES(ALGORITHM) | TAKES(SEED) | TAKES(KEY_FILE) | TAKES(TAG) | TAKES(BINARY) | TAKES(TEXT) |
         TAKES(ZERO) | TAKES(NO_NAMES) | TAKES(LITTLE_ENDIAN) | TAKES(CHECK) | TAKES(QUIET) |
         TAKES(STATUS) | TAKES(IGNORE_MISSING) | TAKES(WARN) | TAKES(STRICT),
     "hash -a ALGORITHM [-c] [FILE]...",
     "print or check the digests of files, as sha256sum, xxhsum and b3sum do",
     "ALGORITHM is xxh32, xxh64, xxh3, xxh128, sha256, sha3-256, sha3-512, keccak256 or blake3.\n"
     "With no FILE, or when FILE is -, standard input is read. With -c, each FILE is a list of\n"
     "checksums; its tagged lines name their own algorithm and need no -a."},
    {"generate", command_generate, 1, 1, 0, "generate man|bash",
     "print the man page, or the completion script for bash", ""},
    {0},
};

int main(int argc, char **argv)
{
    int status = pk_helper_main(argc, argv);
    if (status < 0)
        status = worker_main(argc, argv);
    if (status >= 0)
        return status;
    os_prepare_streams();
    argv = (char **)os_utf8_arguments(&argc, argv);
    const struct command *command = NULL;
    struct arguments arguments = {0};
    status = parse_arguments(argc, argv, &command, &arguments);
    if (status == EXIT_DONE && command)
        status = command->run(&arguments);
    return flush_results() == EXIT_DONE ? status : EXIT_FAILED;
}
