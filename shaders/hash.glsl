// The bindings of the hash kernels. The including file declares `shared_memory` if it needs any.
#include "dialect.glsl"

#include "ops/hash/args.h"

struct hash_job {
    hash_args args;
};

// clang-format off
layout(push_constant) uniform Arguments { hash_job the_job; };
layout(binding = 0) readonly buffer DataWords { uint data_words[]; };
layout(binding = 0) readonly buffer DataPairs { u64 data_pairs[]; };
layout(binding = 0) readonly buffer DataVectors { uvec4 data_vectors[]; };
layout(binding = 1) readonly buffer Spans { uvec4 spans[]; };
layout(binding = 2) buffer StateWords { uint state_words[]; };
layout(binding = 2) buffer StateVectors { uvec4 state_vectors[]; };
layout(binding = 3) writeonly buffer Digests { uint digests[]; };
    // clang-format on

#define DATA_WORDS(job) data_words
#define DATA_PAIRS(job) data_pairs
#define DATA_VECTORS(job) data_vectors
#define SPANS(job) spans
#define STATE_AS_WORDS(job) state_words
#define STATE_AS_VECTORS(job) state_vectors
#define DIGESTS(job) digests
#define SHARED(job) shared_memory
