"""P-values of importances: their arithmetic, their rate on noise, and what they find."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from bagwood import (
    BagwoodError,
    CartClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    importance_p_values,
)
from bagwood.cli import main
from bagwood.explain.significance import p_values
from bagwood.explain.significance.shuffling import Shuffler, evened_weights

CLASSES = RandomForestClassifier(random_state=0, n_jobs=1)
NUMBERS = RandomForestRegressor(max_features="sqrt", random_state=0, n_jobs=1)
QUICK = {"n_estimators": 20, "n_permutations": 10}


def mixed(n_rows, each, seed=0):
    """So many columns each of 2, 4, 20 and 100 levels and of numbers, named `KIND_NUMBER`."""
    random, columns = np.random.default_rng(seed), {}
    for number in range(each):
        for levels in (2, 4, 20, 100):
            columns[f"{levels}_{number}"] = pd.Categorical(random.integers(levels, size=n_rows))
        columns[f"x_{number}"] = random.normal(size=n_rows)
    return pd.DataFrame(columns), random.normal(size=n_rows)


def test_the_adjustments_equal_their_definitions():
    raw = np.random.default_rng(0).random(40).round(1) ** 4
    np.testing.assert_allclose(p_values.benjamini_hochberg(raw), stats.false_discovery_control(raw))
    holm = [min(1, max(q * (raw >= q).sum() for q in raw[raw <= p])) for p in raw]
    np.testing.assert_allclose(p_values.holm(raw), holm)


def test_a_tail_is_extended_beyond_the_null_without_undue_hope():
    random = np.random.default_rng(0)
    values = np.array([2.0, 4, 12, 20, 100])
    found = np.array(
        [p_values.chance_of_reaching(values, random.laplace(size=2000)) for _ in range(20)]
    )
    exact = stats.laplace.sf(values)
    np.testing.assert_allclose(found.mean(axis=0)[:2], exact[:2], rtol=0.15)
    assert (np.median(found, axis=0)[2:] > exact[2:]).all()
    assert (np.diff(found) < 0).all() and np.median(found[:, -1]) < 1e-9


def test_a_group_takes_its_values_from_one_group_of_its_size():
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(30), [3, 8] * 15))
    weights = np.where(groups < 28, 1.0, 0)
    donors = Shuffler(len(groups), weights, groups).donors(np.uint64(1))
    assert sorted(donors) == list(range(len(groups)))
    assert len(set(zip(groups, groups[donors], strict=True))) == 30
    assert (groups[donors] != groups).mean() > 0.6
    np.testing.assert_array_equal(donors[weights == 0], np.flatnonzero(weights == 0))


def test_groups_lose_few_rows_to_become_exchangeable():
    sizes = np.arange(1, 101)
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(100), sizes))
    kept = np.bincount(groups, evened_weights(None, groups, np.uint64(0)))
    assert (kept >= 0.85 * sizes).all() and len(set(kept)) < 25


@pytest.mark.slow
@pytest.mark.parametrize("forest", [CLASSES, NUMBERS], ids=["classes", "numbers"])
@pytest.mark.parametrize("method", ["janitza", "altmann"])
def test_one_noise_column_in_twenty_passes_whatever_its_levels(forest, method):
    X, y = mixed(200, 400)
    y = y > 0 if forest is CLASSES else y
    options = {"n_permutations": 20, "n_estimators": 50} if method == "altmann" else {}
    table = importance_p_values(forest, X, y, method=method, **options)
    kinds = table.index.str.split("_").str[0]
    passed = (table.p_value < 0.05).groupby(kinds).mean()
    # Two levels seldom win a split among these columns, and Altmann's test counts ties against.
    assert passed.between(0.005, 0.085).all() and (passed.drop("2") >= 0.015).all()
    assert (table.p_value < 0.05).mean() == pytest.approx(0.05, abs=0.02)
    assert (table.p_bh < 0.05).sum() <= 1
    importances = table.importance.groupby(kinds)
    assert (importances.mean().abs() < 4 * importances.sem()).all()


@pytest.mark.slow
def test_planted_columns_are_found_among_fifty_thousand():
    random = np.random.default_rng(0)
    X, planted = random.integers(3, size=(200, 50_000), dtype=np.uint8), [7, 49_999]
    y = X[:, planted].sum(axis=1) + random.normal(0, 0.5, 200) > 2
    table = importance_p_values(CLASSES, X, y, n_estimators=500)
    assert table.attrs["method"] == "janitza"
    assert np.flatnonzero(table.p_holm < 0.05).tolist() == planted


@pytest.mark.parametrize("method", ["janitza", pytest.param("altmann", marks=pytest.mark.slow)])
def test_real_columns_pass_after_the_correction_and_a_constant_never(method):
    X, noise = mixed(300, 20)
    X["same"] = 1
    y = X["x_3"] + 2 * (X["4_5"] == 1) + noise / 2
    options = {"n_permutations": 30, "n_estimators": 50 if method == "altmann" else 300}
    table = importance_p_values(NUMBERS, X, y, method=method, **options)
    assert table.index.tolist() == X.columns.tolist() and table.attrs["method"] == method
    assert set(table.index[table.p_holm < 0.05]) == {"x_3", "4_5"}
    assert table.loc["same"].tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("method", ["janitza", "altmann"])
def test_a_column_that_only_tells_groups_apart_does_not_pass(method):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), random.integers(3, 9, 40))
    X = np.hstack([random.normal(size=(40, 100))[groups], random.normal(size=(len(groups), 100))])
    y = random.normal(size=40)[groups]
    options = {"method": method, "n_permutations": 20, "n_estimators": 40}
    assert (importance_p_values(NUMBERS, X, y, **options).p_value[:100] < 0.05).mean() > 0.3
    by_group = importance_p_values(NUMBERS, X, y, groups=groups, **options)
    assert (by_group.p_value[:100] < 0.05).mean() < 0.13
    assert 0.015 < (by_group.p_value < 0.05).mean() < 0.1


def test_weights_decide_which_rows_are_listened_to():
    X = np.random.default_rng(0).normal(size=(400, 4))
    first = np.arange(400) < 200
    y = np.where(first, X[:, 0], X[:, 1])
    for weights, real in ((first * 1.0, 0), (np.where(first, 1e-3, 1), 1)):
        table = importance_p_values(NUMBERS, X, y, sample_weight=weights, n_estimators=10)
        assert np.flatnonzero(table.p_holm < 0.05).tolist() == [real]


@pytest.mark.slow
def test_sparse_rows_give_what_dense_ones_do():
    X = sparse.random(2000, 600, 0.005, "csr", random_state=0)
    y = X[:, :20].sum(axis=1).A1 > 0
    pd.testing.assert_frame_equal(
        importance_p_values(CLASSES, X, y, n_estimators=10),
        importance_p_values(CLASSES, X.toarray(), y, n_estimators=10),
    )


def test_janitzas_method_says_when_it_has_too_few_columns():
    X, y = mixed(60, 2)
    with pytest.raises(BagwoodError, match=r"too few: 10 .* Altmann"):
        importance_p_values(NUMBERS, X, y, method="janitza")
    all_real = y[:, None] + np.random.default_rng(1).normal(0, 0.3, (60, 200))
    with pytest.raises(BagwoodError, match="no effect, and this table has too few"):
        importance_p_values(NUMBERS, all_real, y, method="janitza")
    assert importance_p_values(NUMBERS, X, y, **QUICK).attrs["method"] == "altmann"


def test_what_cannot_be_tested_is_refused():
    X, y = np.eye(4), [0, 1, 0, 1]
    with pytest.raises(BagwoodError, match="not CartClassifier"):
        importance_p_values(CartClassifier(), X, y)
    with pytest.raises(BagwoodError, match="monotonic_cst"):
        importance_p_values(RandomForestClassifier(monotonic_cst=[1, 0, 0, 0]), X, y)
    with pytest.raises(BagwoodError, match="images"):
        importance_p_values(RandomForestClassifier(image_shape=(2, 2)), X, y)
    with pytest.raises(BagwoodError, match="'janitza' or 'altmann'"):
        importance_p_values(CLASSES, X, y, method="boruta")


def test_the_command_writes_the_table_of_python(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X = pd.DataFrame(np.random.default_rng(0).random((90, 3)), columns=["a", "=b+1", "c"])
    y, groups = X["=b+1"] > 0.5, np.arange(90) // 2
    X.assign(y=y, pair=groups).to_parquet("table.parquet")
    line = "importance table.parquet --target y --group pair --trees 20 --permutations 10 --out"
    with pytest.raises(SystemExit) as stop:
        main([*line.split(), "p.csv"])
    assert not stop.value.code
    assert capsys.readouterr().out.splitlines()[1].split()[0] == "=b+1"
    written = pd.read_csv("p.csv", index_col="column")
    expected = importance_p_values(CLASSES, X, y, groups=groups, **QUICK)
    assert written.index[0] == "'=b+1"
    np.testing.assert_allclose(written.loc[["a", "'=b+1", "c"]], expected)
