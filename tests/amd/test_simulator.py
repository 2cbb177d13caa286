"""The simulator on small programs that LLVM assembles."""

from types import SimpleNamespace

import numpy as np
import pytest

import amd_llvm
from amd_peer import CHIPS
from tepui.backend import mir
from tepui.errors import SimulationError
from tepui.ir import interface as io
from tepui.sim.amd.handover import Handover
from tepui.sim.amd.stages import Simulator
from tepui.sim.executable import Monitor, StepLimitError
from tepui.sim.machine.fault import Fault
from tepui.sim.resources import Buffer, Resources, Slot
from tepui.targets.amd.abi import launch_for
from tepui.targets.amd.half_registers.encode import copy_half, swap_halves
from tepui.targets.amd.isa.operands import LITERAL, VGPR

pytestmark = pytest.mark.usefixtures("llvm_mc")

GFX1030, GFX1030_WAVE64, GFX1100, GFX1100_WAVE64 = CHIPS[:4]
# On entry to a body, s[8:11] is the buffer, s3 the workgroup, v0 the invocation and v1 its byte offset.
FRAME = """
    s_mov_b32 s4, s2
    s_movk_i32 s5, 0x8000
    s_load_dwordx4 s[8:11], s[4:5], 0
    s_mul_i32 s6, s3, {size}
    v_add_lshl_u32 v1, s6, v0, 2
    s_waitcnt lgkmcnt(0)
    {body}
    buffer_store_dword v2, v1, s[8:11], 0 offen
    s_endpgm
"""


def run(body, chip=GFX1030, *, size=0, groups=1, data=None, monitor=None, denormals_kept=0):
    """The words that each invocation leaves in v2."""
    interface = io.Interface(io.COMPUTE)
    interface.bindings = [io.Binding(0, 0, io.STORAGE_BUFFER)]
    interface.workgroup_size, interface.shared_bytes = [size or chip.wave, 1, 1], 512
    interface.denormals_kept = denormals_kept
    launch = launch_for(interface, chip)
    launch.scratch_bytes = 16 * chip.wave
    launch.assign_arguments({"set0", "workgroup_id.0"}, [], False)
    code = amd_llvm.assemble(FRAME.format(body=body.replace(";", "\n"), size=size or chip.wave), chip)
    words = np.arange(groups * (size or chip.wave), dtype=np.uint32) if data is None else data
    resources = Resources(buffers={Slot(0, 0): Buffer(words)})
    Simulator(code, launch).dispatch(resources, (groups, 1, 1), monitor or Monitor())
    return words.tolist()


