"""Ray queries, in any stage, become searches in the shader's own code."""

from __future__ import annotations

from tepui.ir.builder import Builder
from tepui.ir.clone import clone
from tepui.ir.nodes import Instr, Shader
from tepui.ir.ops import rays
from tepui.ir.rewrite import rewrite_only
from tepui.opt.pipeline import optimise_again, simplify_again
from tepui.targets.amd.abi import Launch
from tepui.targets.amd.profile import make_profile
from tepui.targets.amd.rays.search import Search, Searches
from tepui.targets.base import Options


def lower_queries(original: Shader, launch: Launch, options: Options) -> Shader:
    """Gives a copy, so that the original keeps its meaning for the interpreter."""
    shader, chip = clone(original), launch.chip
    builder = Builder(shader)
    searches = Searches(builder, chip.bvh_width, shader.interface.ray_queries)

    def visit(b: Builder, instr: Instr) -> Instr | None:
        op, args, search = instr.op, instr.args, Search(b, searches, instr.args[0])
        if op is rays.QUERY_PROCEED:
            return search.proceed()
        if op is rays.QUERY_VALUE:
            return search.value(instr.imm)
        if op is rays.QUERY_BEGIN:
            search.begin(args[1], args[2], args[3], args[4:])
        elif op is rays.QUERY_TERMINATE:
            search.terminate()
        else:
            search.commit({"t": args[1]} if op is rays.QUERY_GENERATE else {})
        return args[0]

    rewrite_only(builder, shader.layout(), visit, list(rays.QUERY_OPS))
    profile = make_profile(chip, options.state)
    simplify_again(builder.finish(), profile)
    optimise_again(shader, profile, options.verify)
    return shader
