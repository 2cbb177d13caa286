"""The rules of the Vulkan specification that lavapipe cannot show, and mistakes in a pipeline."""

import runpy

import numpy as np
import pytest

import tepui
from tepui import SimulationError, UsageError

DATA = {"ray_generation": "payload", "callable": "incoming_callable_data", "intersection": "hit_attributes"}
RAY = "0.25, 0.25, 0.0, 0.0, 0.0, 0.0, 1.0, 9.0"
TRACE = f"%scene:64 = load_scene 0\ntrace_ray %scene, 0, 255, 0, 0, 0, {RAY}"
SET = "store_ray_data 0.0"
KEEP = "%seen:32 = load_ray_data\nstore_ssbo 0, 0, %seen binding=1 align=2"
ADD_T = "%t:32 = ray_value what=t\n%old:32 = load_ray_data\n%new:32 = fadd %old, %t\nstore_ray_data %new"


def text(stage, body, data=""):
    return f"""tepui-ir 1
shader stage="{stage}"
binding kind="acceleration_structure" count=1 name="scene"
binding binding=1 kind="storage_buffer" count=1 name="out"
ray_data kind="{data or DATA.get(stage, "incoming_payload")}" bytes=4
{body}
"""


def shader(stage, body, target="ir", data=""):
    return tepui.compile(text(stage, body, data), target)


def cards(*distances, opaque=True):
    return tepui.Triangles([[[0, 0, z], [1, 0, z], [0, 1, z]] for z in distances], opaque=opaque)


def trace(geometry, body=f"{SET}\n{TRACE}\n{KEEP}", target="ir", size=1, **options):
    out = np.zeros(1, np.float32)
    tepui.trace_rays(
        shader("ray_generation", body, target), size, scene=tepui.Scene(geometry), out=out, **options
    )
    return out[0]


def test_an_ignored_hit_keeps_what_its_shader_wrote(target):
    any_hit = shader("any_hit", f"{ADD_T}\nignore_hit true", target)
    assert (
        trace(cards(1, 2, 4, opaque=False), target=target, hits=any_hit, misses=shader("miss", ADD_T, target))
        == 16
    )


def test_a_hit_that_ends_the_search_is_accepted(target):
    group = shader("any_hit", f"{ADD_T}\nend_search true", target), shader("closest_hit", ADD_T, target)
    assert trace(cards(2, 2, opaque=False), target=target, hits=group) == 4


def test_only_an_accepted_report_changes_tmax_and_the_attributes(target):
    reports = """store_ray_data 5.0
        %first:1 = report_hit 2.0, 0
        %tmax:32 = current_tmax
        %nearer:32 = fadd %tmax, -0.5
        store_ray_data %nearer
        %second:1 = report_hit %nearer, 0
        store_ray_data 7.0
        %too_far:1 = report_hit 1.75, 0"""
    copy = 'ray_data kind="hit_attributes" bytes=4\n%a:32 = load_ray_data data=1\nstore_ray_data %a'
    group = shader("intersection", reports, target), shader("closest_hit", copy, target)
    assert trace(tepui.Boxes([0, 0, 1, 1, 1, 3]), target=target, hits=group) == 1.5


def test_an_intersection_shader_stops_when_the_search_ends(target):
    reports = shader("intersection", "%a:1 = report_hit 2.0, 0\n%b:1 = report_hit 1.5, 0", target)
    body = f"{SET}\n{TRACE.replace('%scene, 0', '%scene, 4')}\n{KEEP}"
    group = reports, shader("closest_hit", ADD_T, target)
    assert trace(tepui.Boxes([0, 0, 1, 1, 1, 3]), body, target, hits=group) == 2


def test_positions_are_in_object_space(target):
    corner = shader("closest_hit", "%z:32 = ray_value what=positions component=8\nstore_ray_data %z", target)
    assert trace(tepui.Instance(cards(3), np.diag([1, 1, 2, 1])), target=target, hits=corner) == 3


def test_a_buffer_is_read_again_after_a_call_that_writes_it(target):
    read = "load_ssbo 0, 0 binding=1 align=2"
    body = f"store_ssbo 0, 0, 1.0 binding=1 align=2\n{TRACE}\n%x:32 = {read}\n%y:32 = fadd %x, 1.0\n"
    miss = shader(
        "miss", f"%x:32 = {read}\n%y:32 = fmul %x, 5.0\nstore_ssbo 0, 0, %y binding=1 align=2", target
    )
    assert trace([], body + "store_ssbo 0, 0, %y binding=1 align=2", target, misses=miss) == 6


def test_a_scene_can_be_reached_by_its_address(target):
    body = f"{SET}\n{TRACE.replace('load_scene 0', 'load_record 0 align=3')}\n{KEEP}"
    layout = '{"kind":"struct","members":[{"name":"far","data_type":{"kind":"uint","bits":64}}]}'
    code = text("ray_generation", body).replace('generation"', f'generation" record_layout={layout}')
    record = tepui.ShaderRecord(tepui.compile(code, target), data={"far": tepui.Scene(cards(7))})
    out = np.zeros(1, np.float32)
    tepui.trace_rays(record, 1, out=out, hits=shader("closest_hit", ADD_T, target))
    assert out[0] == 7


