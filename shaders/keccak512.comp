#version 450
// SHA3-512, a thread to a message.
#extension GL_GOOGLE_include_directive : require
#include "hash.glsl"

#define DIGEST_WORDS 16u
#include "ops/hash/kernels/keccak.h"

#include "serial.glsl"
