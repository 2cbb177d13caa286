"""The table, encoder, decoder and printer, against each other and against LLVM."""

import contextlib
import random
import struct
import subprocess

import numpy as np
import pytest

from amd_llvm import LLVM_22, encoded, misreadings, needs_llvm_22
from amd_peer import CHIPS, label
from tepui.errors import TepuiError
from tepui.sim.amd.batch import Batch
from tepui.sim.amd.driver import DriverMemory
from tepui.sim.amd.program import Step
from tepui.sim.amd.waves import Waves
from tepui.sim.executable import Monitor
from tepui.sim.machine.launch import one_batch
from tepui.sim.machine.probe import Probe
from tepui.sim.resources import Resources
from tepui.targets.amd.abi import Launch
from tepui.targets.amd.elf import code_object
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.assemble import assemble
from tepui.targets.amd.isa.decode import decode
from tepui.targets.amd.isa.inst import Inst, registers_written
from tepui.targets.amd.isa.operands import EXEC, LITERAL, M0, NONE, NULL, VCC, VGPR, ZERO
from tepui.targets.amd.isa.printer import instruction_text
from tepui.targets.amd.isa.rules import violation
from tepui.targets.amd.isa.shorten import shorten
from tepui.targets.amd.isa.table import OPCODES, opcode
from tepui.targets.amd.listing import disassemble

GFX1030, GFX1100, GFX1201 = CHIPS[::2]
V0, V1, V2, V3, V4, V5 = range(VGPR, VGPR + 6)


def make(name, *operands, **fields):
    inst = Inst(opcode(name), *operands)
    for field, value in fields.items():
        setattr(inst, field, value)
    return inst


def vgpr(rng):
    return VGPR + rng.randrange(240)


def sgpr(rng):
    return 4 * rng.randrange(22)


def scalar_operand(rng, bits):
    special = [VCC, EXEC] + [M0] * (bits == 32)
    return rng.choice([sgpr(rng), rng.choice(special), ZERO + rng.randrange(81), LITERAL])


def fill_scalar(inst, rng):
    op = inst.op
    inst.dst = sgpr(rng) if op.dst_bits else NONE
    inst.src0, inst.src1 = (scalar_operand(rng, op.src_bits[n]) if n < op.sources else NONE for n in range(2))
    if op.sources == 3:
        inst.src1, inst.src2 = (LITERAL, inst.src1) if op.is_fmamk else (inst.src1, LITERAL)
        inst.src2 = inst.dst if op.traits & o.ACCUMULATES else inst.src2
    elif op.name == "s_barrier_wait":
        inst.imm = f.WORKGROUP_BARRIER
    elif op.name == "s_sendmsg_rtn_b64":
        inst.src0 = ZERO + f.MSG_GET_REAL_TIME
    elif op.name == "s_barrier_signal":
        inst.src0 = ZERO + 65
    elif op.format == o.SOPK:
        inst.src0 = NONE if not op.sources else NULL if "wait" in op.name else sgpr(rng)
        inst.imm = f.hwreg(f.HWREG_FLAT_SCR_LO) if "reg" in op.name else rng.randrange(65, 0xFF00)
    elif op.format == o.SOPP and op.name not in ("s_endpgm", "s_barrier"):
        inst.imm = f.DEPCTR_VALU_RESULTS if "depctr" in op.name else f.MSG_GS_ALLOC_REQ


def fill_extension(inst, rng, chip):
    op = inst.op
    kind = rng.choice([0, 0, i.DPP16, i.DPP8, i.SDWA])
    inst.flags |= kind
    if kind == i.DPP16:
        pattern = rng.choice([rng.randrange(256), f.ROW_SHR + 3, f.ROW_XMASK + 5, f.ROW_MIRROR])
        inst.control = f.dpp16(pattern, rng.randrange(16), rng.randrange(16))
        inst.flags |= rng.choice([0, i.BOUND_CTRL, i.FETCH_INACTIVE])
    elif kind == i.DPP8:
        inst.control = rng.getrandbits(24)
    elif kind == i.SDWA:
        inst.control = f.sdwa(rng.randrange(7) + f.PRESERVE, rng.randrange(7), rng.randrange(7))
    elif op.format == o.VOP3:
        inst.opsel = rng.getrandbits(4) & op.halves if op.signature.dst_type[0] == "f" else 0


