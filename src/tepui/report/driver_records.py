"""A Vulkan driver's answer as a stats record and a listing, and how it differs from ours."""

from __future__ import annotations

import math
import re

from tepui.driver.modules import Module
from tepui.driver.settings import Settings
from tepui.driver.variants import variant_of
from tepui.driver.vulkan.request import SECONDS, Answer, ask, check_driver
from tepui.errors import TepuiError, UsageError
from tepui.ir.interface import FRAGMENT, VERTEX
from tepui.ir.state import in_words
from tepui.report.records import FORMAT, Record, shown, statistics
from tepui.targets.description import OCCUPANCY, SPILLS
from tepui.targets.posing import Executable
from tepui.targets.registry import description_of
from tepui.wording import listed

_NOT_FIGURES = ("hash",)  # a word of a statistic's name
_ASSEMBLY = re.compile(r"assembly|\bisa\b|sass", re.IGNORECASE)


def check_settings(settings: Settings) -> None:
    """What only steers Tepui's own compiler is refused, rather than left without effect."""
    own = {
        "disable": settings.disabled,
        "plugin": settings.plugins,
        "set": settings.values,
        "trips": settings.trips,
        "effort": settings.effort > 1,
    }
    if given := [name for name, value in own.items() if value] + list(settings.switches):
        raise UsageError(f"--{given[0].replace('_', '-')} is for Tepui's own compiler, and not for --driver")


def _own_figures(programs: list[Executable]) -> Record:
    """Under the driver's names, as keys. A second program, as for another wave size, is nested."""

    def keyed(program: Executable) -> Record:
        keys = {
            re.sub(r"[\W_]+", "_", name.lower()).strip("_"): each for name, each in program.statistics.items()
        }
        kept = {key: value for key, value in keys.items() if not set(key.split("_")) & {*_NOT_FIGURES}}
        return {"wave": program.wave} | {key: value for key, value in kept.items() if math.isfinite(value)}

    return keyed(programs[0]) | {f"program{at}": keyed(each) for at, each in enumerate(programs[1:], 2)}


def record_of(module: Module, target: str, settings: Settings, answer: Answer) -> Record:
    chip = description_of(target)
    record: Record = {"format": FORMAT, "file": module.file, "stage": answer.stage, "target": target}
    record |= {"entry": answer.entry} | ({"workgroup": answer.workgroup} if answer.workgroup else {})
    if chip.posing:
        record |= chip.posing.figures(answer.executables)
        record |= {
            key: value for key, value in statistics(record).items() if key in (SPILLS.key, OCCUPANCY.key)
        }
    else:
        record |= _own_figures(answer.executables) | {"device": answer.device}
    variant = variant_of(settings._replace(switches={}, effort=1), target)  # a manifest may have them
    return record | {"variant": variant, "compiler": answer.compiler, "compile_ms": answer.milliseconds}


def measure(module: Module, target: str, settings: Settings, repeat: int, seconds: float) -> Record:
    return record_of(module, target, settings, ask(module, target, settings, repeat, seconds))


def assumptions(module: Module, settings: Settings, answer: Answer) -> str:
    words = in_words(settings.state)
    if answer.stage in (VERTEX, FRAGMENT):
        words += (
            f", linked to its {module.partner.stage} shader" if module.partner else ", every varying kept"
        )
    return f"Compiled by {answer.compiler} for {answer.device}. Assumes: {words}."


def assembly_of(answer: Answer) -> str:
    """Failing machine code, it is whatever the driver shows."""
    parts = []
    for program in answer.executables:
        code = {name: text for name, text in program.texts.items() if _ASSEMBLY.search(name)}
        for name, text in (code or program.texts).items():
            parts.append(f"; {program.name}: {name}\n{text.rstrip()}\n")
    return "\n".join(parts) or "; This driver shows no assembly.\n"


def comparison(ours: Record, theirs: Record) -> str:
    """The figures of the headline that differ. Spills and occupancy matter most, so they come first."""
    mine, its = statistics(ours), statistics(theirs)
    compared = [each for each in description_of(ours["target"]).statistics if each.headline]
    compared = [each for each in compared if each.key in mine and each.key in its]
    compared.sort(key=lambda each: (each.key not in (SPILLS.key, OCCUPANCY.key), each.summed))
    differing = []
    for each in compared:
        if mine[each.key] != its[each.key]:
            value = shown(each, its[each.key])
            figure = f"{each.label} {value}" if each.share else f"{value} {each.label}"
            differing.append(f"{figure} (Tepui: {shown(each, mine[each.key])})")
    same = [each.label for each in compared if mine[each.key] == its[each.key]]
    text = f"{theirs['compiler']} gets {', '.join(differing) or 'the same figures'}."
    if same and differing:
        text += f" It agrees on {listed(same)}."
    if its.get(OCCUPANCY.key, 1) < mine[OCCUPANCY.key] or its.get(SPILLS.key, 0) > mine[SPILLS.key]:
        text += " So the findings below are too hopeful for that driver."
    return text


def second_opinion(module: Module, ours: Record, settings: Settings) -> str:
    """A missing driver is an error. One that fails on this shader is a finding."""
    name = check_driver(ours["target"], settings)
    try:
        return comparison(ours, measure(module, ours["target"], settings, 0, SECONDS))
    except TepuiError as error:
        return f"{name} has no figures for it: {error.message}."
