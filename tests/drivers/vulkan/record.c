/* Naming pipelines as CUDA names its entries, and the faults that strike while commands are
 * recorded. */
#include "driver.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

typedef uint32_t u32;
#include "ops/conv/args.h"
#include "ops/gemm/args.h"
#include "ops/hash/args.h"

#define BOTH(block, one, other)                                                                    \
    {                                                                                              \
        offsetof(struct block, one), offsetof(struct block, other)                                 \
    }

/* SPIR-V keeps the names of the argument block, the functions and the extensions. A wrong launch
 * gets two arguments changed, so that it overwrites any earlier right answer; where none is named,
 * it is dropped. */
static const struct shader {
    const char *block, *plain_name, *specialised_name;
    uint32_t wrong_offsets[2], wrong_value;
} shaders[] = {
    {"SPV_KHR_cooperative_matrix", "matrix_khr", "matrix_khr", {0}, 0},
    {"store_plainly", "gemm_words", "gemm_words", BOTH(fused_args, k, last_k), 0},
    {"gemm_args", "gemm_baseline", "gemm_tiled", BOTH(gemm_args, k, last_k), 0},
    {"fused_args", "skinny", "skinny", BOTH(fused_args, k, last_k), 0},
    {"conv_pack_args", "conv_pack", "conv_pack", BOTH(conv_pack_args, count, count), 0},
    {"conv_finish_args", "conv_finish", "conv_finish", BOTH(conv_finish_args, splits, splits), 0},
    {"depthwise_args", "depthwise", "depthwise", BOTH(depthwise_args, kernel_width, kernel_width),
     0},
    {"pack_args", "pack", "pack", BOTH(pack_args, step_row, step_column), 0},
    {"finish_args", "finish", "finish", BOTH(finish_args, splits, c.beta), 0},
    {"conv_args", "conv_baseline", "conv_tiled", BOTH(conv_args, height, width), 0},
    {"xxh3_stage", "xxh3", "xxh3", BOTH(hash_args, setup.key[0], setup.key[1]), 0xBAD5EED},
    {"xxh32_round", "xxh32", "xxh32", BOTH(hash_args, setup.key[0], setup.initial[0]), 0xBAD5EED},
    {"hash_args", "hash", "hash", BOTH(hash_args, setup.key[0], setup.initial[0]), 0xBAD5EED},
    {"winograd_args", "winograd", "winograd", {0}, 0},
    {"read_args", "memory_read", "memory_read", {0}, 0},
    {"copy_args", "memory_copy", "memory_copy", {0}, 0},
    {"peak_args", "peak", "peak", {0}, 0},
    {"ethash_dataset_args", "ethash_dataset", "ethash_dataset", {0}, 0},
    {"ethash_search_args", "ethash_search", "ethash_search", {0}, 0},
    {"", "unknown", "unknown", {0}, 0},
};

/* They last as long as the process, as the others do. */
static const struct shader *shader_named(const char *name)
{
    static struct {
        struct shader shader;
        char name[NAME_BYTES];
    } named[256];
    static atomic_uint count;
    unsigned place = count++ % 256;
    snprintf(named[place].name, NAME_BYTES, "%s", name);
    named[place].shader = (struct shader){"", named[place].name, named[place].name, {0}, 0};
    return &named[place].shader;
}

VkResult hook_CreateShaderModule(VkDevice device, const VkShaderModuleCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkShaderModule *module)
{
    const struct shader *shader = shaders;
    while (!memmem(info->pCode, info->codeSize, shader->block, strlen(shader->block)))
        shader++;
    /* A kernel that is one body in the dialect tells its name. */
    const char *told = memmem(info->pCode, info->codeSize, "kernel_is_", strlen("kernel_is_"));
    if (told)
        shader = shader_named(told + strlen("kernel_is_"));
    VkResult result = lavapipe.CreateShaderModule(device, info, allocator, module);
    if (result == VK_SUCCESS)
        new_note(*module)->shader = shader;
    return result;
}

/* The first constant is the number of threads, and the last is about the driver. Neither is part of
 * the name. */
