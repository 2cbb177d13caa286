import pytest

from tepui.analysis.divergence import Divergence
from tepui.backend.mir import LINEAR, MachineBlock
from tepui.backend.select.addresses import split_offset
from tepui.backend.select.cursor import Cursor, ScopedCache
from tepui.backend.select.resources import Resources
from tepui.backend.select.walk import Walk
from tepui.compiler import Compiler
from tepui.ir.interface import Binding
from tepui.ir.nodes import BREAK, If
from tepui.ir.parser import parse_shader
from tepui.targets.base import Options

NEST = """tepui-ir 1
shader stage="compute" workgroup_size=[16,1,1]
binding kind="storage_buffer"
%lane:32 = local_index
%at:32 = imul %lane, 4
%limit:32 = load_push 0
loop {
  %i:32 = phi 0, %next
  %done:1 = uge %i, %limit
  if %done {
    break
  }
  %found:1 = ieq %i, %lane
  if %found {
    store_ssbo 0, %at, %i
  } else {
    %old:32 = atomic_ssbo 0, %at, %i
  }
  %next:32 = iadd %i, 1
}
store_ssbo 0, 256, %lane
"""


class Counting:
    """Control flow by a nesting counter, as on Apple's GPU. It writes words where instructions would go."""

    def __init__(self, walk):
        self.walk, self.cursor = walk, walk.cursor
        self.words, self.depth, self.loops = [], 0, []
        self.cache, self.visible = ScopedCache(walk.cursor.scope), {}

    def select_block(self, block):
        self.visible[block.index] = [index for index in range(block.index) if self.cache.recall(index)]
        self.cache.remember(block.index, True)

    def select_jump(self, block):
        self.words.append(f"{'break' if block.jump == BREAK else 'continue'} {self.depth - self.loops[-1]}")

    def select_if(self, node):
        self.depth += 1
        for word, arm in (("if", node.then_block), ("else", node.else_block)):
            self.go_on(word)
            yield arm
            self.walk.leave_arm()
        self.depth -= 1
        self.go_on("pop")

    def select_loop(self, node):
        self.loops.append(self.depth)
        self.depth += 1
        header = self.go_on("push")
        yield node.header
        self.go_on("while").link(header, LINEAR)
        self.walk.leave_loop(header)
        self.depth = self.loops.pop()
        self.go_on("pop")

    def go_on(self, word):
        self.words.append(word)
        before = self.cursor.block
        self.cursor.start(MachineBlock())
        before.link(self.cursor.block, LINEAR)
        return self.cursor.block


@pytest.fixture
def counted(invented):
    shader = parse_shader(NEST)
    walk = Walk(Cursor(invented.files), Divergence(shader, shader.layout()))
    control = Counting(walk)
    assert walk.run(shader.entry, control)
    return control


def test_a_machine_that_counts_its_nesting(counted):
    assert counted.words == ["push", "if", "break 2", "else", "pop", "if", "else", "pop", "while", "pop"]


def test_blocks_say_where_they_came_from(counted):
    blocks = counted.cursor.program.blocks
    assert [block.source.index for block in blocks] == [0, 1, 2, 3, 4, 5, 6, 7, 1, 8]
    assert [block.loop_depth for block in blocks] == [0, 1, 1, 1, 1, 1, 1, 1, 1, 0]
    assert [block.index for block in blocks if block.divergent] == [5, 6]
    assert blocks[1].loop_end == 8


def test_a_cache_gives_only_what_dominates(counted):
    assert counted.visible[3] == [0, 1]
    assert counted.visible[6] == counted.visible[7] == [0, 1, 4]
    assert counted.visible[8] == [0]


@pytest.mark.parametrize("target", ["gfx1030", "mali-g610"])
def test_real_targets_label_their_blocks(target):
    programs = []
    options = Options()
    options.observe_machine = lambda _, program: programs.append(program)
    Compiler(target, options).compile(parse_shader(NEST))
    blocks = programs[0].blocks
    assert all(block.loop_depth == (block.source.loop is not None) for block in blocks)
    arms = {block.source for block in blocks if block.divergent}
    (branch,) = {arm.parent for arm in arms}
    assert isinstance(branch, If) and branch.condition.op.name in ("ieq", "ine")
    assert arms == {branch.then_block, branch.else_block}


def test_variables_at_one_binding_share_a_slot():
    variables = [
        ("sampler", 1, 1),
        ("sampled_image", 1, 3),
        ("uniform_buffer", 1, 1),
        ("storage_buffer", 0, 0),
    ]
    bindings = [Binding(0, at, kind, count) for kind, at, count in variables]
    resources = Resources(bindings, 64, {"uniform_buffer": 1})
    assert [(slot.binding, slot.kind, slot.count) for slot in resources.slots] == [
        (0, "storage_buffer", 64),
        (1, "combined_image_sampler", 3),
        (1, "uniform_buffer", 1),
    ]
    assert [resources.slot_of(binding).index for binding in bindings] == [1, 1, 2, 0]


def test_neighbouring_offsets_share_their_far_part():
    assert [split_offset(offset, 4096) for offset in (4092, 4096, 4100)] == [(0, 4092), (4096, 0), (4096, 4)]
