/* Devices, submissions and waits. Lavapipe finishes whatever it is given; a hang, a loss or a delay
 * is in what the fences say. */
#include "driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <vulkan/vk_icd.h>

static _Atomic enum fault card_fault; /* HANG or LOSE, once submitted */
static atomic_bool lost;              /* and the caller has been told */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for the fences' notes too */

/* All of a device's queues pass their work to lavapipe's one. Each lasts as long as the process. */
struct queue {
    void *for_the_loader;
    VkQueue real;
    double busy_until;
    struct queue *older;
};
static struct queue *newest_queue;

VkResult hook_CreateDevice(VkPhysicalDevice card, const VkDeviceCreateInfo *info,
                           const VkAllocationCallbacks *allocator, VkDevice *device)
{
    enum fault fault = on_open(0);
    if (fault != NO_FAULT)
        return fault == BUSY ? VK_ERROR_TOO_MANY_OBJECTS : VK_ERROR_INITIALIZATION_FAILED;
    VkDeviceQueueCreateInfo one = *info->pQueueCreateInfos;
    one.queueCount = 1;
    VkDeviceCreateInfo with_one = *info;
    with_one.pQueueCreateInfos = &one;
    return lost ? VK_ERROR_DEVICE_LOST : lavapipe.CreateDevice(card, &with_one, allocator, device);
}

void hook_GetDeviceQueue(VkDevice device, uint32_t family, uint32_t index, VkQueue *handle)
{
    (void)index;
    struct queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        abort();
    set_loader_magic_value(queue);
    lavapipe.GetDeviceQueue(device, family, 0, &queue->real);
    pthread_mutex_lock(&lock);
    queue->older = newest_queue;
    newest_queue = queue;
    pthread_mutex_unlock(&lock);
    *handle = (VkQueue)queue;
}

/* Adds the card's fault to the result of a wait for all work. */
static VkResult after_all_work(VkResult result)
{
    if (card_fault == HANG)
        hang_for_ever();
    if (card_fault == LOSE)
        lost = true;
    return lost ? VK_ERROR_DEVICE_LOST : result;
}

VkResult hook_QueueWaitIdle(VkQueue queue)
{
    return after_all_work(lavapipe.QueueWaitIdle(((struct queue *)queue)->real));
}

VkResult hook_DeviceWaitIdle(VkDevice device)
{
    return after_all_work(lavapipe.DeviceWaitIdle(device));
}

void hook_DestroyDevice(VkDevice device, const VkAllocationCallbacks *allocator)
{
    hook_DeviceWaitIdle(device);
    lavapipe.DestroyDevice(device, allocator);
    log_event("close 0");
}

/* Gives the time at which the batch is done, if its queue is free from `start` on. */
static double run_batch(const VkSubmitInfo *info, double start)
{
    for (uint32_t i = 0; i < info->waitSemaphoreCount; i++)
        if (start < note_of(info->pWaitSemaphores[i])->ready)
            start = note_of(info->pWaitSemaphores[i])->ready;
    for (uint32_t i = 0; i < info->commandBufferCount; i++) {
        const struct note *commands = note_of(info->pCommandBuffers[i]);
        start += commands->delay;
        if (commands->fault != NO_FAULT)
            card_fault = commands->fault;
    }
    for (uint32_t i = 0; i < info->signalSemaphoreCount; i++)
        new_note(info->pSignalSemaphores[i])->ready = start;
    return start;
}

VkResult hook_QueueSubmit(VkQueue handle, uint32_t count, const VkSubmitInfo *infos, VkFence fence)
{
    if (lost)
        return VK_ERROR_DEVICE_LOST;
    struct queue *queue = (struct queue *)handle;
    pthread_mutex_lock(&lock);
    if (card_fault != NO_FAULT)
        count = 0;
    double now = seconds_now();
    if (queue->busy_until < now)
        queue->busy_until = now;
    for (uint32_t i = 0; i < count; i++)
        queue->busy_until = run_batch(&infos[i], queue->busy_until);
    if (fence)
        *note_of(fence) =
            (struct note){.fault = card_fault, .submitted = now, .ready = queue->busy_until};
    pthread_mutex_unlock(&lock);
    VkResult result = lavapipe.QueueSubmit(queue->real, count, infos, fence);
    /* The caller may free anything once it gives up on the card, so lavapipe must be done by then.
     */
    if (card_fault != NO_FAULT)
        lavapipe.QueueWaitIdle(queue->real);
    return result;
}

VkResult hook_GetFenceStatus(VkDevice device, VkFence fence)
{
    VkResult result = lavapipe.GetFenceStatus(device, fence);
    if (result != VK_SUCCESS)
        return result;
    pthread_mutex_lock(&lock);
    struct note *note = note_of(fence);
    double now = seconds_now();
    if (note->fault == HANG || now < note->ready) {
        result = VK_NOT_READY;
    } else if (note->fault == LOSE) {
        lost = true;
        result = VK_ERROR_DEVICE_LOST;
    }
    if (result != VK_NOT_READY && !note->logged) {
        note->logged = true;
        log_event("submit %.6f %.6f", note->submitted, now);
    }
    pthread_mutex_unlock(&lock);
    return result;
}

VkResult hook_WaitForFences(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all,
                            uint64_t nanoseconds)
{
    for (double end = seconds_now() + (double)nanoseconds * 1e-9;;) {
        uint32_t done = 0;
        for (uint32_t i = 0; i < count; i++) {
            VkResult result = hook_GetFenceStatus(device, fences[i]);
            if (result < 0)
                return result;
            done += result == VK_SUCCESS;
        }
        if (done >= (all ? count : 1))
            return VK_SUCCESS;
        if (seconds_now() >= end)
            return VK_TIMEOUT;
        sleep_until(seconds_now() + 1e-4);
    }
}
