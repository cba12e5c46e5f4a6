/* What the files of the Vulkan backend share. It needs Vulkan 1.1, and no optional feature. */
#ifndef PK_VULKAN_DRIVER_H
#define PK_VULKAN_DRIVER_H

#include "backend/backend.h"
#include "portkern_vulkan.h"

#include <volk.h>

struct vulkan_batch;
struct vulkan_block;

#define MAX_FAMILIES 16
#define MATRIX_KINDS 3

/* The extensions are newer than the headers of some distributions, so their parts are spelled out.
 */
enum {
    TYPE_MATRIX_FEATURES = 1000506000,
    TYPE_MATRIX2_FEATURES = 1000593000,
    TYPE_BFLOAT16_FEATURES = 1000141000,
    TYPE_MIXED_DOT_FEATURES = 1000673000,
};

#define HOST_PAGES VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT
#define INTEGER_DOT_EXTENSION "VK_KHR_shader_integer_dot_product"
#define MIXED_DOT_EXTENSION "VK_VALVE_shader_mixed_float_dot_product"

struct mixed_dot_features {
    VkBaseOutStructure header;
    VkBool32 f16_into_f32, f16_into_f16, bf16, f8;
};

struct matrix_features {
    VkBaseOutStructure header;
    VkBool32 present, robust;
};

struct bfloat16_features {
    VkBaseOutStructure header;
    VkBool32 present, dot_product, in_matrices;
};

struct matrix2_features {
    VkBaseOutStructure header;
    VkBool32 workgroup_scope, flexible_dimensions, reductions, conversions, per_element,
        tensor_addressing, block_loads;
};

/* What the device was created with for the matrix shaders. All zero if they are not used. */
struct matrix_setup {
    struct matrix_shape {
        uint32_t m, n, k;
    } shapes[MATRIX_KINDS];
    uint32_t lanes; /* of a subgroup */
    bool requires_lanes;
    uint32_t most_subgroups; /* in a group */

    VkBool32 shorts;
    const char *extensions[3];
    uint32_t extension_count;
    void *chain; /* of the features below */
    VkPhysicalDeviceVulkan11Features v11;
    VkPhysicalDeviceVulkan12Features v12;
    VkPhysicalDeviceVulkan13Features v13;
    struct matrix_features matrix;
    struct bfloat16_features bfloat16;
    struct matrix2_features matrix2;
};

/* Each costs NVIDIA's driver 20 ms at the start, and their launches overlap only in part. */
#define MOST_QUEUES 2

struct vulkan_device {
    struct VolkDeviceTable vk;
    VkDevice handle;
    const pk_vulkan_desc *lent; /* NULL if the device is the library's own */
    VkPhysicalDeviceMemoryProperties memory;
    VkDescriptorSetLayout set_layout; /* one layout serves every kernel */
    uint32_t binding_count;           /* in it */
    VkPipelineLayout pipeline_layout;
    struct matrix_setup matrices;
    bool has_statistics, skips_bounds_checks; /* of its pipelines */
    uint32_t family;
    uint32_t timestamp_bits;
    double timestamp_seconds;
    uint32_t max_allocations;
    uint64_t import_alignment; /* of the host's pages; 0 if it takes none */

    os_mutex blocks_lock;
    struct vulkan_block *blocks;
    uint32_t allocations;

    os_mutex lock; /* for the queues, which the streams take in turn, and the idle batches */
    VkQueue queues[MOST_QUEUES];
    uint32_t queue_count, streams_made;
    struct vulkan_batch *idle_batches;
    unsigned idle_count;
};

/* The part of a block that one buffer has. */
struct vulkan_piece {
    VkDeviceMemory allocation;
    uint64_t offset, size;
    char *host; /* if it is mapped */
    struct vulkan_block *block;
    struct vulkan_piece *previous, *next;
};

struct vulkan_memory {
    struct memory base;
    VkBuffer buffer;
    struct vulkan_piece piece;
};

struct vulkan_kernel {
    VkPipeline pipeline;
    const struct kernel_source *source;
};

