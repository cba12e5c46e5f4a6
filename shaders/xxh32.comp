#version 450
// XXH32, a thread to a message.
#extension GL_GOOGLE_include_directive : require
#include "hash.glsl"

#include "ops/hash/kernels/xxh32.h"

#include "serial.glsl"
