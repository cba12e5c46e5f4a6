#include "latency.h"

#include "base/numbers.h"
#include "base/text.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: portkern-latency [OPTION...]\n"
    "Times pk_open() and a small queued call beside the bare API, spot checks, and isolation.\n"
    "  --backend LIST   of vulkan, cuda, opencl and auto; by default all that open\n"
    "  --device DEVICE  a PCI address, a UUID or part of a name\n"
    "  --only PART      opens, calls, checks or isolation; by default the first two\n"
    "  --samples N      of each figure; 7 by default\n"
    "  --calls N        in a sample; 4096 by default\n";

static const char *const backends[] = {"vulkan", "cuda", "opencl", "auto", NULL};
static const struct bare_api *const bare_apis[COUNT_OF(backends)] = {
#ifdef HAVE_VULKAN
    [0] = &bare_vulkan,
#endif
#ifdef HAVE_CUDA
    [1] = &bare_cuda,
#endif
#ifdef HAVE_OPENCL
    [2] = &bare_opencl,
#endif
    [3] = NULL,
};

enum part {
    PART_OPENS = 1 << 0,
    PART_CALLS = 1 << 1,
    PART_CHECKS = 1 << 2,
    PART_ISOLATION = 1 << 3
};
static const char *const parts[] = {"opens", "calls", "checks", "isolation", NULL};

struct request {
    uint32_t backends, parts; /* sets; empty means the default */
    unsigned samples, calls;
    bool help;
};

static pk_status read_count(const char *option, unsigned most, unsigned *count)
{
    uint64_t number = 0;
    if (!text_to_number(optarg, &number) || !number || number > most)
        return FAIL(PK_ERROR_INVALID, "%s: '%s' is not a number from 1 to %u", option, optarg,
                    most);
    *count = (unsigned)number;
    return PK_OK;
}

static pk_status read_option(int option, struct request *request)
{
    switch (option) {
    case 'b':
        return text_choose_set(backends, optarg, "--backend", &request->backends);
    case 'd':
        return setenv("PORTKERN_DEVICE", optarg, 1) ? FAIL_HOST_MEMORY() : PK_OK;
    case 'o':
        return text_choose_set(parts, optarg, "--only", &request->parts);
    case 's':
        return read_count("--samples", MAX_SAMPLES, &request->samples);
    case 'c':
        return read_count("--calls", MAX_CALLS, &request->calls);
    case 'h':
        request->help = true;
        return PK_OK;
    default:
        return FAIL(PK_ERROR_INVALID, "see --help");
    }
}

static pk_status read_request(int argc, char **argv, struct request *request)
{
    static const struct option options[] = {{"backend", required_argument, NULL, 'b'},
                                            {"device", required_argument, NULL, 'd'},
                                            {"only", required_argument, NULL, 'o'},
                                            {"samples", required_argument, NULL, 's'},
                                            {"calls", required_argument, NULL, 'c'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    *request = (struct request){.samples = 7, .calls = 4096};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;)
        TRY(read_option(option, request));
    return optind == argc ? PK_OK : FAIL(PK_ERROR_INVALID, "'%s' is not an option", argv[optind]);
}

static pk_status measure(const struct request *request, unsigned backend)
{
    const char *temporary = os_getenv("TMPDIR");
    char folder[OS_PATH_MAX];
    TRY(folder_create(temporary && temporary[0] ? temporary : "/tmp", folder));
    struct subject subject = {backends[backend], bare_apis[backend], folder, request->samples,
                              request->calls};
    pk_status status = PK_OK;
    uint32_t wanted = request->parts ? request->parts : PART_OPENS | PART_CALLS;
    if (wanted & PART_OPENS)
        status = measure_opens(&subject);
    if (status == PK_OK && wanted & PART_CALLS && subject.bare)
        status = measure_calls(&subject);
    if (status == PK_OK && wanted & PART_CHECKS && subject.bare)
        status = measure_checks(&subject);
    if (status == PK_OK && wanted & PART_ISOLATION && subject.bare)
        status = measure_isolation(&subject);
    folder_remove(folder);
    return status;
}

int main(int argc, char **argv)
{
    struct request request;
    if (read_request(argc, argv, &request) != PK_OK) {
        fprintf(stderr, "portkern-latency: %s\n", pk_last_error());
        return 2;
    }
    if (request.help) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    bool failed = false;
    for (unsigned i = 0; backends[i]; i++) {
        if (request.backends && !(request.backends >> i & 1))
            continue;
        pk_status status = measure(&request, i);
        if (status != PK_OK)
            printf("%s: %s: %s\n", backends[i], pk_status_name(status), pk_last_error());
        /* A backend may be absent unless it was asked for. */
        failed |= status != PK_OK && (status != PK_ERROR_UNAVAILABLE || request.backends);
    }
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
