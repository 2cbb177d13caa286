#version 450
layout(location = 0) in vec4 position;
layout(location = 1) in vec3 place;
layout(location = 0) noperspective out vec3 linear;
layout(location = 1) out vec3 curved;
layout(location = 2) noperspective out float level;
void main() {
    gl_Position = position;
    linear = curved = place;
    level = place.x + place.y;
}
