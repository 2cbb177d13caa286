"""What limits a shader, in plain words, and what to try."""

from __future__ import annotations

from tepui.ir.nodes import LINE_AND_FILE
from tepui.report.analysis import Analysis
from tepui.report.findings import cycles, registers, shading
from tepui.report.findings.finding import Finding

__all__ = ["Finding", "findings", "quotes"]

# The cost leads, after anything that puts it in doubt. The rest are from the most serious.
_KINDS = (
    "driver", "workgroup", "cost", "guess", "unit", "strides", "functions", "paths", "loops",
    "spills", "scratch", "depth", "emission", "occupancy", "pressure", "divergence", "uniforms", "precision",
)  # fmt: skip
_MOST_QUOTES = 3
_LONGEST_QUOTE = 110


def findings(analysis: Analysis) -> list[Finding]:
    """The most serious first."""
    finders = (*cycles.FINDERS, *registers.FINDERS, *shading.FINDERS)
    found = [finding for finder in finders for finding in finder(analysis)]
    found += [Finding(kind, text) for kind, text in analysis.chip.findings(analysis.record)]
    found += [Finding("driver", analysis.second_opinion)] if analysis.second_opinion else []
    return sorted(found, key=lambda finding: (*_KINDS, finding.kind).index(finding.kind))


def quotes(analysis: Analysis, finding: Finding) -> list[tuple[str, str]]:
    """The place and text of the first few of its lines."""
    lines = dict.fromkeys(position & LINE_AND_FILE for position in finding.positions)
    known = [(line, text) for line in lines if (text := analysis.source.quote(line))]
    return [
        (
            analysis.where([line]).removeprefix("line "),
            text[:_LONGEST_QUOTE] + "..." * (len(text) > _LONGEST_QUOTE),
        )
        for line, text in known[: min(finding.quoted, _MOST_QUOTES)]
    ]
