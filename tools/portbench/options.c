#include "options.h"

#include "base/numbers.h"

#include <string.h>

const struct option_text options[OPTION_COUNT] = {
    [OPTION_BACKEND] = {"backend", "NAME", "auto, vulkan, cuda, opencl, cpu, or a list in order",
                        0},
    [OPTION_DEVICE] = {"device", "WHICH", "an index, PCI address, UUID or part of a name", 0},
    [OPTION_JSON] = {"json", NULL, "print JSON", 0},
    [OPTION_HELP] = {"help", NULL, "print this help", 'h'},
    [OPTION_VERSION] = {"version", NULL, "print the version", 0},
    [OPTION_CASE] = {"case", "GLOB", "run only the cases that match; may be repeated", 0},
    [OPTION_LIST] = {"list", NULL, "print the names of the cases, and run none", 0},
    [OPTION_FULL] = {"full", NULL, "run the full sizes on slow routes too", 0},
    [OPTION_PEERS] = {"peers", NULL, "time cuBLAS, cuDNN, CLBlast and OpenBLAS beside us", 0},
    [OPTION_VARIANT] = {"variant", "GLOB", "take each kernel variant that matches, in turn", 0},
    [OPTION_HTML] = {"html", "FILE", "write the report as a page with charts", 0},
    [OPTION_SOAK] = {"soak", "SECONDS", "first load all cards at once, ramping up, for this long",
                     0},
    [OPTION_REQUIRE_GPUS] = {"require-gpus", "N", "fail unless N GPUs work", 0},
    [OPTION_TOLERANCE] = {"tolerance", "PERCENT", "how much longer a case may take (default 5)", 0},
    [OPTION_FLEET] = {"fleet", NULL, "hold like cards against each other, even in two reports", 0},
    [OPTION_MACHINE] = {"machine", "FILE", "replay a description from 'devices --json'", 0},
    [OPTION_SEED] = {"seed", "N", "draw other random cases (default 1)", 0},
    [OPTION_QUICK] = {"quick", NULL, "few and small cases, for simulators", 0},
    [OPTION_SHARD] = {"shard", "I/N", "run only the Ith of N shares of the suite", 0},
    [OPTION_JOBS] = {"jobs", "N", "use at most N processes (default: one for each core)", 0},
    [OPTION_NO_HELPER] = {"no-helper", NULL, "try kernels only in this process, for debuggers", 0},
    [OPTION_OUTPUT] = {"output", "FILE", "where the result goes", 'o'},
    [OPTION_BIAS] = {"bias", "B.npy", "add one value to each output column or channel", 0},
    [OPTION_ACTIVATION] = {"activation", "NAME",
                           "none, relu, gelu, gelu-tanh, silu, mish or scaled-mish", 0},
    [OPTION_TYPE] = {"type", "NAME", "of the output: f32, f16 for f16 inputs, i32 for int8", 0},
    [OPTION_STRIDE] = {"stride", "H,W", "default 1,1; one number serves for both", 0},
    [OPTION_PAD] = {"pad", "T,L,B,R", "zeros around the image; or H,W; or one number", 0},
    [OPTION_DILATION] = {"dilation", "H,W", "default 1,1; one number serves for both", 0},
    [OPTION_GROUPS] = {"groups", "G", "split the channels into G groups", 0},
    [OPTION_LAYOUT] = {"layout", "NAME", "nchw (the default) or nhwc, of X, W, R and Y", 0},
    [OPTION_RESIDUAL] = {"residual", "R.npy", "add an array of Y's shape before the activation", 0},
    [OPTION_STRICT] = {"strict", NULL, "use neither Winograd nor matrix units", 0},
    [OPTION_SCRATCH_LIMIT] = {"scratch-limit", "N", "borrow at most N bytes of device memory", 0},
    [OPTION_ALGORITHM] = {"algorithm", "NAME", "one of those above", 'a'},
    [OPTION_KEY_FILE] = {"key-file", "FILE", "the raw key for HMAC with sha256, or for blake3", 0},
    [OPTION_TAG] = {"tag", NULL, "print lines as TAG (NAME) = DIGEST", 0},
    [OPTION_BINARY] = {"binary", NULL, "put the mark * before each name", 'b'},
    [OPTION_TEXT] = {"text", NULL, "put no mark there (the default)", 't'},
    [OPTION_ZERO] = {"zero", NULL, "end lines with a zero byte, and escape no names", 'z'},
    [OPTION_NO_NAMES] = {"no-names", NULL, "print only the digests", 0},
    [OPTION_LITTLE_ENDIAN] = {"little-endian", NULL, "reverse the bytes of xxHash digests", 0},
    [OPTION_CHECK] = {"check", NULL, "read lists of checksums, and check the files in them", 'c'},
    [OPTION_QUIET] = {"quiet", NULL, "with -c: leave out the files that are OK", 'q'},
    [OPTION_STATUS] = {"status", NULL, "with -c: print no results; the exit status tells", 0},
    [OPTION_IGNORE_MISSING] = {"ignore-missing", NULL, "with -c: skip files that do not exist", 0},
    [OPTION_WARN] = {"warn", NULL, "with -c: report each malformed line", 'w'},
    [OPTION_SHAPE] = {"shape", "SHAPE", "a GEMM or a convolution of your own; may be repeated", 0},
    [OPTION_SECONDS] = {"seconds", "N", "start no candidate after this long (default 60)", 0},
    [OPTION_AGAIN] = {"again", NULL, "measure afresh what an earlier run has measured", 0},
    [OPTION_EXPORT] = {"export", "FILE", "write all results to a file, and tune nothing", 0},
    [OPTION_IMPORT] = {"import", "FILE", "add the results in a file, and tune nothing", 0},
    [OPTION_TUNING] = {"tuning", NULL, "clear the results of 'portbench tune' too", 0},
    [OPTION_BUNDLE] = {"bundle", "FILE", "take a program's own kernels in place of the library's",
                       0},
};

