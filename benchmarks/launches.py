"""The inputs on which two compilers' binaries of a module are compared and timed.

They are those that `tepui check` would choose first. Its search cannot find sizes, strides and reciprocals
that must all agree, so some kernels have a launch here, as their application would make it.
"""

from tepui.frontend.spirv import read_spirv
from tepui.ir.interface import FRAGMENT
from tepui.sim.formats import format_named
from tepui.sim.interp import Interpreter
from tepui.sim.resources import Slot
from tepui.verify.inputs import Inputs, Place, Recipe
from tepui.verify.steering import Search

SEARCH_EFFORT = 0.1
BUFFER_BYTES = 1 << 18  # enough for each launch below
EIGHT_BITS = {"float": "rgba8", "int": "rgba8i", "uint": "rgba8ui"}


def strides(*sides):
    """Of a dense tensor, in elements: one for each side after the first, and then its size."""
    products = [sides[0]]
    for side in sides[1:]:
        products.append(products[-1] * side)
    return products


def reciprocal(divisor):
    """The multiplier and the shift with which ggml's kernels divide."""
    shift = (divisor - 1).bit_length()
    return [((1 << shift) - divisor << 32) // divisor + 1, shift]


def convolution(outputs, inputs, kernel, step, side):
    """`side` is that of the result, in pixels; the others count channels and taps."""
    given = side * step
    sizes = [outputs, inputs, 1, given, given, side, side]
    shapes = [(kernel, kernel, inputs), (given, given, inputs), (side, side, outputs)]
    steps = [stride for shape in shapes for stride in strides(*shape)]
    return [*sizes, *steps, *reciprocal(side), *reciprocal(side * side)]


def tensor(columns, rows, batches):
    return [columns, rows, batches, 1, 1, *strides(columns, rows, batches)]


# By module: the workgroups, and the words of the push constants.
LAUNCHES = {
    # It shuffles among 32 lanes, so on Mali its results are undefined.
    "llama/conv2d_f32-3x3.comp.spv": ((1, 2, 1), convolution(64, 7, 3, 1, 8)),
    "llama/conv2d_f32_unroll-7x7.comp.spv": ((1, 2, 1), convolution(128, 3, 7, 2, 16)),
    # Four channels of 16x16, and a 3x3 kernel with a step, a border and a dilation of 1.
    "llama/conv2d_dw_whcn_f32.comp.spv": ((2, 1, 1), [1024, 1, 4, 16, 16, 16, 16, 3, 3, 1, 1, 1, 1, 1, 1]),
    "llama/solve_tri_f32.comp.spv": (
        (2, 1, 1),
        [4096, *tensor(64, 64, 2), *tensor(32, 64, 2), *tensor(32, 64, 2), 0],
    ),
}


def real_trial(shader, groups, words):
    chosen = {Place(None, 4 * index, 32): word for index, word in enumerate(words)}
    sizes = {(binding.set, binding.binding): BUFFER_BYTES for binding in shader.interface.bindings}
    return Inputs(shader).trial(Recipe(0, (0,), 1, (0.5, 1), groups, chosen=chosen, sizes=sizes))


def find_evidence(name, spirv, lanes):
    """Inputs with defined results, and the interpreter's results; or None."""
    shader = read_spirv(spirv, subgroup_size=lanes)
    interpreter = Interpreter(shader, lanes)
    if name in LAUNCHES:
        found = Search(interpreter, 0, 0).run([real_trial(shader, *LAUNCHES[name])])
    else:
        found = Search(interpreter, 0, SEARCH_EFFORT).run()
    if not found and shader.interface.stage == FRAGMENT:  # a long filter takes more steps than the search has
        found = Search(interpreter, 0, 0).run([real_trial(shader, (1, 1, 1), [])])
    return found[0] if found else None


def resources_to_time(trial, interface):
    """A copy, in which an image that declares no format has four bytes a texel, as in `tepui profile`.

    A check has sixteen, to lose no bits. Those take four times as long to filter and to fetch, which would
    hide any difference in code, and Vulkan does not even require that they can be filtered.
    """
    resources = trial.resources.clone()
    for binding in interface.bindings:
        if binding.image and not binding.image.format:
            for slot, image in resources.images.items():
                if slot._replace(element=0) == Slot(binding.set, binding.binding):
                    image.format = format_named(EIGHT_BITS[binding.image.sampled_type])
    return resources
