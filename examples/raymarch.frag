#version 450
// A table mountain above the clouds at sunrise, by sphere tracing. Meant for a 256 x 256 picture.

layout(location = 0) out vec4 colour;

const float SIZE = 256.0;
const float FAR = 14.0;
const vec3 SUN = normalize(vec3(-0.75, 0.38, -0.45));

float mountain(vec3 p, float radius, float height)
{
    float ribs = 0.09 * sin(4.1 * p.x + 1.7 * p.z) * sin(3.7 * p.z) + 0.025 * sin(17.0 * p.x) * sin(15.0 * p.z);
    float foot = max(0.45 - p.y, 0.0);
    float wall = 0.7 * (length(p.xz) - radius - ribs - 1.1 * foot * foot - 0.5 * foot);
    return max(wall, p.y - height - 0.12 * ribs);
}

float clouds(vec3 p)
{
    return p.y + 0.15 + 0.07 * sin(2.1 * p.x + sin(1.9 * p.z)) * sin(2.6 * p.z);
}

float scene(vec3 p)
{
    float rock = min(mountain(p, 1.15, 1.25), mountain(p - vec3(3.6, 0.0, 4.0), 0.9, 1.0));
    return min(rock, clouds(p));
}

vec3 sky(vec3 ray)
{
    return mix(vec3(1.0, 0.72, 0.48), vec3(0.16, 0.36, 0.75), smoothstep(-0.12, 0.32, ray.y));
}

void main()
{
    vec2 screen = (2.0 * gl_FragCoord.xy - SIZE) / SIZE;
    vec3 eye = vec3(0.5, 1.75, -5.2);
    vec3 ray = normalize(vec3(screen.x, -screen.y - 0.3, 2.1));

    float travelled = 2.0;
    for (int i = 0; i < 64; i++) {
        float gap = scene(eye + travelled * ray);
        if (gap < 0.002 * travelled || travelled > FAR)
            break;
        travelled += gap;
    }

    vec3 light = sky(ray);
    if (travelled < FAR) {
        vec3 p = eye + travelled * ray;
        vec2 e = vec2(0.01, 0.0);
        vec3 normal = normalize(vec3(scene(p + e.xyy), scene(p + e.yxy), scene(p + e.yyx)) - scene(p));

        float lit = 1.0;
        for (float along = 0.15; along < 3.0 && lit > 0.0; along *= 1.5)
            lit = min(lit, 7.0 * scene(p + 0.03 * normal + along * SUN) / along);

        vec3 rock = vec3(0.55, 0.27, 0.16) * (0.85 + 0.15 * sin(34.0 * p.y));
        vec3 ground = mix(rock, vec3(0.08, 0.22, 0.06), smoothstep(0.3, 0.6, normal.y));
        ground = mix(vec3(0.95), ground, smoothstep(0.0, 0.22, clouds(p)));
        vec3 sun = vec3(1.5, 1.1, 0.75) * max(dot(normal, SUN), 0.0) * max(lit, 0.0);
        light = mix(ground * (sun + vec3(0.26, 0.32, 0.48)), light, smoothstep(4.5, FAR, travelled));
    }
    colour = vec4(sqrt(min(light, 1.0)), 1.0);
}