def fill_vector(inst, rng, chip):
    op = inst.op
    scalar_result = op.format == o.VOPC or op.traits & o.SCALAR_RESULT
    inst.dst = rng.choice([VCC, sgpr(rng)]) if scalar_result else vgpr(rng) if op.dst_bits else NONE
    inst.dst = EXEC if op.traits & o.WRITES_EXEC else inst.dst
    inst.sdst = rng.choice([VCC, sgpr(rng)]) if op.traits & o.CARRY_OUT else NONE
    only_vgprs = op.traits & o.SWAPS or op.format == o.VINTRP
    sources = [
        rng.choice([VCC, sgpr(rng)]) if bits == o.MASK_BITS
        else vgpr(rng) if only_vgprs or rng.random() < 0.7
        else sgpr(rng) if op.traits & o.CROSS_LANE
        else scalar_operand(rng, bits)
        for bits in op.src_bits[: op.sources]
    ]  # fmt: skip
    inst.src0, inst.src1, inst.src2 = [*sources, NONE, NONE, NONE][:3]
    if op.traits & o.ACCUMULATES:
        inst.src2 = inst.dst
    elif op.is_fmamk:
        inst.src1 = LITERAL
    elif "fmaak" in op.name:
        inst.src2 = LITERAL
    if op.format == o.VINTRP:
        inst.control = rng.randrange(128)
    elif op.format == o.VOP3P:
        inst.opsel_hi = rng.getrandbits(op.sources) if op.signature.dst_type.endswith("x2") else 7
        inst.neg = rng.getrandbits(3) & op.floats
    elif rng.random() < 0.5 and op.format != o.VINTERP:
        inst.neg, inst.abs = (rng.getrandbits(3) & op.floats for _ in range(2))
        fill_extension(inst, rng, chip)


def fill_memory(inst, rng, chip):
    op, form = inst.op, inst.op.format
    if not op.sources and form != o.LDSDIR:
        inst.dst = NONE if not op.dst_bits else vgpr(rng) if form == o.DS else sgpr(rng)
        return
    inst.dst = NONE if not op.dst_bits else sgpr(rng) if form == o.SMEM else vgpr(rng)
    inst.src0, inst.src1 = vgpr(rng), vgpr(rng) if op.src_bits[1] else NONE
    if op.traits & o.ATOMIC and op.is_vmem:
        inst.dst = rng.choice([inst.src1, inst.src1 if form == o.MIMG else NONE])
    elif op.is_vmem:
        inst.flags = rng.choice([0, i.GLC, i.SLC, i.DLC])
    if chip.has_scopes and (op.is_vmem or form in (o.SMEM, o.LDSDIR)):
        inst.flags |= (
            rng.randrange(2) * i.AWAITS_SOURCES if form == o.LDSDIR else rng.randrange(4) * i.SCOPE_ENGINE
        )
    inst.imm = rng.randrange(2048)
    if form == o.SMEM:
        inst.src0, inst.src1 = sgpr(rng), rng.choice([NONE, sgpr(rng)])
    elif form == o.DS:
        inst.src0 = M0 if op.traits & o.READS_M0 else inst.src0
        inst.src2 = vgpr(rng) if op.sources == 3 else NONE
    elif form == o.LDSDIR:
        inst.src0, inst.imm, inst.control = NONE, rng.randrange(16), rng.randrange(128)
    elif form == o.EXP:
        inst.src2, inst.src3, inst.mask, inst.flags = vgpr(rng), vgpr(rng), 15, rng.choice([0, i.DONE])
        inst.flags |= rng.choice([0, i.ROW]) * chip.exports_rows
        inst.imm, inst.control = 0, rng.choice([f.EXP_MRT0 + 3, f.EXP_MRTZ, f.EXP_POS0, f.EXP_PRIM])
    elif form in (o.GLOBAL, o.SCRATCH):
        inst.src2, inst.imm = rng.choice([NONE, sgpr(rng)]), rng.randrange(-2048, 2048)
        inst.src0 = rng.choice([NONE, inst.src0]) if form == o.SCRATCH else inst.src0
    elif op.traits & o.RAY:
        inst.src0, inst.src2, inst.imm, inst.mask = NONE, sgpr(rng), 0, 15
        inst.flags, first = 0 if chip.has_wide_accesses else i.UNORM, vgpr(rng)
        scattered = f.from_run_starts(op, [vgpr(rng) for _ in range(12)], chip)
        inst.addresses = rng.choice([scattered, [first + n for n in range(len(scattered))]])
    elif form == o.MIMG:
        inst.src0, inst.src2, inst.src3 = NONE, sgpr(rng), sgpr(rng) if op.traits & o.SAMPLER else NONE
        inst.mask = (
            3 if "cmpswap" in op.name else 1 if op.traits & (o.GATHER | o.ATOMIC) else rng.randrange(1, 16)
        )
        inst.imm, inst.control, first = 0, rng.randrange(6), VGPR + rng.randrange(200)
        inst.addresses = [first + n for n in range(f.image_address_count(inst))]
        inst.addresses[0] = rng.choice([first, vgpr(rng)])
        if op.traits & o.LOAD and rng.random() < 0.3:
            inst.flags, inst.src1 = inst.flags | i.TFE, inst.dst
    else:
        inst.src2, inst.src3 = sgpr(rng), rng.choice([ZERO, sgpr(rng)])
        inst.flags |= rng.choice([i.OFFEN, i.IDXEN, i.OFFEN | i.IDXEN])
        inst.control = rng.choice(f.FORMAT_32_UINT[chip.gen]) + rng.randrange(3) if form == o.MTBUF else 0


