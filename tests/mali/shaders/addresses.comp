#version 450
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 1) in;
layout(buffer_reference) buffer Words { uint near[4]; uint gap[9000]; uint far; };
// The odd word is read first, which leaves the address astride two pairs of uniforms.
layout(push_constant) uniform Push { uint odd; Words words; };

void main() {
    if (odd == 12345u)
        return;
    uint scaled = odd * 3u;
    words.far = scaled;
    words.near[1] = atomicAdd(words.near[2], scaled);
}
