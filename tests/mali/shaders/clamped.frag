#version 450
#extension GL_ARB_sparse_texture_clamp : require
layout(location = 0) in vec4 p;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D plain;
layout(binding = 1) uniform samplerCube cube;
void main() {
    colour = textureClampARB(plain, p.xy, p.z) + textureClampARB(plain, p.yx, 1.5, p.w);
    colour += textureClampARB(cube, p.xyz, p.w, -0.75) + textureClampARB(plain, p.zw, 0.0);
}
