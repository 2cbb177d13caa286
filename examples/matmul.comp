#version 450
// C = A B for square matrices. Each invocation keeps a TILE x TILE block of C in registers:
// a larger block reads memory less often, until it no longer fits.

#extension GL_EXT_control_flow_attributes : require

#ifndef TILE
#define TILE 8
#endif

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Shape { uint size; };

void main()
{
    uvec2 corner = gl_GlobalInvocationID.xy * TILE;
    if (corner.x >= size || corner.y >= size)
        return;

    float sums[TILE][TILE];
    [[unroll]] for (uint y = 0; y < TILE; y++)
        [[unroll]] for (uint x = 0; x < TILE; x++)
            sums[y][x] = 0.0;

    for (uint k = 0; k < size; k++) {
        float row[TILE];
        [[unroll]] for (uint x = 0; x < TILE; x++)
            row[x] = b[k * size + corner.x + x];
        [[unroll]] for (uint y = 0; y < TILE; y++) {
            float factor = a[(corner.y + y) * size + k];
            [[unroll]] for (uint x = 0; x < TILE; x++)
                sums[y][x] += factor * row[x];
        }
    }

    [[unroll]] for (uint y = 0; y < TILE; y++)
        [[unroll]] for (uint x = 0; x < TILE; x++)
            c[(corner.y + y) * size + corner.x + x] = sums[y][x];
}
