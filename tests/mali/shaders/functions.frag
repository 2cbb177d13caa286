#version 310 es
precision mediump float;
layout(location = 0) in vec4 v;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform Material { vec4 tint; highp float shine; vec2 scale; };

void main() {
    vec4 lit = clamp(v * tint + v.yxwz * 0.25, 0.0, 1.0) * scale.xyxy;
    colour = lit + vec4(exp(v.x) + exp2(v.y * v.z), log(abs(v.y) + 0.1), pow(abs(v.z), shine), cos(v.w) + sqrt(abs(v.x)));
}
