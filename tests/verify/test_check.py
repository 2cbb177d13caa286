import numpy as np
import pytest

from tepui.api.checking import check
from tepui.ir.ops import alu, memory, subgroup
from tepui.ir.parser import parse_shader
from tepui.opt.manager import Pass
from tepui.verify import check as engine
from tepui.verify.trials import Results, difference

HEAD = """tepui-ir 1
shader stage="compute" workgroup_size=[64,1,1] shared_bytes=256 push_bytes=8
binding kind="storage_buffer"
binding kind="storage_buffer" binding=1
%i:32 = global_id
%at:32 = imul %i, 4
%x:32 = load_ssbo 0, %at
"""
STORE = "store_ssbo 0, %at, %r binding=1\n"


def verdict(body, fault=None, target="ir"):
    """`fault(instrs)` edits each block's instructions, as a user's pass."""

    def planted(context):
        for block in context.blocks():
            fault(block.instrs)
        return True

    pipeline = engine.Pipeline(target)
    pipeline.passes.passes = [Pass("planted", planted)] if fault else []
    return engine.check(pipeline, parse_shader(HEAD + body), effort=0.2)


def swap(old, new):
    def fault(instrs):
        for instr in instrs:
            instr.op = new if instr.op is old else instr.op

    return fault


def test_long_divisions_are_not_taken_for_an_endless_loop():
    body = "%d:32 = ior %i, 1\n%q0:64 = pack_64 %x, %x\n%by:64 = pack_64 %d, 0\n"
    body += "".join(f"%q{n + 1}:64 = udiv %q{n}, %by\n" for n in range(12))
    assert verdict(body + "%r:32 = u2u %q12\n" + STORE, target="gfx1030").status == "PASS"


def test_an_index_that_wraps_back_into_range_is_undefined():
    body = "%index:32 = iadd %i, {}\n%to:32 = imul %index, 4\nstore_ssbo 0, %to, %x binding=1\n"
    assert verdict(body.format(5), target="adreno-740").status == "PASS"
    found = verdict(body.format(1 << 30), target="adreno-740")
    assert found.status == "INCONCLUSIVE" and "an index is out of range" in found.why


@pytest.mark.parametrize(("offset", "status"), [(16, "PASS"), (8, "INCONCLUSIVE")])
def test_an_address_with_less_alignment_than_it_declares_is_undefined(offset, status):
    source = f"""#version 450
        #extension GL_EXT_buffer_reference : require
        #extension GL_ARB_gpu_shader_int64 : require
        layout(buffer_reference, buffer_reference_align = 16) buffer Four {{ uvec4 words; }};
        layout(push_constant) uniform Push {{ Four first; }};
        void main() {{ Four(uint64_t(first) + {offset}).words = uvec4(1, 2, 3, 4); }}"""
    (found,) = check(source, "mali-g52", stage="compute").values()
    assert found.status == status, found.why


def test_a_wrong_pass_is_named():
    body = "%r:32 = ixor %x, %i\n" + STORE
    assert verdict(body).status == "PASS"
    found = verdict(body, swap(alu.IXOR, alu.IOR))
    assert (found.status, found.stage) == ("MISMATCH", "planted")
    assert "set 0 binding 1" in found.why


def test_inputs_are_steered_into_a_branch_that_needs_one_value():
    body = """%mode:32 = load_push 4
    %chosen:1 = ieq %mode, 1234
    if %chosen {
      %a:32 = imul %x, %i
      %b:32 = imul %a, %a
      %c:32 = imul %b, %b
      %r:32 = ixor %c, %i
      store_ssbo 0, %at, %r binding=1
    }"""
    assert verdict(body).coverage == 1
    assert verdict(body, swap(alu.IXOR, alu.IOR)).stage == "planted"


def test_a_lost_barrier_is_caught_though_lanes_run_in_step():
    def drop_barriers(instrs):
        instrs[:] = [instr for instr in instrs if instr.op is not memory.SYNC]

    body = """%local:32 = local_index
    %own:32 = imul %local, 4
    store_shared %own, %x
    barrier execution=workgroup memory=workgroup spaces=4
    %other:32 = ixor %own, 128
    %r:32 = load_shared %other
    """
    assert "data race" in verdict(body + STORE, drop_barriers).why


