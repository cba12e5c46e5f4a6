/* Finding a kernel by name. A new tile needs nothing here; a new file in cuda/ needs a family. */
#include "kernels.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

typedef uint32_t u32;
#include "ops/conv/args.h"
#include "ops/ethash/args.h"
#include "ops/gemm/args.h"
#include "ops/hash/args.h"
#include "ops/memory/args.h"
#include "ops/peak/args.h"
#include "ops/tensor/args.h"

/* A kernel with fewer bindings never looks at the registers that hold the others. */
#define INVOKER(block)                                                                             \
    static void invoke_##block(const struct call *call)                                            \
    {                                                                                              \
        struct block arguments;                                                                    \
        memcpy(&arguments, call->arguments, sizeof arguments);                                     \
        void *const *at = call->bindings;                                                          \
        ((void (*)(struct block, void *, void *, void *, void *, void *, void *,                   \
                   void *))call->entry.function)(arguments, at[0], at[1], at[2], at[3], at[4],     \
                                                 at[5], at[6]);                                    \
    }
INVOKER(gemm_args)
INVOKER(fused_args)
INVOKER(pack_args)
INVOKER(finish_args)
INVOKER(conv_args)
INVOKER(conv_pack_args)
INVOKER(conv_finish_args)
INVOKER(depthwise_args)
INVOKER(winograd_args)
INVOKER(hash_args)
INVOKER(read_args)
INVOKER(copy_args)
INVOKER(peak_args)
INVOKER(ethash_dataset_args)
INVOKER(ethash_search_args)
INVOKER(tensor_args)

#define TAKES(block, count) invoke_##block, sizeof(struct block), .bindings = (count)
#define STORES_Y(block) .reads_output = true, .type_offset = offsetof(struct block, y.form)
#define UNITS "WIDTH", "HELD"
#define TILE "BM", "BN", "BK", "TM", "TN"

static const struct family families[] = {
    {"gemm_baseline", TAKES(gemm_args, 3), .reads_output = true, .writes_floats = true},
    {"gemm_tiled", TAKES(gemm_args, 3), .barriers = true, .reads_output = true,
     .writes_floats = true, .parameters = {TILE, "TRANSPOSE_A", "TRANSPOSE_B"}},
    {"skinny", TAKES(fused_args, 4), .barriers = true, .reads_output = true,
     .type_offset = offsetof(struct fused_args, c.type),
     .parameters = {"ROWS", "A_TYPE", "B_TYPE"}},
    {"pack", TAKES(pack_args, 2), .type_offset = offsetof(struct pack_args, to_type)},
    {"finish", TAKES(finish_args, 3), .reads_output = true,
     .type_offset = offsetof(struct finish_args, c.type)},
    {"conv_baseline", TAKES(conv_args, 4), STORES_Y(conv_args)},
    {"conv_tiled", TAKES(conv_args, 5), STORES_Y(conv_args), .barriers = true,
     .parameters = {TILE}},
    {"conv_pack", TAKES(conv_pack_args, 2),
     .type_offset = offsetof(struct conv_pack_args, to_type)},
    {"conv_finish", TAKES(conv_finish_args, 4), STORES_Y(conv_finish_args)},
    {"depthwise", TAKES(depthwise_args, 5), STORES_Y(depthwise_args), .parameters = {"TYPE"}},
    {"winograd", TAKES(winograd_args, 7), STORES_Y(winograd_args), .barriers = true,
     .parameters = {"STAGE", "SIDE"}},
    {"xxh32", TAKES(hash_args, 4), .barriers = true, .parameters = {"STAGED"}},
    {"xxh64", TAKES(hash_args, 4), .barriers = true, .parameters = {"STAGED"}},
    {"xxh3", TAKES(hash_args, 4), .barriers = true, .parameters = {"STAGE", "AHEAD"}},
    {"sha256", TAKES(hash_args, 4), .barriers = true, .parameters = {"STAGED"}},
    {"keccak256", TAKES(hash_args, 4), .parameters = {"STAGED"}},
    {"keccak512", TAKES(hash_args, 4), .parameters = {"STAGED"}},
    {"blake3", TAKES(hash_args, 4), .parameters = {"STAGE"}},
    {"memory_read", TAKES(read_args, 2), .barriers = true},
    {"memory_copy", TAKES(copy_args, 2)},
    {"peak", TAKES(peak_args, 1), .parameters = {"KIND"}},
    {"ethash_dataset", TAKES(ethash_dataset_args, 2)},
    {"ethash_search", TAKES(ethash_search_args, 2), .barriers = true,
     .parameters = {"TEAMS", "MIXES"}},
    {"elementwise_baseline", TAKES(tensor_args, 4), STORES_Y(tensor_args), .parameters = {UNITS}},
    {"elementwise", TAKES(tensor_args, 5), STORES_Y(tensor_args), .parameters = {UNITS}},
    {"transpose", TAKES(tensor_args, 4), STORES_Y(tensor_args), .barriers = true,
     .parameters = {UNITS}},
    {"reduce", TAKES(tensor_args, 4), STORES_Y(tensor_args), .barriers = true,
     .parameters = {UNITS, "BY_OUTPUT", "CAN_SHRINK"}},
    {"normalization", TAKES(tensor_args, 4), STORES_Y(tensor_args), .barriers = true,
     .parameters = {UNITS}},
    {"softmax", TAKES(tensor_args, 4), STORES_Y(tensor_args), .barriers = true,
     .parameters = {UNITS}},
    {"gather", TAKES(tensor_args, 4), STORES_Y(tensor_args), .parameters = {UNITS}},
};

const struct family *kernel_family(size_t index)
{
    return index < sizeof families / sizeof *families ? &families[index] : NULL;
}

bool kernel_find(const char *name, struct entry *entry)
{
    Dl_info self;
    void *library = dladdr(families, &self) ? dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD) : NULL;
    void *address = library ? dlsym(library, name) : NULL;
    memcpy(&entry->function, &address, sizeof address);
    snprintf(entry->name, sizeof entry->name, "%s", name);
    for (size_t i = 0; address && (entry->family = kernel_family(i)); i++)
        if (strncmp(name, entry->family->name, strlen(entry->family->name)) == 0)
            return true;
    return false;
}
