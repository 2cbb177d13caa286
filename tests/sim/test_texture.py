import numpy as np
import pytest
from scipy import ndimage

from tepui.errors import UnsupportedError
from tepui.sim import cubes, texture
from tepui.sim.arrays import as_floats, float_bits
from tepui.sim.formats import format_named
from tepui.sim.resources import Image, Sampler
from tepui.sim.texture import Lookup

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
LINEAR = {"mag_filter": "linear", "min_filter": "linear"}


def f32(*values):
    return np.array(values, np.float32)


def red(image, sampler, lookup, lod=0.0):
    lods = np.zeros(len(lookup.coords[0]), np.float32) + np.float32(lod)
    return as_floats(texture.sample(image, sampler, lookup, lods))[:, 0]


def counting(dim, *sizes, **options):
    image = Image(dim, *sizes, **options)
    image.texels[:] = float_bits(np.arange(len(image.texels))[:, None] + np.arange(4) / 4)
    return image


@pytest.mark.parametrize("sizes", [(7,), (8, 5), (4, 3, 5)])
@pytest.mark.parametrize("filter", ["nearest", "linear"])
@pytest.mark.parametrize(
    ("wrap", "mode"),
    [
        ("repeat", "grid-wrap"),
        ("mirrored_repeat", "reflect"),
        ("clamp_to_edge", "nearest"),
        ("clamp_to_border", "grid-constant"),
    ],
)
def test_filtering_agrees_with_scipy_to_eight_subtexel_bits(sizes, filter, wrap, mode):
    rng = np.random.default_rng(3)
    image = Image(f"{len(sizes)}d", *sizes)
    image.set_level(0, rng.random(image.level(0).shape))
    coords = rng.uniform(-0.9, 1.9, (len(sizes), 300)).astype(np.float32)
    grid = image.level(0)[..., 0].reshape(sizes[::-1]).T
    where = coords * np.array(sizes)[:, None] - 0.5
    expected = ndimage.map_coordinates(grid, where, order=int(filter == "linear"), mode=mode)
    actual = red(image, Sampler(filter, filter, wrap=(wrap,) * 3), Lookup(list(coords)))
    assert np.abs(actual - expected).max() <= len(sizes) / 512


def test_mipmaps():
    image = Image("2d", 8, 4, levels=4)
    for level in range(4):
        image.set_level(level, 10 * level)
    centre = Lookup([f32(0.5), f32(0.5)])
    assert [red(image, Sampler(), centre, lod)[0] for lod in (-1, 0.5, 0.51, 9)] == [0, 0, 10, 30]
    assert red(image, Sampler(mip_filter="linear"), centre, 1.25) == 12.5
    assert red(image, Sampler(mip_filter=None), centre, 2) == 0
    assert red(image, Sampler(lod_bias=1, max_lod=2), centre, 2) == 20
    assert texture.query_size(image, np.array([0, 3, 4])).tolist() == [[8, 4, 1, 1], [1, 1, 1, 1], [0] * 4]


def test_implicit_level_follows_the_longer_gradient():
    quad = Lookup([f32(0, 0.125, 0, 0.125), f32(0, 0, 0.5, 0.5)])
    assert texture.implicit_lod(Image("2d", 16, 16), quad).tolist() == [3] * 4


def test_offsets_layers_and_gather():
    image = counting("2d", 4, 4, layers=2)
    layers = texture.array_layer(f32(0.5, 0.6, 7))
    lookup = Lookup([f32(0.3, 0.3, 0.3), f32(0.3, 0.3, 0.3)], layers, offsets=(1, -2))
    assert red(image, Sampler(), lookup).tolist() == [14, 30, 30]
    gathered = texture.gather(image, Sampler(), Lookup([f32(0.5), f32(0.25)]), 1)
    assert as_floats(gathered).tolist() == [[5.25, 6.25, 2.25, 1.25]]


def test_shadow_reads_filter_the_comparisons():
    image = counting("2d", 2, 1)
    lookup = Lookup([f32(0.375), f32(0.5)], reference=f32(0.5))
    assert red(image, Sampler(**LINEAR, compare="less"), lookup) == 0.25
    assert red(image, Sampler(**LINEAR, compare="greater"), lookup) == 0.75


def test_cube_faces_follow_vulkans_table():
    directions = f32([2, 1, 0.5], [-2, 1, 0.5], [1, 2, 0.5], [1, -2, 0.5], [1, 0.5, 2], [1, 0.5, -2])
    face, s, t = cubes.project(list(directions.T))
    assert face.tolist() == [0, 1, 2, 3, 4, 5]
    assert (4 * s - 2).tolist() == [-0.5, 0.5, 1, 1, 1, -1]
    assert (4 * t - 2).tolist() == [-1, -1, 0.5, -0.5, -0.5, -0.5]


def test_cube_filtering_is_seamless():
    image = counting("cube", 4, 4, layers=6)
    directions = np.random.default_rng(4).uniform(-1, 1, (3, 400)).astype(np.float32)
    for first, second in ((0, 1), (1, 2), (2, 0)):
        sides = []
        for nudge in (1.0001, 0.9999):
            on_edge = directions.copy()
            on_edge[first] = np.sign(directions[first])
            on_edge[second] = np.sign(directions[second]) * nudge
            face, s, t = cubes.project(list(on_edge))
            sides.append(red(image, Sampler(**LINEAR), Lookup([s, t], face)))
        assert np.abs(sides[0] - sides[1]).max() < 0.5


def test_cube_gradients_match_differences():
    direction, step = [f32(0.3), f32(-0.9), f32(0.5)], [f32(0.001), f32(0.002), f32(-0.001)]
    before = cubes.project(direction)[1:]
    after = cubes.project([a + b for a, b in zip(direction, step, strict=True)])[1:]
    assert np.allclose(cubes.project_gradient(direction, step), np.subtract(after, before), atol=1e-5)


def test_storage_images_round_and_drop_writes_outside():
    image = Image("2d", 2, 2, format="rg8")
    rows, exists = texture.locate(image, [np.array([1, 2, -1]), np.array([1, 0, 0])])
    texture.store(image, rows, exists, float_bits([[0.3, 7, 5, 5]] * 3))
    assert as_floats(texture.fetch(image, rows, exists)).tolist() == [
        [f32(77 / 255)[0], 1, 0, 1],
        [0] * 4,
        [0] * 4,
    ]
    assert image.level(0)[0, 0, 0].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("name", "written", "read"),
    [
        ("rgba8_snorm", f32(-2, 1, np.nan, 0.5), f32(-1, 1, 0, 64 / 127)),
        ("rg16f", f32(1.0001, 1e6, 3, 3), f32(1, np.inf, 0, 1)),
        ("r11f_g11f_b10f", f32(-1, 1 + 1 / 64, 1 + 1 / 64, 3), f32(0, 1 + 1 / 64, 1, 1)),
        ("rgba8i", np.int32([-200, 200, -3, 3]), np.int32([-128, 127, -3, 3])),
        ("rgb10_a2ui", np.uint32([2000, 1, 2, 9]), np.uint32([1023, 1, 2, 3])),
    ],
)
def test_formats(name, written, read):
    assert format_named(name).quantise(written.view(np.uint32)).tobytes() == read.tobytes()


def test_an_unknown_format_is_refused_by_name():
    with pytest.raises(UnsupportedError, match="r64ui"):
        format_named("r64ui")
