/* The entry point: opens each card on its best route, and hands the cards to ggml. */
#include "pass.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_CARDS 16 /* ggml's scheduler takes no more */
/* From here on a product repays sending its weights to the card. */
#define ROWS_WORTH_AN_UPLOAD 32

static struct card *cards[MOST_CARDS];
static size_t card_count;
static struct ggml_backend_reg registry;

/* ---- Backends ---- */

static const char *backend_name(ggml_backend_t backend)
{
    return ((struct card *)backend->context)->name;
}

static void free_backend(ggml_backend_t backend)
{
    free(backend);
}

static enum ggml_status compute(ggml_backend_t backend, struct ggml_cgraph *graph)
{
    return card_compute(backend->context, graph);
}

#ifdef HAS_OPTIMIZE_PARAMS
static void optimize(ggml_backend_t backend, struct ggml_cgraph *graph,
                     struct ggml_backend_graph_optimize_params *parameters)
{
    (void)parameters;
#else
static void optimize(ggml_backend_t backend, struct ggml_cgraph *graph)
{
#endif
    (void)backend;
    put_residuals_first(graph);
}

static ggml_backend_t create_backend(ggml_backend_dev_t device, const char *parameters)
{
    (void)parameters;
    static ggml_guid guid = {0x70, 0x6f, 0x72, 0x74, 0x6b, 0x65, 0x72, 0x6e,
                             0xc1, 0x5e, 0x27, 0x9a, 0x43, 0x0d, 0xb8, 0x66};
    struct ggml_backend *backend = malloc(sizeof *backend);
    if (backend)
        *backend = (struct ggml_backend){.guid = &guid,
                                         .iface = {.get_name = backend_name,
                                                   .free = free_backend,
                                                   .graph_compute = compute,
                                                   .graph_optimize = optimize},
                                         .device = device,
                                         .context = device->context};
    return backend;
}

/* ---- Devices ---- */

static struct card *card_of(ggml_backend_dev_t device)
{
    return device->context;
}

static const char *device_name(ggml_backend_dev_t device)
{
    return card_of(device)->name;
}

static const char *device_description(ggml_backend_dev_t device)
{
    return card_of(device)->description;
}

static void get_memory(ggml_backend_dev_t device, size_t *free_bytes, size_t *all_bytes)
{
    uint64_t available = 0;
    (void)pk_available_memory(card_of(device)->ctx, &available);
    *free_bytes = available;
    *all_bytes = pk_context_route(card_of(device)->ctx)->memory_bytes;
}

static enum ggml_backend_dev_type device_type(ggml_backend_dev_t device)
{
    return pk_context_route(card_of(device)->ctx)->type == PK_DEVICE_INTEGRATED
               ? GGML_BACKEND_DEVICE_TYPE_IGPU
               : GGML_BACKEND_DEVICE_TYPE_GPU;
}

static void get_properties(ggml_backend_dev_t device, struct ggml_backend_dev_props *properties)
{
    const char *pci = pk_context_route(card_of(device)->ctx)->pci;
    *properties = (struct ggml_backend_dev_props){.name = device_name(device),
                                                  .description = device_description(device),
                                                  .type = device_type(device),
                                                  .device_id = pci[0] ? pci : NULL,
                                                  .caps.host_buffer = true};
#ifdef HAS_MMAP_SUPPORT
    properties->caps.mmap_support = true;
#endif
    get_memory(device, &properties->memory_free, &properties->memory_total);
}

static ggml_backend_buffer_type_t device_memory(ggml_backend_dev_t device)
{
    return &card_of(device)->device_memory;
}

static ggml_backend_buffer_type_t pinned_memory(ggml_backend_dev_t device)
{
    return &card_of(device)->pinned_memory;
}

static bool supports_node(ggml_backend_dev_t device, const struct ggml_tensor *node)
{
    struct job job = {.card = card_of(device), .mode = JOB_ASKS_OF_SHAPES};
    do_node(&job, node);
    return job.status == PK_OK;
}

static bool supports_memory(ggml_backend_dev_t device, ggml_backend_buffer_type_t type)
{
    return type == device_memory(device);
}

static bool is_worth_an_upload(ggml_backend_dev_t device, const struct ggml_tensor *node)
{
    (void)device;
    return (node->op == GGML_OP_MUL_MAT && node->ne[1] >= ROWS_WORTH_AN_UPLOAD) ||
           (node->op == GGML_OP_MUL_MAT_ID && node->ne[2] >= ROWS_WORTH_AN_UPLOAD);
}

static const struct ggml_backend_device_i device_functions = {
    .get_name = device_name,
    .get_description = device_description,
    .get_memory = get_memory,
    .get_type = device_type,
    .get_props = get_properties,
    .init_backend = create_backend,
    .get_buffer_type = device_memory,
    .get_host_buffer_type = pinned_memory,
    .supports_op = supports_node,
    .supports_buft = supports_memory,
    .offload_op = is_worth_an_upload,
};

/* ---- Choosing the routes ---- */

static void pass_on_log(void *user, pk_log_level level, const char *message)
{
    (void)user;
    ggml_log_internal(level == PK_LOG_ERROR     ? GGML_LOG_LEVEL_ERROR
                      : level == PK_LOG_WARNING ? GGML_LOG_LEVEL_WARN
                                                : GGML_LOG_LEVEL_INFO,
                      "portkern: %s\n", message);
}

static void log_reasons(const pk_route *route)
{
    for (const char *const *reason = route->reasons; *reason; reason++)
        GGML_LOG_INFO("portkern:   %s: %s\n", pk_backend_name(route->backend), *reason);
}

static void log_choice(const pk_machine *machine, const struct card *card, const pk_route *chosen)
{
    GGML_LOG_INFO("portkern: %s is %s through %s (%s), its best-ranked route that works\n",
                  card->name, chosen->device, pk_backend_name(chosen->backend), chosen->driver);
    for (size_t i = 0; i < pk_machine_route_count(machine); i++)
        if (pk_machine_route(machine, i)->device_index == chosen->device_index)
            log_reasons(pk_machine_route(machine, i));
}

static bool is_open(uint32_t device_index)
{
    for (size_t i = 0; i < card_count; i++)
        if (pk_context_route(cards[i]->ctx)->device_index == device_index)
            return true;
    return false;
}

static void add_card(pk_machine *machine, size_t index)
{
    const pk_route *route = pk_machine_route(machine, index);
    struct card *card = calloc(1, sizeof *card);
    if (!card)
        return;
    card->device = (struct ggml_backend_device){device_functions, &registry, card};
    snprintf(card->name, sizeof card->name, "portkern%zu", card_count);
    snprintf(card->description, sizeof card->description, "%s (%s)", route->device,
             pk_backend_name(route->backend));
    if (pk_open_route(machine, index, &card->ctx) != PK_OK || card_start_memory(card) != PK_OK) {
        GGML_LOG_WARN("portkern: passing over %s: %s\n", card->description, pk_last_error());
        pk_close(card->ctx);
        free(card);
        return;
    }
    pthread_mutex_init(&card->lock, NULL);
    cards[card_count++] = card;
    log_choice(machine, card, route);
}

static void add_cards(pk_machine *machine, bool in_software)
{
    size_t count = pk_machine_route_count(machine);
    for (int32_t rank = 0; (size_t)rank < count; rank++) {
        for (size_t i = 0; i < count && card_count < (in_software ? 1 : MOST_CARDS); i++) {
            const pk_route *route = pk_machine_route(machine, i);
            if (route->rank == rank && (route->type == PK_DEVICE_CPU) == in_software &&
                !is_open(route->device_index))
                add_card(machine, i);
        }
    }
}

static bool is_forced(void)
{
    const char *backend = getenv("PORTKERN_BACKEND"), *device = getenv("PORTKERN_DEVICE");
    return (backend && backend[0] && strcmp(backend, "auto") != 0) || (device && device[0]);
}

static void log_what_is_missing(const pk_machine *machine)
{
    if (!card_count) {
        ggml_log_internal(is_forced() ? GGML_LOG_LEVEL_ERROR : GGML_LOG_LEVEL_INFO,
                          "portkern: there is no usable %s, so no device is offered\n",
                          is_forced() ? "route of those that the variables allow" : "GPU");
        for (size_t i = 0; i < pk_machine_route_count(machine); i++)
            log_reasons(pk_machine_route(machine, i));
    }
    for (pk_backend backend = 0; pk_backend_name(backend); backend++)
        if (pk_machine_missing(machine, backend))
            GGML_LOG_INFO("portkern: %s has no route: %s\n", pk_backend_name(backend),
                          pk_machine_missing(machine, backend));
}

/* ---- The registry ---- */

static const char *registry_name(ggml_backend_reg_t unused)
{
    (void)unused;
    return "portkern";
}

static size_t count_devices(ggml_backend_reg_t unused)
{
    (void)unused;
    return card_count;
}

static ggml_backend_dev_t get_device(ggml_backend_reg_t unused, size_t index)
{
    (void)unused;
    return index < card_count ? &cards[index]->device : NULL;
}

static void start(void)
{
    if (!ggml_is_as_built())
        return;
    pk_options options = PK_OPTIONS_INIT;
    options.log = pass_on_log;
    pk_machine *machine = NULL;
    if (pk_machine_scan(&options, &machine) != PK_OK) {
        GGML_LOG_ERROR("portkern: %s\n", pk_last_error());
        return;
    }
    registry = (struct ggml_backend_reg){
        GGML_BACKEND_API_VERSION,
        {.get_name = registry_name, .get_device_count = count_devices, .get_device = get_device},
        NULL};
    add_cards(machine, false);
    /* ggml's own CPU backend is far faster than a software driver. */
    if (!card_count && is_forced())
        add_cards(machine, true);
    log_what_is_missing(machine);
    pk_machine_free(machine);
}

PK_API ggml_backend_reg_t ggml_backend_init(void);

/* ggml never tells a backend to close, so the cards stay open until the program ends. */
ggml_backend_reg_t ggml_backend_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return registry.api_version ? &registry : NULL;
}
