#include "ranks.h"

#include "base/numbers.h"
#include "base/text.h"
#include "os/os.h"

#include <stdlib.h>
#include <string.h>

static bool read_number(const char *variable, uint64_t *number)
{
    const char *text = os_getenv(variable);
    return text && text_to_number(text, number);
}

/* Slurm writes the tasks of all nodes as "4(x2),3". */
static uint64_t slurm_local_count(void)
{
    uint64_t node = 0;
    const char *list = os_getenv("SLURM_STEP_TASKS_PER_NODE");
    if (!list || !read_number("SLURM_NODEID", &node))
        return 0;
    for (char item[48]; text_next_item(&list, item, sizeof item);) {
        char *rest = NULL;
        uint64_t tasks = strtoull(item, &rest, 10);
        uint64_t nodes = text_starts(rest, "(x") ? strtoull(rest + 2, NULL, 10) : 1;
        if (node < nodes)
            return tasks;
        node -= nodes;
    }
    return 0;
}

static bool slurm_binds_gpus(void)
{
    const char *per_task = os_getenv("SLURM_TRES_PER_TASK"), *bind = os_getenv("SLURM_GPU_BIND");
    return bind ? !text_find(bind, "none")
                : os_getenv("SLURM_GPUS_PER_TASK") || (per_task && text_find(per_task, "gpu"));
}

struct rank rank_from_environment(void)
{
    /* Slurm comes last: under mpirun in a job, its variables are those of the launcher's daemon. */
    static const struct {
        const char *rank, *local, *local_count;
    } launchers[] = {
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
        {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"},
        {"PMI_RANK", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"}, /* MPICH and Intel MPI */
        {"PALS_RANKID", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"},
    };
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        struct rank rank = {.launched = true};
        if (read_number(launchers[i].rank, &rank.number) &&
            read_number(launchers[i].local, &rank.local)) {
            read_number(launchers[i].local_count, &rank.local_count);
            return rank;
        }
    }
    /* A batch script has a rank too, but is no step. */
    struct rank rank = {true, .local_count = slurm_local_count(),
                        .sees_only_own = slurm_binds_gpus()};
    if (os_getenv("SLURM_STEP_ID") && read_number("SLURM_PROCID", &rank.number) &&
        read_number("SLURM_LOCALID", &rank.local))
        return rank;
    return (struct rank){0};
}

static bool is_ours(const struct rank *rank, const struct testbed *bed, const struct seat *seat)
{
    const struct seat *card = NULL;
    for (size_t i = 0; (card = testbed_card(bed, i)); i++)
        if (card->card->device_index == seat->card->device_index)
            return rank->sees_only_own ||
                   rank->local == (rank->local_count ? i % rank->local_count : i);
    return false;
}

pk_status rank_take_cards(const struct rank *rank, struct testbed *bed)
{
    size_t cards = 0, kept = 0;
    while (testbed_card(bed, cards))
        cards++;
    struct seat *seats = calloc(bed->count + 1, sizeof *seats);
    if (!seats)
        return FAIL_HOST_MEMORY();
    for (const struct seat *seat = bed->seats; seat < bed->seats + bed->count; seat++)
        if (!seat->card || is_ours(rank, bed, seat))
            seats[kept++] = *seat;
    free(bed->seats);
    *bed = (struct testbed){bed->machine, seats, kept};
    if (seats[0].card)
        return PK_OK;
    return FAIL(PK_ERROR_UNAVAILABLE,
                "rank %" PRIu64 " has no card of its own: it is number %" PRIu64
                " on this host, where %zu can be seen",
                rank->number, rank->local + 1, cards);
}

pk_status rank_name_file(const struct rank *rank, const char *pattern, char *path, size_t size)
{
    char host[256], whole[OS_PATH_MAX] = "";
    os_host_name(host, sizeof host);
    for (char *slash = NULL; (slash = strchr(host, '/'));)
        *slash = '_';
    const char *dot = strrchr(pattern, '.');
    int stem = dot && !os_folder_length(dot) ? (int)(dot - pattern) : (int)strlen(pattern);
    const char *added = !rank->launched || strstr(pattern, "%r") ? ""
                        : strstr(pattern, "%h")                  ? "-%r"
                                                                 : "-%h-%r";
    TEXT_APPEND(whole, "%.*s%s%s", stem, pattern, added, pattern + stem);
    path[0] = '\0';
    for (const char *at = whole; *at; at++) {
        if (strncmp(at, "%h", 2) == 0)
            text_append(path, size, "%s", host), at++;
        else if (strncmp(at, "%r", 2) == 0)
            text_append(path, size, "%" PRIu64, rank->number), at++;
        else
            text_append(path, size, "%c", *at);
    }
    if (!pattern[0] || strlen(path) + 1 >= size || strlen(whole) + 1 >= sizeof whole)
        return FAIL(PK_ERROR_INVALID, "a file's name is %s", pattern[0] ? "too long" : "empty");
    return PK_OK;
}
