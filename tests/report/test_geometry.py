from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.decomposition import PCA
from sklearn.metrics import r2_score
from sklearn.preprocessing import scale

from bagwood.data.dataset import Examples
from bagwood.data.load import load_dataset
from bagwood.data.schema import Column
from bagwood.learners.nodes import to_nodes
from bagwood.predict.model import Model
from bagwood.report.drawing import text
from bagwood.report.drawing.projection import fit_plane, project, restore, sample_of, take_rows
from bagwood.report.drawing.surface_grid import SurfaceGrid
from bagwood.report.drawing.tree_layout import arrange, top_levels
from bagwood.report.intervals import proportion, regression_scores
from bagwood.report.tasks.class_surface import class_regions
from bagwood.report.tasks.classification import class_weights_below
from bagwood.report.tasks.regression import mean_below
from tests.support import chunked, dataset_of, toy, train


def correlated(n_rows, n_columns):
    random = np.random.default_rng(n_rows)
    X = random.normal(size=(n_rows, 3)) @ random.normal(size=(3, n_columns))
    X = (X + random.normal(size=X.shape)) * random.uniform(1, 100, n_columns) + 1000
    return dataset_of(X, np.arange(n_rows) % 2)


def with_categories(n_classes=3):
    """The first and fifth columns become five levels each."""
    dataset = toy(n_classes)
    X, columns = dataset.train.X.copy(), list(dataset.schema.columns)
    for j in (0, 4):
        X[:, j] = np.digitize(X[:, j], [-1, -0.3, 0.3, 1])
        columns[j] = Column(f"x{j}", "category", tuple("abcde"))
    X[::7, :2] = np.nan
    schema = replace(dataset.schema, columns=tuple(columns))
    return replace(dataset, schema=schema, train=Examples(X, dataset.train.y), test=None)


@pytest.mark.parametrize("shape", [(80, 7), (20, 90)])
def test_components_are_scikit_learns_up_to_sign(shape):
    dataset = correlated(*shape)
    X = dataset.train.X
    plane, oracle = fit_plane(X, dataset.schema), PCA(2, svd_solver="full").fit(scale(X))
    ours, theirs = project(plane, X), oracle.transform(scale(X))
    np.testing.assert_allclose(ours * np.sign(ours[0] * theirs[0]), theirs, atol=1e-8)
    np.testing.assert_allclose(plane.explained, oracle.explained_variance_ratio_)
    back = oracle.inverse_transform(theirs) * X.std(axis=0) + X.mean(axis=0)
    np.testing.assert_allclose(restore(plane, ours, shape[1]), back)


@pytest.mark.slow
def test_components_of_myocarde_are_factominers(data_folder):
    dataset = load_dataset("myocarde")
    plane = fit_plane(dataset.train.X, dataset.schema)
    theirs = [
        [-0.035412, -1.026975],
        [1.5356, 0.102312],
        [2.052638, 1.074128],
        [-0.988744, -0.984616],
        [1.221902, -0.975613],
    ]
    ours = project(plane, dataset.train.X[:5])
    np.testing.assert_allclose(ours * np.sign(ours[0] * theirs[0]), theirs, atol=1e-6)
    np.testing.assert_allclose(100 * plane.explained, [54.262766, 18.644434], atol=1e-6)


def test_a_category_comes_back_as_its_likeliest_level():
    dataset = with_categories()
    plane = fit_plane(dataset.train.X, dataset.schema)
    positions = np.random.default_rng(0).normal(size=(50, 2)) * 3
    rows, values = restore(plane, positions, 6), positions @ plane.axes * plane.scale + plane.mean
    for column in (0, 4):
        own = plane.column == column
        assert (rows[:, column] == plane.level[own][values[:, own].argmax(axis=1)]).all()
        assert len(set(rows[:, column])) > 2


def test_rows_on_a_line_have_no_plane():
    dataset = dataset_of(np.arange(20.0)[:, None] * [1, 2, 0] + 0.1, np.arange(20) % 2)
    assert fit_plane(dataset.train.X, dataset.schema) is None


def test_a_sample_of_sorted_chunks_is_spread_out_and_reads_few():
    X, opened = np.arange(2000.0)[:, None], []
    whole = chunked(X, list(range(0, 2001, 20)))
    loaders = [lambda load=load: opened.append(load) or load() for load in whole.loaders]
    rows, y = sample_of(Examples(replace(whole, loaders=loaders), np.arange(2000)))
    assert (rows[:, 0] == y).all() and y.min() < 20 and y.max() >= 1980 and len(opened) == 8
    assert take_rows(whole, np.array([1999, 0, 21])).ravel().tolist() == [1999, 0, 21]


