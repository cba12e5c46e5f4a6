/* The argument block of the peak kernels; valid as C, CUDA, OpenCL C and GLSL. */
struct peak_args {
    u32 first_group;
    u32 groups;
    u32 trips;
    int one;    /* the number 1, which a compiler must not know */
    u32 ones;   /* for matrix units: a word full of elements that are 1 */
    u32 offset; /* of the output, in words */
};

#define PEAK_F32 0
#define PEAK_F64 1
#define PEAK_F16 2
#define PEAK_INT32 3
#define PEAK_MATRIX_F16 4
#define PEAK_MATRIX_I8 5

/* Each writes one word. */
#define PEAK_THREADS 128u

/* In a trip, each of a thread's chains takes an odd number of steps of two operations. */
#define PEAK_CHAINS 12u
#define PEAK_STEPS 43u
#define PEAK_STARTS 8u /* threads differ in no more ways than this, so the host can follow them */

/* In a trip on matrix units, a group adds to that many sums over that many bytes of k. */
#define PEAK_SUMS 8192u
#define PEAK_DEPTH_BYTES 128u
