"""AMD's chips, as shared code knows them. The statistics are counted as Mesa's ACO counts them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from tepui.ir.interface import BASIC_STAGES, GEOMETRY, MESH_STAGES, PRIMITIVE_STAGES, RAY_STAGES, TESS_CONTROL
from tepui.targets import description as shared
from tepui.targets import features
from tepui.targets.amd.radv import MOST_WAVES, posing_as
from tepui.targets.description import Description, Figures, Statistic

_STATISTICS: Final = (
    shared.INSTRUCTIONS,
    Statistic(
        "vgprs_used",
        "VGPRs",
        "the highest vector register used, plus one",
        headline=True,
        aside="{vgprs} allocated",
        summed=False,
    ),
    Statistic(
        "sgprs_used", "SGPRs", "the highest scalar register used, plus one", headline=True, summed=False
    ),
    shared.SPILLS._replace(from_peer=lambda peer: peer["spilled_vgprs"] + peer.get("spilled_sgprs", 0)),
    shared.OCCUPANCY._replace(
        aside="{waves_per_simd} waves a SIMD", from_peer=lambda peer: peer["waves_per_simd"] / MOST_WAVES
    ),
    shared.CODE_BYTES,
    Statistic("wave", "lanes", "the wave size"),
    Statistic("vgprs", "VGPRs", "vector registers allocated, in the hardware's steps"),
    Statistic("sgprs", "SGPRs", "scalar registers allocated, in the hardware's steps"),
    Statistic("presched_vgprs", "VGPRs", "the peak demand for vector registers before scheduling"),
    Statistic("presched_sgprs", "SGPRs", "the peak demand for scalar registers before scheduling"),
    Statistic("spilled_vgprs", "spills", "spills to memory", role=shared.MEMORY_SPILLS),
    Statistic("spilled_sgprs", "spills", "spills to lanes of vector registers"),
    Statistic("scratch_bytes", "bytes", "private memory for a wave"),
    Statistic("lds_bytes", "bytes", "shared memory for a workgroup", role=shared.SHARED_BYTES),
    Statistic("waves_per_simd", "waves", "as registers and shared memory allow", more_is_better=True),
    Statistic("latency", "cycles", "a static guess at one wave's cycles"),
    Statistic("inverse_throughput", "cycles", "a static guess at the cycles for 64 invocations"),
    Statistic("valu", "instructions", "vector arithmetic instructions"),
    Statistic("salu", "instructions", "scalar arithmetic instructions"),
    Statistic("vmem", "instructions", "vector memory instructions"),
    Statistic("smem", "instructions", "scalar memory instructions"),
    Statistic("branches", "branches", "branch instructions"),
    Statistic("vopd", "pairs", "pairs of vector instructions that issue together", more_is_better=True),
    Statistic("copies", "copies", "instructions that only move a value"),
    Statistic("vmem_clauses", "clauses", "runs of like vector memory instructions"),
    Statistic("smem_clauses", "clauses", "runs of scalar memory instructions"),
    Statistic("copy_shader", "programs", "the same figures of the program that exports a geometry ring"),
)


def _findings(record: Figures) -> Iterator[tuple[str, str]]:
    if count := record["spilled_sgprs"]:
        spills = f"{count:,} spill{'s' * (count != 1)}"
        text = f"Scalar registers ran out, with {spills} to lanes of vector registers."
        yield "spills", f"{text} These cost an instruction each way, and no memory."
    if record.get("stage") in (TESS_CONTROL, GEOMETRY):
        text = "Its inputs are in LDS, which the driver sizes at the draw."
        yield "lds", f"{text} The occupancy leaves that out, and may be lower."
    if record.get("stage") in RAY_STAGES:
        yield (
            "pipeline",
            "A ray pipeline has the occupancy of its hungriest stage, which may be lower than this.",
        )
    if record.get("calls"):
        text = "It traces rays or calls other shaders. These figures are its own: they leave out the search"
        yield "calls", f"{text} through the scene, and the shaders that are called."


_RDNA2: Final = Description(
    "gfx1030",
    "AMD RDNA2 (Radeon RX 6800)",
    back_end="tepui.targets.amd.target",
    simulator="tepui.sim.amd",
    timing="tepui.targets.amd.timing",
    glossary="tepui.targets.amd.glossary",
    ops="tepui.targets.amd.ops",
    stages=BASIC_STAGES + PRIMITIVE_STAGES + MESH_STAGES + RAY_STAGES,
    waves=(32, 64),
    stage_waves={GEOMETRY: 64},  # alone it cannot use NGG, and then it has no wave32
    features=features.WIDE_ATOMICS
    | features.FLOAT_ATOMICS
    | features.FLUSHING
    | features.LAYERS
    | features.PRIMITIVES
    | features.MESHES
    | features.EXTRAS
    | features.RAYS
    | features.DOUBLES,
    state=("color_formats", "vertex_formats", "samples", "robust_buffer_access", "next_stage"),
    posing=posing_as("navi21"),
    statistics=_STATISTICS,
    findings=_findings,
)
_WITH_WMMA: Final = _RDNA2._replace(stage_waves={}, features=_RDNA2.features | features.MATRICES)
CHIPS: Final = [
    _RDNA2,
    _WITH_WMMA._replace(
        name="gfx1100", title="AMD RDNA3 (Radeon RX 7900)", posing=posing_as("navi31", "gfx1100")
    ),
    _WITH_WMMA._replace(name="gfx1201", title="AMD RDNA4 (Radeon RX 9070)", posing=posing_as("gfx1201")),
]
