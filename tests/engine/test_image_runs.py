"""The image layer in front of the real engine."""

import numpy as np
import pytest

from bagwood.data.named import NAMED
from bagwood.engine.driver import Driver
from bagwood.ensemble.images import ImageTransform
from bagwood.predict.model import Model
from bagwood.store.stored import open_run
from bagwood_cluster.connect import connect
from bagwood_cluster.dask.runner import DaskRunner
from tests.support import contents, dataset_of, on_threads, train


@pytest.fixture(scope="module")
def digits():
    rows = NAMED["digits"]().train
    return dataset_of(rows.X[:300], rows.y[:300], (rows.X[300:], rows.y[300:]))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"strategy": "stratified"},
        {"strategy": "balanced"},
        {"bootstrap": False, "max_samples": 0.6},
    ],
)
def test_random_labels_stay_at_chance_out_of_bag(digits, options):
    """A copy that leaked into the bag would give its image's label away."""
    y = np.random.default_rng(0).integers(2, size=300)
    training = train(
        dataset_of(digits.train.X, y), 30, image=ImageTransform(8, 8, copies=7), **options
    )
    assert 0.38 < training.scores["oob"].score < 0.62


def test_image_knowledge_halves_the_error_on_digits(digits):
    plain, image = (train(digits, 60, image=layer) for layer in (None, ImageTransform(8, 8)))
    assert 1 - image.scores["test"].score < (1 - plain.scores["test"].score) / 2


def test_with_both_parts_off_it_is_the_plain_forest(digits):
    off = ImageTransform(8, 8, shape_features=False, copies=0)
    assert contents(train(digits, 5, image=off).run) == contents(train(digits, 5).run)


@pytest.mark.parametrize("meaning", ["place", "brightness"])
def test_what_the_upright_view_removes_can_still_be_learnt(meaning):
    y = np.arange(60) % 2
    X = np.zeros((60, 12, 20))
    for image, label, top in zip(X, y, np.random.default_rng(0).integers(9, size=60), strict=True):
        left, grey = (3 + 10 * label, 1) if meaning == "place" else (8, 0.4 + 0.6 * label)
        image[top : top + 4, left : left + 4] = grey
    training = train(dataset_of(X.reshape(60, -1), y), 30, image=ImageTransform(12, 20))
    assert training.scores["oob"].score > 0.95


def test_a_run_resumed_on_a_cluster_is_the_same_and_predicts_from_raw_pixels(digits, tmp_path):
    layer, out = ImageTransform(8, 8, copies=3), tmp_path / "run"
    expected = train(digits, 12, driver=on_threads(1), image=layer)
    train(digits, 5, out, image=layer)
    with connect("local", workers=2, threads=1, dashboard_port=0) as connection:
        resumed = train(digits, 12, out, Driver(DaskRunner(connection.client)), image=layer)
    assert resumed.trees_grown == 7
    assert contents(out) == contents(expected.run)
    predicted = Model(open_run(out)).tally(digits.test.X)
    np.testing.assert_array_equal(predicted.totals, expected.scores["test"].tally.totals)
