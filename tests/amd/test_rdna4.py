"""RDNA 4's own rules: the simulator refuses code that breaks each, and the compiler keeps them."""

import re

import numpy as np
import pytest

import amd_llvm
import tepui
from amd_peer import CHIPS
from tepui.compiler import Compiler
from tepui.errors import SimulationError
from tepui.frontend.shader import SourceOptions
from tepui.frontend.source import shader_from_text
from tepui.ir import interface as io
from tepui.sim.amd import load
from tepui.sim.amd.stages import Simulator
from tepui.sim.executable import Monitor, VertexBatch
from tepui.sim.resources import Buffer, Resources, Slot
from tepui.targets.amd.abi import launch_for
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa.decode import decode

WAVE32, WAVE64 = CHIPS[4:]
# On entry to a body, s[8:11] is the buffer, v0 the invocation and v1 its byte offset.
FRAME = """
    s_mov_b32 s4, s2
    s_movk_i32 s5, 0x8000
    s_load_b128 s[8:11], s[4:5], 0
    v_lshlrev_b32 v1, 2, v0
    s_wait_kmcnt 0
    {body}
    buffer_store_b32 v2, v1, s[8:11], null offen
    s_endpgm
"""


@pytest.fixture
def run(llvm_mc):
    def words_left_in_v2(body, chip=WAVE32, *, size=0, groups=(1, 1, 1), ids="012"):
        interface = io.Interface(io.COMPUTE)
        interface.bindings = [io.Binding(0, 0, io.STORAGE_BUFFER)]
        interface.workgroup_size, interface.shared_bytes = [size or chip.wave, 1, 1], 512
        launch = launch_for(interface, chip)
        launch.assign_arguments({"set0", *(f"workgroup_id.{axis}" for axis in ids)}, [], False)
        code = amd_llvm.assemble(FRAME.format(body=body.replace(";", "\n")), chip)
        words = np.arange(size or chip.wave, dtype=np.uint32)
        Simulator(code, launch).dispatch(Resources(buffers={Slot(0, 0): Buffer(words)}), groups, Monitor())
        return words.tolist()

    return words_left_in_v2


LOAD = "buffer_load_b32 v2, v1, s[8:11], null offen"
HALF = "buffer_load_d16_{}b16 v2, v1, s[8:11], null offen"
NO_LANES = "s_mov_b64 s[6:7], 0; s_mov_b32 exec_lo, 0"
SAMPLE = "image_sample_lz v2, v0, s[4:11], s[8:11] dmask:1 dim:SQ_RSRC_IMG_1D"
SIGNAL, WAIT = "s_barrier_signal -1", "s_barrier_wait -1"
MARK = "v_mov_b32 v2, s21"  # and so s20
REWRITE = f"{MARK}; s_mov_b32 s20, 0"
COMPARE = "v_mov_b32 v2, {0}; v_cmp_eq_u32 {0}, 0, v0"
PARAMETER = "s_mov_b32 m0, 0; ds_store_b32 v1, v3; ds_param_load v3, attr0.x wait_va_vdst:0 wait_vm_vsrc:{}"


