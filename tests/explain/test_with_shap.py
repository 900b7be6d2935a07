"""Our values are shap's on an equal tree, and its plots draw them."""

import dask.dataframe as dd
import numpy as np
import pytest

from bagwood import RandomForestClassifier, RandomForestRegressor
from bagwood.learners.nodes import to_nodes
from tests.explain.oracles import classes_of, mixed_table

pytestmark = pytest.mark.slow  # Importing shap takes seconds.


def for_shap(tree, n_classes):
    nodes = list(to_nodes(tree, n_classes).preorder())
    number = {None: -1} | {node: index for index, node in enumerate(nodes)}
    fields = {
        "children_left": lambda node: number[node.left],
        "children_right": lambda node: number[node.right],
        "children_default": lambda node: number[node.left if node.missing_left else node.right],
        "features": lambda node: node.feature,
        "thresholds": lambda node: node.threshold,
        "values": lambda node: node.class_weights / node.weight if n_classes else [node.mean],
        "node_sample_weight": lambda node: node.weight,
    }
    return {name: np.array([read(node) for node in nodes]) for name, read in fields.items()}


@pytest.mark.parametrize("n_classes", [0, 2, 7])
def test_values_are_those_of_shap(n_classes):
    import shap

    random = np.random.default_rng(0)
    X = random.integers(50, size=(1500, 25)).astype(float)
    y = X[:, 0] * X[:, 1] + 300 * random.normal(size=len(X))
    X[random.random(X.shape) < 0.05] = np.nan
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    model = kind(1, random_state=0).fit(X, classes_of(y, n_classes) if n_classes else y / 1000)
    explainer = shap.TreeExplainer({"trees": [for_shap(model.model_.tree(0), n_classes)]})
    ours = model.explain(X[:20])
    np.testing.assert_allclose(ours.values, explainer.shap_values(X[:20]), atol=1e-11, rtol=0)
    np.testing.assert_allclose(ours.base_values[0], explainer.expected_value, atol=1e-12, rtol=0)


@pytest.mark.parametrize("classes", [False, True])
def test_plots_name_the_columns_and_their_cells(classes):
    import matplotlib.pyplot as plt
    import shap

    X, y = mixed_table()
    if classes:
        every = RandomForestClassifier(5, random_state=0).fit(X, classes_of(y, 3)).explain(X)
        assert np.array_equal((found := every[..., 1]).values, every[:, :, "c01"].values)
    else:
        found = RandomForestRegressor(5, random_state=0).fit(X, y).explain(X)

    def words(plot, *arguments, **options):
        plot(*arguments, show=False, **options)
        plt.gcf().canvas.draw()
        texts = {text.get_text() for text in plt.gcf().findobj(plt.Text)}
        plt.close("all")
        return texts

    assert words(shap.plots.beeswarm, found) >= set(X) <= words(shap.plots.bar, found)
    assert f"{X['size'][0]} = size" in words(shap.plots.bar, found[0])
    assert f"{X.joined[0]:%Y-%m-%d} = joined" in words(shap.plots.waterfall, found[0])
    assert {"small", "large"} <= words(shap.plots.scatter, found[:, "size"])
    for name in X:
        assert name in words(shap.plots.scatter, found[:, name], color=found)


def test_one_class_of_a_lazy_explanation_is_shaps_when_computed():
    import shap

    X, y = mixed_table()
    model = RandomForestClassifier(2, random_state=0).fit(X, classes_of(y, 3))
    found = model.explain(dd.from_pandas(X[:9], npartitions=2))[..., "c01"].compute()
    expected = model.explain(X[:9])[..., 1]
    assert isinstance(found, shap.Explanation) and np.array_equal(found.values, expected.values)
    assert np.array_equal(found[:, "town"].display_data, expected[:, "town"].display_data)
