/* The argument blocks of the streaming read and the copy; valid as C, CUDA, OpenCL C and GLSL. */
struct read_args {
    u32 first_group;
    u32 blocks;
    u32 sum_offset; /* in words */
};

#define READ_THREADS 128u
#define READ_VECTORS 32u /* of 16 bytes, for each thread */
#define READ_BLOCK_BYTES 65536u

/* These count vectors of 16 bytes. */
struct copy_args {
    u32 first_group;
    u32 count;
    u32 from_offset;
    u32 to_offset;
};

#define COPY_THREADS 128u
#define COPY_VECTORS 2u /* for each thread */