# Worked out by hand from AMD's instruction set guides. v3, v4 and v5 hold the operands, and v2 0xaaaabbbb.
VECTOR = [
    ("v_add_f32 v2, v3, v4", 0x00400000, 0x00400000, 0, 0),
    ("v_mul_f32 v2, v3, v4", 0x80800000, 0x3F000000, 0, 0x80000000),
    ("v_add_f32_e64 v2, -|v3|, v4 mul:2", 0x3F800000, 0x40400000, 0, 0x40800000),
    ("v_add_f32_e64 v2, v3, v4 clamp", 0x7FC00000, 0, 0, 0),
    ("v_fma_f32 v2, v3, v4, v5", 0x3F800001, 0x3F800001, 0xBF800002, 0x28800000),
    ("v_min_f32 v2, v3, v4", 0, 0x80000000, 0, 0x80000000),
    ("v_max_f32 v2, v3, v4", 0x7FC00000, 0xBF800000, 0, 0xBF800000),
    ("v_med3_f32 v2, v3, v4, v5", 0x7FC00000, 0x40000000, 0x3F800000, 0x3F800000),
    ("v_mul_legacy_f32 v2, v3, v4", 0x7F800000, 0, 0, 0),
    ("v_fract_f32 v2, v3", 0xAF000000, 0, 0, 0x3F7FFFFF),
    ("v_cvt_u32_f32 v2, v3", 0xBF800000, 0, 0, 0),
    ("v_cvt_i32_f32 v2, v3", 0x4F000000, 0, 0, 0x7FFFFFFF),
    ("v_cvt_f16_f32 v2, v3", 0x3F801000, 0, 0, 0xAAAA3C00),
    ("v_cvt_pkrtz_f16_f32 v2, v3, v4", 0x3F803FFF, 0x47800000, 0, 0x7BFF3C01),
    ("v_cvt_pknorm_i16_f32 v2, v3, v4", 0xC0000000, 0x3F000000, 0, 0x40008001),
    ("v_cubema_f32 v2, v3, v4, v5", 0x3F800000, 0xC0000000, 0x3F000000, 0xC0800000),
    ("v_cubeid_f32 v2, v3, v4, v5", 0x3F800000, 0xC0000000, 0x3F000000, 0x40400000),
    ("v_ldexp_f32 v2, v3, v4", 0x3F800000, 0x7FFFFFFF, 0, 0x7F800000),
    ("v_mul_i32_i24 v2, v3, v4", 0x12FFFFFF, 5, 0, 0xFFFFFFFB),
    ("v_mul_hi_i32 v2, v3, v4", 0x80000000, 4, 0, 0xFFFFFFFE),
    ("v_bfe_i32 v2, v3, v4, v5", 0x00000F00, 40, 4, 0xFFFFFFFF),
    ("v_bfe_u32 v2, v3, v4, v5", 0xFFFFFFFF, 0, 32, 0),
    ("v_alignbit_b32 v2, v3, v4, v5", 0x11223344, 0x55667788, 40, 0x44556677),
    ("v_perm_b32 v2, v3, v4, v5", 0x11223344, 0x55668788, 0x0C0D0807, 0x00FFFF11),
    ("v_ffbh_i32 v2, v3", 0xFFFF0000, 0, 0, 16),
    ("v_ffbl_b32 v2, v3", 0, 0, 0, 0xFFFFFFFF),
    ("v_sub_nc_u32_e64 v2, v3, v4 clamp", 1, 2, 0, 0),
    ("v_add_nc_i32 v2, v3, v4 clamp", 0x7FFFFFFF, 2, 0, 0x7FFFFFFF),
    ("v_add_co_u32 v6, vcc_lo, v3, v4; v_add_co_ci_u32 v2, vcc_lo, 0, v5, vcc_lo", 0xFFFFFFFF, 1, 7, 8),
    ("v_mad_u64_u32 v[6:7], null, v3, v4, v[4:5]; v_mov_b32 v2, v7", 0xFFFFFFFF, 16, 1, 17),
    ("v_ashrrev_i64 v[6:7], v3, v[4:5]; v_mov_b32 v2, v6", 36, 0, 0x80000000, 0xF8000000),
    ("v_dot4_i32_i8 v2, v3, v4, v5", 0xFF020304, 0x05FF0101, 10, 10),
    ("v_pk_add_f16 v2, v3, v4 op_sel:[1,0] neg_hi:[0,1]", 0x40003C00, 0x3C004400, 0, 0x3C004600),
    ("v_pk_mul_lo_u16 v2, v3, 3", 0x00020005, 0, 0, 0x0000000F),
    (
        "v_fma_mixhi_f16 v2, v3, v4, v5 op_sel:[1,0,0] op_sel_hi:[1,0,0]",
        0x40000000,
        0x40400000,
        0,
        0x4600BBBB,
    ),
    ("v_fma_f16 v2, v3, v4, v5 op_sel:[1,0,0,1]", 0x40000000, 0x4200, 0x3C00, 0x4700BBBB),
    (
        "v_mov_b32_sdwa v2, sext(v3) dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_1",
        0x8000,
        0,
        0,
        0xFF80BBBB,
    ),
    ("v_cmp_class_f32 vcc_lo, v3, v4; v_cndmask_b32 v2, 0, 1, vcc_lo", 0x80000001, 1 << 4, 0, 1),
    ("v_cmp_nge_f32 vcc_lo, v3, v4; v_cndmask_b32 v2, 0, 1, vcc_lo", 0x7FC00000, 0, 0, 1),
]
# s20 and s21 hold the operands; the result is s22 and SCC.
SCALAR = [
    ("s_add_u32 s22, s20, s21", 0xFFFFFFFF, 2, 1, 1),
    ("s_add_i32 s22, s20, s21", 0xFFFFFFFF, 2, 1, 0),
    ("s_sub_u32 s22, s20, s21", 1, 2, 0xFFFFFFFF, 1),
    ("s_lshl2_add_u32 s22, s20, s21", 0x40000001, 1, 5, 1),
    ("s_bfe_i32 s22, s20, s21", 0x00000F00, 4 << 16 | 8, 0xFFFFFFFF, 1),
    ("s_bfe_u32 s22, s20, s21", 0xF0000001, 32 << 16, 0xF0000001, 1),
    ("s_min_i32 s22, s20, s21", 0xFFFFFFFF, 1, 0xFFFFFFFF, 1),
    ("s_wqm_b32 s22, s20", 0x80000102, 0, 0xF0000F0F, 1),
    ("s_andn2_b32 s22, s20, s21", 6, 7, 0, 0),
    ("s_flbit_i32_b64 s22, s[20:21]; s_cmpk_eq_i32 s22, 63", 1, 0, 63, 1),
    ("s_mov_b32 s22, s20; s_mulk_i32 s22, 0xfffe; s_cmpk_lt_u32 s22, 0xffff", 3, 0, 0xFFFFFFFA, 0),
]