def test_the_half_contour_parts_the_models_classes():
    dataset = correlated(200, 4)
    X = dataset.train.X
    plane = fit_plane(X, dataset.schema)
    y = (project(plane, X)[:, 0] > 0.5).astype(int)
    model = Model(train(dataset_of(X, y), 21).run)
    regions = class_regions(SurfaceGrid(model, plane, plane.bounds))
    cell = np.array([[regions.xs[7], regions.ys[41]]])
    assert regions.share[41, 7] == model.tally(restore(plane, cell, 4)).shares.max()
    line = np.concatenate(regions.half_contours())
    assert abs(np.median(line[abs(line[:, 1]) < 0.5, 0]) - 0.5) < 0.3
    x, _, depth = regions.innermost_point(1)
    assert x > 0.5 and depth > 3


@pytest.mark.parametrize("n_classes", [0, 3])
def test_the_top_levels_are_those_of_the_whole_tree(n_classes):
    tree = Model(train(with_categories(n_classes), 1, min_samples_leaf=3).run).tree(0)
    pairs, categories = [(top_levels(tree, 4), to_nodes(tree, n_classes), 0)], 0
    for ours, theirs, level in pairs:
        assert ours.n_leaves == sum(node.is_leaf for node in theirs.preorder())
        assert ours.weight == pytest.approx(theirs.weight)
        if n_classes:
            assert class_weights_below(tree, ours, n_classes) == pytest.approx(theirs.class_weights)
        else:
            assert mean_below(tree, ours) == pytest.approx(theirs.mean)
        assert bool(ours.children) == (level < 4 and not theirs.is_leaf)
        if ours.children:
            for name in ("feature", "threshold", "levels", "missing_left"):
                np.testing.assert_equal(getattr(ours, name), getattr(theirs, name))
            categories += ours.levels is not None
            pairs += [(ours.left, theirs.left, level + 1), (ours.right, theirs.right, level + 1)]
    assert categories > 1


def test_boxes_never_overlap_and_parents_are_centred():
    model, random = Model(train(toy(), 5).run), np.random.default_rng(0)
    for index in range(5):
        root = top_levels(model.tree(index), 30)
        widths = {node: random.uniform(0.2, 3) for node in root.preorder()}
        places = arrange(root, widths.get)
        assert min(x - widths[node] / 2 for node, (x, _) in places.items()) == pytest.approx(0)
        for (a, (x, level)), (b, (other, same)) in combinations(places.items(), 2):
            assert level != same or abs(x - other) >= (widths[a] + widths[b]) / 2 - 1e-9
        for node in (node for node in places if node.children):
            left, right = (places[child][0] for child in node.children)
            assert left < right and places[node][0] == pytest.approx((left + right) / 2)


@pytest.mark.parametrize(("hits", "rows"), [(0, 5), (5, 5), (1455, 2007), (1, 1)])
def test_the_interval_of_a_share_is_wilsons(hits, rows):
    oracle = binomtest(hits, rows).proportion_ci(method="wilson")
    assert proportion(hits, rows)[1:] == pytest.approx(oracle)


def test_regression_intervals_cover_the_truth_95_times_in_100():
    random, hits = np.random.default_rng(0), []
    truths = {"R²": 0.8, "RMS error": 1, "Mean absolute error": (2 / np.pi) ** 0.5}
    for _ in range(600):
        signal = 1e9 + 2 * random.normal(size=300)
        y = signal + random.normal(size=300)
        found = regression_scores(y, signal)
        hits.append([found[name].low < truth < found[name].high for name, truth in truths.items()])
    assert found["R²"].value == pytest.approx(r2_score(y, signal))
    np.testing.assert_allclose(np.mean(hits, axis=0), 0.95, atol=0.025)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (1e9, 1e9 + 0.01), (-3e-12, 0), (5e20, 6e20)])
def test_tick_labels_say_their_values(low, high):
    values, labels = text.ticks(low, high)
    read = [float(label.replace(",", "")) for label in labels]
    assert len(values) > 1 and read == pytest.approx(values, rel=0, abs=(high - low) / 1000)


def test_a_shortened_label_keeps_both_ends():
    short = text.shortened("Question about the " + "very " * 40 + "last item 17", 2)
    assert short.startswith("Question") and short.endswith("item 17")
    assert text.width_of(short) <= 2
