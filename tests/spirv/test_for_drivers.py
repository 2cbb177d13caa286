"""The output keeps the shapes that drivers compile well, and that make a module small."""

import subprocess

import numpy as np
import pytest

KERNEL = """#version 460
layout(local_size_x = 8) in;
layout(constant_id = 0) const uint N = 2;
layout(binding = 0) buffer Data {{ vec4 v[]; }};
layout(binding = 1) readonly buffer Given {{ vec4 plane; uint n; }};
{}
void main() {{
    uint i = gl_LocalInvocationIndex;
    vec4 a = v[i], b = v[i + 8];
    {}
}}
"""
# Small whole numbers, so that every order of a sum gives the same bits.
DATA = (np.arange(64) * 7 % 11 - 5).astype(np.float32)
GIVEN = np.append((np.arange(4) * 5 % 7 - 3).astype(np.float32).view(np.uint32), np.uint32([3, 0, 0, 0]))


@pytest.fixture(scope="module")
def opcodes(tool, drop_in):
    """Of the output's code: each instruction's name and result type, or an extended instruction's name."""

    def list_them(module, **options):
        code = drop_in(module, **options)
        text = subprocess.run([tool("spirv-dis"), "-"], input=code, capture_output=True).stdout.decode()
        lines = [line.rpartition(" = ")[2].split() for line in text.partition("OpFunction ")[2].splitlines()]
        return [words[3] if words[0] == "OpExtInst" else " ".join(words[:2]) for words in lines]

    return list_them


@pytest.fixture(scope="module")
def kernel_opcodes(glsl, agreed, opcodes):
    def run(body, head=""):
        module = glsl(KERNEL.format(head, body))
        assert agreed(module, DATA, GIVEN) != DATA.tolist()
        return opcodes(module)

    return run


def count(found, start):
    return sum(each.startswith(start) for each in found)


def test_vectors_are_loaded_computed_and_stored_whole(kernel_opcodes):
    found = kernel_opcodes("v[i] = max(a * b - a.wzyx, b * plane.x);")
    assert count(found, "OpLoad %v4float") == 2
    assert count(found, "OpStore") == count(found, "NMax") == count(found, "OpFSub %v4float") == 1
    assert count(found, "OpVectorTimesScalar") == count(found, "OpVectorShuffle") == 1
    assert count(found, "OpCompositeExtract") == 0


def test_a_part_that_another_part_needs_is_computed_first(kernel_opcodes):
    found = kernel_opcodes("float x = a.x * b.x, y = x * b.y; v[i] = vec4(x, y, y * b.z, a.w * b.w);")
    assert count(found, "OpFMul %float") >= 2


def test_a_loop_carries_a_vector(kernel_opcodes):
    found = kernel_opcodes("for (uint k = 0; k < n; k++) a = a.yxwz * 2.0 + b; v[i] = a;")
    assert count(found, "OpPhi %v4float") == 1
    assert count(found, "OpPhi %float") == count(found, "OpFAdd %float") == 0


def test_a_dot_product_takes_back_its_one_unless_it_is_precise(kernel_opcodes):
    found = kernel_opcodes(
        "precise float p = a.x * b.x + a.y * b.y + a.z * b.z; v[i].x = p;"
        "v[i + 8].y = dot(plane, vec4(a.xyz, 1));"
    )
    assert count(found, "OpDot") == 1


def test_loops_are_left_to_the_driver(kernel_opcodes):
    found = kernel_opcodes("for (int k = 0; k < 4; k++) a = abs(a - b); v[i] = a;")
    assert count(found, "OpLoopMerge") == 1


def test_shared_variables_keep_their_types_and_open_lengths(kernel_opcodes):
    found = kernel_opcodes(
        "first[i] = a; second[i][1] = b; third[1][i] = a.x > 0; barrier();"
        "v[i] = first[7 - i] + second[7 - i][1] * float(third[1][i ^ 1]);",
        "shared vec4 first[8], second[N * 4][N]; shared bool third[N][8];",
    )
    assert count(found, "OpAccessChain %_ptr_Workgroup_v4float") == 4
    assert count(found, "OpAccessChain %_ptr_Workgroup_bool") == 2
    assert count(found, "OpShift") == 0


