/* The argument blocks of Ethash's kernels; valid as C, CUDA, OpenCL C and GLSL. */
#ifndef STRUCT
#define STRUCT struct /* GLSL names a type without the word */
#endif

/* A count from 1 to 2^31, and (2^32 - 1) / count. */
struct ethash_modulus {
    u32 count, inverse;
};

struct ethash_dataset_args {
    u32 first_group;
    u32 items; /* of 64 bytes */
    STRUCT ethash_modulus cache_items;
};

/* A search writes a report of pairs of words. The first pair is the start of the canary's hash.
 * Pair 1 + i has a bit for each nonce from 32 i on that meets the target, and then stamp + i. */
struct ethash_search_args {
    u32 first_group;
    u32 count;
    u32 nonce_low, nonce_high;
    STRUCT ethash_modulus pages;
    u32 stamp;
    u32 canary; /* below `count` */
    u32 header[8];
    u32 target[8]; /* as numbers, the most significant first */
};

#define ETHASH_PARENTS 256u /* items of the cache that go into one of the dataset */
#define ETHASH_ACCESSES 64u /* pages of 128 bytes that go into a hash */
#define ETHASH_DATASET_THREADS 64u
#define ETHASH_TEAM 8u         /* threads that read a page together */
#define ETHASH_PAIR_NONCES 32u /* in a pair of the report */