@pytest.mark.parametrize(("code", "a", "b", "c", "result"), VECTOR)
def test_vector_arithmetic(code, a, b, c, result):
    body = f"v_mov_b32 v2, 0xaaaabbbb; v_mov_b32 v3, {a}; v_mov_b32 v4, {b}; v_mov_b32 v5, {c}; {code}"
    assert run(body)[0] == result


@pytest.mark.parametrize(("code", "a", "b", "result", "scc"), SCALAR)
def test_scalar_arithmetic(code, a, b, result, scc):
    keep = "s_cselect_b32 s23, 1, 0; v_writelane_b32 v2, s22, 0; v_writelane_b32 v2, s23, 1"
    assert run(f"s_mov_b32 s20, {a}; s_mov_b32 s21, {b}; {code}; {keep}")[:2] == [result, scc]


@pytest.mark.parametrize(
    ("code", "lane"),
    [
        ("v_mov_b32 v2, 99; v_mov_b32_dpp v2, v0 row_shr:2", lambda n: n - 2 if n % 16 > 1 else 99),
        ("v_mov_b32_dpp v2, v0 row_shl:1 bound_ctrl:1", lambda n: n + 1 if n % 16 < 15 else 0),
        (
            "v_mov_b32 v2, 99; v_mov_b32_dpp v2, v0 row_xmask:3 row_mask:0xa",
            lambda n: n ^ 3 if n & 16 else 99,
        ),
        ("v_mov_b32_dpp v2, v0 dpp8:[7,6,5,4,3,2,1,0]", lambda n: n ^ 7),
        ("v_permlanex16_b32 v2, v0, -1, -1", lambda n: n ^ 16 | 15),
        ("v_mov_b32 v3, 20; ds_bpermute_b32 v2, v3, v0; s_waitcnt lgkmcnt(0)", lambda n: n & 32 | 5),
        ("ds_swizzle_b32 v2, v0 offset:swizzle(SWAP,4); s_waitcnt lgkmcnt(0)", lambda n: n ^ 4),
        ("v_mbcnt_lo_u32_b32 v2, -1, 0; v_mbcnt_hi_u32_b32 v2, -1, v2", lambda n: n),
    ],
)
def test_moves_between_lanes(code, lane):
    assert run(code, GFX1030_WAVE64) == [lane(n) for n in range(64)]


def test_both_halves_of_a_dual_instruction_read_first():
    body = "v_mov_b32 v2, 1; v_mov_b32 v3, 2; v_dual_mov_b32 v3, v2 :: v_dual_mov_b32 v2, v3"
    assert run(body, GFX1100)[0] == 2


def test_waves_part_and_meet_again():
    body = """v_mov_b32 v2, 0; s_mov_b32 s20, s3
        again: s_cmp_eq_u32 s20, 0; s_cbranch_scc1 done
        v_add_nc_u32 v2, s20, v2; s_sub_u32 s20, s20, 1; s_branch again; done:"""
    monitor = Monitor()
    assert run(body, groups=5, monitor=monitor)[::32] == [0, 1, 3, 6, 10]
    assert monitor.executed == 5 * 12 + 10 * 5


def test_long_runs_finish_in_every_workgroup():
    body = """s_mov_b32 s20, s3; s_movk_i32 s21, 0
        again: s_add_u32 s20, s20, 2; s_add_u32 s21, s21, 1; s_barrier; s_cmpk_lt_u32 s21, 4100
        s_cbranch_scc1 again; v_mov_b32 v2, s20"""
    assert run(body, size=64, groups=3)[::32] == [8200, 8200, 8201, 8201, 8202, 8202]


