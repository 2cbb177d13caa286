#version 450
layout(local_size_x = 2, local_size_y = 2) in;
layout(binding = 0, rgba8) readonly uniform image3D volume;
layout(binding = 1, rgba32i) readonly uniform iimage2DArray layers;
layout(binding = 2, rgba16f) readonly uniform imageCubeArray cubes;
layout(binding = 3, r32ui) uniform uimage2D counts;
layout(binding = 4, rgba32f) writeonly uniform imageBuffer texels;
layout(binding = 5, rgba8) writeonly uniform image1DArray rows[2];
layout(set = 1, binding = 0) buffer Out { ivec4 ints[16]; uint tail[]; } outs[2];
layout(push_constant) uniform Push { uint which; };

void main() {
    ivec2 p = ivec2(gl_LocalInvocationID.xy);
    int i = p.x + 2 * p.y;
    imageStore(texels, i, imageLoad(volume, ivec3(p, 1)) + imageLoad(cubes, ivec3(p, 4)).wzyx);
    imageStore(rows[which & 1u], p, vec4(0.25, 0.5, p));
    outs[which & 1u].ints[i] = imageLoad(layers, ivec3(p, 1));
    outs[1].ints[i + 4] = ivec4(imageSize(volume), imageSize(texels));
    outs[1].ints[i + 8] = ivec4(imageSize(cubes).xz, imageSize(layers).z, outs[which & 1u].tail.length());
    uint old = imageAtomicAdd(counts, p, 1u) + imageAtomicMax(counts, p, 77u);
    outs[0].ints[i + 12] = ivec4(old, imageAtomicCompSwap(counts, p, 77u, 5u), imageAtomicExchange(counts, p, 9u), 0);
    atomicAdd(outs[0].tail[0], -1);
    atomicOr(outs[0].tail[70 + i], 6u);
}
