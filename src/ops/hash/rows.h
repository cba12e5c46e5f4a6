/* What the hash rows tell the code. */
#ifndef PK_HASH_ROWS_H
#define PK_HASH_ROWS_H

/* A row's family. Algorithms that differ only in their setup share one. */
enum hash_kernel {
    KERNEL_XXH32,
    KERNEL_XXH64,
    KERNEL_SHA256,
    KERNEL_KECCAK256,
    KERNEL_KECCAK512,
    KERNEL_XXH3, /* those before it are serial */
    KERNEL_BLAKE3,
    KERNEL_COUNT
};

#endif