def scalars(count):
    return "; ".join(["s_mov_b32 s30, 0"] * count)


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (f"{LOAD}; s_wait_samplecnt 0", "uses v2 before a wait on loadcnt"),
        (f"{LOAD}; s_wait_loadcnt_dscnt 0x100", "loadcnt"),
        (f"{LOAD}; {LOAD}; s_wait_loadcnt 0", "uses v2 before a wait on loadcnt"),
        (f"{HALF.format('hi_')}; {HALF.format('hi_')}; s_wait_loadcnt 0", "loadcnt"),
        (f"{HALF.format('hi_')}; v_cvt_f16_f32 v2, v0; s_wait_loadcnt 0", "loadcnt"),
        (f"{NO_LANES}; {SAMPLE}; s_wait_loadcnt 0", "samplecnt"),
        ("ds_load_b32 v2, v1; s_wait_kmcnt 0", "dscnt"),
        ("ds_load_b32 v2, v1; s_wait_storecnt_dscnt 0x1", "dscnt"),
        ("s_load_b32 s20, s[4:5], 0; s_wait_dscnt 0; v_mov_b32 v2, s20", "kmcnt"),
        ("s_load_b32 s20, s[4:5], 0; s_load_b32 s21, s[4:5], 0; s_wait_kmcnt 1; v_mov_b32 v2, s20", "kmcnt"),
        (f"ds_store_b32 v1, v0; {SIGNAL}; {WAIT}", "needs a wait on dscnt"),
        (WAIT, "would wait for ever"),
        (SIGNAL, "only arithmetic between"),
        (f"{SIGNAL}; {SIGNAL}; {WAIT}", "must first follow the last signal"),
        ("s_barrier_signal 1; s_barrier_wait 1", "is number -1"),
        (f"{REWRITE}; v_mov_b32 v2, s20", "0xfffe .VALUReadSGPRHazard"),
        (f"{REWRITE}; {scalars(9)}; s_mov_b32 s22, s20", "0xfffe"),
        (f"{REWRITE}; {scalars(10)}; s_nop 0; v_mov_b32 v2, s20", "0xfffe"),
        (f"again: s_add_co_u32 s20, s20, 1; s_mov_b32 s22, s20; {MARK}; s_cbranch_execz again", "0xfffe"),
        (f"{COMPARE.format('s20')}; s_wait_alu 0xfffd; v_mov_b32 v2, s20", "0xf1ff"),
        (f"{COMPARE.format('vcc_lo')}; s_mov_b32 s20, 0; v_mov_b32 v2, vcc_lo", "0xfffd"),
        ("v_cmpx_le_u32 0, v0; v_permlane16_b32 v2, v0, 0, 0", "follows the v_cmpx"),
        ("s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", "s_nop"),
        (PARAMETER.format(1), "wait_vm_vsrc:0"),
        ("v_dual_mov_b32 v3, v2 :: v_dual_mov_b32 v2, v3", "overwrites a source of its second"),
        ("s_getpc_b64 s[20:21]; s_load_b32 s22, s[20:21], 0", "not sign-extended"),
        ("s_mov_b32 ttmp9, 0", "only a trap handler"),
    ],
)
def test_broken_rules_are_errors_with_an_address(run, body, complaint):
    with pytest.raises(SimulationError, match=f"at 0x.*{complaint}"):
        run(body)


@pytest.mark.parametrize(
    "body",
    [
        f"{LOAD}; ds_load_b32 v3, v1; s_wait_loadcnt_dscnt 0x1",
        f"{HALF.format('')}; {HALF.format('hi_')}; s_wait_loadcnt 0",
        f"ds_store_b32 v1, v0; s_wait_alu 0xffe3; {SIGNAL}; s_mov_b32 s20, 0; {WAIT}",
        "s_mov_b32 s20, 0; v_mov_b32 v2, s20",
        f"{REWRITE}; s_wait_alu 0xfffe; v_mov_b32 v2, s20",
        f"{REWRITE}; {scalars(10)}; s_mov_b32 s22, s20; v_mov_b32 v2, s20",
        f"{REWRITE}; v_readfirstlane_b32 s30, v0; v_mov_b32 v2, s20",
        f"{COMPARE.format('s20')}; s_mov_b32 s30, 0; v_mov_b32 v2, s20",
        "v_rcp_f32 v3, v0; v_mov_b32 v2, v3",
        ".long 0xc9060300, 0x02020300",  # v_dual_add_f32 v2, v0, v1 :: v_dual_mul_f32 v3, v0, v1
        "s_getpc_b64 s[20:21]; s_sext_i32_i16 s21, s21; s_load_b32 s22, s[20:21], 0",
    ],
)
def test_code_that_keeps_the_rules_runs(run, body):
    assert run(f"{body}; v_mov_b32 v2, v0") == list(range(32))


# Worked out by hand from AMD's instruction set guide. s20 and s21 hold the operands, and s22 2.0 at first.
@pytest.mark.parametrize(
    ("body", "a", "b", "result"),
    [
        ("s_sub_f32 s22, s20, s21", 0x40400000, 0x3F800000, 0x40000000),
        ("s_add_f32 s22, s20, s21", 0x00400000, 0x00400000, 0),
        ("s_max_num_f32 s22, s20, s21", 0x7FC00000, 0xBF800000, 0xBF800000),
        ("s_fmac_f32 s22, s20, s21", 0x40400000, 0x40800000, 0x41600000),
        ("s_fmamk_f32 s22, s20, 0x40400000, s21", 0x40000000, 0x3F800000, 0x40E00000),
        ("s_fmaak_f32 s22, s20, s21, 0x40400000", 0x40000000, 0x3F800000, 0x40A00000),
        ("s_mul_f16 s22, s20, s21", 0xFFFF4000, 0x4200, 0x4600),
        ("s_cvt_hi_f32_f16 s22, s20", 0x42003C00, 0, 0x40400000),
        ("s_cvt_u32_f32 s22, s20", 0xBF800000, 0, 0),
        ("s_cmp_nge_f32 s20, s21; s_cselect_b32 s22, 1, 0", 0x7FC00000, 0, 1),
        ("v_s_rcp_f32 s22, -s20", 0x40800000, 0, 0xBE800000),
        ("s_mul_u64 s[20:21], s[20:21], 3; s_mov_b32 s22, s21", 0x80000000, 1, 4),
        ("s_load_i8 s22, s[4:5], 12; s_wait_kmcnt 0", 0, 0, 0xFFFFFFAC),
    ],
)
def test_scalar_results(run, body, a, b, result):
    start = f"s_mov_b32 s20, {a}; s_mov_b32 s21, {b}; s_mov_b32 s22, 2.0"
    assert run(f"{start}; {body}; v_mov_b32 v2, s22")[0] == result


