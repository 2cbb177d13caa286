#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(location = 0) in vec4 position;
layout(location = 1) in f16vec3 place;
layout(location = 2) in i16vec2 number;
layout(location = 0) out f16vec4 curved;
layout(location = 1) noperspective out f16vec2 linear;
layout(location = 2) flat out i16vec2 numbered;
void main() {
    gl_Position = position;
    curved = f16vec4(place * place.y, 1.5hf);
    linear = -place.zx;
    numbered = number.yx;
}
