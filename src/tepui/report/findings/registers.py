"""Findings on registers: where demand peaks, what is spilled, and what that does to occupancy."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from tepui.ir.nodes import LINE_AND_FILE
from tepui.ir.ops.op import SPACE_LOCAL, SPACE_SHARED
from tepui.report.analysis import Analysis
from tepui.report.findings.finding import Finding, at, commonest, subject
from tepui.targets.description import MEDIUMP, MEMORY_SPILLS, SHARED_BYTES
from tepui.wording import count, listed

_MOST_VARIABLES = 8


def _variables(analysis: Analysis, values: list[int]) -> str:
    """Such as "`sums` (64), `row` (8) and 3 temporaries"; empty if none has a name."""
    names = Counter(map(analysis.variable, values))
    temporaries = names.pop("", 0)
    shown = names.most_common(_MOST_VARIABLES)
    words = [f"`{name}`" + f" ({times})" * (times > 1) for name, times in shown]
    if others := names.total() - sum(times for _, times in shown):
        words.append(f"{others} of other variables")
    if words and temporaries:
        words.append(f"{temporaries} temporar{'y' if temporaries == 1 else 'ies'}")
    return listed(words)


def _spills(analysis: Analysis) -> Iterator[Finding]:
    if spilled := [line for part in analysis.parts for line in part.spilled]:
        needed, available = analysis.peak.registers, analysis.steps[-1][0]
        text = f"{count(len(spilled), 'value')}{at(analysis.where(spilled), 'from')}"
        text += f" {'is' if len(spilled) == 1 else 'are'} spilled to memory"
        stores = analysis.chip.figure(MEMORY_SPILLS, analysis.record, analysis.record["spills"])
        if stores > len(spilled):
            text += f", in {count(stores, 'store')}"
        if needed > available:
            text += f": the shader needs {needed} registers at once and there are {available}"
        if variables := _variables(analysis, spilled):
            text += f". Spilled: {variables}"
        if reloads := sum(part.reloads_in_loops for part in analysis.parts):
            text += f". Inside loops, that takes {count(reloads, 'reload')}"
        advice = "Try keeping less at once: a smaller tile or batch for each invocation, or less unrolling."
        rows = analysis.rows_of(lambda each: each.trace.is_spill_code)
        yield Finding("spills", f"{text}.", advice, commonest(spilled), rows)


def _scratch(analysis: Analysis) -> Iterator[Finding]:
    if accesses := {instr: at for instr, at in analysis.positions.items() if instr.op.space == SPACE_LOCAL}:
        names = sorted({analysis.variable(at) for instr, at in accesses.items() if instr.bits} - {""})
        text = f"A local array{at(analysis.where(accesses.values()), 'used at')} stays in memory"
        text += ", as an index is not a constant" + f": `{'`, `'.join(names)}`" * bool(names)
        advice = "Try [[unroll]] on the loops that index it, a smaller array, or shared memory."
        yield Finding("scratch", f"{text}.", advice, *subject(analysis, accesses), quoted=2)


def _pressure(analysis: Analysis) -> Iterator[Finding]:
    peak = analysis.peak
    rows = analysis.rows_near(peak.step)
    text = f"Demand peaks at {count(peak.registers, 'register')}{at(analysis.where([peak.line]), 'on')}"
    call = next((each.trace.call for each in analysis.code if each.place in rows), 0)
    text += f", in `{analysis.callers(call)[0]}`." if call else "."
    blames_loop = 2 * len(peak.across_loop) >= len(peak.live) > 0
    values = peak.across_loop if blames_loop else peak.live
    if len(values) > 1:
        lines = Counter(value & LINE_AND_FILE for value in values)
        sources = [(line, times) for line, times in lines.most_common(3) if line and times > 1]
        where = f"across the loop{at(analysis.span(peak.loop_lines))}" if blames_loop else "there"
        text += f" {len(values)} values{at(analysis.where(values), 'from') * (len(lines) <= _MOST_VARIABLES)}"
        text += f" are live {where}"
        if sources and len(lines) > 1:
            text += f" ({', '.join(f'{times} from {analysis.where([line])}' for line, times in sources)})"
        text += "."
    if variables := _variables(analysis, peak.live):
        text += f" Live at the peak: {variables}."
    if analysis.record["occupancy"] >= 1 and not any(part.spilled for part in analysis.parts):
        advice = ""
    elif blames_loop:
        advice = "Try carrying less round the loop, and computing after it what is only used after it."
    else:
        advice = "Try using each value soon after it is made or loaded."
    yield Finding("pressure", text, advice, (peak.line, *commonest(values)), rows)


def _occupancy(analysis: Analysis) -> Iterator[Finding]:
    record = analysis.record
    occupancy, used = record["occupancy"], max(part.registers for part in analysis.parts)
    noun = analysis.chip.residents
    allowed = next((share for limit, share in analysis.steps if used <= limit), analysis.steps[-1][1])
    if occupancy >= 1:
        limit = analysis.steps[0][0]
        text = f"Occupancy is full, and stays so while demand is within {limit} registers."
        yield Finding("occupancy", text if analysis.peak.registers <= limit else "Occupancy is full.")
    elif occupancy < allowed and (shared := analysis.chip.figure(SHARED_BYTES, record)):
        cause = f"{shared:,} bytes of shared memory a workgroup limit it"
        advice = "Try less shared memory, or a larger workgroup that shares the same amount."
        text = f"Occupancy is {occupancy:.0%}: {cause}, not registers."
        uses = (instr for instr in analysis.positions if instr.op.space == SPACE_SHARED)
        yield Finding("occupancy", text, advice, *subject(analysis, uses), quoted=0)
    elif better := [step for step in analysis.steps if step[1] > occupancy]:
        limit, share = better[-1]
        gain = f"double the {noun}" if share == 2 * occupancy else f"raise it to {share:.0%}"
        excess = analysis.peak.registers - limit
        if excess > 0:
            remedy = f"{count(excess, 'fewer register')} would {gain}"
        else:
            remedy = f"{limit} registers would {gain}, but alignment and scheduling take more"
        narrows = any(
            each.name == MEDIUMP.name and analysis.binary.options.on(each) for each in analysis.chip.switches
        )
        advice = f"Try {'mediump' if narrows else '16-bit types'} for values that are live at the peak."
        over = {point.step for part in analysis.parts for point in part.points if point.vector > limit}
        rows = analysis.rows_of(lambda each: each.trace.step in over) or analysis.rows_near(
            analysis.peak.step
        )
        yield Finding("occupancy", f"Occupancy is {occupancy:.0%}; {remedy}.", advice, (), rows)


FINDERS = (_spills, _scratch, _occupancy, _pressure)
