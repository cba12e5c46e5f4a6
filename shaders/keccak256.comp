#version 450
// Keccak-256 and SHA3-256, a thread to a message.
#extension GL_GOOGLE_include_directive : require
#include "hash.glsl"

#define DIGEST_WORDS 8u
#include "ops/hash/kernels/keccak.h"

#include "serial.glsl"
