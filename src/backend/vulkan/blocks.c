/* Some drivers allow only 4,096 allocations, so buffers share blocks of memory. A buffer takes the
 * first gap that is large enough, and a block goes back to the driver with its last buffer. */
#include "backend/vulkan/driver.h"

#include "base/numbers.h"

#include <stdlib.h>

/* Blocks grow with what their type holds, so that a small program takes little. A buffer of over a
 * quarter of the largest has its own, or else a small one could keep much memory from the driver.
 */
#define LEAST_BLOCK MIB
#define MOST_BLOCK (64 * MIB)
#define HEAP_SHARE 64 /* a block is one part in so many of its heap, at most */
#define PIECES_OF_A_BLOCK 4
#define PIECE_ALIGNMENT 256 /* as CUDA gives, so that a row starts on a cache line */

struct vulkan_block {
    struct vulkan_block *next;
    VkDeviceMemory allocation;
    uint32_t type;
    uint64_t size;
    char *host;
    struct vulkan_piece *first; /* they are in the order of their offsets */
    /* No gap before this piece holds `refused` bytes, which spares most searches. */
    struct vulkan_piece *searched;
    uint64_t refused;
};

static uint64_t end_of(const struct vulkan_piece *piece)
{
    return piece ? piece->offset + piece->size : 0;
}

static bool place_in(struct vulkan_block *block, struct vulkan_piece *piece, uint64_t alignment)
{
    struct vulkan_piece *before = piece->size >= block->refused ? block->searched : NULL, *after;
    bool fits = false;
    for (;; before = after) {
        after = before ? before->next : block->first;
        piece->offset = round_up(end_of(before), alignment);
        fits = piece->offset + piece->size <= (after ? after->offset : block->size);
        if (fits || !after)
            break;
    }
    block->searched = before;
    block->refused = piece->size;
    if (!fits)
        return false;
    piece->block = block;
    piece->previous = before;
    piece->next = after;
    *(before ? &before->next : &block->first) = piece;
    if (after)
        after->previous = piece;
    piece->allocation = block->allocation;
    piece->host = block->host ? block->host + piece->offset : NULL;
    return true;
}

static pk_status allocate(struct vulkan_device *native, struct vulkan_block *block)
{
    if (native->allocations == native->max_allocations)
        return FAIL(PK_ERROR_OUT_OF_MEMORY, "the driver allows only %u allocations",
                    native->max_allocations);
    VkImportMemoryHostPointerInfoEXT import = {
        VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT, NULL, HOST_PAGES, block->host};
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                 block->host ? &import : NULL, block->size, block->type};
    VULKAN_CREATE(native, vkAllocateMemory, &info, block->allocation);
    native->allocations++;
    return PK_OK;
}

static void destroy(struct vulkan_device *native, struct vulkan_block *block)
{
    native->vk.vkFreeMemory(native->handle, block->allocation, NULL);
    native->allocations -= block->allocation != VK_NULL_HANDLE;
    free(block);
}

static pk_status add_block(struct vulkan_device *native, uint32_t type, bool mapped,
                           uint64_t wanted, uint64_t least)
{
    struct vulkan_block *block = malloc(sizeof *block);
    if (!block)
        return FAIL_HOST_MEMORY();
    *block = (struct vulkan_block){.next = native->blocks, .type = type, .size = wanted};
    pk_status status = allocate(native, block);
    if (status == PK_ERROR_OUT_OF_MEMORY && least < wanted) {
        block->size = least;
        status = allocate(native, block);
    }
    void *address = NULL;
    if (status == PK_OK && mapped)
        status = vulkan_check(native->vk.vkMapMemory(native->handle, block->allocation, 0,
                                                     VK_WHOLE_SIZE, 0, &address),
                              "vkMapMemory");
    block->host = address;
    if (status == PK_OK)
        native->blocks = block;
    else
        destroy(native, block);
    return status;
}

static pk_status take_locked(struct device *device, uint32_t type, bool mapped, uint64_t alignment,
                             struct vulkan_piece *piece)
{
    struct vulkan_device *native = device->native;
    uint64_t heap = native->memory.memoryHeaps[native->memory.memoryTypes[type].heapIndex].size;
    uint64_t most = min_u64(min_u64(MOST_BLOCK, heap / HEAP_SHARE), device->limits.max_buffer),
             held = 0;
    bool shares = piece->size <= most / PIECES_OF_A_BLOCK;
    for (struct vulkan_block *block = native->blocks; shares && block; block = block->next) {
        if (block->type != type || !block->host != !mapped)
            continue;
        if (place_in(block, piece, alignment))
            return PK_OK;
        held += block->size;
    }
    uint64_t size = min_u64(max_u64(max_u64(held / 2, LEAST_BLOCK), piece->size), most);
    TRY(add_block(native, type, mapped, shares ? size : piece->size, piece->size));
    (void)place_in(native->blocks, piece, alignment);
    return PK_OK;
}

pk_status vulkan_take_piece(struct device *device, uint32_t type, bool mapped,
                            VkMemoryRequirements needs, struct vulkan_piece *piece)
{
    struct vulkan_device *native = device->native;
    piece->size = needs.size;
    os_lock(&native->blocks_lock);
    pk_status status =
        take_locked(device, type, mapped, max_u64(needs.alignment, PIECE_ALIGNMENT), piece);
    os_unlock(&native->blocks_lock);
    return status;
}

static pk_status import_locked(struct vulkan_device *native, struct vulkan_block *block,
                               struct vulkan_piece *piece)
{
    /* Each takes one, and the device's own memory must not go short. */
    if (native->allocations >= native->max_allocations / 2)
        return FAIL(PK_ERROR_OUT_OF_MEMORY, "the driver allows too few allocations");
    TRY(allocate(native, block));
    block->next = native->blocks;
    native->blocks = block;
    piece->size = block->size;
    (void)place_in(block, piece, 1);
    return PK_OK;
}

pk_status vulkan_import_piece(struct vulkan_device *native, uint32_t type, char *pages,
                              uint64_t size, struct vulkan_piece *piece)
{
    struct vulkan_block *block = malloc(sizeof *block);
    if (!block)
        return FAIL_HOST_MEMORY();
    *block = (struct vulkan_block){.type = type, .size = size, .host = pages};
    os_lock(&native->blocks_lock);
    pk_status status = import_locked(native, block, piece);
    os_unlock(&native->blocks_lock);
    if (status != PK_OK)
        free(block);
    return status;
}

void vulkan_return_piece(struct vulkan_device *native, struct vulkan_piece *piece)
{
    struct vulkan_block *block = piece->block;
    if (!block)
        return;
    os_lock(&native->blocks_lock);
    *(piece->previous ? &piece->previous->next : &block->first) = piece->next;
    if (piece->next)
        piece->next->previous = piece->previous;
    if (block->searched && block->searched->offset >= piece->offset)
        block->searched = piece->previous;
    if (!block->first) {
        struct vulkan_block **link = &native->blocks;
        while (*link != block)
            link = &(*link)->next;
        *link = block->next;
        destroy(native, block);
    }
    os_unlock(&native->blocks_lock);
}
