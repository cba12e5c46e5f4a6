/* Writes what the kernels take from the rows. CMake builds and runs it: entry_points FOLDER.
 *
 *   entries/NAME.h             for cuda/NAME.cu: ENTRY(name, values...) for each set of parameters
 *   NAME.comp, .cu and .cl     for a kernel that is one body in the dialect: its entry points
 */
#include "core/row.h"

#include <stdio.h>
#include <stdlib.h>

#define MOST_SPECS 4096
#define CUDA_UNITS (MATRIX_CUDA_TURING | MATRIX_CUDA_AMPERE | MATRIX_CUDA_HOPPER)

#define OP(name) &name##_rows,
static const struct row_list *const lists[] = {
#include "ops/list.def"
};

/* Those that CUDA may be asked for, each once. */
static const struct kernel_spec *specs[MOST_SPECS];
static size_t spec_count;

static bool cuda_may_run(const struct row *row)
{
    return row->matrix_units ? row->matrix_units & CUDA_UNITS : !(row->features & FEATURE_DOT_F16);
}

static bool same_file(const struct kernel_spec *a, const struct kernel_spec *b)
{
    return strcmp(a->source->name, b->source->name) == 0;
}

static void add_spec(const struct kernel_spec *spec)
{
    for (size_t i = 0; i < spec_count; i++)
        if (same_file(specs[i], spec) &&
            !memcmp(specs[i]->values, spec->values, sizeof spec->values))
            return;
    if (spec_count == MOST_SPECS)
        abort();
    specs[spec_count++] = spec;
}

static FILE *create(const char *folder, const char *prefix, const char *name, const char *ending)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s%s%s", folder, prefix, name, ending);
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    return file;
}

static void finish(FILE *file)
{
    if (ferror(file) | fclose(file)) {
        perror("entry_points");
        exit(EXIT_FAILURE);
    }
}

static void put_values(FILE *file, const struct kernel_spec *spec, const char *first,
                       const char *between)
{
    for (unsigned i = 0; i < MAX_PARAMETERS && spec->source->parameters[i]; i++)
        fprintf(file, "%s%u", i ? between : first, spec->values[i]);
}

static void write_entries(FILE *file, const struct kernel_spec *first)
{
    for (size_t i = 0; i < spec_count; i++) {
        if (!same_file(specs[i], first))
            continue;
        fprintf(file, "ENTRY(%s", first->source->name);
        put_values(file, specs[i], "_", "_");
        put_values(file, specs[i], ", ", ", ");
        fprintf(file, ")\n");
    }
    finish(file);
}

static void put_inputs(FILE *file, const struct kernel_source *source, const char *before,
                       const char *after)
{
    for (unsigned i = 0; i + 1 < source->bindings; i++)
        fprintf(file, "%sinput%u%s", before, i, after);
}

static void put_head(FILE *file, const struct kernel_source *source, const char *ending)
{
    fprintf(file, "#include \"common.%s\"\n#include \"ops/%s/args.h\"\n", ending,
            source->dialect.folder);
    fprintf(file, "#define JOB_ARGS %s\n#include \"tensor.%s\"\n", source->argument_block, ending);
    fprintf(file, "#define UPDATES %d\n", source->dialect.updates);
    if (source->dialect.dots)
        fprintf(file, "#define HAS_DOTS\n#include \"dots.%s\"\n", ending);
}

static void put_body(FILE *file, const struct kernel_source *source)
{
    fprintf(file, "#include \"ops/%s/kernels/%s\"\n", source->dialect.folder, source->dialect.body);
}

static void write_shader(FILE *file, const struct kernel_spec *spec)
{
    const struct kernel_source *source = spec->source;
    fprintf(file,
            "#version 450\n#extension GL_GOOGLE_include_directive : require\n"
            "#define JOB_NAME kernel_is_%s\n#define INPUTS %u\n",
            source->name, source->bindings - 1);
    if (source->dialect.updates)
        fprintf(file, "#define UPDATED input%u\n", source->bindings - 2);
    put_head(file, source, "glsl");
    for (unsigned i = 0; i < MAX_PARAMETERS && source->parameters[i]; i++)
        fprintf(file, "layout(constant_id = %u) const uint %s = %u;\n", i + 1,
                source->parameters[i], spec->values[i]);
    if (source->dialect.shared_floats)
        fprintf(file, "shared float shared_memory[%s];\n", source->dialect.shared_floats);
    put_body(file, source);
    fprintf(file, "void main() { run(the_job); }\n");
    finish(file);
}

