// The entry point of the hashes that take a thread to a message.
layout(constant_id = 1) const uint STAGED = 0;

shared uvec4 shared_memory[SERIAL_SHARED_VECTORS(STAGED)];

#include "ops/hash/kernels/serial.h"

void main()
{
    hash_serially(the_job, STAGED);
}
