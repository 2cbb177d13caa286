"""Memory, wide types, subgroups and images: read, rewritten, and on lavapipe where there is one."""

import numpy as np
import pytest

from tepui.frontend.spirv import read_spirv
from tepui.ir.ops import alu, memory
from tepui.sim.interp import Interpreter
from tepui.sim.resources import Buffer, Image, Resources, Sampler, Slot

EXTENSIONS = "".join(
    f"#extension GL_{name} : require\n"
    for name in [
        *[
            f"KHR_shader_subgroup_{name}"
            for name in ("vote", "ballot", "arithmetic", "shuffle_relative", "clustered", "quad")
        ],
        *[
            f"EXT_{name}"
            for name in ("shader_explicit_arithmetic_types", "buffer_reference", "nonuniform_qualifier")
        ],
        *[f"EXT_{name}" for name in ("shader_atomic_float", "shader_atomic_int64", "null_initializer")],
        "KHR_memory_scope_semantics",
    ]
)
LANES = range(8)
ZEROS = [0] * 8


@pytest.fixture
def compute(glsl):
    return lambda body, declarations="": glsl(f"""#version 450\n{EXTENSIONS}
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer Data {{ uint data[]; }};
        {declarations}
        void main() {{ uint i = gl_LocalInvocationIndex, x = data[i]; {body} }}""")


def instructions(shader):
    return [instr for block in shader.layout() for instr in block.instrs]


def test_a_constant_array_is_a_table_and_a_written_one_is_not(compute, agreed):
    data = compute(
        """uint own[4] = table; own[i & 1] = 100;
        data[i] = table[x & 3] + own[x & 3] + pick(own, 3 - (x & 3));""",
        "const uint table[4] = uint[](3, 5, 7, 11); uint pick(uint a[4], uint at) { return a[at]; }",
    )
    assert read_spirv(data).constant_arrays == [np.array([3, 5, 7, 11], np.uint32).tobytes()]
    assert agreed(data, LANES) == [114, 112, 19, 25] * 2


def test_only_the_arrays_of_an_indexed_structure_go_to_memory(compute, agreed):
    data = compute(
        """S s = S(x, bool[](true, false, x > 3), mat2(1, 2, 3, 4));
        s.m[i & 1][i >> 2] = 9.0; S t = s;
        data[i] = t.n + uint(t.flags[i % 3]) * 10 + uint(t.m[1][x & 1]) * 100;""",
        "struct S { uint n; bool flags[3]; mat2 m; };",
    )
    assert read_spirv(data).local_arrays == [12, 12]
    assert agreed(data, LANES) == [310, 401, 302, 413, 304, 915, 316, 907]


def test_a_uniform_buffer_is_indexed_by_its_layout(compute, agreed):
    data = compute(
        "data[i] = uint(s[i & 1].m[i >> 2][x % 3]) + s[i & 1].halves[x & 3] * 1000;",
        "struct S { mat2x3 m; u16vec4 halves; }; layout(binding = 1, row_major) uniform U { S s[2]; };",
    )
    block = np.arange(32, dtype=np.float32).view(np.uint32)
    block[[12, 13, 28, 29]] = [0x20001, 0x40003, 0x60005, 0x80007]
    expected = [16 * (i & 1) + 4 * (i % 3) + (i >> 2) + 1000 * (1 + 4 * (i & 1) + (i & 3)) for i in LANES]
    assert agreed(data, LANES, block) == expected


def test_push_constants_can_be_indexed(compute, agreed):
    data = compute(
        "data[i] = bytes[7 - i] + last;", "layout(push_constant) uniform P { uint8_t bytes[8]; uint last; };"
    )
    resources = Resources()
    resources.push_constants[:9] = [1, 2, 3, 4, 5, 6, 7, 8, 100]
    assert agreed(data, ZEROS, resources=resources) == list(range(108, 100, -1))