def test_a_ray_cannot_slip_between_triangles():
    angles = np.linspace(0, 2 * np.pi, 8)
    rim = np.stack([0.25 + np.cos(angles), 0.25 + np.sin(angles), 2 + np.sin(3 * angles)], 1)
    fan = tepui.Triangles([[[0.25, 0.25, 2], rim[n], rim[(n + 1) % 7]] for n in range(7)])
    assert trace(fan, hits=shader("closest_hit", ADD_T)) == pytest.approx(2)


def test_a_record_past_the_table_is_an_error():
    with pytest.raises(SimulationError, match="hit record 3 is needed, and the shader binding table has 1"):
        trace(tepui.Instance(cards(1), record_offset=3), hits=[None])


def test_recursion_past_the_limit_is_an_error():
    with pytest.raises(SimulationError, match="more than 3 deep"):
        trace([], misses=shader("miss", TRACE), recursion=3)


def test_an_endless_loop_of_rays_is_stopped():
    with pytest.raises(tepui.LimitError, match="is a loop endless"):
        trace([], f"loop {{\n{TRACE}\n}}", misses=[None], step_limit=500)


def test_a_payload_that_no_stage_wrote_is_a_bug():
    closest_hit = shader("closest_hit", "store_ray_data 2.0")
    assert trace(cards(1), f"{TRACE}\n{KEEP}", hits=closest_hit) == 2
    with pytest.raises(SimulationError, match=r"launch id 0, the value stored in `out`.* never written"):
        trace([], f"{TRACE}\n{KEEP}", misses=[None])


def test_a_race_between_launch_ids_is_a_bug():
    with pytest.raises(SimulationError, match="data race on `out`"):
        trace([], "%i:32 = launch_id\nstore_ssbo 0, 0, %i binding=1 align=2", size=40)


def test_a_read_past_a_record_is_an_error():
    miss = tepui.ShaderRecord(
        shader("miss", "%x:32 = load_record 4 align=2\nstore_ray_data %x"), data=bytes(4)
    )
    with pytest.raises(SimulationError, match="offset 4 of the shader's record"):
        trace([], misses=miss)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tepui.Triangles(np.zeros((4, 3))), "3 points"),
        (lambda: tepui.Triangles(np.zeros((3, 4))), "3 points"),
        (lambda: tepui.Triangles(np.zeros((3, 3)), [0, 1, 3]), "below 3"),
        (lambda: tepui.Boxes([1, 1, 1, 0, 0, 0]), "lowest corner comes first"),
        (lambda: tepui.Instance([cards(1), tepui.Boxes([])]), "either"),
        (lambda: tepui.Instance(cards(1), np.eye(3)), "three rows of four"),
        (lambda: tepui.Instance(cards(1), np.ones((4, 4))), "three rows of four"),
        (lambda: tepui.Instance(cards(1), custom_index=1 << 24), "custom_index"),
        (lambda: tepui.Scene(np.zeros((1, 3, 3))), "either"),
        (lambda: trace([], misses=shader("closest_hit", "")), "a miss record cannot hold a closest_hit"),
        (lambda: trace([], misses=shader("miss", "", "spirv")), "one target"),
        (lambda: trace([], misses=tepui.ShaderRecord(shader("miss", ""), data={"x": 1})), "no member 'x'"),
        (lambda: tepui.trace_rays(shader("ray_generation", TRACE), 1), "'scene' was not given"),
        (lambda: tepui.trace_rays(shader("ray_generation", TRACE), 1, scene=cards(1)), "takes a tepui.Scene"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(UsageError, match=message):
        make()


@pytest.mark.parametrize(
    ("stage", "body", "message"),
    [
        ("any_hit", TRACE, "does not suit"),
        ("miss", "%x:32 = ray_value what=hit_kind", "cannot read hit_kind"),
        ("miss", "%x:32 = ray_value what=tmin component=1", "no such component"),
        ("miss", "%x:32 = load_ray_data base=4", "within the 4 bytes"),
        ("miss", "execute_callable 0", "cannot hand on incoming_payload"),
        ("miss", "query_terminate 0", "ray_queries"),
    ],
)
def test_ir_text_is_held_to_the_rules(stage, body, message):
    with pytest.raises(tepui.TepuiError, match=message):
        shader(stage, body)


def test_the_example_draws_a_blue_sky_over_a_chequered_floor(root):
    picture = runpy.run_path(str(root / "examples/rays/render.py"))["render"]("ir", 24, 1)
    red, _, blue, alpha = picture[0, 12]
    assert blue > red and alpha == 1
    assert np.ptp(picture[-1, :, 0]) > 0.3


def test_a_stray_access_is_blamed_on_its_own_shader(target, tmp_path):
    head = "#version 460\n#extension GL_EXT_ray_tracing : require\n"
    (tmp_path / "a.rgen").write_text(f"""{head}layout(binding = 0) uniform accelerationStructureEXT scene;
        layout(location = 0) rayPayloadEXT float p;
        void main() {{ traceRayEXT(scene, 0, 255, 0, 0, 0, vec3(0), 0, vec3(0, 0, 1), 9, 0); }}""")
    (tmp_path / "b.rmiss").write_text(f"""{head}layout(binding = 1) buffer B {{ float o[]; }};
        void main() {{ o[100] = 1; }}""")
    first, miss = (tepui.compile(tmp_path / name, target) for name in ("a.rgen", "b.rmiss"))
    with pytest.raises(SimulationError, match=r"b\.rmiss:4"):
        tepui.trace_rays(first, 1, misses=miss, scene=tepui.Scene([]), o=np.zeros(4, np.float32))
