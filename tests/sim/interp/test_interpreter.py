import numpy as np
import pytest

from tepui.ir.parser import parse_shader
from tepui.sim.arrays import as_floats, float_bits
from tepui.sim.executable import Monitor, QuadBatch, StepLimitError, VertexBatch
from tepui.sim.interp import Audit, Interpreter, UndefinedBehaviourError
from tepui.sim.resources import Buffer, Image, Resources, Sampler, Slot

COMPUTE = """tepui-ir 1
shader stage="compute" workgroup_size=[8,1,1] shared_bytes=32
binding kind="storage_buffer"
register bits=32
local bytes=16
%i:32 = local_index
%at:32 = imul %i, 4
%g:32 = global_id
%out:32 = imul %g, 4
"""
POISON = None


def run(body, groups=1, subgroup=4, audited=True, monitor=None):
    """Each invocation's %r, or POISON."""
    shader = parse_shader(COMPUTE + body + "\nstore_ssbo 0, %out, %r")
    audit = Audit(find_races=True) if audited else None
    for _ in range(2):
        buffer = Buffer(32 * groups)
        resources = Resources({Slot(0, 0): buffer})
        Interpreter(shader, subgroup, audit).dispatch(resources, (groups, 1, 1), monitor or Monitor())
        if not audit or not audit.racy:
            break
        audit.find_races = False
    words = buffer.data.view(np.int32).tolist()
    return [POISON if audited and buffer.poison[4 * n] else word for n, word in enumerate(words)]


COUNT_TO_INDEX = """
loop {
  %n:32 = phi 0, %next
  %next:32 = iadd %n, 1
  %ballot:32 = ballot true
  %done:1 = uge %n, %i
  if %done {
    break
  }
}
"""


def test_each_lane_keeps_the_value_that_it_left_a_loop_with():
    assert run(COUNT_TO_INDEX + "%r:32 = iadd %next, 0") == [1, 2, 3, 4, 5, 6, 7, 8]
    assert run(COUNT_TO_INDEX + "%r:32 = iadd %ballot, 0") == [15, 14, 12, 8] * 2


def test_lanes_reconverge_after_a_loop():
    assert run(COUNT_TO_INDEX + "%r:32 = ballot true", subgroup=8) == [255] * 8


def test_lanes_that_continue_wait_for_the_rest_of_the_iteration():
    body = """
    %odd:32 = iand %i, 1
    %skips:1 = ine %odd, 0
    loop {
      %n:32 = phi 0, %next, %next
      %next:32 = iadd %n, 1
      %r:32 = ballot true
      %done:1 = ieq %n, 2
      if %done {
        break
      }
      if %skips {
        continue
      }
    }"""
    assert run(body) == [15] * 8


def test_a_register_is_written_only_by_active_lanes():
    assert (
        run("%c:1 = ult %i, 2\nif %c {\nstore_register 7\n}\n%r:32 = load_register") == [7, 7] + [POISON] * 6
    )


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        ("reduce %i op=iadd", [5, POISON, 5, 5, 22, 22, 22, 22]),
        ("reduce %i op=umax cluster=2", [0, POISON, 3, 3, 5, 5, 7, 7]),
        ("inclusive_scan %i op=iadd", [0, POISON, 2, 5, 4, 9, 15, 22]),
        ("exclusive_scan %i op=umin", [-1, POISON, 0, 0, -1, 4, 4, 4]),
        ("shuffle_xor %i, 1", [POISON, POISON, 3, 2, 5, 4, 7, 6]),
        ("shuffle %i, 4", [POISON] * 8),
        ("read_first %i", [0, POISON, 0, 0, 4, 4, 4, 4]),
        ("count_below 13", [0, POISON, 1, 2, 0, 1, 1, 2]),
    ],
)
def test_subgroup_operations_without_lane_one(operation, expected):
    assert run(f"%c:1 = ine %i, 1\nif %c {{\n%v:32 = {operation}\n}}\n%r:32 = phi %v, undef") == expected


def test_a_scan_crosses_rows_of_sixteen():
    shader = parse_shader(
        COMPUTE.replace("[8,", "[64,") + "%r:32 = inclusive_scan %i op=iadd\nstore_ssbo 0, %out, %r"
    )
    words = np.zeros(64, np.uint32)
    Interpreter(shader, 64).dispatch(Resources({Slot(0, 0): Buffer(words)}), (1, 1, 1), Monitor())
    assert words.tolist() == np.cumsum(range(64)).tolist()


def exchange(barrier, distance):
    return run(
        f"store_shared %at, %i\n{barrier}\n%o:32 = ixor %at, {4 * distance}\n%r:32 = load_shared %o", 2
    )


def test_only_a_wide_enough_barrier_orders_shared_memory():
    assert exchange("barrier execution=workgroup", 4) == [4, 5, 6, 7, 0, 1, 2, 3] * 2
    assert exchange("barrier execution=subgroup", 1) == [1, 0, 3, 2, 5, 4, 7, 6] * 2
    assert exchange("barrier execution=subgroup", 4) == [POISON] * 16
    assert exchange("", 1) == [POISON] * 16


def test_a_read_is_poisoned_by_a_later_write_that_races_with_it():
    body = "store_shared %at, 1\nbarrier execution=workgroup\n%r:32 = load_shared 0\nstore_shared %at, 2"
    assert run(body) == [1] + [POISON] * 7


@pytest.mark.parametrize(("value", "expected"), [("5", 5), ("%i", POISON)])
def test_racing_writes_are_defined_if_they_agree(value, expected):
    assert (
        run(f"store_shared 0, {value}\nbarrier execution=workgroup\n%r:32 = load_shared 0") == [expected] * 8
    )


