#version 460
layout(location = 0) in vec4 position;
layout(location = 1) in ivec2 pair;
layout(location = 17) in float late;
layout(location = 0) out vec3 colour;
layout(location = 2, component = 1) flat out int number;
layout(location = 19) out float far;
layout(binding = 0) uniform Scene { mat4 transform; vec4 lights[4]; };

void main() {
    gl_Position = transform * position;
    gl_PointSize = float(pair.x & 7);
    gl_ClipDistance[0] = late;
    colour = vec3(0.0);
    for (int light = 0; light < (pair.y & 3); light++)
        colour += lights[light].xyz;
    number = gl_VertexIndex + gl_InstanceIndex * 3 + gl_BaseVertex + gl_DrawID;
    far = late * 2.0;
}
