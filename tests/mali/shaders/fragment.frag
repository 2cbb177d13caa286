#version 450
#extension GL_EXT_demote_to_helper_invocation : require
layout(location = 0) in vec4 v;
layout(location = 1) noperspective in vec2 linear;
layout(location = 2) flat in ivec3 whole;
layout(location = 3) centroid in float middle;
layout(location = 20, component = 2) in vec2 far;
layout(location = 0) out vec3 colour;
layout(location = 3) out uvec2 bits;

void main() {
    float x = v.x;
    for (int trip = 0; trip < (whole.z & 3); trip++) {
        x += dFdxFine(x * v.y);
        if (whole.y == trip)
            discard;
    }
    if (v.w > 0.9)
        demote;
    colour = vec3(dFdx(v.z) + dFdy(v.z), dFdyFine(x) + float(helperInvocationEXT()), linear.y + middle + far.y);
    colour.xy += interpolateAtOffset(v, linear * 0.1).yz + interpolateAtSample(middle, 0) + gl_PointCoord;
    bits = uvec2(gl_FrontFacing, gl_SampleMaskIn[0] + gl_SampleID);
    gl_FragDepth = gl_FragCoord.z * gl_FragCoord.w;
    gl_SampleMask[0] = whole.x | 1;
}
