from tepui.frontend.spirv import read_spirv
from tepui.ir.ops import core, stage
from tepui.ir.validate import validate
from tepui.opt.link import link_stages
from tepui.script.backends import TargetBackend
from tepui.script.reader import parse_script
from tepui.script.runner import run_script
from tepui.script.shaders import script_shaders

SCRIPT = parse_script("""[require]
GLSL >= 1.10
SIZE 2 2
[vertex shader]
varying vec4 mixed; varying vec2 constant; varying float unread, read_in_vain;
void main() {
    gl_Position = gl_Vertex;
    mixed = vec4(gl_Vertex.x, 0.25, gl_Vertex.y, gl_Vertex.w);
    constant = vec2(0.5);
    unread = read_in_vain = gl_Vertex.x;
}
[fragment shader]
varying vec4 mixed; varying vec2 constant; varying float read_in_vain;
void main() {
    float unused = read_in_vain;
    gl_FragColor = vec4(mixed.xyw, constant.y);
}
[test]
draw rect -1 -1 2 2
probe rgba 1 0 0.5 0.25 1 0.5
""")


def test_constants_cross_and_unread_components_go():
    vertex, fragment = (read_spirv(shader.spirv) for shader in script_shaders(SCRIPT).values())
    link_stages(vertex, fragment)
    validate(vertex, "link")
    validate(fragment, "link")
    stores = {
        (instr.get(stage.LOCATION), instr.get(core.COMPONENT), len(instr.args))
        for instr in vertex.entry.instrs
        if instr.op is stage.STORE_OUTPUT
    }
    assert stores == {(0, 0, 1), (0, 3, 1), (64, 0, 4)}
    assert [varying.name for varying in vertex.interface.outputs] == ["mixed", "gl_PerVertex.gl_Position"]
    assert [varying.name for varying in fragment.interface.inputs] == ["mixed"]


def test_the_linked_program_draws_the_same():
    assert [run_script(SCRIPT, TargetBackend(target)).why for target in ("ir", "spirv")] == ["", ""]
