/* What the parts of `hash` share. */
#ifndef PORTBENCH_HASH_H
#define PORTBENCH_HASH_H

#include "portbench.h"

#include "os/input.h"
#include "os/os.h"

/* Room for a tag, a digest and the longest path with every byte escaped. */
#define LONGEST_LINE (2 * OS_PATH_MAX + 256)

/* ---- algorithms.c ---- */

/* The tool whose habits the lines follow. */
enum hash_tool {
    LIKE_SHA256SUM,
    LIKE_XXHSUM,
    LIKE_B3SUM,
};

struct algorithm {
    const char *name;
    const char *tag, *other_tag; /* the second is only read, and may be NULL */
    pk_algorithm id;
    enum hash_tool tool;
    bool keyed;
};

struct hash_settings {
    const struct algorithm *algorithm; /* NULL if the lines of a list are to name theirs */
    bool seeded;
    uint64_t seed;
    char *key; /* NULL if there is none; the caller frees it */
    size_t key_size;
    bool key_from_stdin;
};

/* Reads -a, --seed and --key-file. Prints its failure and returns an exit status. */
int read_hash_settings(const struct arguments *arguments, struct hash_settings *settings);

const struct algorithm *algorithm_of_id(pk_algorithm id);
const struct algorithm *algorithm_of_tag(const char *tag); /* NULL if unknown */

/* Why the seed or the key does not go with an algorithm, to follow its name; or NULL. */
const char *algorithm_objection(const struct algorithm *algorithm,
                                const struct hash_settings *settings);

/* ---- lines.c ---- */

struct line_style {
    bool tag, binary, zero, no_names, little_endian;
};

struct checksum {
    const char *name;
    const struct algorithm *algorithm;
    uint8_t digest[PK_MAX_DIGEST_SIZE];
};

#define DIGEST_TEXT_SIZE (2 * PK_MAX_DIGEST_SIZE + 1)
void digest_to_text(const struct algorithm *algorithm, const uint8_t *digest, bool little_endian,
                    char *text);

void print_checksum(const struct checksum *checksum, const struct line_style *style);
void print_verdict(const struct checksum *checksum, const char *verdict);

struct list_form {
    const struct algorithm *assumed; /* of a line without a tag; may be NULL */
    bool little_endian;
    /* The first line without a tag decides whether a blank or a * before a name is a mark. */
    enum {
        MARKS_UNKNOWN,
        MARKS_USED,
        MARKS_UNUSED
    } marks;
};

/* Returns NULL, or what is wrong with the line. The name is left inside `line`. The checksum's
 * algorithm is NULL if neither the line nor the form has one. */
const char *parse_checksum(char *line, struct list_form *form, struct checksum *checksum);

/* ---- list.c ---- */

struct list_line {
    enum os_line kind;
    int error;       /* the errno, with OS_LINE_ERROR */
    size_t lone_crs; /* that follow it */
    char text[LONGEST_LINE];
};

struct list_reader {
    struct os_lines *lines;
    uint64_t line_number; /* of `line` */
    struct list_line line, ahead;
    bool has_read_ahead;
};

/* Reads the next line that is neither blank nor a comment into `line`. False at the end, and after
 * an error. */
bool list_next(struct list_reader *reader);

/* ---- files.c ---- */

struct hash_job {
    struct checksum file; /* its digest is the result. With no algorithm, the job is handed back */
    bool from_stdin;
    int error; /* the errno, if the file could not be read */
    /* These are only carried along, for a check. */
    uint8_t expected[PK_MAX_DIGEST_SIZE];
    uint64_t line;
    const char *flaw;
    const struct algorithm *refused;
};

/* `next` fills a cleared job, whose name must last until its next call, or returns false. It may
 * run on another thread, at the same time as `done`, which gets the jobs in their order. */
struct hash_client {
    bool (*next)(void *user, struct hash_job *job);
    void (*done)(void *user, const struct hash_job *job);
    void *user;
};

struct file_hasher;

/* NULL if out of memory. If `later` is not NULL, a context is opened with those options, and takes
 * over, once there has been enough work that a GPU could share. */
struct file_hasher *file_hasher_create(pk_context *ctx, const pk_options *later,
                                       const struct hash_settings *settings);
void file_hasher_free(struct file_hasher *hasher);

/* Returns an exit status. It fails if the library does, or if standard output cannot be written. */
int file_hasher_run(struct file_hasher *hasher, const struct hash_client *client);

/* The route of the latest call. */
const pk_route *file_hasher_route(const struct file_hasher *hasher);

/* ---- json.c: printed as it comes, since a list may be larger than memory ---- */

struct hash_report {
    uint64_t files;
};

struct check_counts {
    uint64_t ok, failed, unreadable, missing, malformed, refused;
};

void report_begin(const struct algorithm *algorithm);
void report_digest(struct hash_report *report, const struct checksum *checksum);
void report_verdict(struct hash_report *report, const struct hash_job *job, const char *list,
                    const char *status);
/* `counts` may be NULL. Returns an exit status. */
int report_end(const struct check_counts *counts, const pk_route *route);

/* ---- check.c ---- */

/* Checks the lists that the arguments name, and adds to `total`. Returns an exit status. */
int check_lists(const struct arguments *arguments, const struct hash_settings *settings,
                struct file_hasher *hasher, struct check_counts *total);

/* With no FILE, the one input is "-". */
static inline int input_count(const struct arguments *arguments)
{
    return arguments->file_count ? arguments->file_count : 1;
}

static inline const char *input_name(const struct arguments *arguments, int index)
{
    return arguments->file_count ? arguments->files[index] : "-";
}

static inline bool names_stdin(const char *name)
{
    return name[0] == '-' && !name[1];
}

static inline int worse_status(int a, int b)
{
    return a > b ? a : b;
}

#endif