def test_reading_an_inactive_lane_is_caught_though_its_value_is_computed():
    def read_the_neighbour(instrs):
        for instr in instrs:
            if instr.op is subgroup.READ_FIRST:
                instr.op, instr.args = subgroup.SHUFFLE, [instr.args[0], instr.args[0].args[1]]

    body = """%odd:32 = iand %i, 1
    %taken:1 = ine %odd, 0
    if %taken {
      %high:32 = iand %i, -32
      %same:32 = iadd %high, 6
      %r:32 = read_first %same
      store_ssbo 0, %at, %r binding=1
    }"""
    assert verdict(body, read_the_neighbour).status == "MISMATCH"


def test_a_shader_with_no_defined_result_is_inconclusive():
    assert verdict("store_ssbo 0, 0, %i binding=1").status == "INCONCLUSIVE"
    found = verdict("store_shared 4096, %x")
    assert found.status == "INCONCLUSIVE"
    assert "offset 4096 of shared memory" in found.why


@pytest.mark.parametrize(
    ("wanted", "found", "same"),
    [(0x7FC00000, 0xFFC00001, True), (0xFFFFFFFF, 0xFFFFFFFE, False), (0, 0x80000000, False)],
)
def test_nans_compare_equal_but_small_negative_integers_do_not(wanted, found, same):
    one, other = (Results({"data": np.uint32([word]).view(np.uint8)}) for word in (wanted, found))
    assert (difference(one, other) == "") == same


FRAGMENT = """#version 450
layout(binding = 0) uniform samplerCube sky;
layout(binding = 1) uniform Settings { mat3 turn; float cut; int taps; };
layout(location = 0) in vec3 direction;
layout(location = 0) out vec4 colour;
void main() {
    colour = texture(sky, turn * direction) + fwidth(direction.x);
    for (int i = 0; i < taps; i++) colour += sin(colour);
    if (direction.y < cut) discard;
}
"""
VERTEX = """#version 450
layout(push_constant) uniform Push { mat4 view; uint mode; };
layout(location = 1) in vec3 place;
layout(location = 3) out float fog;
void main() { gl_Position = view * vec4(place, gl_InstanceIndex); fog = mode == 77u ? exp(place.z) : 0.0; }
"""


@pytest.mark.parametrize("target", ["spirv", "gfx1030", "mali-g52"])
@pytest.mark.parametrize(
    ("stage", "source"), [("fragment", FRAGMENT), ("vertex", VERTEX)], ids=["frag", "vert"]
)
def test_graphics_stages(tool, target, stage, source):
    tool("glslangValidator")
    found = check(source, target, stage=stage)[stage]
    assert (found.status, found.coverage) == ("PASS", 1), found.why


DESCRIPTORS = """#version 450
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Out { float o[]; };
layout(binding = 1) buffer In { float x; } sources[2];
layout(binding = 2) uniform sampler2D flat_view;
layout(binding = 2) uniform sampler3D deep_view;
layout(binding = 3) uniform texture2D picture;
layout(binding = 4) uniform sampler filters[2];
void main() { uint i = gl_GlobalInvocationID.x; o[i] = VALUE; }
"""


@pytest.mark.parametrize(
    ("value", "status", "why"),
    [
        ("sources[i & 1u].x", "INCONCLUSIVE", "without nonuniformEXT at line 10"),
        ("sources[nonuniformEXT(i & 1u)].x", "PASS", ""),
        ("sources[i >> 5 & 1u].x", "PASS", ""),
        ("texture(flat_view, vec2(0)).x + texture(deep_view, vec3(0)).x", "INCONCLUSIVE", "image is used as"),
        ("texture(sampler2D(picture, filters[(i >> 5) + 2u]), vec2(0)).x", "INCONCLUSIVE", "an array of 2"),
    ],
)
def test_an_invalid_use_of_descriptors_is_not_blamed_on_the_compiler(tool, value, status, why):
    tool("glslangValidator")
    found = check(DESCRIPTORS.replace("VALUE", value), "gfx1030", effort=0.1)["compute"]
    assert found.status == status
    assert why in found.why


