#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_8bit_storage : require
layout(local_size_x = 16) in;
layout(binding = 0) readonly buffer Halves { f16vec4 h[]; };
layout(binding = 1) readonly buffer Bytes { u8vec4 u[]; };
layout(binding = 2) readonly buffer Shorts { i16vec4 s[]; };
layout(binding = 3) writeonly buffer Out { f16vec4 oh[64]; u8vec4 ou[32]; i16vec4 os[32]; vec4 of[48]; ivec4 oi[48]; };
layout(push_constant) uniform Push { f16vec2 ph; int16_t ps; uint8_t pu; };

void main() {
    uint i = gl_LocalInvocationID.x;
    f16vec4 a = h[i], b = h[i + 16];
    oh[i] = fma(a, -b.yxwz, abs(a.zzyy)) + 3.140625hf;
    oh[i + 16] = clamp(a * 0.5hf, 0.0hf, 1.0hf) + max(abs(a), abs(a.yxwz)) * floor(b) - ph.yxxy;
    oh[i + 32] = f16vec4(a.y < b.z ? -a.w : b.y, 1.0hf / a.y, inversesqrt(abs(b.w)), sqrt(abs(a.x)) + sin(b.y));
    oh[i + 48] = f16vec4(u[i].y, s[i].w, float16_t(a.x >= b.y), float(a.w) * 1.1);
    ou[i] = u[i].wzyx + u[i + 16] * pu;
    ou[i + 16] = u8vec4(s[i].y, u[i].x >> 3, i8vec4(u[i]).w / int8_t(3), u[i].z ^ u[i].w);
    os[i] = s[i] * s[i + 16].yyxx - ps;
    os[i + 16] = i16vec4(min(s[i].x, s[i].y), s[i].w >> 2, int16_t(clamp(a.y, -9.0hf, 9.0hf)), -s[i].z) + int16_t(300);
    of[i] = vec4(a) * vec4(-b.wzyx) + vec4(abs(a.ywwy));
    of[i + 16] = vec4(u[i]) + vec4(i8vec4(u[i + 16])) + vec4(s[i]) + vec4(u16vec4(s[i + 16]));
    of[i + 32] = vec4(unpackHalf2x16(packHalf2x16(vec2(a.xw) * -3.0)), -float(b.y), float(a.y) < float(b.w));
    oi[i] = ivec4(u[i]) * ivec4(s[i]) + ivec4(i8vec4(u[i + 16])) - ivec4(u16vec4(s[i + 16]));
    oi[i + 16] = ivec4(int(i) << (u[i].y & 31), int(s[i].y) < -4, uint(u[i].w) == 200u, int(s[i].w) + 7);
    uint word = pack32(u[i]);
    oi[i + 32] = ivec4(bitfieldExtract(int(word), 8, 8), word >> 24, (word >> 8) & 0xffffu, ~(word << 16) | (word >> 5));
}