def test_atomics_leave_a_defined_sum_but_return_poison():
    start = "store_shared 0, 0\nbarrier execution=workgroup\n"
    total = (
        start + "%old:32 = atomic_shared 0, %i atomic={}\nbarrier execution=workgroup\n%r:32 = load_shared 0"
    )
    assert run(total.format("add")) == [28] * 8
    assert run(total.format("xchg")) == [POISON] * 8
    assert run(start + "%r:32 = atomic_shared 0, %i atomic=add") == [POISON] * 8
    assert run(start + "%r:32 = atomic_shared 0, %i atomic=add", audited=False) == [0, 0, 1, 3, 6, 10, 15, 21]


def test_poison_stops_at_a_select_or_a_false_conjunct():
    unset = "%u:32 = load_local 0\n%c:1 = ult %i, 2\n"
    assert run(unset + "%r:32 = bcsel %c, %u, 3") == [POISON] * 2 + [3] * 6
    assert run(unset + "%z:1 = ieq %u, 0\n%b:1 = iand %c, %z\n%r:32 = b2i %b") == [POISON] * 2 + [0] * 6


def test_a_branch_on_poison_spoils_its_phis_or_else_the_run():
    branch = "%u:32 = load_local 0\n%c:1 = ieq %u, 0\nif %c {{\n{}\n}}\n%r:32 = phi 1, 2"
    assert run(branch.format("")) == [POISON] * 8
    with pytest.raises(UndefinedBehaviourError, match="control flow"):
        run(branch.format("store_shared 0, 0"))


def test_a_load_past_the_end_is_reported_and_poisons_only_the_components_outside():
    monitor = Monitor()
    load = "store_local 12, 9\n%v:32x2 = load_local 12  @7\n%r:32 = extract %v component={}"
    assert run(load.format(0), monitor=monitor) == [9] * 8
    assert run(load.format(1)) == [POISON] * 8
    assert [(access.line, "local array 0" in access.what) for access in monitor.out_of_range] == [(7, True)]


def test_an_endless_loop_stops_at_the_step_limit():
    with pytest.raises(StepLimitError, match="1,000 steps"):
        run(COUNT_TO_INDEX.replace("%n, %i", "0, 1") + "%r:32 = iadd %n, 0", monitor=Monitor(step_limit=1000))


def test_the_trace_follows_one_lane():
    monitor = Monitor(trace_lane=10)
    run(COUNT_TO_INDEX + "%r:32 = iadd %next, 0", groups=2, monitor=monitor)
    sums = [next(iter(step.values.values())) for step in monitor.trace if " iadd " in step.text]
    assert sums == [1, 2, 3, 3]


def test_vertices():
    shader = parse_shader("""tepui-ir 1
    shader stage="vertex"
    input location=1 count=4 kind="float"
    output location=64 count=4 kind="float"
    output location=2 component=3 count=1 kind="uint"
    %a:32x2 = load_input location=1 component=1
    %y:32 = extract %a component=1
    %v:32 = vertex_index
    store_output %y, %y, %y, 1.0 location=64
    store_output %v location=2 component=3""")
    batch = VertexBatch(np.uint32([5, 6, 7]), {1: float_bits(np.arange(12).reshape(3, 4))})
    result = Interpreter(shader).shade_vertices(Resources(), batch, Monitor())
    assert result.position.tolist() == [[2, 2, 2, 1], [6, 6, 6, 1], [10, 10, 10, 1]]
    assert result.varyings[2][:, 3].tolist() == [5, 6, 7]


def shade(body):
    """Channel 0 of one quad whose input is 0, 1, 4, 5 and whose last lane is uncovered."""
    shader = parse_shader(f"""tepui-ir 1
    shader stage="fragment"
    binding kind="combined_image_sampler" image={{"dim":"1d"}}
    input count=1 kind="float"
    output count=1 kind="float"
    %x:32 = load_input interpolation=smooth
    %first:1 = feq %x, 0.0
    {body}
    store_output %r""")
    weights = np.float32([[[0, 0], [1, 0], [0, 1], [1, 1]]])
    corners = {0: float_bits([[[0] * 4, [1] * 4, [4] * 4]])}
    coverage, ones = np.array([[True, True, True, False]]), np.ones((1, 4), np.float32)
    batch = QuadBatch(
        corners, weights, weights, coverage, np.zeros((1, 4, 3), np.float32), ones, np.array([True])
    )
    image = Image("1d", 8, levels=4)
    for level in range(4):
        image.set_level(level, level)
    resources = Resources(images={Slot(0, 0): image}, samplers={Slot(0, 0): Sampler(lod_bias=-3)})
    result = Interpreter(shader, 8, Audit()).shade_quads(resources, batch, Monitor())
    lanes = zip(as_floats(result.colours[0])[0, :, 0], result.poison["location 0"][0, :, 0], strict=True)
    return [
        POISON if poison else value
        for (value, poison), alive in zip(lanes, result.alive[0], strict=True)
        if alive
    ]


def test_helper_lanes_feed_derivatives():
    assert shade("%s:32 = fmul %x, %x\n%r:32 = ddx_fine %s") == [1, 1, 9]
    assert shade("%t:32x4 = sample 0, 0, %x coordinates dim=1d\n%r:32 = extract %t") == [2, 2, 2]


@pytest.mark.parametrize(("kill", "expected"), [("demote", 4), ("terminate", POISON), ("discard", POISON)])
def test_only_a_demoted_lane_stays_a_helper(kill, expected):
    assert shade(f"{kill} %first\n%r:32 = ddy %x") == [expected] * 2
