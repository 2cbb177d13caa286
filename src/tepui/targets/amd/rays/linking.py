"""What is compiled only once a pipeline is known: its traversal, and intersection shaders that call on."""

from __future__ import annotations

from typing import final

from tepui.ir import interface as io
from tepui.ir.nodes import NEVER, Instr, Shader
from tepui.ir.ops import alu, rays
from tepui.targets.amd import ops as amd
from tepui.targets.amd.abi import launch_for
from tepui.targets.amd.generate import generate_lowered, without_queries
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.rays import bvh, convention
from tepui.targets.amd.rays.calls import call_each, record_at
from tepui.targets.amd.rays.functions import finish_function, lower_function
from tepui.targets.amd.rays.payloads import Carried
from tepui.targets.amd.rays.search import BOX_HIT, NO_HIT, Search, Searches
from tepui.targets.amd.rays.words import choose, halves, has_bits, joined, load_words
from tepui.targets.amd.stages.hardware import Hardware
from tepui.targets.base import Binary


def calling_any_hit(intersection: Binary, chip: Chip) -> Binary:
    """The same shader, for a hit group that also has an any-hit shader."""
    shader, options = intersection.shader, intersection.options
    launch = launch_for(shader.interface, chip, options.state)
    lowered = lower_function(without_queries(shader, launch, options), launch, options, True)
    return generate_lowered(shader, lowered, launch, options)


def traversal(chip: Chip, decides: bool, attribute_words: int, carried_words: int, like: Binary) -> Binary:
    """The function that `trace_ray` calls, with the options and float mode of `like`.

    `decides` says that the pipeline has any-hit or intersection shaders, with up to `attribute_words`.
    No payload in it has more than `carried_words` in registers.
    """
    interface = io.Interface(io.CALLABLE, "traversal")
    interface.denormals_kept = like.interface.denormals_kept
    interface.denormals_flushed = like.interface.denormals_flushed
    empty, launch = Shader(interface), launch_for(interface, chip)
    empty.flushed = like.shader.flushed
    convention.arrange(launch)
    launch.vgprs = convention.CARRIED + convention.TRAVERSAL_VGPRS
    hw = Hardware(empty, launch)
    _Traversal(hw, max(attribute_words, 2), carried_words).build(decides)
    return generate_lowered(empty, finish_function(hw, hw.b.finish(), like.options), launch, like.options)


@final
class _Traversal:
    def __init__(self, hw: Hardware, attribute_words: int, carried_words: int) -> None:
        self.hw = hw
        ids = [hw.register(hw.vector(name)) for name in convention.LAUNCH_IDS]
        self.carried = Carried(hw, ids, carried_words, True)
        self.search = Search(hw.b, Searches(hw.b, hw.chip.bvh_width, 1), hw.b.u32(0))
        self.attributes = convention.ATTRIBUTES[:attribute_words]

    def build(self, decides: bool) -> None:
        hw, b, search = self.hw, self.hw.b, self.search
        given, flags = [hw.vector(name) for name in convention.TRAVERSAL_VGPRS], hw.vector("flags")
        search.begin(joined(b, given[:2]), flags, hw.bits(flags, 24, 8), given[2:10])
        b.begin_loop(NEVER)
        b.break_if(b.alu(alu.INOT, search.proceed()))
        if decides:
            self._decide()
        else:
            b.begin_if(b.alu_with(alu.INE, search.words("candidate")["type"], BOX_HIT))
            search.commit({})
            b.end_if()
        b.end_loop()
        hit = search.words("committed")
        missed = b.alu_with(alu.IEQ, hit["type"], NO_HIT)
        b.begin_if(b.alu(alu.IOR, missed, b.alu(alu.INOT, has_bits(b, flags, rays.SKIP_CLOSEST_HIT))))
        miss = record_at(hw, convention.MISS_TABLE, hw.bits(hw.vector("indices"), 16, 16))
        record = b.alu(alu.BCSEL, missed, miss, self._hit_record(hit))
        self._call(record, load_words(b, record, convention.SHADER_AT, 1)[0], hit, [])
        b.end_if()
        b.emit(amd.RESULTS, 0, 0, self.carried.words(), 0)

    def _hit_record(self, hit: dict[str, Instr]) -> Instr:
        hw, b, indices = self.hw, self.hw.b, self.hw.vector("indices")
        first = b.alu(alu.IADD, b.alu_with(alu.IAND, hit["record"], bvh.INDEX_BITS), hw.bits(indices, 0, 4))
        step = b.alu(alu.IMUL, hit["geometry"], hw.bits(indices, 4, 4))
        return record_at(hw, convention.HIT_TABLE, b.alu(alu.IADD, first, step))

    def _call(self, record: Instr, target: Instr, hit: dict[str, Instr], results: list[int]) -> None:
        hw = self.hw
        hit["flags"] = hw.vector("flags")
        arguments = [hit[name] for name in convention.RAY + convention.HIT + self.attributes]
        call_each(hw, target, self.carried, hw.scalar("payload"), halves(hw.b, record) + arguments, results)

    def _decide(self) -> None:
        """Asks a triangle's any-hit shader, or a box's intersection shader. Without one, a box is missed."""
        b, search = self.hw.b, self.search
        hit, names = search.words("candidate"), ["t", "kind", *self.attributes]
        is_box, record = b.alu_with(alu.IEQ, hit["type"], BOX_HIT), self._hit_record(hit)
        any_hit, intersection = load_words(b, record, convention.ANY_HIT_AT, 2)
        results = [b.variable(32) for _ in range(1 + len(names))]
        b.write(results[0], choose(b, is_box, convention.IGNORED, convention.ACCEPTED))
        passed = dict(hit)
        passed["t"] = b.alu(alu.BCSEL, is_box, search.words("committed")["t"], hit["t"])
        passed["kind"] = b.alu(alu.BCSEL, is_box, hit["opaque"], hit["kind"])
        self._call(record, b.alu(alu.BCSEL, is_box, intersection, any_hit), passed, results)
        outcome = b.read(results[0])
        b.begin_if(b.alu_with(alu.INE, outcome, convention.IGNORED))
        reported = zip(names, results[1:], strict=True)
        search.commit({name: b.alu(alu.BCSEL, is_box, b.read(given), hit[name]) for name, given in reported})
        b.end_if()
        b.begin_if(b.alu_with(alu.IEQ, outcome, convention.ENDS_SEARCH))
        search.terminate()
        b.end_if()
