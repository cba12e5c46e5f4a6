/* A guest's job in the languages that have pointers. The including file defines PK_GLOBAL and
 * PK_LOCAL, their address spaces. */
#define PK_INPUT(name, slot)                                                                       \
    PK_GLOBAL const u32 *pk_words_##name;                                                          \
    PK_GLOBAL const u32x4 *pk_fours_##name;
#define PK_OUTPUT(name, slot)                                                                      \
    PK_GLOBAL u32 *pk_words_##name;                                                                \
    PK_GLOBAL u32x4 *pk_fours_##name;
struct pk_job {
    struct pk_arguments args;
    PK_LOCAL u32 *pk_shared;
    PK_INPUTS(PK_INPUT)
    PK_OUTPUTS(PK_OUTPUT)
};

#define WORD(job, name, index) (job).pk_words_##name[(u32)(index)]
#define FOUR(job, name, index) (job).pk_fours_##name[(u32)(index)]
#define SHARED(job, name, index) (job).pk_shared[(u32)pk_start_of_##name + (u32)(index)]
