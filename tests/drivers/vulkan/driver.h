/* What the files of the Vulkan test driver share. It hands out lavapipe's objects and functions,
 * but for the functions listed here. */
#ifndef FAKE_VULKAN_DRIVER_H
#define FAKE_VULKAN_DRIVER_H

#include "control.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

#define HOOKS(X)                                                                                   \
    X(GetDeviceProcAddr)                                                                           \
    /* identity.c */                                                                               \
    X(GetPhysicalDeviceProperties)                                                                 \
    X(GetPhysicalDeviceProperties2)                                                                \
    X(GetPhysicalDeviceQueueFamilyProperties)                                                      \
    X(EnumerateDeviceExtensionProperties)                                                          \
    /* memory.c */                                                                                 \
    X(GetPhysicalDeviceMemoryProperties)                                                           \
    X(GetPhysicalDeviceMemoryProperties2)                                                          \
    X(GetBufferMemoryRequirements)                                                                 \
    X(GetMemoryHostPointerPropertiesEXT)                                                           \
    X(AllocateMemory)                                                                              \
    X(FreeMemory)                                                                                  \
    X(BindBufferMemory)                                                                            \
    /* record.c */                                                                                 \
    X(CreateShaderModule)                                                                          \
    X(CreateComputePipelines)                                                                      \
    X(BeginCommandBuffer)                                                                          \
    X(CmdBindPipeline)                                                                             \
    X(CmdPushConstants)                                                                            \
    X(CmdDispatch)                                                                                 \
    X(CmdExecuteCommands)                                                                          \
    X(CmdCopyBuffer)                                                                               \
    /* queue.c */                                                                                  \
    X(CreateDevice)                                                                                \
    X(DestroyDevice)                                                                               \
    X(GetDeviceQueue)                                                                              \
    X(QueueSubmit)                                                                                 \
    X(GetFenceStatus)                                                                              \
    X(WaitForFences)                                                                               \
    X(QueueWaitIdle)                                                                               \
    X(DeviceWaitIdle)

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name */
#define X(name) extern __typeof__(*(PFN_vk##name)0) hook_##name;
HOOKS(X)
#undef X

extern struct lavapipe {
#define X(name) PFN_vk##name name;
    HOOKS(X)
#undef X
} lavapipe;
/* NOLINTEND(bugprone-macro-parentheses) */

struct shader;

/* What this driver knows of one of lavapipe's objects. */
struct note {
    const struct shader *shader; /* of a module or a pipeline */
    char kernel[NAME_BYTES];     /* of a pipeline */
    uint64_t bytes;              /* of memory */
    bool pinned;                 /* of memory or a buffer */

    /* Of a command buffer. The fault, HANG or LOSE, ends its recording, and passes to its fence. */
    const struct note *pipeline;
    VkPipelineLayout layout;
    enum fault fault;
    double delay;

    double submitted, ready; /* of a fence; a semaphore has the second */
    bool logged;
};

/* notes.c. Handles are used again, so a new object must start with a new note. */
struct note *note_of(const void *handle);
struct note *new_note(const void *handle);

#endif
