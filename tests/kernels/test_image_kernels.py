import numpy as np
import pytest
from scipy import ndimage

from bagwood.kernels.image.copies import distort
from bagwood.kernels.image.filters import DIRECTIONS, bells, centres, edges, pool
from bagwood.kernels.image.shape import ShapeFeatures
from bagwood.kernels.image.warp import unchanged, warp


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def test_pooling_is_a_product_of_matrices():
    planes, down, across = noise(3, 9, 14, 5), bells(4, 9, 1.8), bells(6, 14, 1.2)
    expected = np.einsum("ay,bx,pyxi->pabi", down, across, planes)
    np.testing.assert_allclose(pool(planes, down, across), expected, rtol=1e-5)
    np.testing.assert_allclose(pool(np.ones_like(planes), down, across), 1, rtol=1e-5)


def test_the_directions_add_up_to_the_sobel_gradient():
    images = noise(7, 11, 3)
    strengths = edges(images)
    angles = np.arange(8) * np.pi / 4
    for axis, parts in enumerate([np.sin(angles), np.cos(angles)]):
        for i in range(3):
            expected = ndimage.sobel(images[..., i], axis, mode="constant") / 4
            np.testing.assert_allclose(
                np.tensordot(parts, strengths[..., i], 1), expected, atol=1e-6
            )
    assert strengths.min() == 0
    assert (strengths > 0).sum(axis=0).max() == 2


def test_directions_are_named_for_where_the_ink_is():
    dot = np.zeros((3, 3, 1), np.float32)
    dot[1, 1] = 1
    names = np.array(DIRECTIONS)[edges(dot)[..., 0].argmax(axis=0)]
    assert [*names[0], names[1, 0], *names[2]] == ["se", "s", "sw", "e", "ne", "n", "nw"]


def test_warping_agrees_with_scipy_also_outside_the_image():
    images = noise(6, 9, 4)
    maps = unchanged(4) + 2 * (noise(2, 2, 2, 4) - 0.5)
    down, across = (np.array([np.ones(side), centres(side)]) for side in (10, 7))
    places = np.einsum("apqi,py,qx->iayx", maps, down, across)
    places = (places + 0.5) * np.array([6, 9])[:, None, None] - 0.5
    warped = warp(images, maps, (10, 7))
    assert (warped == 0).any()
    for i in range(4):
        expected = ndimage.map_coordinates(images[..., i], places[i], order=1, mode="grid-constant")
        np.testing.assert_allclose(warped[..., i], expected, atol=1e-5)


def test_the_upright_view_ignores_place_size_and_slant_and_the_others_do_not():
    letter = np.zeros((28, 28, 2), np.float32)
    letter[7:21, 9:12] = letter[7:10, 9:19] = letter[18:21, 9:19] = 1
    maps = unchanged(2)
    maps[..., 1] *= 0.8
    maps[:, 0, 0, 1], maps[1, 1, 0, 1] = (0.08, -0.08), 0.2
    shapes = ShapeFeatures(28, 28, 0.0)
    features = shapes.of(letter, maps).astype(float)
    upright = np.char.startswith(shapes.names, "upright")
    assert np.corrcoef(features[upright].T)[0, 1] > 0.95
    assert np.corrcoef(features[~upright].T)[0, 1] < 0.8


def test_fine_stripes_in_a_large_image_shrink_to_an_even_grey():
    stripes = np.zeros((280, 280, 1), np.float32)
    stripes[::5] = 1
    np.testing.assert_allclose(ShapeFeatures(280, 280, 0.0).shrunk(stripes)[1:-1], 0.2, atol=0.01)


@pytest.mark.parametrize("shape", [(1, 30), (30, 1)])
def test_a_line_of_pixels_moves_only_along_itself(shape):
    _, maps = distort(noise(*shape, 8), 0.0, np.uint64(1), 0)
    moved = (maps != unchanged(8, maps.shape[1] - 2)).any(axis=(1, 2, 3))
    assert list(moved) == [side > 1 for side in shape]
