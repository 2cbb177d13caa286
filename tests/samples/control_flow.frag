#version 450
layout(location = 0) in vec2 at;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1) buffer Data { mat2 turn; uint counts[]; };
float weigh(int n) { const float w[3] = float[](0.2, 0.3, 0.5); if (n > 2) return 0.0; return w[n]; }
void main() {
    for (int n = 0; n < counts[0] && colour.a < 1.0; n++)
        switch (n) { case 1: continue; case 2: colour += texture(picture, turn * at) * weigh(n); break; }
    if (atomicAdd(counts[1], 1) > 9) discard;
}