static struct note describe(const VkPipelineShaderStageCreateInfo *stage)
{
    struct note note = {.shader = note_of(stage->module)->shader};
    const VkSpecializationInfo *constants = stage->pSpecializationInfo;
    uint32_t count = constants ? constants->mapEntryCount - 1 : 0;
    size_t length = snprintf(note.kernel, NAME_BYTES, "%s",
                             count > 1 ? note.shader->specialised_name : note.shader->plain_name);
    for (uint32_t i = 1; i < count && length < NAME_BYTES; i++) {
        uint32_t value;
        memcpy(&value, (const char *)constants->pData + constants->pMapEntries[i].offset,
               sizeof value);
        length += snprintf(note.kernel + length, NAME_BYTES - length, "_%u", value);
    }
    return note;
}

VkResult hook_CreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                     const VkComputePipelineCreateInfo *infos,
                                     const VkAllocationCallbacks *allocator, VkPipeline *pipelines)
{
    for (uint32_t i = 0; i < count; i++)
        pipelines[i] = VK_NULL_HANDLE;
    for (uint32_t i = 0; i < count; i++) {
        struct note note = describe(&infos[i].stage);
        if (!on_compile(0, note.kernel))
            return VK_ERROR_UNKNOWN;
        VkResult result =
            lavapipe.CreateComputePipelines(device, cache, 1, &infos[i], allocator, &pipelines[i]);
        if (result != VK_SUCCESS)
            return result;
        *note_of(pipelines[i]) = note;
    }
    return VK_SUCCESS;
}

VkResult hook_BeginCommandBuffer(VkCommandBuffer commands, const VkCommandBufferBeginInfo *info)
{
    new_note(commands);
    return lavapipe.BeginCommandBuffer(commands, info);
}

void hook_CmdBindPipeline(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline)
{
    note_of(commands)->pipeline = note_of(pipeline);
    lavapipe.CmdBindPipeline(commands, point, pipeline);
}

void hook_CmdPushConstants(VkCommandBuffer commands, VkPipelineLayout layout,
                           VkShaderStageFlags stages, uint32_t offset, uint32_t size,
                           const void *values)
{
    note_of(commands)->layout = layout;
    lavapipe.CmdPushConstants(commands, layout, stages, offset, size, values);
}

void hook_CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z)
{
    struct note *note = note_of(commands);
    if (note->fault != NO_FAULT)
        return;
    unsigned long groups = (unsigned long)x * y * z;
    enum fault fault = on_launch(0, note->pipeline->kernel, groups);
    if (fault == HANG || fault == LOSE) {
        note->fault = fault;
        return;
    }
    log_event("launch %s %lu", note->pipeline->kernel, groups);
    if (fault == SLOW)
        note->delay += (double)(groups * config.us) * 1e-6;
    if (fault == WRONG) {
        const struct shader *shader = note->pipeline->shader;
        if (!shader->wrong_offsets[0])
            return;
        for (unsigned i = 0; i < 2; i++)
            lavapipe.CmdPushConstants(commands, note->layout, VK_SHADER_STAGE_COMPUTE_BIT,
                                      shader->wrong_offsets[i], sizeof(u32), &shader->wrong_value);
    }
    lavapipe.CmdDispatch(commands, x, y, z);
}

void hook_CmdExecuteCommands(VkCommandBuffer commands, uint32_t count,
                             const VkCommandBuffer *others)
{
    struct note *note = note_of(commands);
    for (uint32_t i = 0; i < count && note->fault == NO_FAULT; i++) {
        log_event("sequence");
        lavapipe.CmdExecuteCommands(commands, 1, &others[i]);
        note->fault = note_of(others[i])->fault;
        note->delay += note_of(others[i])->delay;
    }
}

void hook_CmdCopyBuffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count,
                        const VkBufferCopy *regions)
{
    struct note *note = note_of(commands);
    if (note->fault == NO_FAULT && note_of(to)->pinned) {
        log_event("download %llu", (unsigned long long)regions->size);
        if (fault_strikes(LOSE_IN_DOWNLOAD, 0, NULL)) {
            log_event("fault download");
            note->fault = LOSE;
        }
    }
    if (note->fault == NO_FAULT)
        lavapipe.CmdCopyBuffer(commands, from, to, count, regions);
}
