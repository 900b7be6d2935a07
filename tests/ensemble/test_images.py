import hashlib
import json
import os
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest

from bagwood.data.named import NAMED
from bagwood.ensemble.images import ImageTransform
from bagwood.errors import BagwoodError
from bagwood.learners.contract import Sample

SEED = np.uint64(7)


def pictures(height, width, count=5):
    """Speckles of 0 to 255 on 0, made with no random generator that a release could change."""
    size = count * height * width
    draws = np.frombuffer(hashlib.shake_128(b"pictures").digest(2 * size), np.uint8)
    X = np.where(draws[:size] < 80, draws[size:], 0).reshape(count, -1)
    X[:2, 0] = 255
    return X


def expanded(X, height, width, **options):
    return ImageTransform(height, width, copies=2, **options).fitted(X).expand(X, SEED)


@pytest.mark.parametrize(
    ("shape", "shape_features", "background", "digest"),
    [
        ((16, 16), True, 0, "672d3679a801f021"),
        ((8, 8), True, 255, "d0890723ca748643"),
        ((45, 70), True, 100, "1794c221323afb22"),
        ((1, 40), True, 0, "beb79678f70a13e3"),
        ((9, 5), False, 100, "507c53be53d464b1"),
    ],
)
def test_features_and_copies_are_pinned(shape, shape_features, background, digest):
    """Stored models predict from these bytes, and resumed runs learn from them."""
    layer = ImageTransform(*shape, shape_features, 2, low=0, high=255, background=background)
    table = layer.expand(pictures(*shape, 19), SEED)
    assert hashlib.sha256(table.tobytes()).hexdigest()[:16] == digest


@pytest.mark.slow
def test_the_pins_hold_without_this_cpus_vector_instructions(tmp_path):
    found = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    plain = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_CACHE_DIR": str(tmp_path),
        "NPY_DISABLE_CPU_FEATURES": " ".join(found),
    }
    test = f"{__file__}::test_features_and_copies_are_pinned"
    subprocess.run([sys.executable, "-m", "pytest", "-q", test], env=os.environ | plain, check=True)


@pytest.mark.parametrize("shape_features", [True, False])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (900, 1), (2, 2), (3, 50), (29, 28), (300, 400)])
def test_any_size(shape, shape_features):
    X = pictures(*shape)
    layer = ImageTransform(*shape, shape_features, copies=2).fitted(X)
    table = layer.expand(X, SEED)
    assert (table.shape, table.dtype) == ((15, layer.n_features), np.uint8)
    np.testing.assert_array_equal(table[:5], layer.describe(X))
    np.testing.assert_array_equal(table[:1], layer.describe(X[:1]))
    assert (table[5:10] != table[10:]).any()
    assert layer.describe(X[:0]).shape == (0, layer.n_features)
    assert len(set(layer.feature_names([f"p{j}" for j in range(X.shape[1])]))) == layer.n_features
    drawn = layer.pixel_map(np.ones(layer.n_features))
    assert drawn.shape == shape
    assert drawn.sum() == pytest.approx(layer.n_features)


def test_only_the_seed_changes_the_copies():
    X = pictures(8, 8, 150)
    layer = ImageTransform(8, 8, copies=2).fitted(X)
    table = layer.expand(X, SEED)
    restored = ImageTransform(**json.loads(json.dumps(asdict(layer))))
    np.testing.assert_array_equal(restored.expand(np.asfortranarray(X), SEED, threads=3), table)
    np.testing.assert_array_equal(layer.describe(X[::-1])[::-1], table[:150])
    changed = (layer.expand(X, np.uint64(8)) != table).any(axis=1)
    assert list(changed) == [False] * 150 + [True] * 300


def test_every_copy_has_its_own_distortion():
    table = expanded(np.tile(pictures(8, 8, 1), (150, 1)), 8, 8)
    assert len(np.unique(table[150:], axis=0)) >= 298  # The very weakest may round to one.


