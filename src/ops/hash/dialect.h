/* The dialect, for the CPU's hashes. */
#ifndef PK_HASH_DIALECT_H
#define PK_HASH_DIALECT_H

#include "core/run.h"

typedef uint64_t u64;

#include "ops/dialect.h"

#endif