def test_an_unsized_array_knows_its_length(compute, agreed):
    data = compute(
        "data[i] = tail.length();", "layout(binding = 1) buffer B { uint head[5]; uvec2 tail[]; };"
    )
    assert agreed(data, ZEROS, [0] * 20) == [7] * 8


@pytest.mark.parametrize("counted", ["", "atomicAdd(total, 1);"])
def test_shared_memory_holds_numbers_of_every_size(counted, compute, agreed):
    data = compute(
        f"""if (i == 0) total = 8; barrier(); {counted}
        bytes[i] = uint8_t(x + 250); wide[i] = uint64_t(x) << 33; halves[i] = float16_t(x); barrier();
        data[i] = bytes[7 - i] + uint(wide[i ^ 1] >> 32) * 1000 + uint(halves[i ^ 2]) * 100000 + total;""",
        "shared uint8_t bytes[8]; shared uint64_t wide[8]; shared float16_t halves[8]; shared uint total;",
    )
    total = 16 if counted else 8
    assert agreed(data, LANES) == [(257 - i) % 256 + (i ^ 1) * 2000 + (i ^ 2) * 100000 + total for i in LANES]


def test_shared_memory_can_start_as_zeros(compute, agreed):
    data = compute(
        "atomicAdd(counts[x * 3 % 20], 2); barrier(); data[i] = counts[i];", "shared uint counts[20] = {};"
    )
    assert agreed(data, LANES) == [2, 2, 0, 2, 0, 0, 2, 0]


def test_float_and_64_bit_atomics(compute, agreed):
    data = compute(
        """atomicAdd(sum, float(x)); atomicMax(most, int64_t(x) << 32);
        atomicStore(mark, 5u, gl_ScopeDevice, 0, 0);
        memoryBarrierBuffer(); barrier();
        data[i] = uint(sum) + uint(most >> 32) * 100 + atomicLoad(mark, gl_ScopeDevice, 0, 0) * 1000;""",
        "layout(binding = 1) coherent buffer B { int64_t most; float sum; uint mark; };",
    )
    assert agreed(data, LANES, [0] * 4) == [5728] * 8


@pytest.mark.parametrize("counting", ["atomicAdd(count, 1u);", "halves[i] = uint16_t(8); count = 8;"])
def test_float_atomics_share_memory_with_integers(counting, compute, agreed):
    data = compute(
        f"""sum = 0.5; count = 0; barrier();
        atomicAdd(sum, float(x)); {counting} barrier();
        data[i] = uint(2 * sum) * 100 + {"halves[7 - i]" if "halves" in counting else "count"};""",
        "shared float sum; shared uint count; shared uint16_t halves[8];",
    )
    assert agreed(data, LANES) == [5708] * 8


def test_an_atomic_load_of_a_float_texel(compute, agreed):
    data = compute(
        "data[i] = uint(2 * imageAtomicLoad(depths, int(i), gl_ScopeDevice, 0, 0));",
        "layout(binding = 1, r32f) uniform image1D depths;",
    )
    resources = Resources()
    resources.images[Slot(0, 1)] = Image("1d", 8, format="r32f")
    resources.images[Slot(0, 1)].set_level(0, np.arange(8)[:, None] + 0.5)
    assert agreed(data, ZEROS, resources=resources) == list(range(1, 17, 2))


def test_addresses_chain_through_memory(compute, interpret, rewritten):
    data = compute(
        "Node node = first; for (uint n = 0; n < i % 3; n++) node = node.next; data[i] = node.values[x & 1];",
        """layout(buffer_reference) buffer Node;
        layout(buffer_reference, buffer_reference_align = 8) buffer Node { Node next; uint values[2]; };
        layout(push_constant) uniform P { Node first; };""",
    )
    resources, nodes = Resources(), np.zeros((3, 2), np.uint64)
    start = resources.address_of(Buffer(nodes))
    nodes[:] = [[start + 32, 2 << 32 | 1], [0, 6 << 32 | 5], [start + 16, 4 << 32 | 3]]
    resources.push_constants[:8].view(np.uint64)[0] = start
    for code in (data, rewritten(data)):
        assert interpret(code, LANES, resources=resources).tolist() == [1, 4, 5, 2, 3, 6, 1, 4]


