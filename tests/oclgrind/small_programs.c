/* The smallest programs on which Oclgrind's check for uninitialised values speaks. Runs the one
 * that is named; test_reports.py says what to expect of each. */
#include <CL/cl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define BYTES 32

static const struct program {
    const char *name, *body;
    size_t writes[2][2]; /* the offset and size of each of the host's writes to `in` */
    bool copied;         /* the kernel reads a copy of that buffer */
    bool after_release;  /* of a buffer that was written whole */
} programs[] = {
    {"two_writes", "*out = in[3];", .writes = {{0, BYTES}, {0, 4}}},
    {"write_at_offset", "*out = in[3];", .writes = {{12, 4}}},
    {"written_by_kernel", "in[3] = 1; *out = ((volatile global uint *)in)[3];", .writes = {{0, 4}}},
    {"unwritten", "*out = in[3];", .writes = {{0, 12}}},
    {"unwritten_vector", "*out = in[4];", .writes = {{0, 13}}},
    {"unwritten_copy", "*out = in[3];", .writes = {{0, 12}}, .copied = true},
    {"unwritten_after_release", "*out = in[3];", .after_release = true},
    {"unwritten_local", "local uint a[4]; a[0] = 1; *out = a[in[0] + 1];", .writes = {{0, 4}}},
    {"masked", "*out = in[0] & 0xFF;", .writes = {{0, 1}}},
    {"shifted", "*out = in[0] << 24 >> 24;", .writes = {{0, 1}}},
    {"shifted_out", "*out = (uchar)upsample(0u, in[0]);", .writes = {{0, 1}}},
    {"rotation", "*out = in[0] << 3 | in[0] >> 29;", .writes = {{0, 4}}},
};

static cl_int run(const struct program *program)
{
    static const char zeros[BYTES];
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    cl_int result = clGetPlatformIDs(1, &platform, NULL);
    result |= clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    const char *source[] = {"kernel void k(global uint *in, global uint *out) {", program->body,
                            "}"};
    cl_program built = clCreateProgramWithSource(context, 3, source, NULL, NULL);
    result |= clBuildProgram(built, 0, NULL, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(built, "k", NULL);

    if (program->after_release) {
        cl_mem gone = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
        result |= clEnqueueWriteBuffer(queue, gone, CL_TRUE, 0, BYTES, zeros, 0, NULL, NULL);
        result |= clFinish(queue);
        result |= clReleaseMemObject(gone);
    }
    cl_mem in = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
    cl_mem out = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
    for (size_t i = 0; i < 2 && program->writes[i][1]; i++)
        result |= clEnqueueWriteBuffer(queue, in, CL_TRUE, program->writes[i][0],
                                       program->writes[i][1], zeros, 0, NULL, NULL);
    if (program->copied)
        result |= clEnqueueCopyBuffer(queue, in, out, 0, 0, BYTES, 0, NULL, NULL);
    result |= clSetKernelArg(kernel, 0, sizeof(cl_mem), program->copied ? &out : &in);
    result |= clSetKernelArg(kernel, 1, sizeof(cl_mem), &out);
    size_t one = 1;
    result |= clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL);
    return result | clFinish(queue);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < sizeof programs / sizeof *programs; i++)
        if (strcmp(argv[1], programs[i].name) == 0)
            return run(&programs[i]) != CL_SUCCESS;
    fputs("usage: small_programs NAME\n", stderr);
    return 2;
}
