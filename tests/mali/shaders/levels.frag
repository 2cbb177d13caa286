#version 450
layout(binding = 0) uniform sampler2D combined;
layout(binding = 1) uniform texture2D image;
layout(binding = 2) uniform sampler filtering;
layout(location = 0) in vec4 v;
layout(location = 0) out vec4 levels;
layout(location = 1) out vec4 tiny;

void main() {
    levels = vec4(textureQueryLod(combined, v.xy * 3.0), textureQueryLod(sampler2D(image, filtering), v.zw * 9.0));
    tiny = ldexp(v, ivec4(v * 8.0) - 130);
}
