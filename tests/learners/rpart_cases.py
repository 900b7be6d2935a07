"""Seeded random tables, rpart's answer to each, and a node-for-node comparison with it.

`python -m tests.learners.rpart_cases` writes the fixture again; it needs R with rpart.
"""

import csv
import json
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from bagwood.learners.cart.learner import Cart
from bagwood.learners.cart.nodes import cart_nodes, cp_table
from tests.learners.growing import every_row, training_set

FIXTURE = Path(__file__).parent / "fixtures" / "rpart_generated.json"


class Case(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    n_levels: list
    weights: np.ndarray
    folds: np.ndarray
    settings: dict


def make_case(seed):
    random = np.random.RandomState(seed)  # Its stream is the same in every NumPy release.
    n_rows, n_classes = random.randint(40, 300), random.choice([2, 2, 3, 5])
    n_levels = [random.choice([0, 0, 0, 0, 3, 7]) for _ in range(random.randint(1, 6))]
    sizes = [levels or random.choice([4, 12, 1000]) for levels in n_levels]
    X = np.column_stack([random.randint(size, size=n_rows) for size in sizes]) / 1.0
    signal = sum(
        random.rand(n_classes, 4)[:, (4 * column / size).astype(int)]
        for column, size in zip(X.T, sizes, strict=True)
    )
    y = (signal + 1.5 * random.rand(n_classes, n_rows)).argmax(axis=0)
    y[:n_classes] = np.arange(n_classes)
    weights = random.randint(1, 9, n_rows) / 4 if random.rand() < 0.4 else np.ones(n_rows)
    settings = {
        "cp": float(random.choice([0, 0.003, 0.01, 0.03])),
        "split": str(random.choice(["gini", "information"])),
        "maxdepth": int(random.choice([2, 4, 30, 30])),
    }
    for name, choices in (("minsplit", [2, 5, 10, 20, 40]), ("minbucket", [1, 3, 8])):
        if random.rand() < 0.5:
            settings[name] = int(random.choice(choices))
    return Case(X, y, n_levels, weights, random.permutation(n_rows) % 5, settings)


def ask_rpart(seeds):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for seed in seeds:
            _write_case(make_case(seed), folder / str(seed))
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder], check=True)
        return {str(seed): _read_answer(folder / str(seed)) for seed in seeds}


def _write_case(case, stem):
    names = [f"{'c' if levels else 'x'}{j}" for j, levels in enumerate(case.n_levels)]
    rows = np.column_stack([case.X, case.y, case.weights, case.folds])
    header = ",".join([*names, "y", "weight", "fold"])
    np.savetxt(stem.with_suffix(".rows"), rows, "%.17g", ",", header=header, comments="")
    lines = ",".join(case.settings), ",".join(map(str, case.settings.values()))
    stem.with_suffix(".settings").write_text("\n".join(lines) + "\n")


def _read_answer(stem):
    nodes = {}
    for row in csv.DictReader(stem.with_suffix(".nodes").read_text().splitlines()):
        nodes[row["id"]] = node = [int(row["rows"]), float(row["errors"]), int(row["label"])]
        if row["below_is_even"]:
            node += [int(row["column"]), float(row["test"]), row["below_is_even"] == "TRUE"]
        elif row["column"]:
            node += [int(row["column"]), [int(level) for level in row["test"].split()], None]
    table = np.loadtxt(stem.with_suffix(".table"), ndmin=2).round(9).tolist()
    return {"nodes": nodes, "table": table}


def grow_case(case):
    grower = Cart(**case.settings).grower(training_set(case.X, case.y, case.n_levels))
    return grower.grow_with_folds(every_row(len(case.y), case.weights), case.folds)


def assert_same_nodes(tree, X, n_classes, expected):
    """`expected[id]` is rows, errors and class, then any split's column, test and direction."""
    pending = [(1, cart_nodes(tree, n_classes), X)]
    while pending:
        number, node, rows = pending.pop()
        n_rows, errors, label, *split = expected[str(number)]
        found = node.rows, node.risk, node.class_weights.argmax(), node.feature
        assert found == (n_rows, errors, label, split[0] if split else -1), f"node {number}"
        if not split:
            continue
        left = _goes_left(node, rows)
        if node.levels is None:
            assert node.threshold == pytest.approx(split[1], abs=1e-9), f"node {number}"
            left_is_even = split[2]
        else:
            (left_is_even,) = set(left == np.isin(rows[:, node.feature], split[1]))
        pending.append((2 * number + (not left_is_even), node.left, rows[left]))
        pending.append((2 * number + bool(left_is_even), node.right, rows[~left]))


def first_difference_is_a_tie(case, expected):
    """Whether, where the trees first part, each side's split leaves the same impurity."""
    n_classes, information = case.y.max() + 1, case.settings["split"] == "information"

    def impurity(rows):
        weights = np.bincount(case.y[rows], case.weights[rows])
        weights = weights[weights > 0]
        shares = weights / weights.sum()
        return (weights * (-np.log(shares) if information else 1 - shares)).sum()

    def check(number, rows):
        """None while the trees agree."""
        if len(expected[str(number)]) == 3:
            return None
        column, test, below_is_even = expected[str(number)][3:]
        values = case.X[:, column]
        even = np.isin(values, test) if below_is_even is None else (values < test) == below_is_even
        theirs = impurity(rows & even) + impurity(rows & ~even)
        if (ours := nodes.get(rows.tobytes())) is None or ours.is_leaf:
            return None
        left = _goes_left(ours, case.X)
        if len(set((left == even)[rows])) > 1 or ours.feature != column:
            return theirs == pytest.approx(impurity(rows & left) + impurity(rows & ~left), 1e-12)
        return check(2 * number, rows & even) or check(2 * number + 1, rows & ~even)

    # Grown without pruning, since a tie can decide whether its own node survives.
    unpruned = grow_case(case._replace(settings={**case.settings, "cp": 0}))
    everyone = np.ones(len(case.y), bool)
    nodes, pending = {}, [(cart_nodes(unpruned, n_classes), everyone)]
    while pending:
        node, rows = pending.pop()
        nodes[rows.tobytes()] = node
        if not node.is_leaf:
            left = _goes_left(node, case.X)
            pending += [(node.left, rows & left), (node.right, rows & ~left)]
    return bool(check(1, everyone))


def _goes_left(node, X):
    if node.levels is None:
        return X[:, node.feature] <= node.threshold
    return np.isin(X[:, node.feature], list(node.levels)) != node.missing_left


def assert_same_table(tree, expected):
    np.testing.assert_allclose(np.array(cp_table(tree))[:, : len(expected[0])], expected, atol=1e-8)


def write_fixture(path, answers):
    lines = (
        f'"{name}":{json.dumps(case, separators=(",", ":"))}' for name, case in answers.items()
    )
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write_fixture(FIXTURE, ask_rpart(range(60)))
