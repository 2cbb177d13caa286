#version 450
// A nine-tap horizontal Gaussian blur. Each workgroup first copies its stretch of the row to shared memory.

#define TILE 64
#define RADIUS 4

layout(local_size_x = TILE) in;
layout(binding = 0) readonly buffer Source { float source[]; };
layout(binding = 1) writeonly buffer Blurred { float blurred[]; };
layout(push_constant) uniform Row { int width; };

const float WEIGHTS[RADIUS + 1] = float[](70.0, 56.0, 28.0, 8.0, 1.0);

shared float tile[TILE + 2 * RADIUS];

void main()
{
    int x = int(gl_GlobalInvocationID.x);
    int lane = int(gl_LocalInvocationID.x);

    tile[lane] = source[clamp(x - RADIUS, 0, width - 1)];
    if (lane < 2 * RADIUS)
        tile[lane + TILE] = source[min(x + TILE - RADIUS, width - 1)];
    barrier();

    float sum = 0.0;
    for (int tap = -RADIUS; tap <= RADIUS; tap++)
        sum += WEIGHTS[abs(tap)] * tile[lane + RADIUS + tap];
    if (x < width)
        blurred[x] = sum / 256.0;
}