def test_only_buffers_that_nothing_writes_are_read_only(compute):
    data = compute(
        "data[i] = x + apart + same + watched;",
        """layout(binding = 1) buffer A { uint apart; };
        layout(binding = 0) readonly buffer B { uint same; };
        layout(binding = 2) coherent readonly buffer C { uint watched; };""",
    )
    loads = [instr for instr in instructions(read_spirv(data)) if instr.op is memory.LOAD_SSBO]
    assert [load.get(memory.READONLY) for load in loads] == [0, 1, 0, 0]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("pack32(u8vec4(x, 1, 2, 3).wzyx)", lambda x: (x & 255) << 24 | 0x10203),
        ("uint(unpack8(uint16_t(x)).y) + unpack16(x).y", lambda x: (x >> 8 & 255) + (x >> 16)),
        ("unpack32(int64_t(int(x)) * -3).y", lambda x: (x - (x >> 31 << 32)) * -3 >> 32),
        ("uint(int8_t(x) / int8_t(3))", lambda x: int(((x & 255) - (x << 1 & 256)) / 3)),
        (
            "bitCount(x) + findMSB(int(x)) * 64",
            lambda x: x.bit_count() + 64 * ((x ^ (x >> 31) * 0xFFFFFFFF).bit_length() - 1),
        ),
    ],
)
def test_narrow_and_wide_integers(expression, expected, compute, agreed):
    values = [0, 1, 0x80, 0xFFFF, 0x12345678, 0x80000000, 0xFEDCBA98, 0xFFFFFFFF]
    assert agreed(compute(f"data[i] = {expression};"), values) == [expected(x) % (1 << 32) for x in values]