static void write_opencl(FILE *file, const struct kernel_source *source)
{
    const char *shared = source->dialect.shared_floats;
    put_head(file, source, "cl");
    put_body(file, source);
    fprintf(file, "KERNEL %s(struct JOB_ARGS args, ", source->name);
    put_inputs(file, source, source->dialect.updates ? "BINDING(uchar, " : "BINDING(const uchar, ",
               "), ");
    fprintf(file, "BINDING(uchar, y))\n{\n");
    if (shared)
        fprintf(file, "    __local float shared[%s] __attribute__((aligned(16)));\n", shared);
    fprintf(file, "    struct tensor_job job = {args, {");
    put_inputs(file, source, "BOUND(const uchar, ", "), ");
    fprintf(file, "}, BOUND(uchar, y), ");
    fprintf(file, source->dialect.updates ? "BOUND(uchar, input%u)" : "0", source->bindings - 2);
    fprintf(file, ", %s};\n    run(job);\n}\n", shared ? "shared" : "0");
    finish(file);
}

/* The body is included in a template, whose parameters it reads as the other APIs' constants. */
static void write_cuda(FILE *file, const struct kernel_spec *spec)
{
    const struct kernel_source *source = spec->source;
    const char *shared = source->dialect.shared_floats;
    put_head(file, source, "cuh");
    for (unsigned i = 0; i < MAX_PARAMETERS && source->parameters[i]; i++)
        fprintf(file, "%su32 %s", i ? ", " : "template <", source->parameters[i]);
    fprintf(file, source->parameters[0] ? ">\n" : "template <typename...>\n");
    fprintf(file, "struct %s_body {\nstatic constexpr u32 SHARED_FLOATS = %s;\n", source->name,
            shared ? shared : "0");
    put_body(file, source);
    fprintf(file, "};\n#define ENTRY(name, ...) ");
    /* A kernel whose groups come in several sizes has that as its first parameter. */
    if (source->parameters[0] && strcmp(source->parameters[0], "GROUP_SIZE") == 0)
        fprintf(file, "KERNEL(FIRST_OF(__VA_ARGS__))");
    else
        fprintf(file, "KERNEL(%u)", spec->threads);
    fprintf(file, " name(JOB_ARGS args, ");
    put_inputs(file, source, source->dialect.updates ? "void *" : "const void *", ", ");
    fprintf(file, "void *y) { using Body = %s_body<__VA_ARGS__>; %s %s Body::run({args, {",
            source->name, source->starts_early ? "await_earlier_kernel();" : "",
            shared ? "__shared__ float shared[Body::SHARED_FLOATS] __attribute__((aligned(16)));"
                   : "");
    put_inputs(file, source, "", ", ");
    fprintf(file, source->dialect.updates ? "}, y, input%u" : "}, y, nullptr",
            source->bindings - 2);
    fprintf(file, ", %s}); }\n#include \"entries/%s.h\"\n", shared ? "shared" : "nullptr",
            source->name);
    finish(file);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct row *row = lists[i]->rows; row < lists[i]->rows + lists[i]->count; row++)
            for (size_t k = 0; k < MAX_ROW_KERNELS && row->specs[k].source; k++)
                if (cuda_may_run(row))
                    add_spec(&row->specs[k]);
    for (size_t i = 0; i < spec_count; i++) {
        const struct kernel_source *source = specs[i]->source;
        size_t first = 0;
        while (!same_file(specs[first], specs[i]))
            first++;
        if (first < i)
            continue;
        write_entries(create(argv[1], "entries/", source->name, ".h"), specs[i]);
        if (!source->dialect.body)
            continue;
        write_shader(create(argv[1], "", source->name, ".comp"), specs[i]);
        write_opencl(create(argv[1], "", source->name, ".cl"), source);
        write_cuda(create(argv[1], "", source->name, ".cu"), specs[i]);
    }
    return EXIT_SUCCESS;
}
