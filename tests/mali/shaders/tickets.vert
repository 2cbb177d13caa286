#version 450
layout(binding = 0) buffer Tickets { uint taken[]; };
layout(location = 0) in vec4 position;
layout(location = 0) flat out uint ticket;
layout(location = 3) noperspective out vec2 linear;
void main() {
    ticket = atomicAdd(taken[gl_VertexIndex & 255], 3u);
    linear = position.xy;
    gl_Position = position;
    gl_PointSize = position.z;
}
