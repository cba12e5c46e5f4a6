/* Has the compilers turn one build into each kind of code. */
#include "maker.h"

#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NEWEST_PTX_OF_FERMI 6.1

const char *const code_names[] = {"vulkan", "opencl", "fatbin", "ptx", NULL};
static const char *const extensions[CODE_KINDS] = {"comp", "cl", "cu", "cu", "c"};

struct compilation {
    struct maker *maker;
    const struct build *build;
    enum code_kind kind;
    char input[OS_PATH_MAX], output[OS_PATH_MAX];
};

static void write_input(const struct compilation *c, bool is_stored)
{
    struct text source;
    text_open(&source);
    write_source(c->maker, c->build, c->kind, is_stored, source.stream);
    text_close(&source);
    if (!os_write_file(c->input, OS_WRITE_PRIVATE, source.bytes, source.size, "", 0))
        give_up(1, "cannot write %s: %s", c->input, strerror(errno));
    free(source.bytes);
}

static void run(const struct compilation *c, const char *const *arguments)
{
    pk_status status = compiler_run(arguments);
    if (status == PK_ERROR_UNAVAILABLE && c->kind == CODE_C)
        give_up(3, "%s; install clang, or name it with --clang", pk_last_error());
    if (status == PK_ERROR_UNAVAILABLE)
        give_up(3, "%s; install it, or give --without %s", pk_last_error(), code_names[c->kind]);
    if (status != PK_OK)
        give_up(1, "%s does not compile as %s", c->build->name,
                c->kind == CODE_C ? "C" : code_names[c->kind]);
}
#define RUN(c, ...) run(c, (const char *[]){__VA_ARGS__, NULL})

static struct text read_result(const char *path)
{
    struct text result = {0};
    if (!os_read_file(path, LARGEST_BUNDLE, &result.bytes, &result.size))
        give_up(1, "cannot read %s: %s", path, strerror(errno));
    return result;
}

/* A user's driver compiles the source, so clang only checks it. */
static struct text make_opencl(const struct compilation *c)
{
    char threads[32] = "";
    TEXT_APPEND(threads, "-DTHREADS=%u", c->build->threads);
    RUN(c, c->maker->clang, "-x", "cl", "-cl-std=CL1.1", "-Xclang", "-finclude-default-header",
        "-fsyntax-only", "-w", threads, c->input);
    write_input(c, true);
    return read_result(c->input);
}

static struct text make_c(const struct compilation *c)
{
    RUN(c, c->maker->clang, "-std=c11", "-undef", "-nostdinc", "-fsyntax-only", "-Wall",
        "-Wno-unused-function", "-Werror=implicit-function-declaration", "-Werror=return-type",
        c->input);
    RUN(c, c->maker->clang, "-std=c11", "-undef", "-nostdinc", "-E", "-P", "-w", c->input, "-o",
        c->output);
    struct text plain = read_result(c->output), renamed;
    text_open(&renamed);
    rename_c(plain.bytes, c->build, renamed.stream);
    text_close(&renamed);
    free(plain.bytes);
    return renamed;
}

/* For Fermi, clang-14 makes a rotation by a variable from two shifts, and forgets to wrap the
 * amount. The first shift is followed by the subtraction that gives the second its amount. */
static struct text wrap_rotations(char *ptx)
{
    struct text mended;
    text_open(&mended);
    for (char *line; (line = strsep(&ptx, "\n"));) {
        char shift[4], bits[3], value[32], amount[32];
        if (sscanf(line, " %3s.b%2s %%lhs, %31[^,], %%%31[^;]", shift, bits, value, amount) != 4) {
            fprintf(mended.stream, "%s\n", line);
            continue;
        }
        strsep(&ptx, "\n");
        fprintf(mended.stream,
                "\tand.b32 %%amt2, %%%s, %s - 1;\n"
                "\t%s.b%s %%lhs, %s, %%amt2;\n"
                "\tsub.s32 %%amt2, %s, %%amt2;\n",
                amount, bits, shift, bits, value, bits);
    }
    text_close(&mended);
    return mended;
}

/* Kept away from the toolkit, clang writes the oldest PTX that it knows. */
static struct text make_old_ptx(const struct compilation *c)
{
    RUN(c, c->maker->clang, "-x", "cuda", "--cuda-device-only", "-nocudainc", "-nocudalib",
        "--cuda-path=/nonexistent", "--cuda-gpu-arch=sm_20", "-std=c++17", "-O3", "-w", "-S",
        c->input, "-o", c->output);
    struct text ptx = read_result(c->output);
    const char *version = strstr(ptx.bytes, ".version ");
    if (!version || strtod(version + strlen(".version "), NULL) > NEWEST_PTX_OF_FERMI)
        give_up(3, "%s writes PTX that Fermi's last driver cannot load; clang-14 does",
                c->maker->clang);
    struct text mended = wrap_rotations(ptx.bytes);
    free(ptx.bytes);
    return mended;
}

static struct text make(const struct compilation *c)
{
    write_input(c, false);
    if (c->kind == CODE_C)
        return make_c(c);
    if (c->kind == CODE_OPENCL)
        return make_opencl(c);
    if (c->kind == CODE_OLD_PTX)
        return make_old_ptx(c);
    if (c->kind == CODE_SPIRV)
        RUN(c, c->maker->glslang, "--quiet", "--target-env", "vulkan1.1", c->input, "-o",
            c->output);
    else
        RUN(c, c->maker->nvcc, "-fatbin", "-std=c++17", "-w", "-Xfatbin=-compress-all", "-arch",
            c->maker->nvcc_arch, c->input, "-o", c->output);
    return read_result(c->output);
}

void compile_build(struct maker *maker, size_t index)
{
    /* The clearest errors come first, and the slowest compiler last. */
    static const enum code_kind order[] = {CODE_C, CODE_SPIRV, CODE_OPENCL, CODE_OLD_PTX,
                                           CODE_FATBIN};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        struct compilation c = {
            .maker = maker, .build = &maker->manifest.builds[index], .kind = order[i]};
        if (maker->left_out >> c.kind & 1)
            continue;
        TEXT_APPEND(c.input, "%s/%s.%s", maker->work, c.build->name, extensions[c.kind]);
        TEXT_APPEND(c.output, "%s/%s.%s", maker->work, c.build->name,
                    c.kind == CODE_C       ? "i"
                    : c.kind == CODE_SPIRV ? "spv"
                                           : code_names[c.kind]);
        maker->code[index][c.kind] = make(&c);
    }
}
