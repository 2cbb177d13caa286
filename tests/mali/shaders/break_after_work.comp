#version 450
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = 16) in;
layout(binding = 1) buffer Out { uint o[64]; };
void main(){ uint i=gl_LocalInvocationID.x, n=0u; while(true){ if(n>=i){ o[i+16]=n; break;} o[i+32]+=n; n++; } o[i]=subgroupBallot(true).x;}
