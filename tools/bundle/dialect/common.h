/* The words of a guest kernel that are the same in every language. docs/appendix/bundles.md lists
 * all. portkern-bundle defines the PK_ lists before this, each with an X(...) for every item. */
#include "ops/loops.h"

#define PK_FIELD(type, name) type name;
struct pk_arguments {
    u32 pk_first_group;
    PK_ARGUMENTS(PK_FIELD)
};

#define PK_SHARED_ARRAY(name, start, words)                                                        \
    CONSTANT(pk_start_of_##name, start);                                                           \
    CONSTANT(pk_words_of_##name, words);
PK_SHARED(PK_SHARED_ARRAY)

#define JOB STRUCT pk_job
#define group_number(job) group_index((job).args.pk_first_group)