def test_inputs_may_be_given(tool, cli, tmp_path):
    tool("glslangValidator")
    shader, inputs = tmp_path / "locked.comp", tmp_path / "key.shader_test"
    shader.write_text("""#version 450
    layout(binding = 0) buffer Data { uint key; float x; };
    void main() { if (key * 2654435761u == 0xDAA66D13u * 1000003u) x = atan(x, 3.0) + asin(x); }""")
    inputs.write_text("[test]\nssbo 0 subdata uint 0 3000009\nssbo 0 subdata float 4 0.5\ncompute 1 1 1\n")
    assert cli("check", shader, "-t", "ir", "--effort", "0.1").stdout.startswith("INCONCLUSIVE")
    result = cli("check", shader, "-t", "ir", "--inputs", inputs)
    assert result.exit_code == 0
    assert result.stdout.endswith("1 conclusive, 0 inconclusive, 0 mismatched, 0 failed\n")


def test_bad_input_fails_with_its_name(cli, tmp_path):
    (tmp_path / "cut.spv").write_bytes(b"\x03\x02\x23\x07")
    result = cli("check", tmp_path / "cut.spv", "-t", "ir")
    assert result.exit_code == 1
    assert result.stdout.startswith(f"FAIL {tmp_path / 'cut.spv'}")
    assert cli("check", tmp_path / "cut.spv", "-t", "vulkan").exit_code == 2


def test_generated_data_has_negative_numbers_and_zeros_of_both_signs(tool, root, tmp_path):
    tool("glslangValidator")
    source = """#version 450
    layout(local_size_x = 256) in;
    layout(binding = 0) buffer Data {{ {0} data[]; }};
    void main() {{ uint i = gl_GlobalInvocationID.x; data[i + 4096] = data[i] {1}; }}"""
    (tmp_path / "zero.py").write_text('from tepui import exact\nRULES = exact("fadd(a, 0.0) -> a")')
    plugins = [root / "examples/wrong_rule.py", tmp_path / "zero.py"]
    for kind, operation in (("int", "/ 4"), ("float", "+ 0.0")):
        assert check(source.format(kind, operation), "ir")["compute"].status == "PASS"
        assert check(source.format(kind, operation), "ir", plugins=plugins)["compute"].stage == "simplify"


def test_a_long_input_still_names_the_first_wrong_pass():
    body = """loop no_unroll {
      %n:32 = phi 0, %next
      %r:32 = phi %x, %mixed
      %done:1 = uge %n, 400
      if %done {
        break
      }
      %next:32 = iadd %n, 1
      %grown:32 = imul %r, 77
      %mixed:32 = ixor %grown, %i
    }
    """
    assert verdict(body + STORE, swap(alu.IXOR, alu.IOR)).stage == "planted"


def test_a_nan_payload_is_no_result():
    """A pass may swap the operands of a product, and with them which NaN comes out."""

    def commute(instrs):
        for instr in instrs:
            if instr.op is alu.FMUL:
                instr.args.reverse()

    body = "%a:32 = ior %x, 0x7fc00001\n%b:32 = ior %i, 0xffc01000\n%p:32 = fmul %a, %b\n"
    assert (
        verdict(body + "%low:1 = ult %i, 9\n%r:32 = bcsel %low, %p, %i\n" + STORE, commute).status == "PASS"
    )


@pytest.mark.parametrize("target", ["gfx1030", "mali-g610", "spirv"])
def test_a_shader_that_prints_is_checked(target):
    source = """#version 450
    #extension GL_EXT_debug_printf : require
    layout(binding = 0) buffer B { uint x[]; };
    void main() { debugPrintfEXT("%u", x[gl_WorkGroupID.x]); x[gl_WorkGroupID.x] += 1; }"""
    assert check(source, target, stage="compute", effort=0.1)["compute"].status == "PASS"
