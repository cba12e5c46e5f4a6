#version 450
// The peak rate of VK_KHR_cooperative_matrix. A subgroup keeps adding the product of two matrices
// of ones to as many sums as it has in GEMM. Those start apart, so that no compiler merges them.
#extension GL_GOOGLE_include_directive : require
#include "matrix.glsl"

#include "peak.glsl"

layout(constant_id = 9) const uint M = 16;
layout(constant_id = 10) const uint N = 16;
layout(constant_id = 11) const uint K = 16;
layout(constant_id = 12) const uint LANES = 32;

const uint WORDS = 32; // of a subgroup, whatever its size
const uint MATRICES = PEAK_SUMS / (PEAK_THREADS / WORDS) / (M * N);

#define Sums coopmat<Sum, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#define Left coopmat<Element, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define Right coopmat<Element, gl_ScopeSubgroup, K, N, gl_MatrixUseB>

void main()
{
    uint group = group_index(args.first_group);
    if (group >= args.groups)
        return;
    Left a = Left(Element(args.one));
    Right b = Right(Element(args.one));
    Sums sums[MATRICES];
    UNROLL
    for (uint i = 0; i < MATRICES; i++)
        sums[i] = Sums(Sum(i));
    ROLLED
    for (uint trip = 0; trip < args.trips; trip++) {
        UNROLL
        for (uint k = 0; k < PEAK_DEPTH_BYTES / BYTES; k += K) {
            UNROLL
            for (uint i = 0; i < MATRICES; i++)
                sums[i] = coopMatMulAdd(a, b, sums[i]);
        }
    }
    uint first = uint(sums[0][0]), differences = 0;
    UNROLL
    for (uint i = 0; i < MATRICES; i++) {
        UNROLL
        for (int j = 0; j < sums[i].length(); j++)
            differences |= (uint(sums[i][j]) - i) ^ first;
    }
    for (uint i = gl_SubgroupInvocationID; i < WORDS; i += LANES)
        words[args.offset + group * PEAK_THREADS + gl_SubgroupID * WORDS + i] = first + differences;
}
