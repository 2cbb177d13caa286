#version 450
layout(location = 0) in vec4 v;
layout(location = 0, index = 0) out vec4 colour;
layout(location = 0, index = 1) out vec4 factor;

void main() {
    colour = v.wzyx;
    factor = v * v.x;
}