def random_instructions(op, chip, rng):
    for _ in range(300):
        inst = Inst(op)
        inst.literal = rng.randrange(0x100, 0x3000)
        if op.format <= o.SOPP:
            fill_scalar(inst, rng)
        else:
            (fill_vector if op.is_valu else fill_memory)(inst, rng, chip)
        if not violation(inst, chip):
            yield inst


@pytest.fixture(scope="module", params=CHIPS, ids=label)
def samples(request):
    """A chip, and legal instructions of all its opcodes, with their bytes."""
    chip, rng, code = request.param, random.Random(1), []
    for op in OPCODES:
        if op.codes[chip.gen] >= 0 and op.name != "s_code_end":
            made = list(zip(range(6), random_instructions(op, chip, rng), strict=False))
            assert made, op
            code += [inst for _, inst in made]
    for x, y in (rng.sample([inst for inst in code if inst.op.dual_code >= 0], 2) for _ in range(400)):
        pair = make(x.op.name, x.dst, x.src0, x.src1, x.src2, literal=y.literal, pair=y)
        code += [] if violation(pair, chip) else [pair]
    return chip, [(inst, encoded(inst, chip)) for inst in code]


def test_decoding_gives_back_what_was_encoded(samples):
    chip, code = samples
    for inst, data in code:
        (decoded,) = decode(data, chip)
        assert (instruction_text(decoded, chip), encoded(decoded, chip)) == (
            instruction_text(inst, chip),
            data,
        )


def test_the_simulator_runs_every_alu_opcode(samples):
    chip, code = samples
    launch = Launch(chip, "compute")
    memory = DriverMemory(b"code", launch, Resources())
    lanes = np.arange(2 * chip.wave).reshape(2, -1) % 3 > 0
    probe, layout = Probe(Monitor(), Resources()), one_batch(lanes.size, chip.wave)
    for inst, _ in code:
        if inst.op.traits & (o.MATRIX | o.JUMPS):  # see tests/cooperative and tests/rays
            continue
        if (inst.op.is_salu and "reg" not in inst.op.name) or o.VOP1 <= inst.op.format <= o.VOP3P:
            waves = Waves(Batch(launch, memory, probe, layout, lanes), np.arange(2))
            with np.errstate(all="ignore"):
                Step(inst, launch).run(waves)
            for register in registers_written(inst, chip):
                shape = (2, chip.wave if register >= VGPR else 1)
                written = waves.get(register)
                assert (written.dtype, written.shape) == (np.uint32, shape), instruction_text(inst, chip)


def test_llvm_reads_every_opcode_as_meant(samples, llvm_mc):
    chip, code = samples
    if needs_llvm_22(chip) and not LLVM_22.exists():
        pytest.skip("needs LLVM 22, which `benchmarks/peers/install amd` unpacks")
    assert misreadings(code, chip) == []


@pytest.mark.parametrize("chip", CHIPS, ids=label)
def test_any_bytes_give_a_listing_or_a_clear_error(chip):
    rng, listed = random.Random(2), 0
    for _ in range(4000):
        first = rng.getrandbits(32) & rng.choice([0xFFFFFFFF, 0xFC7FFFFF])
        with contextlib.suppress(TepuiError):
            listed += bool(
                disassemble(struct.pack("<I", first) + rng.randbytes(rng.choice([0, 3, 4, 8])), chip)
            )
    assert listed > 200


