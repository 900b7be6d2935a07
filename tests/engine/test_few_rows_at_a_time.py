import pickle

import numpy as np
import pytest

from bagwood.predict.model import Model
from tests.support import toy, train


@pytest.mark.parametrize("n_classes, voting", [(3, "soft"), (3, "majority"), (0, "majority")])
def test_a_row_has_the_same_totals_alone_as_among_many(n_classes, voting):
    data = toy(n_classes)
    run, X = train(data, 70, voting=voting, min_samples_leaf=3).run, data.test.X.copy()
    X[::3, 0] = np.nan
    assert run.manifest.layout.block_trees < 70
    expected = Model(run).tally(X).totals
    for model in (Model(run), Model(run, kept_bytes=1)):
        for rows in (slice(0, 1), slice(1, 6), slice(6, 20)):
            np.testing.assert_array_equal(model.tally(X[rows]).totals, expected[rows])
        again = pickle.loads(pickle.dumps(model))
        np.testing.assert_array_equal(again.tally(X[:1]).totals, expected[:1])
