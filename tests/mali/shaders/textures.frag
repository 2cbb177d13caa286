#version 450
layout(binding = 0) uniform sampler2D plain;
layout(binding = 1) uniform sampler2DArrayShadow shadows;
layout(binding = 2) uniform samplerCubeArray cubes;
layout(binding = 3) uniform sampler3D volume;
layout(binding = 4) uniform isampler1DArray rows;
layout(binding = 5) uniform samplerCube cube;
layout(binding = 6) uniform sampler2DMS samples;
layout(binding = 7) uniform usamplerBuffer texels;
layout(set = 1, binding = 0) uniform texture2D many[20];
layout(set = 1, binding = 1) uniform sampler filters[2];
layout(push_constant) uniform Push { uint which; };
layout(location = 0) in vec4 v;
layout(location = 1) in vec4 w;
layout(location = 0) out vec4 filtered;
layout(location = 1) out vec4 others;
layout(location = 2) out ivec4 fetched;

void main() {
    ivec2 p = ivec2(gl_FragCoord.xy) & 1;
    filtered = texture(plain, v.xy) + textureOffset(plain, v.zw, ivec2(-2, 3), w.x) + textureLod(cubes, v, w.y)
        + textureGrad(plain, v.xy, w.xy, w.zw) + texture(cube, w.xyz) + textureGrad(cube, v.xyz, w.xyz, w.wzy)
        + textureGrad(volume, v.xyz, w.xyz, w.wzy) + textureLodOffset(volume, w.xyz, 1.5, ivec3(1, -1, 1)).gbar;
    others = textureGather(shadows, v.xyz, w.x) + textureGatherOffset(plain, v.xy, p, 2) + texture(shadows, w)
        + texelFetch(samples, p, 0).a + texture(sampler2D(many[which % 20u], filters[which & 1u]), w.zw)
        + texelFetch(plain, ivec2(0), p.x);
    fetched = texelFetch(rows, p, 0) + textureLod(rows, v.xy, 0.0) + ivec4(texelFetch(texels, p.y))
        + ivec4(textureSize(cubes, p.x), textureQueryLevels(volume)) + ivec4(textureSize(volume, 1), textureSamples(samples));
}
