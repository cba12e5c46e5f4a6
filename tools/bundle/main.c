/* portkern-bundle: compiles a program's own kernels. docs/appendix/bundles.md is its manual. */
#include "maker.h"

#include "base/text.h"
#include "outputs.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define LARGEST_FILE (4 * MIB)

static const char usage[] =
    "Usage: portkern-bundle MANIFEST.json -o BASE [OPTION]...\n\n"
    "Compiles the kernels of a manifest. Writes BASE.c and BASE.h for the program, and\n"
    "BASE.bundle for portbench.\n\n"
    "  -o, --output BASE     where the three files go\n"
    "      --without LIST    leave out some of vulkan, opencl, ptx and fatbin\n"
    "      --clang PROGRAM   for C, OpenCL and the PTX of old cards (default clang)\n"
    "      --glslang PROGRAM for Vulkan (default glslangValidator)\n"
    "      --nvcc PROGRAM    for the fatbin (default nvcc)\n"
    "      --nvcc-arch ARCH  its -arch (default all-major)\n"
    "      --depfile FILE    list the sources, as make and ninja read them\n"
    "      --keep FOLDER     leave there what each compiler was given, and what it made\n"
    "  -h, --help            print this help\n"
    "      --version         print the version\n\n"
    "The exit status is 1 if a kernel does not compile, 2 for bad usage or a bad manifest, and 3\n"
    "if a compiler is missing.\n";

enum output_file {
    BUNDLE_FILE,
    HEADER_FILE,
    DEPFILE,
    C_FILE, /* last, since a build system goes by it */
    FILE_COUNT
};

static struct maker maker = {
    .glslang = "glslangValidator", .clang = "clang", .nvcc = "nvcc", .nvcc_arch = "all-major"};
static const char *base, *kept_folder;
static struct output outputs[FILE_COUNT];
static struct text contents[FILE_COUNT];

static void remove_work(void)
{
    if (!kept_folder && maker.work[0])
        work_folder_remove(maker.work);
}

