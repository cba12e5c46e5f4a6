/* Finding a kernel by name. The list comes from the library's rows, so a new kernel needs nothing
 * here. */
#include "kernels.h"

#include "core/row.h"

#include "ops/conv/args.h"
#include "ops/gemm/args.h"
#include "ops/project/args.h"
#include "ops/tensor/args.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

/* How a block is passed depends only on its size in words of 64 bits, since those with floats are
 * too large for registers. A kernel with fewer bindings never looks at the others. */
#define INVOKER(words)                                                                             \
    static void invoke_##words(const struct call *call)                                            \
    {                                                                                              \
        struct block {                                                                             \
            uint64_t at[words];                                                                    \
        } arguments;                                                                               \
        memcpy(&arguments, call->arguments, sizeof arguments);                                     \
        void *const *at = call->bindings;                                                          \
        ((void (*)(struct block, void *, void *, void *, void *, void *, void *, void *, void *,   \
                   void *, void *))call->entry.function)(                                          \
            arguments, at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7], at[8], at[9]);      \
    }
_Static_assert(MAX_BINDINGS == 10, "an invoker passes them all");
#define NAME_OF_INVOKER(words) invoke_##words,
#define EACH_SIZE(X)                                                                               \
    X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16)
EACH_SIZE(INVOKER)
static void (*const invokers[])(const struct call *) = {EACH_SIZE(NAME_OF_INVOKER)};

/* For wrong results that only arithmetic can tell. Other kernels get a bit of each word flipped. */
#define TYPE_AT(block, field, reads)                                                               \
    {                                                                                              \
#block, offsetof(struct block, field), reads                                               \
    }
static const struct output {
    const char *block;
    size_t type_offset; /* 0: f32 */
    bool is_read;
} outputs[] = {
    {"gemm_args", 0, true},
    TYPE_AT(fused_args, c.type, true),
    TYPE_AT(finish_args, c.type, true),
    TYPE_AT(pack_args, to_type, false),
    TYPE_AT(conv_pack_args, to_type, false),
    TYPE_AT(conv_args, y.form, true),
    TYPE_AT(conv_finish_args, y.form, true),
    TYPE_AT(depthwise_args, y.form, true),
    TYPE_AT(winograd_args, y.form, true),
    TYPE_AT(tensor_args, y.form, true),
    TYPE_AT(project_args, y_form, true),
};

#define OP(name) &name##_rows,
static const struct row_list *const lists[] = {
#include "ops/list.def"
};

static struct family families[256];
static const struct kernel_spec *specs[4096];
static const struct family *family_of_spec[COUNT_OF(specs)];
static size_t family_count, spec_count;

static const struct family *family_of(const struct kernel_source *source)
{
    for (size_t i = 0; i < family_count; i++)
        if (families[i].parameters == source->parameters)
            return &families[i];
    if (family_count == COUNT_OF(families))
        abort();
    struct family *family = &families[family_count++];
    *family = (struct family){
        .name = source->name,
        .invoke = invokers[divide_up(source->argument_bytes, sizeof(uint64_t)) - 1],
        .argument_bytes = source->argument_bytes,
        .bindings = source->bindings,
        .opencl_bindings = source->taken_bindings ? source->taken_bindings : source->bindings,
        .parameters = source->parameters,
    };
    for (const struct output *output = outputs; output < outputs + COUNT_OF(outputs); output++) {
        if (strcmp(output->block, source->argument_block) == 0) {
            family->reads_output = output->is_read;
            family->writes_floats = !output->type_offset;
            family->type_offset = output->type_offset;
        }
    }
    return family;
}

static __attribute__((constructor)) void list_kernels(void)
{
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const struct row *row = lists[i]->rows; row < lists[i]->rows + lists[i]->count;
             row++) {
            for (size_t k = 0; k < MAX_ROW_KERNELS && row->specs[k].source; k++) {
                if (spec_count == COUNT_OF(specs))
                    abort();
                family_of_spec[spec_count] = family_of(row->specs[k].source);
                specs[spec_count++] = &row->specs[k];
            }
        }
    }
}

const struct family *kernel_family(size_t index)
{
    return index < family_count ? &families[index] : NULL;
}

static bool is_named(const struct kernel_spec *spec, const char *name)
{
    size_t length = strlen(spec->source->name);
    if (strncmp(name, spec->source->name, length) != 0)
        return false;
    char *rest = (char *)name + length;
    for (size_t i = 0; i < MAX_PARAMETERS && spec->source->parameters[i]; i++)
        if (*rest != '_' || strtoul(rest + 1, &rest, 10) != spec->values[i])
            return false;
    return !*rest;
}

/* A bundle's kernels are in the library that FAKE_GUESTS names. NAME_shape has the bytes of each
 * one's arguments, and its bindings. */
static bool find_guest(void *library, struct entry *entry)
{
    static struct family guests[64];
    static _Atomic size_t count;
    char name[NAME_BYTES + 8];
    snprintf(name, sizeof name, "%s_shape", entry->name);
    const unsigned *shape = dlsym(library, name);
    size_t place = count++;
    if (!shape || place >= COUNT_OF(guests))
        abort();
    guests[place] = (struct family){.name = "guest",
                                    .invoke = invokers[divide_up(shape[0], sizeof(uint64_t)) - 1],
                                    .argument_bytes = shape[0],
                                    .bindings = shape[1]};
    entry->family = &guests[place];
    return true;
}

bool kernel_find(const char *name, struct entry *entry)
{
    Dl_info self;
    bool is_guest = strncmp(name, "bundle_", strlen("bundle_")) == 0;
    void *library = is_guest                  ? dlopen(getenv("FAKE_GUESTS"), RTLD_NOW)
                    : dladdr(families, &self) ? dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD)
                                              : NULL;
    void *address = library ? dlsym(library, name) : NULL;
    memcpy(&entry->function, &address, sizeof address);
    snprintf(entry->name, sizeof entry->name, "%s", name);
    if (is_guest && address)
        return find_guest(library, entry);
    for (size_t i = 0; address && i < spec_count; i++) {
        entry->family = family_of_spec[i];
        if (is_named(specs[i], name))
            return true;
    }
    return false;
}