def test_a_barrier_holds_the_wave_that_is_ahead():
    body = """v_lshlrev_b32 v3, 2, v0; v_readfirstlane_b32 s20, v0; s_cmp_eq_u32 s20, 0; s_cbranch_scc0 late
        meet: s_waitcnt lgkmcnt(0); s_barrier; ds_read_b32 v2, v3 offset:128
        s_waitcnt lgkmcnt(0); s_branch done
        late: ds_write_b32 v3, v0; s_branch meet; done:"""
    assert run(body, size=64)[:32] == list(range(32, 64))


@pytest.mark.parametrize("offset", [1, 2, 4, 7])
@pytest.mark.parametrize("dwords", [1, 2, 3, 4])
def test_rdna3_loads_and_stores_lds_at_any_byte(dwords, offset):
    body = f"""v_mul_u32_u24 v3, {4 * dwords}, v0
        v_add_nc_u32 v4, 0x03020100, v0; v_add_nc_u32 v5, 0x07060504, v0
        v_add_nc_u32 v6, 0x0b0a0908, v0; v_add_nc_u32 v7, 0x0f0e0d0c, v0
        ds_store_b{32 * dwords} v3, v[4:{3 + dwords}] offset:{offset}
        ds_load_b{32 * dwords} v[8:{7 + dwords}], v3 offset:{offset + 1}
        s_waitcnt lgkmcnt(0); v_mov_b32 v2, v{7 + dwords}"""
    stored = (np.arange(16)[:, None] + 0x03020100 + 0x04040404 * np.arange(dwords)).astype("<u4").tobytes()
    last_words = np.frombuffer(stored[1:-3], "<u4")[dwords - 1 :: dwords]
    assert run(body, GFX1100, size=16)[:15] == last_words.tolist()


def test_an_unaligned_load_needs_a_barrier_for_the_word_that_it_ends_in():
    handover = Handover(SimpleNamespace(groups=[0], waves=2), 16, slice(0, 0), follows_stores=True)
    handover.access(np.array([0]), np.array([4]), 4, stores=True)
    handover.access(np.array([1]), np.array([0]), 4, stores=False)
    with pytest.raises(Fault, match="a barrier must come between"):
        handover.access(np.array([1]), np.array([1]), 4, stores=False)


@pytest.mark.parametrize(("kept", "result"), [(0, 0x41000000), (32, 0x40800000)])
def test_an_output_modifier_is_ignored_while_denormals_are_kept(kept, result):
    assert run("v_add_f32_e64 v2, 2.0, 2.0 mul:2", GFX1100, denormals_kept=kept)[0] == result


def test_atomics_apply_in_lane_order():
    body = "v_mov_b32 v2, 2; buffer_atomic_add v2, off, s[8:11], 0 offset:124 glc; s_waitcnt vmcnt(0)"
    assert run(body) == [31 + 2 * n for n in range(32)]


LOAD = "buffer_load_dword v2, v1, s[8:11], 0 offen"
EXEC_HALVES = f"s_mov_b32 exec_lo, 0xffff; {LOAD}; s_not_b32 exec_lo, exec_lo; v_mov_b32 v2, 0"
REWRITTEN_VCC = "v_cndmask_b32 v2, 0, v0, vcc; v_cmp_eq_u32 vcc, 0, v0"
REWRITTEN_MASK = "v_cndmask_b32 v2, 0, 1, s[20:21]; v_cmp_eq_u32 s[20:21], 0, v0"
LONG_NSA = "image_sample_d v2, [v0, v1, v0, v1, v0, v1], s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_2D"
LOAD_LOW = "buffer_load_short_d16 v2, v1, s[8:11], 0 offen"
CONVERT_TO_HIGH = "v_cvt_f16_f32_sdwa v2, v0 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE"
RESTORE = "v_mov_b32 v2, v0; s_mov_b32 exec_lo, -1; s_waitcnt vmcnt(0)"


