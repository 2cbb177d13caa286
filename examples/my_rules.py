"""Rules and a pass of your own. Try `tepui prove` on this file, and `tepui opt --plugin`."""

from tepui import exact, inexact, operation, rewriting

RULES = exact(
    "iadd(iand(a, b), ior(a, b)) -> iadd(a, b)",
    "ushr(imul(a[32], 6), 1) -> imul(a, 3) if ult(a, 0x1000000)",
) + inexact("fmul(frsq(a), a) -> fsqrt(a)")


def times_three(builder, instr):
    """a * 3 becomes (a << 1) + a."""
    if instr.op.name != "imul" or not instr.args[1].is_const() or instr.args[1].imm != 3:
        return None
    doubled = builder.alu(operation("ishl"), instr.args[0], builder.const(32, 1))
    return builder.alu(operation("iadd"), doubled, instr.args[0])


PASSES = [rewriting("times_three", times_three)]
