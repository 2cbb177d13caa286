"""Mesa's RADV as the driver of an AMD target."""

from __future__ import annotations

import re
from typing import Any, Final

from tepui.targets.posing import Executable, Posing

MOST_WAVES: Final = 16
_KEYS: Final = {
    "Instructions": "instructions", "Code size": "code_bytes", "VGPRs": "vgprs", "SGPRs": "sgprs",
    "Pre-Sched VGPRs": "presched_vgprs", "Pre-Sched SGPRs": "presched_sgprs",
    "Spilled VGPRs": "spilled_vgprs", "Spilled SGPRs": "spilled_sgprs", "Scratch size": "scratch_bytes",
    "LDS size": "lds_bytes", "Subgroups per SIMD": "waves_per_simd", "Latency": "latency",
    "Inverse Throughput": "inverse_throughput", "VALU": "valu", "SALU": "salu", "VMEM": "vmem",
    "SMEM": "smem", "VOPD": "vopd", "Copies": "copies", "Branches": "branches",
    "VMEM Clause": "vmem_clauses", "SMEM Clause": "smem_clauses",
}  # fmt: skip


def _registers_used(assembly: str, bank: str, allocated: int) -> int:
    """The highest one named, plus one. A number past the allocation is the disassembler's misreading."""
    named = re.findall(rf"\b{bank}(?:\[\d+:)?(\d+)\b", re.sub(r";.*", "", assembly))
    return max([number for number in map(int, named) if number < allocated], default=-1) + 1


def _figures(programs: list[Executable]) -> dict[str, Any]:
    """A second program only copies a geometry shader's outputs."""
    program = programs[0]
    figures = {
        key: int(program.statistics[name]) for name, key in _KEYS.items() if name in program.statistics
    }
    # RADV counts a wave64 as two. Older versions also let a SIMD have twice the wave32s that it can.
    figures["waves_per_simd"] = min(figures["waves_per_simd"] // (program.wave // 32), MOST_WAVES)
    assembly = program.texts.get("Assembly", "").partition("/* constant data */")[0]
    if "s_endpgm" in assembly or "s_setpc" in assembly:  # a Mesa built without LLVM has no disassembler
        for bank in "vs":
            figures[f"{bank}gprs_used"] = _registers_used(assembly, bank, figures[f"{bank}gprs"])
    return {"wave": program.wave, **figures}


def posing_as(family: str, *older_names: str) -> Posing:
    """`family` is Mesa's name for the chip. Until 26, RADV could pose with no stand-in for the kernel."""

    def environment(stage: str, wave: int) -> dict[str, str]:
        """As our own code is: no culling, and the newer geometry pipeline only where the chip needs it."""
        legacy = family == "navi21" and stage != "task" and stage != "mesh"
        return {
            "RADV_DEBUG": "nocache,nonggc,nongg" if legacy else "nocache,nonggc",
            # These reach the stages, and the versions, in which a subgroup size cannot be required.
            "RADV_PERFTEST": "gpl,gewave32,pswave32,cswave32" if wave == 32 else "gpl,rtwave64",
        }

    return Posing(
        "RADV",
        "|".join([family, *older_names]),
        (
            {"LD_PRELOAD": "libamdgpu_noop_drm_shim.so", "AMDGPU_GPU_ID": family},
            *[{"RADV_FORCE_FAMILY": name} for name in (*older_names, family)],
        ),
        "Mesa's Vulkan drivers (mesa-vulkan-drivers on Debian and Ubuntu), and from Mesa 26 on its "
        "drm-shim too (mesa-drm-shim)",
        _figures,
        environment,
        alone=True,
    )
