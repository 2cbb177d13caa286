#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer In { vec2 values[]; };
layout(binding = 1) writeonly buffer Out { vec4 floats[64]; ivec4 ints[128]; };

void combine(uint at, float x, int n) {
    floats[at] = vec4(subgroupAdd(x), subgroupInclusiveAdd(x), subgroupExclusiveMax(x), subgroupClusteredMul(x, 4));
    ints[at] = ivec4(subgroupMin(n), subgroupExclusiveAdd(n), subgroupInclusiveXor(n), subgroupBroadcastFirst(n));
    uvec4 odd = subgroupBallot((n & 1) != 0);
    ints[at + 64] = ivec4(subgroupBallotExclusiveBitCount(odd), subgroupElect(), subgroupAll(n > 0), subgroupAny(n > 40));
}

void main() {
    uint i = gl_LocalInvocationID.x;
    float x = values[i].x + subgroupQuadSwapDiagonal(values[i].y) + subgroupQuadBroadcast(values[i].y, 2);
    int n = subgroupShuffle(int(i * 7u), (i * 5u) % gl_SubgroupSize) + subgroupShuffleXor(int(i), 3);
    combine(i, x, n);
    if (i % 3u != 0u)
        combine(i + 32u, x, n);
}