/* Options that mean something else to one command. */
static const struct {
    const char *command;
    enum option_id option;
    const char *help;
} other_meanings[] = {
    {"", OPTION_OUTPUT, "write the report as JSON"},
    {"run", OPTION_OUTPUT, "write the report as JSON"},
    {"compare", OPTION_CASE, "compare only the cases that match; may be repeated"},
    {"compare", OPTION_BACKEND, "compare only these backends"},
    {"hash", OPTION_SEED, "the seed of xxHash, in decimal or after 0x (default 0)"},
    {"hash", OPTION_STRICT, "with -c: fail if a line is malformed"},
};

const char *option_name(enum option_id option)
{
    return options[option].name;
}

const char *option_help(const struct command *command, enum option_id option)
{
    for (size_t i = 0; i < COUNT_OF(other_meanings); i++)
        if (other_meanings[i].option == option &&
            strcmp(other_meanings[i].command, command->name) == 0)
            return other_meanings[i].help;
    return options[option].help;
}

bool command_takes(const struct command *command, enum option_id option)
{
    return option < FIRST_OWN_OPTION || command->options >> option & 1;
}

const struct term variables[] = {
    {"PORTKERN_BACKEND", "as --backend, which beats it"},
    {"PORTKERN_DEVICE", "as --device, which beats it"},
    {"PORTKERN_DISABLE", "features to leave unused, such as tuned,pinned"},
    {"PORTKERN_QUIRKS", "a file of extra rules"},
    {"PORTKERN_CACHE", "the folder for the record, tuning and compiled kernels"},
    {"PORTKERN_VERIFY", "spot checks of results: off, sample or always"},
    {"PORTKERN_DUTY", "the percentage of time that a GPU is kept busy"},
    {"PORTKERN_TIMEOUT", "seconds to wait for a driver to list its devices"},
    {"PORTKERN_LOG", "error, warning, info or debug"},
    {0},
};

const struct term exit_statuses[] = {
    {"0", "done"},
    {"1", "a wrong result or a failed check"},
    {"2", "bad usage or input"},
    {"3", "the backend or device that was asked for cannot be used"},
    {"130", "a run was interrupted"},
    {0},
};