@pytest.mark.parametrize(
    ("inst", "text"),
    [
        (make("v_sub_f32", V0, V1, 4), "v_subrev_f32_e32 v0, s4, v1"),
        (make("v_cmp_lt_i32", VCC, V1, 4), "v_cmp_gt_i32_e32 vcc_lo, s4, v1"),
        (make("v_cmp_nge_f32", VCC, V1, 4), "v_cmp_nle_f32_e32 vcc_lo, s4, v1"),
        (make("v_fma_f32", V0, V1, 4, V0), "v_fmac_f32_e32 v0, s4, v1"),
        (make("v_fma_f32", V0, V1, 4, V0, neg=1), "v_fma_f32 v0, -v1, s4, v0"),
        (make("v_fma_f32", V0, V1, V2, LITERAL, literal=99), "v_fmaak_f32 v0, v1, v2, 0x63"),
        (make("v_fma_f32", V0, V1, LITERAL, V2, literal=99), "v_fmamk_f32 v0, v1, 0x63, v2"),
        (make("v_fma_f32", V0, 4, LITERAL, V2, literal=99), "v_fmamk_f32 v0, s4, 0x63, v2"),
        (make("s_mov_b32", 0, LITERAL, literal=0xFFFF8000), "s_movk_i32 s0, 0x8000"),
        (make("s_mov_b32", 0, LITERAL, literal=0x80000000), "s_brev_b32 s0, 1"),
        (make("s_mov_b32", 0, LITERAL, literal=0xFF0000), "s_bfm_b32 s0, 8, 16"),
        (make("s_add_i32", 3, LITERAL, 3, literal=1000), "s_addk_i32 s3, 0x3e8"),
        (make("s_add_i32", 3, 4, LITERAL, literal=1000), "s_add_i32 s3, s4, 0x3e8"),
        (make("s_min_u32", 3, LITERAL, 4, literal=1000), "s_min_u32 s3, 0x3e8, s4"),
        (make("s_cmp_lt_u32", NONE, LITERAL, 3, literal=0xFFFF), "s_cmpk_gt_u32 s3, 0xffff"),
        (make("s_cmp_lt_i32", NONE, 3, LITERAL, literal=0xFFFF), "s_cmp_lt_i32 s3, 0xffff"),
        (
            make("v_cvt_f16_f32", V0, V1, opsel=8),
            "v_cvt_f16_f32_sdwa v0, v1 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:DWORD",
        ),
    ],
)
def test_shortening(inst, text):
    shorten(inst, GFX1030)
    assert (instruction_text(inst, GFX1030), violation(inst, GFX1030)) == (text, "")


@pytest.mark.parametrize(
    ("inst", "reason"),
    [
        (make("v_fma_f32", V0, 1, 2, LITERAL), "too many scalar values"),
        (make("v_lshlrev_b64", V0, 1, 2), "too many scalar values"),
        (make("s_mov_b64", 1, 2), "misaligned"),
        (make("v_dot4c_i32_i8", V0, V1, V2, V0), "no such instruction"),
        (make("v_add_f32", V0, V1, V2, flags=i.SDWA), "no SDWA"),
        (make("v_swap_b16", VGPR + 128, V1), "no VOP3"),
        (make("v_fmaak_f16", V0, V1, VGPR + 128, LITERAL), "no VOP3"),
        (make("v_xor_b32", V0, V1, V2, opsel=8), "cannot select that half"),
        (make("v_add_nc_u32", V0, V1, V2, neg=1), "only float sources"),
        (make("v_mov_b32", V0, V1, pair=make("v_mov_b32", V2, V3)), "one even and one odd"),
        (make("v_mov_b32", V0, V1, pair=make("v_mov_b32", V3, V5)), "bank"),
        (make("v_and_b32", V0, V1, V2, pair=make("v_mov_b32", V3, V4)), "slot"),
        (make("global_load_b32", V0, V2, imm=4096), "out of range"),
    ],
)
def test_what_cannot_be_encoded(inst, reason):
    assert reason in violation(inst, GFX1100)


def test_far_branches_arrive_by_stepping_stones():
    filler = [make("v_fma_f32", V0, V1, V2, V3) for _ in range(40_000)]
    first, last = make("s_cbranch_scc0", target=2), make("s_cbranch_scc1", target=0)
    end = make("s_endpgm")
    made = assemble([[first], [*filler, last], [end]], GFX1030)
    at = {inst.address: inst for inst in decode(made.data, GFX1030)}

    def arrival(address):
        while at[address].op.name == "s_branch":
            address = at[address].branch_address()
        return address

    assert arrival(at[first.address].branch_address()) == end.address
    assert arrival(at[last.address].branch_address()) == first.address
    assert [arrival(inst.address + inst.size) for inst in filler] == [x.address for x in [*filler[1:], last]]


@pytest.mark.parametrize("chip", [GFX1030, GFX1100, GFX1201], ids=label)
def test_objdump_reads_a_code_object(chip, tool):
    made = assemble([[make("v_mov_b32", V0, M0), make("s_endpgm")]], chip, b"data")
    elf = code_object(made.data, made.code_bytes, chip)
    text = subprocess.run(
        [tool("llvm-objdump-19"), "-d", "-"], input=elf, capture_output=True, check=True
    ).stdout
    assert b"<main>:" in text and b"v_mov_b32_e32 v0, m0" in text and b"s_endpgm" in text