def test_ids_arrive_in_the_trap_handlers_registers(run):
    last_group = {"groups": (2, 3, 4), "size": 64}
    assert run("v_mov_b32 v2, ttmp9", **last_group)[0] == 1
    assert run("v_mov_b32 v2, ttmp7", **last_group)[0] == 3 << 16 | 2
    assert run("v_mov_b32 v2, ttmp7", **last_group, ids="1")[0] == 2
    assert run("v_bfe_u32 v2, ttmp8, 25, 5", size=96)[::32] == [0, 1, 2]


def test_a_permutation_crosses_the_halves_of_a_wave64(run):
    body = "v_xor_b32 v3, 128, v1; ds_bpermute_b32 v2, v3, v0; s_wait_dscnt 0"
    assert run(body, WAVE64) == [lane ^ 32 for lane in range(64)]


def compiled(tmp_path, name, text):
    (tmp_path / name).write_text("#version 450\n" + text)
    return tepui.compile(tmp_path / name, "gfx1201")


def test_coherent_accesses_and_barriers_have_scopes(tmp_path):
    text = """layout(local_size_x = 128) in;
        layout(binding = 0) coherent buffer Seen { uint seen[]; };
        layout(binding = 1) buffer Plain { uint total; uint plain[]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            seen[i] = plain[i];
            memoryBarrierBuffer(); barrier();
            atomicXor(plain[i], seen[127 - i]);
        }"""
    listing = compiled(tmp_path, "scopes.comp", text).assembly
    found = re.findall(
        r"\b(buffer_\w+|s_barrier_\w+|global_inv|s_wait_storecnt)\b(?:.*SCOPE_(\w+))?", listing
    )
    assert found == [
        ("buffer_load_b32", ""),
        ("buffer_store_b32", "DEV"),
        ("s_wait_storecnt", ""),
        ("s_barrier_signal", ""),
        ("s_barrier_wait", ""),
        ("global_inv", "SE"),
        ("buffer_load_b32", "DEV"),
        ("buffer_atomic_xor_b32", "DEV"),
    ]


def test_attribute_stores_need_the_devices_scope():
    text = "layout(location = 0) out float x; void main() { x = 1.0; gl_Position = vec4(0.0); }"
    compiler = Compiler("gfx1201")
    spirv = shader_from_text("#version 450\n" + text, SourceOptions(stage="vert")).spirv
    binary = compiler.compile(compiler.read(spirv))
    vertices = VertexBatch(vertex_index=np.arange(3, dtype=np.uint32), attributes={})
    assert load(binary).shade_vertices(Resources(), vertices, Monitor())
    (store,) = [inst for inst in decode(binary.code, WAVE32) if inst.flags & i.SCOPE_DEVICE]
    store.flags &= ~i.SCOPE_DEVICE
    code, end = binary.code, store.address + store.size
    binary.code = code[: store.address] + amd_llvm.encoded(store, WAVE32) + code[end:]
    with pytest.raises(SimulationError, match="needs scope:SCOPE_DEV"):
        load(binary).shade_vertices(Resources(), vertices, Monitor())


def test_uniform_floats_stay_on_the_scalar_unit(tmp_path):
    text = """layout(local_size_x = 32) in;
        layout(push_constant) uniform Push { float a, b, c; int n; };
        layout(binding = 0) buffer Data { float data[]; };
        void main() {
            float scale = fma(a, b, c) / float(n) - floor(fma(a, 2.5, b));
            if (scale < fma(a, c, 100.5)) data[gl_LocalInvocationIndex] *= scale;
        }"""
    shader, data = compiled(tmp_path, "uniform.comp", text), np.arange(32, dtype=np.float32)
    shader.dispatch(1, data=data, a=3.0, b=5.0, c=1.0, n=2)
    assert data.tolist() == [-4.0 * n for n in range(32)]
    assert re.findall(r"\bv_\w+_f32", shader.assembly) == ["v_s_rcp_f32", "v_mul_f32"]