def test_private_arrays_keep_their_vectors(kernel_opcodes):
    found = kernel_opcodes(
        "vec3 t[3] = {a.xyz, b.xyz, a.wzy}; t[i % 3].y = 9; v[i].xyz = t[(i + n) % 3] * table[i & 1].x;"
        "v[i + 8].xy = table[i >> 2];",
        "const vec2 table[2] = {vec2(1, 2), vec2(3, 4)};",
    )
    assert count(found, "OpAccessChain %_ptr_Function_v3float") == 4
    assert count(found, "OpAccessChain %_ptr_Private_v2float") == 1


def test_matrices_blends_and_unit_vectors_are_single_instructions(glsl, opcodes):
    source = """#version 460
    layout(binding = 0) uniform Given { mat4 m; layout(row_major) mat4 r; };
    layout(location = 0) in vec4 a;
    layout(location = 1) in vec4 b;
    layout(location = 0) out vec4 c;
    void main() {
        gl_Position = m * vec4(a.xyz, 1);
        c = mix(b * r, abs(normalize(a)), length(b));
    }"""
    found = opcodes(glsl(source, "vertex"))
    for name in ("OpMatrixTimesVector", "OpVectorTimesMatrix", "FMix", "Normalize", "Length"):
        assert count(found, name) == 1, name
    assert count(found, "OpFAdd") == count(found, "OpFMul") == 0


def test_local_arrays_keep_their_dimensions_and_members(kernel_opcodes):
    found = kernel_opcodes(
        "float t[3][2]; S s[2]; int open[2][N][3];"
        "for (uint k = 0; k < 6; k++) { t[k / 2][k & 1] = a[k & 3]; open[k & 1][1][k / 2] = int(b[k & 3]); }"
        "s[0] = S(a.xy, bool[](true, false)); s[1] = S(b.xy, bool[](a.x > 0, b.x > 0));"
        "v[i] = vec4(t[i % 3][1] + open[i & 1][1][n - 1], s[i & 1].p, s[1].f[i & 1]);",
        "struct S { vec2 p; bool f[2]; };",
    )
    assert count(found, "OpVariable %_ptr_Function__arr__arr_float") == 1
    assert count(found, "OpVariable %_ptr_Function__arr__arr__arr_int") == 1
    assert count(found, "OpVariable %_ptr_Function__arr__struct") == 1
    assert count(found, "OpIMul") == 0


def test_functions_stay_whole(kernel_opcodes):
    found = kernel_opcodes(
        "v[i] = clamp(a, -abs(b), abs(b)) + mod(a, 4.0) + smoothstep(0.0, 4.0, b);"
        "v[i + 8] = mix(a, vec4(1, 2, 3, 0), b);"
    )
    for name in ("FClamp", "OpFMod", "SmoothStep", "FMix"):
        assert count(found, name) == 1, name


def test_dot_products_with_one_vector_are_a_matrix_product(kernel_opcodes):
    found = kernel_opcodes("v[i] += a * mat4(b, plane, abs(b), b.wzyx * a);")
    assert count(found, "OpVectorTimesMatrix") == 1
    assert count(found, "OpDot") == 0


def test_a_vector_that_ends_in_one_number_is_found(kernel_opcodes):
    found = kernel_opcodes("vec4 c = abs(a * b - plane); v[i].x = max(max(max(c.x, c.y), c.z), c.w);")
    assert count(found, "OpFMul %v4float") == count(found, "OpFSub %v4float") == count(found, "FAbs") == 1


@pytest.mark.parametrize(("bound", "is_hoisted"), [("n", True), ("3", False), ("N + 1", False)])
def test_work_leaves_only_a_loop_that_the_driver_cannot_unroll(kernel_opcodes, bound, is_hoisted):
    found = kernel_opcodes(f"for (uint k = 0; k < {bound}; k++) a.x = abs(a.x) - b.x * b.y; v[i] = a;")
    loop = [each.startswith("OpLoopMerge") for each in found].index(True)
    assert (found.index("OpFMul %float") < loop) == is_hoisted


def test_a_chain_of_matrices_is_products_that_the_driver_may_fuse(glsl, opcodes):
    source = """#version 460
    layout(binding = 0) uniform Given { mat4 projection, view, model; };
    layout(location = 0) in vec3 point;
    void main() { gl_Position = projection * view * model * vec4(point, 1); }"""
    found = opcodes(glsl(source, "vertex"))
    assert count(found, "OpMatrixTimesMatrix") == 2
    assert count(found, "OpMatrixTimesVector") == 1
    assert count(found, "OpFAdd") == count(found, "OpCompositeExtract") == 0