def lanes_in(words):
    return {lane for lane in range(128) if words[lane // 32] >> lane % 32 & 1}


@pytest.mark.parametrize("size", [8, 32, 64])
@pytest.mark.parametrize("known", [False, True])
def test_ballots_and_masks_at_every_subgroup_size(size, known, glsl, interpret):
    data = glsl(f"""#version 450\n{EXTENSIONS}
        layout(local_size_x = {size}) in;
        layout(binding = 0) buffer Data {{ uvec4 data[][7]; }};
        void main() {{
            uint i = gl_SubgroupInvocationID;
            uvec4 b = subgroupBallot(i % 3 == 2), ones = uvec4(~0);
            data[i] = uvec4[](gl_SubgroupEqMask, gl_SubgroupGeMask, gl_SubgroupGtMask, gl_SubgroupLeMask,
                gl_SubgroupLtMask,
                uvec4(subgroupBallotBitCount(ones), subgroupBallotInclusiveBitCount(b),
                      subgroupBallotFindLSB(b), subgroupBallotFindMSB(b)),
                uvec4(subgroupInverseBallot(b), subgroupBallotBitExtract(b, i ^ 1),
                      subgroupBallotExclusiveBitCount(b), subgroupBallotFindMSB(ones)));
        }}""")
    shader = read_spirv(data, subgroup_size=size * known)
    rows = interpret(data, np.zeros((size, 7, 4), np.uint32), executable=Interpreter(shader, size)).tolist()
    for i, row in enumerate(rows):
        masks = [{i}, set(range(i, size)), set(range(i + 1, size)), set(range(i + 1)), set(range(i))]
        assert [lanes_in(words) for words in row[:5]] == masks
        assert row[5] == [size, (i + 1) // 3, 2, max(range(2, size, 3))]
        assert row[6] == [i % 3 == 2, (i ^ 1) % 3 == 2, i // 3, size - 1]


def test_booleans_and_floats_cross_lanes(compute, agreed):
    data = compute("""
        bool odd = (x & 1) != 0;
        uint below = subgroupShuffleUp(x, 1);
        data[i] = uint(subgroupQuadSwapHorizontal(odd)) + 2 * uint(subgroupInclusiveXor(odd))
            + 4 * uint(subgroupClusteredOr(x == 5, 4)) + 8 * uint(subgroupAllEqual(vec2(x >> 3, 1)))
            + 16 * uint(subgroupExclusiveAnd(x < 2)) + 100 * (i == 0 ? 0 : below)
            + 1000 * uint(subgroupClusteredMax(float(x), 2));""")
    assert agreed(data, LANES) == [1025, 1026, 3127, 3208, 5313, 5414, 7515, 7612]


def textured():
    image = Image("2d", 4, 4, levels=2, format="rgba8")
    image.set_level(0, np.arange(64).reshape(1, 4, 4, 4) / 255)
    image.set_level(1, 1.0)
    return image


def test_textures_are_sampled_gathered_fetched_and_measured(compute, agreed):
    data = compute(
        """vec2 at = (vec2(i & 3, i >> 2) + 0.5) / 4.0;
        vec4 r = vec4(
            textureProjLodOffset(sampler2D(t[nonuniformEXT(i & 1)], s),
                vec3(at * 2.0, 2.0), 0.0, ivec2(0, 1)).g,
            texelFetch(both, ivec2(i & 3, 3), 0).b,
            textureGatherOffsets(both, at + 0.125, ivec2[](ivec2(0), ivec2(0, 2), ivec2(0), ivec2(0)), 3).y,
            (textureSize(both, 1).x + textureQueryLevels(both) * 10) / 255.0);
        data[i] = packUnorm4x8(r);""",
        """layout(binding = 1) uniform texture2D t[2]; layout(binding = 2) uniform sampler s;
        layout(binding = 3) uniform sampler2D both;""",
    )
    images = {slot: textured() for slot in (Slot(0, 1, 0), Slot(0, 1, 1), Slot(0, 3))}
    resources = Resources(images=images, samplers={Slot(0, 2): Sampler(), Slot(0, 3): Sampler()})
    expected = [4 * i + 17 | 50 + 4 * (i & 3) << 8 | 4 * i + 35 << 16 | 22 << 24 for i in LANES]
    assert agreed(data, ZEROS, resources=resources) == expected


def test_storage_images_and_texel_buffers(compute, agreed):
    data = compute(
        """imageStore(layers, ivec3(i, 0, 1), ivec4(-int(x))); memoryBarrierImage(); barrier();
        imageAtomicMin(layers, ivec3(i, 0, 1), -3);  memoryBarrierImage(); barrier();
        data[i] = -imageLoad(layers, ivec3(7 - i, 0, 1)).x + texelFetch(texels, int(i)).y
            + imageSize(layers).z * 100;""",
        "layout(binding = 1, r32i) uniform coherent iimage2DArray layers;"
        "layout(binding = 2) uniform usamplerBuffer texels;",
    )
    texels = Image("buffer", 8, format="rg16ui")
    texels.set_level(0, 1000)
    resources = Resources(images={Slot(0, 1): Image("2d", 8, layers=2, format="r32i"), Slot(0, 2): texels})
    assert agreed(data, LANES, resources=resources) == [1207, 1206, 1205, 1204, 1203, 1203, 1203, 1203]


def test_a_mediump_texture_is_projected_at_full_precision(glsl):
    text = """#version 310 es
        layout(binding = 0) uniform mediump sampler2DShadow shadow;
        layout(location = 0) in highp vec4 place;
        layout(location = 0) out mediump float lit;
        void main() { lit = textureProj(shadow, place); }"""
    shader = read_spirv(glsl(text, "fragment"))
    projection = [instr for instr in instructions(shader) if instr.op in (alu.FRCP, alu.FMUL)]
    assert [instr.relaxed for instr in projection] == [False] * 4
