/* The argument block and the constants of the hash kernels; valid as C, CUDA, OpenCL C and GLSL. */
#ifndef STRUCT
#define STRUCT struct /* GLSL names a type without the word */
#endif

/* What the algorithm, the seed and the key come to. */
struct hash_setup {
    u32 flags;
    u32 initial[8]; /* the first state of a serial hash; any further words are 0 */
    u32 key[8];     /* a seed, HMAC's outer state, or BLAKE3's key */
};

#define HASH_KEYED 1u
#define HASH_SHA3 2u /* and not Keccak's own padding */
#define HASH_WIDE 4u /* XXH3-128 */

/* A launch takes `count` messages, or one part of a message. A span gives a message's start, size,
 * place among the digests, and first unit of work. */
struct hash_args {
    u32 first_group;
    u32 first_message, count;
    u32 data_offset;   /* in bytes */
    u32 digest_offset; /* in words */
    u32 has_spans;
    u32 stride, size;            /* without spans, in bytes */
    u32 units;                   /* of each message; 0 if they differ */
    u32 before_low, before_high; /* the bytes before this part, which left their state */
    u32 goes_on;                 /* more follows this part, so it leaves a state and no digest */
    u32 skip, pass; /* serial hashes: bytes that earlier launches took, and the most for this one */
    u32 level;      /* BLAKE3: the height of the subtrees that are to be joined */
    STRUCT hash_setup setup;
};

#define HASH_THREADS 128u

/* The state binding begins with what is carried from part to part. The units' results follow. */
#define CARRIED_VECTORS 108u

/* A staged block has up to 8 vectors; one more keeps threads out of each other's banks. */
#define STAGED_PITCH 9u
#define SERIAL_SHARED_VECTORS(staged) ((staged) * (HASH_THREADS * STAGED_PITCH - 1u) + 1u)

#define XXH3_KEYS 24u /* the secret, in lanes of 64 bits */
#define XXH3_CHAIN_BLOCKS HASH_THREADS
#define XXH3_SHARED_LANES(stage) (XXH3_KEYS + ((stage) == XXH3_CHAIN ? 8u : 2u) * HASH_THREADS)
#define XXH3_LONGEST_SHORT 240u
#define XXH3_BLOCK_BYTES 1024u
#define XXH3_UNIT_BLOCKS 4u
#define XXH3_SHORT 0u
#define XXH3_MEDIUM 1u
#define XXH3_SUMS 2u
#define XXH3_CHAIN 3u

#define BLAKE3_CHUNK_BYTES 1024u
#define BLAKE3_VALUE_BYTES 32u
#define BLAKE3_LEVELS_AT_ONCE 2u
#define BLAKE3_CHUNKS 0u
#define BLAKE3_PARENTS 1u
#define BLAKE3_CARRY 2u

/* SHA-256's first state, which BLAKE3 uses too. */
#define HASH_IV                                                                                    \
    0x6A09E667u, 0xBB67AE85u, 0x3C6EF372u, 0xA54FF53Au, 0x510E527Fu, 0x9B05688Cu, 0x1F83D9ABu,     \
        0x5BE0CD19u
