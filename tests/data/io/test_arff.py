"""ARFF as Weka, OpenML and KEEL write it."""

import gzip

import numpy as np
import pytest

from bagwood.data.io.formats import arff
from bagwood.data.load import load_dataset
from bagwood.errors import BagwoodError
from tests.data.tables import streamed

PLOTS = r"""% Made-up plots, 100% so
@RELATION	soil plots

@ATTRIBUTE	'depth in cm'	REAL [0, 9]
@attribute worms integer % counted twice
@Attribute region{NA, 'far east', "it's", mW1, MW1, }  % sales regions
@attribute code string
@attribute seen DATE "dd/MM/yyyy 'at' HH:mm"
@attribute crop {01,1}
@DATA
% the first field
1.5,2.5,NA,007,'02/01/1970 at 12:00',01
 ? , 3 , 'far east' , '5%' , ? , 1 % a remark

	-2e3,?,'it\'s',?,'03/01/1970 at 00:00',01
0,0,mW1,7,?,1
0	0 MW1,7,?,1,
0,0,?,7,?,?
"""


def words(dataset, name):
    at = dataset.schema.names.index(name)
    levels = dataset.schema.columns[at].levels
    return [None if np.isnan(code) else levels[int(code)] for code in dataset.train.X[:, at]]


@pytest.mark.parametrize("name", ["plots.arff", "PLOTS.ARFF.GZ", "plots.txt", "plots.dat.gz"])
def test_declared_types_are_taken_as_they_are(tmp_path, name):
    content = PLOTS.replace("\n", "\r\n").encode("utf-8-sig")
    path = tmp_path / name
    path.write_bytes(gzip.compress(content) if name.lower().endswith("gz") else content)
    dataset = load_dataset(path)
    schema, nan = dataset.schema, np.nan
    assert schema.names == ["depth in cm", "worms", "region", "code", "seen"]
    assert schema.labels[dataset.train.y].tolist() == ["01", "1", "01", "1", "1"]
    np.testing.assert_array_equal(
        dataset.train.X[:3, [0, 1, 4]], [[1.5, 2.5, 1.5], [nan, 3, nan], [-2000, nan, 2]]
    )
    assert words(dataset, "region") == ["NA", "far east", "it's", "mW1", "MW1"]
    assert words(dataset, "code") == ["007", "5%", None, "7", "7"]
    np.testing.assert_array_equal(streamed(path, schema)[:5], dataset.train.X)


def test_sparse_rows_leave_out_zeros_and_first_levels(saved, monkeypatch):
    monkeypatch.setattr(arff, "BLOCK_CELLS", 1)
    head = "@relation r\n@attribute class {no,yes}\n@attribute a real\n@attribute b real\n@data\n"
    dataset = load_dataset(saved(head + "{0 yes, 2 4}\n{}\n{1 ?}\nyes,1,2\n" * 100, "s.arff"))
    np.testing.assert_array_equal(dataset.train.X, [[0, 4], [0, 0], [np.nan, 0], [1, 2]] * 100)
    assert dataset.schema.labels[dataset.train.y].tolist() == ["yes", "no", "no", "yes"] * 100


def test_a_numeric_class_is_a_quantity(saved):
    head = "@relation r\n@attribute day date\n@attribute class numeric\n@data\n"
    path = saved(head + "1970-01-02T06:00:00,1\n1650-01-01T00:00:00,2\n" * 5, "r.arff")
    dataset = load_dataset(path)
    assert not dataset.schema.classes
    assert dataset.train.X[:2, 0].tolist() == [1.25, np.datetime64("1650-01-01").astype(int)]
    assert load_dataset(path, task="classification").schema.classes == (1, 2)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0,0,mW1", "0,0,west", "line 16 has a value that its attribute does not declare"),
        ("0,0,mW1", "0,deep,mW1", "line 16 has a word"),
        ("0,0,mW1", "0,mW1", "line 16 does not have one value"),
        ("mW1,7,?,1", "mW1,7,?,1,{5}", "line 16 .* weight"),
        ("03/01/1970", "30/02/1970", "line 15, column 'seen'"),
        ("code string", "code relational", "line 7: the type of 'code'"),
        ("{01,1}", "{" + "a," * 60 + "b c}", "line 9: .*quotes around spaces"),
    ],
)
def test_a_bad_line_is_named(saved, old, new, message):
    with pytest.raises(BagwoodError, match=message):
        load_dataset(saved(PLOTS.replace(old, new), "plots.arff"))