/* driver.c */
pk_status vulkan_check(VkResult result, const char *call);
#define VULKAN_TRY(native, function, ...)                                                          \
    TRY(vulkan_check((native)->vk.function(__VA_ARGS__), #function))
/* A failed call leaves its output undefined, and clean-up must find no handle there. */
#define VULKAN_CREATE(native, function, info, made)                                                \
    do {                                                                                           \
        VkResult created = (native)->vk.function((native)->handle, info, NULL, &(made));           \
        if (created != VK_SUCCESS)                                                                 \
            (made) = VK_NULL_HANDLE;                                                               \
        TRY(vulkan_check(created, #function));                                                     \
    } while (0)
pk_status vulkan_list(struct route_list *routes);
bool vulkan_has_extension(VkPhysicalDevice card, const char *name);
/* Fills a chain of property structs. */
void vulkan_query(VkPhysicalDevice card, void *extension);
void vulkan_query_features(VkPhysicalDevice card, void *extension);

/* All zero if the card has no such family. */
VkQueueFamilyProperties vulkan_family(VkPhysicalDevice card, uint32_t index);

/* matrix.c. The first returns a set of enum matrix_unit. */
uint32_t vulkan_find_matrices(const struct device *device, struct matrix_setup *setup);
const struct matrix_shape *vulkan_matrix_shape(const struct matrix_setup *setup,
                                               enum matrix_unit unit);
/* Whether the driver allows the kernel's matrices, if it has any. */
pk_status vulkan_check_matrices(const struct device *device, const struct kernel_spec *spec);
bool vulkan_bfloat16_suffices(const struct bfloat16_features *features);
bool vulkan_matrix2_suffices(const struct matrix2_features *features);

/* blocks.c. A piece starts as zeros, and may be returned after a failure too. */
pk_status vulkan_take_piece(struct device *device, uint32_t type, bool mapped,
                            VkMemoryRequirements needs, struct vulkan_piece *piece);
/* The same for a piece that is the host's pages. */
pk_status vulkan_import_piece(struct vulkan_device *native, uint32_t type, char *pages,
                              uint64_t size, struct vulkan_piece *piece);
void vulkan_return_piece(struct vulkan_device *native, struct vulkan_piece *piece);

/* memory.c */
pk_status vulkan_allocate(struct device *device, uint64_t size, enum memory_kind kind,
                          struct memory **out);
pk_status vulkan_pin(struct device *device, char *pages, uint64_t size, struct memory **out);
void vulkan_release(struct device *device, struct memory *base);
bool vulkan_free_bytes(struct device *device, uint64_t *bytes);

/* pipeline.c */
pk_status vulkan_create_layouts(struct vulkan_device *native);
pk_status vulkan_load(struct device *device, const struct kernel_spec *spec, struct kernel **out);
void vulkan_unload(struct device *device, struct kernel *handle);

/* statistics.c */
bool vulkan_tells_of_spills(const struct device *device);
/* False if the compiler has none of that name. */
bool vulkan_statistic(const struct device *device, const struct kernel *kernel, const char *name,
                      uint64_t *value);
uint64_t vulkan_spilled_bytes(struct device *device, const struct kernel *kernel);

/* sequence.c */
pk_status vulkan_sequence_create(struct device *device, const struct sequence_step *steps,
                                 size_t count, struct sequence **out);
pk_status vulkan_sequence_run(struct device *device, struct stream *stream,
                              struct sequence *sequence);
void vulkan_sequence_destroy(struct device *device, struct sequence *handle);

/* stream.c */
pk_status vulkan_create_commands(const struct vulkan_device *native, VkCommandBufferLevel level,
                                 VkCommandPool *pool, VkCommandBuffer *commands);
pk_status vulkan_create_descriptors(const struct vulkan_device *native, uint32_t launches,
                                    VkDescriptorPool *pool);
pk_status vulkan_dispatch(const struct vulkan_device *native, VkCommandBuffer commands,
                          VkDescriptorPool descriptors, const struct launch *launch);
pk_status vulkan_execute(struct device *device, struct stream *stream, VkCommandBuffer secondary);
pk_status vulkan_stream_create(struct device *device, struct stream **out);
void vulkan_stream_destroy(struct device *device, struct stream *handle);
pk_status vulkan_stream_after(struct device *device, struct stream *handle, struct marker *marker);
pk_status vulkan_copy(struct device *device, struct stream *stream, struct range to,
                      struct range from);
pk_status vulkan_launch(struct device *device, struct stream *stream, const struct launch *launch);
pk_status vulkan_submit(struct device *device, struct stream *handle, bool timed,
                        struct marker **out);
pk_status vulkan_poll(struct device *device, struct marker *marker, bool *done);
pk_status vulkan_elapsed(struct device *device, struct marker *start, struct marker *end,
                         double *seconds);
void vulkan_marker_destroy(struct device *device, struct marker *marker);
void vulkan_destroy_batches(struct vulkan_device *native);

#endif