@pytest.mark.parametrize(
    ("chip", "body", "complaint"),
    [
        (GFX1030, LOAD, "uses v2 before a wait on vmcnt for buffer_load_b32 at 0x"),
        (GFX1030, f"{LOAD}; v_mov_b32 v2, 0; s_waitcnt vmcnt(0)", "vmcnt"),
        (GFX1030, f"{LOAD}; s_waitcnt vmcnt(1)", "vmcnt"),
        (GFX1030, f"{LOAD}; s_cmp_eq_u32 s3, 1; s_cbranch_scc1 skip; s_waitcnt vmcnt(0); skip:", "vmcnt"),
        (
            GFX1030,
            "s_load_dword s20, s[4:5]; s_load_dword s21, s[4:5]; s_waitcnt lgkmcnt(1); v_mov_b32 v2, s20",
            "lgkmcnt",
        ),
        (GFX1030, f"{LOAD_LOW}; {CONVERT_TO_HIGH}; s_waitcnt vmcnt(0)", "vmcnt"),
        (GFX1030, f"ds_read_u16_d16_hi v2, v1; {LOAD_LOW}; s_waitcnt 0", "lgkmcnt"),
        (GFX1100, "v_rcp_f16 v3, v0; v_fma_f16 v2, v3, v3, v3 op_sel:[1,1,1,1]", "after the transcendental"),
        (GFX1030, ".long 0xd5320802; .long 0x00020100", "cannot select that half"),  # v_add_f16 with op_sel
        (GFX1030, "buffer_store_dword v0, off, s[12:15], 0", "nothing has written s12"),
        (GFX1030, "s_cbranch_vccz next; next:", "nothing has written vcc_lo"),
        (GFX1030, "ds_write_b32 v1, v0; s_barrier", "needs a wait on lgkmcnt"),
        (GFX1100, f"{EXEC_HALVES}; s_waitcnt vmcnt(0)", "vmcnt"),
        (GFX1100, "v_rcp_f32 v3, v0; v_mov_b32 v2, v3", "too soon after the transcendental"),
        (GFX1100, "v_cmpx_le_u32 0, v0; v_permlane16_b32 v2, v0, 0, 0", "follows the v_cmpx"),
        (GFX1100, "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", "s_nop"),
        (GFX1100, "s_mov_b32 m0, 0; v_mov_b32 v3, 0; lds_param_load v3, attr0.x wait_vdst:1", "wait_vdst:0"),
        (GFX1100, "s_mov_b32 m0, 0; ds_store_b32 v1, v3; lds_param_load v3, attr0.x", "0xffe3"),
        (
            GFX1100_WAVE64,
            "v_mov_b32 v3, 0; s_mov_b64 exec, -1; v_mov_b32 v4, 0; v_or_b32 v2, v3, v4",
            "both sides",
        ),
        (GFX1100_WAVE64, "v_cndmask_b32 v2, 0, 1, s[20:21]; s_mov_b32 s20, 0; s_mov_b32 s22, s20", "0xfffe"),
        (GFX1100_WAVE64, f"{REWRITTEN_VCC}; v_cndmask_b32 v2, v0, v0, vcc", "0xfffd .VALUMaskWriteHazard"),
        (GFX1100_WAVE64, f"{REWRITTEN_MASK}; s_waitcnt_depctr 0xfffd; v_mov_b32 v2, s21", "0xf1ff"),
        (GFX1030, f"s_mov_b32 s7, 0; s_mov_b32 exec_lo, -1; {LONG_NSA}", "directly follow the write to exec"),
        (GFX1100, "s_clause 32", "32 instructions at most"),
        (GFX1030, "ds_read_b64 v[2:3], v1", "not a multiple of 8"),
        (GFX1100, "ds_add_u32 v1, v0 offset:2", "not a multiple of 4"),
        (GFX1100, "ds_add_u64 v1, v[0:1]", "not a multiple of 8"),
        (GFX1030, "buffer_store_dword v0, v1, s[8:11], 0 offen dlc", "can hang"),
        (GFX1030, "v_subrev_nc_u32_dpp v2, v0, v1 row_shr:1", "second source"),
        (GFX1030, "s_load_dwordx8 s[16:23], s[4:5]", "past the end of descriptor set 0"),
        (GFX1030, "s_waitcnt_depctr 0xffe3; ds_write_b32 v1, v0; s_barrier", "needs a wait on lgkmcnt"),
        (
            GFX1030,
            "ds_read_b32 v2, v1; s_waitcnt_depctr 0xffe3; s_barrier",
            "uses v2 before a wait on lgkmcnt",
        ),
    ],
)
def test_broken_rules_are_errors_with_an_address(chip, body, complaint):
    with pytest.raises(SimulationError, match=f"at 0x.*{complaint}"):
        run(body, chip, groups=2)


