#version 450
// Darkens a photograph towards its corners.

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D photo;
layout(binding = 1) uniform Look { float strength; };

void main()
{
    vec2 offset = uv - 0.5;
    float light = 1.0 - strength * dot(offset, offset);
    colour = vec4(texture(photo, uv).rgb * light, 1.0);
}
