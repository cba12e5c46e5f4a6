/* portkern on the caller's own Vulkan device, queue and buffers, with no copy.
 * SPDX-License-Identifier: MIT
 *
 * Needs no Vulkan header. Handles are passed as they are, and must come from the system's loader.
 * They stay the caller's: keep the device until the context's last handle is released, and a buffer
 * until its handle is freed and the work on it is done.
 *
 * Every queue of the context submits to the one VkQueue, between full memory barriers. So submit
 * what writes the inputs before the call, and pk_flush() before submitting what reads the output.
 * A call that allocates may submit the work of any queue, to get freed memory back.
 */
#ifndef PORTKERN_VULKAN_H
#define PORTKERN_VULKAN_H

#include "portkern.h"

#ifdef __cplusplus
extern "C" {
#endif

struct VkInstance_T;
struct VkPhysicalDevice_T;
struct VkDevice_T;
struct VkQueue_T;
struct VkDeviceCreateInfo;

/* The same type as VkBuffer. */
#if UINTPTR_MAX > 0xFFFFFFFFu
typedef struct VkBuffer_T *pk_vulkan_buffer;
#else
typedef uint64_t pk_vulkan_buffer;
#endif

typedef struct pk_vulkan_desc {
    uint32_t size;
    uint32_t flags;        /* zero */
    uint32_t api_version;  /* the apiVersion that the instance was created with; at least 1.1 */
    uint32_t queue_family; /* of `queue`; it must allow compute */
    struct VkInstance_T *instance;
    struct VkPhysicalDevice_T *physical_device;
    struct VkDevice_T *device;
    struct VkQueue_T *queue;
    /* What the device was created with, read only while opening. The kernels that need a feature
     * which it does not enable are left unused. NULL enables none. */
    const struct VkDeviceCreateInfo *create_info;
    /* Both or neither. They are called around each submission, for a program whose other threads
     * use `queue` too, and must not call the library. */
    void (*lock_queue)(void *user), (*unlock_queue)(void *user);
    void *user;
} pk_vulkan_desc;

/* Opens the Vulkan route of the physical device, on that device. Calls never leave the route.
 *
 * `options` may be NULL, and its backend and device are not read. PK_ERROR_UNAVAILABLE if the route
 * is blocked, or the user's environment asks for another. Release the result with pk_close(). */
PK_API pk_status pk_open_vulkan(const pk_options *options, const pk_vulkan_desc *desc,
                                pk_context **ctx);

/* A device buffer on the first `bytes` of a VkBuffer that is bound to memory, belongs to the
 * queue's family and has the usages STORAGE_BUFFER, TRANSFER_SRC and TRANSFER_DST. Kernels load
 * aligned vectors, so `bytes` must be a multiple of 16; otherwise PK_ERROR_UNSUPPORTED. `ctx` is
 * from pk_open_vulkan(). Release it with pk_buffer_free(), which leaves the VkBuffer alone. */
PK_API pk_status pk_buffer_from_vulkan(pk_context *ctx, pk_vulkan_buffer memory, uint64_t bytes,
                                       pk_buffer **buffer);

#ifdef __cplusplus
}
#define PK_VULKAN_DESC_INIT pk_sized_<pk_vulkan_desc>()
#else
/* clang-format off */
#define PK_VULKAN_DESC_INIT {.size = sizeof(pk_vulkan_desc)}
/* clang-format on */
#endif

#endif