@pytest.mark.parametrize(
    ("chip", "body"),
    [
        (GFX1030, f"{LOAD}; {LOAD}; buffer_load_dword v3, v1, s[8:11], 0 offen; s_waitcnt vmcnt(1)"),
        (GFX1030, f"{EXEC_HALVES}; {RESTORE}"),
        (GFX1030, f"{EXEC_HALVES}; v_readfirstlane_b32 s20, v2; {RESTORE}"),
        (GFX1030, "v_rcp_f32 v3, v0; v_mov_b32 v2, v3; v_mov_b32 v2, v0"),
        (GFX1100, "v_rcp_f32 v3, v0; s_waitcnt_depctr 0xfff; v_mov_b32 v2, v3; v_mov_b32 v2, v0"),
        (GFX1100, "v_cmpx_le_u32 0, v0; v_nop; v_permlane16_b32 v2, v0, 0, 0; v_mov_b32 v2, v0"),
        (GFX1100_WAVE64, f"{REWRITTEN_VCC}; s_waitcnt_depctr 0xfffd; v_cndmask_b32 v2, v0, v0, vcc"),
        (GFX1100_WAVE64, f"{REWRITTEN_MASK}; s_mov_b32 s22, s20; v_cndmask_b32 v2, v0, v0, s[20:21]"),
        (GFX1030, "ds_write_b32 v1, v0; s_waitcnt_depctr 0xffe3; s_barrier; v_mov_b32 v2, v0"),
    ],
)
def test_code_that_keeps_the_rules_runs(chip, body):
    assert run(body, chip) == list(range(chip.wave))


@pytest.mark.parametrize("chip", [GFX1030, GFX1100], ids=lambda chip: chip.name)
@pytest.mark.parametrize("first", [6, 127, 200])
def test_moves_and_swaps_of_halves_leave_the_other_halves(chip, first):
    """RDNA 3's short encodings stop at v127. Each lane reports one of the two registers."""
    steps = [(3, 0, True), (2, 3, True), (1, 3, True), (0, 2, True), (2, 1, False)]
    halves, code = [0x1111, 0x2222, 0x3333, 0x4444], []
    for target, source, swaps in steps:
        move = mir.Move(mir.VECTOR, 2 * first + target, mir.VECTOR, 2 * first + source)
        code += swap_halves(move, chip) if swaps else [copy_half(move, VGPR + first + source // 2, chip)]
        halves[target], halves[source] = halves[source], halves[target if swaps else source]
    code.append(copy_half(mir.Move(mir.VECTOR, 2 * first + 1, mir.CONSTANT, 0xABCD), LITERAL, chip))
    encoded = "; ".join(f".byte {byte}" for inst in code for byte in amd_llvm.encoded(inst, chip))
    start = f"v_mov_b32 v{first}, 0x22221111; v_mov_b32 v{first + 1}, 0x44443333; v_cmp_eq_u32 vcc_lo, 1, v0"
    words = run(f"{start}; {encoded}; v_cndmask_b32 v2, v{first}, v{first + 1}, vcc_lo", chip)
    assert words[:2] == [0xABCD << 16 | halves[0], halves[3] << 16 | halves[2]]


def test_a_scratch_address_does_not_wrap():
    store = "v_mov_b32 v3, 4; scratch_store_b32 v3, v0, off; v_mov_b32 v3, {}"
    body = store + "; scratch_load_b32 v2, v3, off offset:{}; s_waitcnt vmcnt(0)"
    assert run(body.format(8, -4), GFX1100) == list(range(32))
    assert run(body.format(-4, 8), GFX1100) == [0] * 32


def test_out_of_range_is_decided_dword_by_dword_and_reported():
    monitor = Monitor()
    body = "buffer_load_dwordx2 v[2:3], v1, s[8:11], 0 offen; s_waitcnt vmcnt(0); v_add_nc_u32 v2, v2, v3"
    assert run(body, monitor=monitor)[-2:] == [61, 31]
    (report,) = monitor.out_of_range
    assert (report.what, report.place) == (
        "load of 8 bytes at offset 124 of set 0 binding 0 (128 bytes)",
        "0x20",
    )


def test_an_endless_loop_stops_at_the_step_limit():
    with pytest.raises(StepLimitError):
        run("again: s_branch again", monitor=Monitor(step_limit=500))


def test_a_trace_shows_one_lane():
    monitor = Monitor(trace_lane=37)
    run("v_lshlrev_b32 v2, 1, v0; s_mov_b32 exec_lo, 1; v_mov_b32 v2, 0", groups=2, monitor=monitor)
    steps = [(step.text, step.values) for step in monitor.trace[-3:]]
    assert steps == [
        ("v_lshlrev_b32_e32 v2, 1, v0", {"v2": 10}),
        ("s_mov_b32 exec_lo, 1", {"exec_lo": 1}),
        ("s_endpgm", {}),
    ]
