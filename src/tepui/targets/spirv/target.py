"""The `spirv` target: the optimised shader, for a Vulkan driver to compile."""

from __future__ import annotations

from typing import final

from tepui.analysis.types import infer_types
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.binary import HEADER_WORDS, Cursor
from tepui.ir.interface import Interface
from tepui.ir.nodes import Shader
from tepui.ir.ops.op import Op
from tepui.opt.chain_products import CHAIN_PRODUCTS
from tepui.opt.manager import Pass
from tepui.opt.profile import Profile
from tepui.opt.uniform_work import GROUP_UNIFORMS
from tepui.targets.base import Binary, Options, Row
from tepui.targets.description import Description
from tepui.targets.spirv import arithmetic, rules
from tepui.targets.spirv.listing import disassemble
from tepui.targets.spirv.passes import LOWER_MODULO, OPEN_MIXES, SHARE_OPPOSITES
from tepui.targets.spirv.shared_atomics import lower_shared_atomics
from tepui.targets.spirv.writer import write_spirv
from tepui.targets.target import Target


def create(description: Description) -> Target:
    return SpirvTarget(description)


def _is_aligned(op: Op, bits: int, comps: int, alignment: int, uniform: bool) -> bool:
    return comps <= 4 and alignment >= bits // 8


@final
class SpirvTarget(Target):
    def profile(self, interface: Interface, options: Options) -> Profile:
        profile = Profile()
        profile.lacks(arithmetic.MISSING)
        profile.lacks(arithmetic.ONLY_32_BITS, 8 | 16 | 64)
        profile.for_driver = True
        profile.unrolled_size = 0  # each driver has its own limit, and a loop is smaller to ship
        profile.access_fits = _is_aligned
        profile.lowerings = [
            Pass("spirv_shared_atomics", lower_shared_atomics),
            LOWER_MODULO,
            OPEN_MIXES,
            GROUP_UNIFORMS,
        ]
        profile.early_rules = rules.EARLY_RULES
        profile.late_passes = [SHARE_OPPOSITES, CHAIN_PRODUCTS]
        profile.late_rules = rules.LATE_RULES
        return profile

    def generate(self, shader: Shader, options: Options) -> Binary:
        return Binary(self.name, options, shader, write_spirv(shader, infer_types(shader)))

    def statistics(self, binary: Binary) -> dict[str, object]:
        """Instructions are counted in the functions, without labels and lines. Nothing is allocated here."""
        opcodes = _function_opcodes(binary.code)
        return {
            "instructions": len([opcode for opcode in opcodes if opcode != spv.LABEL and opcode != spv.LINE]),
            "bitcasts": opcodes.count(spv.BITCAST),
            "loops": opcodes.count(spv.LOOP_MERGE),
            "code_bytes": len(binary.code),
            "spills": 0,
            "occupancy": 1.0,
        }

    def disassemble(self, code: bytes, options: Options) -> list[Row]:
        return disassemble(code)

    def assumptions(self, options: Options) -> str:
        return "Vulkan, any subgroup size"


def _function_opcodes(code: bytes) -> list[int]:
    cursor = Cursor(code)
    opcodes: list[int] = []
    at = HEADER_WORDS
    while at < len(cursor.words):
        opcodes.append(cursor.seek(at))
        at += cursor.size
    ends = (spv.FUNCTION, spv.FUNCTION_END)
    return [opcode for opcode in opcodes[opcodes.index(spv.FUNCTION) :] if opcode not in ends]
