#version 450
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = 16) in;
layout(binding = 0) buffer Out { uint words[48]; };

// Lanes leave on different trips, by the loop's only break, and must all meet at the ballot.
void main() {
    uint i = gl_LocalInvocationID.x;
    for (uint trip = 0u;; trip++) {
        if (trip >= i) {
            words[i + 16u] = trip;
            break;
        }
        words[i + 32u] += trip;
    }
    words[i] = subgroupBallot(true).x;
}
