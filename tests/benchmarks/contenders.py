"""Each library behind the same three calls, set to grow the same full-depth trees."""

import importlib
import pickle

import numpy as np

THREADS = 2


class Estimator:
    def __init__(self, module, workload, trees, n_features):
        kind = workload.family + ("Regressor" if workload.regression else "Classifier")
        self.forest = getattr(importlib.import_module(module), kind)(
            n_estimators=trees,
            criterion=workload.criterion,
            max_features=workload.features_per_split(n_features),
            min_samples_split=workload.min_samples_split,
            min_samples_leaf=workload.min_samples_leaf,
            n_jobs=THREADS,
            random_state=0,
        )
        self.fit, self.predict = self.forest.fit, self.forest.predict

    def save(self, folder):
        if hasattr(self.forest, "save"):
            self.forest.save(folder / "run.zarr")
        else:
            with (folder / "forest.pickle").open("wb") as file:
                pickle.dump(self.forest, file, protocol=5)


class Yggdrasil:
    def __init__(self, module, workload, trees, n_features):
        ydf = importlib.import_module(module)
        ydf.verbose(0)
        self.regression = workload.regression
        self.learner = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.REGRESSION if workload.regression else ydf.Task.CLASSIFICATION,
            num_trees=trees,
            max_depth=-1,
            min_examples=workload.min_samples_leaf,
            num_candidate_attributes=workload.features_per_split(n_features),
            compute_oob_performances=False,
            num_threads=THREADS,
        )

    def fit(self, X, y):
        self.forest = self.learner.train({"x": X, "y": y})

    def predict(self, X):
        predict = self.forest.predict if self.regression else self.forest.predict_class
        try:
            answers = predict({"x": X}, num_threads=THREADS)
        except ValueError:  # Its fast engine refuses very large trees.
            answers = predict({"x": X}, num_threads=THREADS, use_slow_engine=True)
        return np.asarray(answers).astype(float if self.regression else int)

    def save(self, folder):
        self.forest.save(str(folder))


CONTENDERS = {
    "Bagwood": (Estimator, "bagwood"),
    "scikit-learn": (Estimator, "sklearn.ensemble"),
    "intelex": (Estimator, "sklearnex.ensemble"),
    "YDF": (Yggdrasil, "ydf"),
}


def is_installed(name):
    return importlib.util.find_spec(CONTENDERS[name][1].partition(".")[0]) is not None


def contender(name, workload, trees, n_features):
    kind, module = CONTENDERS[name]
    return kind(module, workload, trees, n_features)
