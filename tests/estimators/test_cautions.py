"""Warnings about rows that are answered, but perhaps not as the user means."""

import warnings

import dask.dataframe as dd
import pytest

from bagwood import RandomForestClassifier
from tests.estimators.tables import customers, pixels


def fitted(X, y):
    return RandomForestClassifier(n_estimators=2, random_state=0).fit(X, y)


def warnings_of(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    return [str(found.message) for found in caught if found.category is UserWarning]


@pytest.mark.parametrize("method", ["predict", "predict_proba", "apply"])
def test_names_on_one_side_only(method):
    X, y = pixels()
    named, bare = getattr(fitted(X, y), method), getattr(fitted(X.to_numpy(), y), method)
    assert warnings_of(lambda: named(X.to_numpy())) == [
        "X does not have valid feature names, but RandomForestClassifier was fitted with feature "
        "names"
    ]
    assert warnings_of(lambda: bare(X)) == [
        "X has feature names, but RandomForestClassifier was fitted without feature names"
    ]
    assert not warnings_of(lambda: (named(X), bare(X.to_numpy()), bare(X.to_numpy().tolist())))


@pytest.mark.parametrize("lazy", [False, True])
def test_a_column_of_unseen_levels_is_named_once(lazy):
    X, y = customers()
    forest = fitted(X, y)

    def predict(plan):
        rows = X.assign(plan=plan)
        if lazy:
            return forest.predict(dd.from_pandas(rows, npartitions=4)).compute()
        return forest.predict(rows)

    (message,) = warnings_of(lambda: predict("G"))
    assert all(word in message for word in ("'plan'", "unseen", "'G'", "'gold'"))
    assert not warnings_of(lambda: predict(["G"] * 30 + ["gold"] * 120))
    assert not warnings_of(lambda: predict(None))
