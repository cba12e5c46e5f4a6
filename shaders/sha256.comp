#version 450
// SHA-256 and its HMAC, a thread to a message.
#extension GL_GOOGLE_include_directive : require
#include "hash.glsl"

#include "ops/hash/kernels/sha256.h"

#include "serial.glsl"
