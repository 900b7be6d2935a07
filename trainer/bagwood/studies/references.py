"""scikit-learn's SVM and neural net, as live references. No setting sees the test rows."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from bagwood.data.dataset import Dataset
from bagwood.errors import BagwoodError
from bagwood.store.manifest import digest_of
from bagwood_cluster.tasks import Batch, Runner, TaskCall

SETTINGS: dict[str, dict[str, Any]] = {
    "svm": {"C": [1, 10], "gamma": [0.004, 0.008, 0.016]},
    "neural-net": {"hidden_layer_sizes": [256]},
}
"""The SVM's are a grid, searched by three-fold cross-validation."""


def reference_error(name: str, seed: int, dataset: Dataset, runner: Runner, folder: Path) -> float:
    """Fit a reference on the cluster and return its test error, unless a file already has it."""
    digest = digest_of([dataset.name, SETTINGS[name], version("scikit-learn")])[:8]
    note = folder / f"{name}-seed{seed}-{digest}.json"
    try:
        return float(json.loads(note.read_bytes())["test_error"])
    except (OSError, ValueError, KeyError, TypeError):
        pass
    with runner.share(dataset) as shared:
        [(_, found)] = runner.run(shared, [Batch(TaskCall(f"fit-{name}", seed, fit, (name, seed)))])
    try:
        note.write_text(json.dumps(found))
    except OSError as error:
        raise BagwoodError(f"Cannot write {note}: {error.strerror}.") from error
    return found["test_error"]


def fit(dataset: Dataset, name: str, seed: int) -> dict[str, Any]:
    from sklearn.model_selection import GridSearchCV
    from sklearn.neural_network import MLPClassifier
    from sklearn.svm import SVC

    if name == "svm":
        model = GridSearchCV(SVC(), SETTINGS[name], cv=3)
    else:
        model = MLPClassifier(**SETTINGS[name], random_state=seed)
    assert dataset.test is not None
    X, test_X = (np.asarray(rows.X, np.float32) for rows in (dataset.train, dataset.test))
    model.fit(X, dataset.train.y)
    return {
        "test_error": float(np.mean(model.predict(test_X) != dataset.test.y)),
        "settings": getattr(model, "best_params_", SETTINGS[name]),
    }