@pytest.mark.parametrize("shape_features", [True, False])
def test_copies_gather_around_their_own_image(shape_features):
    X = NAMED["digits"]().train.X[:8]
    layer = ImageTransform(8, 8, shape_features).fitted(X)
    table = layer.expand(X, SEED).reshape(-1, 8, layer.n_features)
    distances = np.linalg.norm(table[1:].mean(axis=0)[:, None] - table[0], axis=2)
    assert list(distances.argmin(axis=1)) == [*range(8)]


@pytest.mark.parametrize(
    "saved",
    [
        lambda X: 255 - X,
        lambda X: X.astype(np.uint16) * 257,
        lambda X: (X.astype(int) - 128).astype(np.int8),
        lambda X: X.astype(np.float16),
        lambda X: X / 128 - 1,
        lambda X: 1e9 - X / 1024,
        lambda X: np.where((X == 0) & (np.arange(64) % 5 == 0), np.nan, X),
        lambda X: np.where((X == 255) & (np.arange(5) == 0)[:, None], np.inf, X),
    ],
)
def test_the_grey_scale_does_not_matter(saved):
    X = pictures(8, 8)
    np.testing.assert_array_equal(expanded(saved(X), 8, 8), expanded(X, 8, 8))


def test_black_and_white_as_booleans():
    X = pictures(8, 8) > 0
    np.testing.assert_array_equal(expanded(X, 8, 8), expanded(X * 255, 8, 8))


def test_ink_on_both_sides_of_a_grey_background_is_kept():
    X = np.full((256, 9), 100)
    X[:, 4] = np.arange(256)
    layer = ImageTransform(3, 3, shape_features=False).fitted(X)
    assert layer.background == 100
    np.testing.assert_array_equal(layer.describe(X), X)


def test_a_stuck_pixel_does_not_flatten_the_other_images():
    X = pictures(8, 8, 200).astype(np.uint16)
    X[3, 20] = 65535
    greys = ImageTransform(8, 8, shape_features=False).fitted(X).describe(X)
    assert len(np.unique(greys)) > 120


def test_rare_ink_is_not_taken_for_a_stuck_pixel():
    X = np.zeros((500, 4))
    X[3, 1] = 9
    assert ImageTransform(2, 2).fitted(X).high == 9


@pytest.mark.filterwarnings("error")
def test_blank_images():
    assert not expanded(np.full((3, 16), 7), 4, 4).any()


def test_default_copies_fall_as_the_table_grows():
    def copies(n_images, side, shape_features=True):
        X = np.zeros((n_images, side * side), np.uint8)
        return ImageTransform(side, side, shape_features).fitted(X).copies

    assert [copies(n, 2) for n in (10, 7291, 60_000, 200_000)] == [31, 19, 1, 1]
    assert copies(200, 300, shape_features=False) == 13


def test_widening_keeps_an_image_and_its_copies_together():
    sample = Sample(np.uint32([1, 4]), np.uint32([3, 1]), np.array([0.5, 2]))
    wide = ImageTransform(2, 2, copies=2).widen(sample, 5, SEED)
    assert wide.rows.dtype == np.uint32
    assert list(wide.rows) == [1, 4, 6, 9, 11, 14]
    assert list(wide.counts) == [3, 1] * 3
    assert list(wide.weights) == [0.5, 2] * 3


def test_a_features_importance_is_drawn_where_it_looks():
    X = np.zeros((2, 12, 30))
    X[1, 2:4, 22:25] = 1
    layer = ImageTransform(12, 30).fitted(X.reshape(2, -1))
    ink = np.char.startswith(layer.feature_names([]), "ink")
    drawn = layer.pixel_map(ink * layer.describe(X.reshape(2, -1))[1])
    assert X[1].flat[drawn.argmax()] == 1


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ImageTransform(4, 4, copies=-1), "copies must be a whole number from 0"),
        (lambda: ImageTransform(4, 4).fitted(np.ones((3, 17))), "4x4 has 16 pixels.* 17 columns"),
        (lambda: ImageTransform(4, 4).describe(np.ones((3, 32))), "16 pixels.* 32 columns"),
        (lambda: ImageTransform(2, 2).fitted(np.full((3, 4), np.nan)), "Every pixel .* is missing"),
        (lambda: ImageTransform(2, 2, copies=10**9).fitted(np.ones((3, 4))), "fewer copies"),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(BagwoodError, match=message):
        attempt()
