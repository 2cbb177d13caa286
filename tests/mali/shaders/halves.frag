#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(location = 0) in f16vec4 curved;
layout(location = 1) noperspective in f16vec2 linear;
layout(location = 2) flat in i16vec2 numbered;
layout(location = 3) flat in f16vec3 even;
layout(location = 0) out vec4 colour;
void main() {
    colour = vec4(curved.yw * even.yz, linear.y, numbered.y);
}