void give_up(int status, const char *format, ...)
{
    char text[2 * OS_PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_clean(text);
    fprintf(stderr, "portkern-bundle: %s\n", text);
    remove_work();
    _Exit(status);
}

void text_open(struct text *text)
{
    if (!(text->stream = open_memstream(&text->bytes, &text->size)))
        give_up(1, "out of memory");
}

void text_close(struct text *text)
{
    if (ferror(text->stream) || fclose(text->stream))
        give_up(1, "out of memory");
}

static void write_for_make(const char *path, FILE *to)
{
    for (fputc(' ', to); *path; fputc(*path++, to))
        if (strchr(" #$", *path))
            fputc(*path == '$' ? '$' : '\\', to);
}

char *read_source(struct maker *m, const char *path, const char *wanted_at)
{
    char *text = NULL;
    if (!os_read_text(path, LARGEST_FILE, &text))
        give_up(2, "%scannot read %s: %s", wanted_at, path,
                errno == EILSEQ ? "it is not text" : strerror(errno));
    /* Names such as NAME.h may well be both. */
    struct output_refusal refusal;
    if (!outputs_prepare(outputs, FILE_COUNT, &path, 1, &refusal))
        give_up(2, "cannot write %s: %s", refusal.path, refusal.cause);
    write_for_make(path, m->sources.stream);
    const char *start = text_skip_mark(text);
    return memmove(text, start, strlen(start) + 1);
}

static void read_options(int argc, char **argv)
{
    static const struct option table[] = {{"output", 1, NULL, 'o'},
                                          {"without", 1, NULL, 'w'},
                                          {"clang", 1, NULL, 'c'},
                                          {"glslang", 1, NULL, 'g'},
                                          {"nvcc", 1, NULL, 'n'},
                                          {"nvcc-arch", 1, NULL, 'a'},
                                          {"depfile", 1, NULL, 'd'},
                                          {"keep", 1, NULL, 'k'},
                                          {"help", 0, NULL, 'h'},
                                          {"version", 0, NULL, 'v'},
                                          {0}};
    static const char letters[] = "ocgnadk";
    const char **texts[] = {&base,       &maker.clang,     &maker.glslang,
                            &maker.nvcc, &maker.nvcc_arch, &outputs[DEPFILE].path,
                            &kept_folder};
    for (int code; (code = getopt_long(argc, argv, "o:h", table, NULL)) != -1;) {
        if (code == 'h' || code == 'v') {
            if (code == 'h')
                fputs(usage, stdout);
            else
                printf("portkern-bundle %s\n", pk_version());
            _Exit(fflush(stdout) != 0);
        }
        if (code == '?')
            give_up(2, "see portkern-bundle --help");
        if (code != 'w')
            *texts[strchr(letters, code) - letters] = optarg;
        else if (text_choose_set(code_names, optarg, "kind of code", &maker.left_out) != PK_OK)
            give_up(2, "--without: %s", pk_last_error());
    }
    if (optind != argc - 1 || !base)
        give_up(2, "name one manifest and -o BASE; see portkern-bundle --help");
    maker.manifest_path = argv[optind];
}

static void write_piece(const char *bytes, size_t size, FILE *to)
{
    static const char zeros[PIECE_ALIGNMENT];
    fwrite(&(struct piece_head){size, 0}, sizeof(struct piece_head), 1, to);
    if (size)
        fwrite(bytes, 1, size, to);
    fwrite(zeros, 1, piece_padded_bytes(size) - size, to);
}

static void assemble(struct text *bundle)
{
    struct bundle_head head = {.format = BUNDLE_FORMAT};
    char *manifest = cJSON_PrintUnformatted(maker.manifest.root);
    if (!manifest)
        give_up(1, "out of memory");
    fwrite(&head, sizeof head, 1, bundle->stream);
    write_piece(manifest, strlen(manifest), bundle->stream);
    cJSON_free(manifest);
    for (size_t i = 0; i < maker.manifest.count; i++)
        for (const struct text *code = maker.code[i]; code < maker.code[i] + CODE_KINDS; code++)
            write_piece(code->bytes, code->size, bundle->stream);
    text_close(bundle);
    memcpy(head.magic, BUNDLE_MAGIC, sizeof head.magic);
    head.bytes = bundle->size;
    head.checksum = XXH3_64bits(bundle->bytes + sizeof head, bundle->size - sizeof head);
    memcpy(bundle->bytes, &head, sizeof head);
    if (bundle->size > LARGEST_BUNDLE)
        give_up(1, "the bundle would have over %" PRIu64 " bytes", LARGEST_BUNDLE);
}

static void compile_all(void)
{
    maker.code = calloc(maker.manifest.count, sizeof *maker.code);
    if (!maker.code)
        give_up(1, "out of memory");
    if (kept_folder && !os_private_folder(kept_folder))
        give_up(2, "--keep: %s must be a folder that only you can write to", kept_folder);
    if (kept_folder)
        TEXT_COPY(maker.work, kept_folder);
    else if (work_folder_create(maker.work) != PK_OK)
        give_up(1, "%s", pk_last_error());
    for (size_t i = 0; i < maker.manifest.count; i++)
        compile_build(&maker, i);
    remove_work();
}

static void write_files(void)
{
    for (enum output_file file = 0; file < FILE_COUNT; file++)
        text_open(&contents[file]);
    assemble(&contents[BUNDLE_FILE]);
    write_header(&maker.manifest, contents[HEADER_FILE].stream);
    write_c_file(&maker, &contents[BUNDLE_FILE], contents[C_FILE].stream);
    text_close(&maker.sources);
    write_for_make(outputs[C_FILE].path, contents[DEPFILE].stream);
    fprintf(contents[DEPFILE].stream, ":%s\n", maker.sources.bytes);
    for (enum output_file file = HEADER_FILE; file < FILE_COUNT; file++)
        text_close(&contents[file]);
    for (enum output_file file = 0; file < FILE_COUNT; file++)
        if (outputs[file].path &&
            !output_write(&outputs[file], contents[file].bytes, contents[file].size, "", 0))
            give_up(1, "cannot write %s: %s", outputs[file].path, strerror(errno));
}

int main(int argc, char **argv)
{
    static const char *const extensions[FILE_COUNT] = {"bundle", "h", NULL, "c"};
    static char paths[FILE_COUNT][OS_PATH_MAX];
    read_options(argc, argv);
    for (enum output_file file = 0; file < FILE_COUNT; file++) {
        if (extensions[file]) {
            TEXT_APPEND(paths[file], "%s.%s", base, extensions[file]);
            outputs[file].path = paths[file];
        }
    }
    text_open(&maker.sources);
    char *text = read_source(&maker, maker.manifest_path, "");
    if (manifest_read(text, &maker.manifest) != PK_OK)
        give_up(2, "%s: %s", maker.manifest_path, pk_last_error());
    free(text);
    compile_all();
    write_files();
    return 0;
}
