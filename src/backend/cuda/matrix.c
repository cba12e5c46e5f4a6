/* Which matrix units a card has, and what Hopper's kernels need: tensor maps and an early start. */
#include "backend/cuda/driver.h"

#include "base/numbers.h"
#include "build_config.h"

#define OPT_IN_SHARED_MEMORY 97 /* an attribute that old toolkits do not name */

uint32_t cuda_find_matrices(const struct device *device, struct limits *limits)
{
    int level = 0;
    if (cu.driver_version(&level) != CUDA_SUCCESS || !cu.function_set)
        return 0;
    /* The fatbin needs a driver of the toolkit's major version. Hopper's kernels have no old PTX.
     */
    bool fatbin = level / 1000 >= CUDA_VERSION / 1000 && device->features & FEATURE_FATBIN;
    unsigned capability = route_capability(device->route);
    uint32_t units =
        fatbin || code_old_ptx.files[0].name ? backend_mma_units(capability, (unsigned)level) : 0;
    if (fatbin && capability == 90 && BUILD_CUDA_HOPPER && cu.encode_tensor && cu.launch_extended)
        units |= MATRIX_CUDA_HOPPER;
    uint32_t most =
        units ? cuda_attribute((CUdevice)device->route->ordinal, OPT_IN_SHARED_MEMORY) : 0;
    limits->max_shared = (uint32_t)max_u64(limits->max_shared, most);
    return units;
}

pk_status cuda_encode_map(const struct tile_map *shape, CUdeviceptr binding, struct tensor_map *map)
{
    /* The numbers are those of CUDA 12's enumerations. */
    enum {
        BYTES = 0,
        WORDS_OF_16_BITS = 1,
        WORDS = 2,
        SWIZZLE_64 = 2,
        SWIZZLE_128 = 3,
        PROMOTE_128 = 2
    };
    if (!shape->element_bytes) {
        *map = (struct tensor_map){0};
        return PK_OK;
    }
    const uint32_t box[] = {shape->box[0], shape->box[1], 1}, steps[] = {1, 1, 1};
    const uint64_t pitches[] = {shape->pitches[0],
                                shape->pitches[1] ? shape->pitches[1] : shape->pitches[0]};
    return cuda_check(
        cu.encode_tensor(map,
                         shape->element_bytes == 1   ? BYTES
                         : shape->element_bytes == 2 ? WORDS_OF_16_BITS
                                                     : WORDS,
                         3, binding + shape->offset, shape->extents, pitches, box, steps, 0,
                         box[0] * shape->element_bytes == 64 ? SWIZZLE_64 : SWIZZLE_128,
                         PROMOTE_128, 0),
        "cuTensorMapEncodeTiled");
}

pk_status cuda_launch_early(const struct cuda_kernel *kernel, const uint32_t blocks[2],
                            CUstream stream, void **parameters)
{
    /* CUlaunchAttribute and CUlaunchConfig, which old toolkits lack. */
    enum {
        PROGRAMMATIC_STREAM_SERIALIZATION = 6
    };
    struct {
        uint32_t id;
        _Alignas(8) int value[16];
    } attribute = {PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
    struct {
        unsigned grid[3], block[3], shared_bytes;
        CUstream stream;
        void *attributes;
        unsigned attribute_count;
    } config = {{blocks[0], blocks[1], 1},
                {kernel->spec->threads, 1, 1},
                kernel->spec->dynamic_shared,
                stream,
                &attribute,
                1};
    return cuda_check(cu.launch_extended(&config, kernel->function, parameters, NULL),
                      "cuLaunchKernelEx");
}
