"""Parquet as Spark, Hive and the table formats leave it."""

import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bagwood.data.load import load_dataset
from bagwood.errors import BagwoodError


def part(path, *values):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"x": [value / 2 for value in values], "y": values}), path)


def targets(source):
    return load_dataset(source, target="y", task="regression").train.y.tolist()


@pytest.mark.parametrize("pattern", ["", "*", "**", "**/*.parquet"])
def test_unfinished_tasks_are_not_data(tmp_path, pattern):
    part(tmp_path / "_out/part-0.parquet", 1, 2)
    part(tmp_path / "_out/_temporary/0/task_1/part-0.parquet", 1, 2)
    part(tmp_path / "_out/.spark-staging-1/day=1/part-1.parquet", 9)
    (tmp_path / "_out/_SUCCESS").touch()
    assert targets(tmp_path / "_out" / pattern) == [1, 2]


def test_a_folder_that_a_glob_spells_out_is_read(tmp_path):
    part(tmp_path / "north/_raw/part-0.parquet", 1, 2)
    assert targets(tmp_path / "*/_raw/*.parquet") == [1, 2]


@pytest.mark.parametrize("pattern", ["", "day=*"])
def test_parts_need_no_suffix(tmp_path, pattern):
    part(tmp_path / "day=1/000000_0", 1, 2)
    part(tmp_path / "day=1/000000_0_copy_1", 3)
    part(tmp_path / "day=2/part-0.parquet", 4)
    part(tmp_path / "day=2/part-0.parquet.bak", 4)
    (tmp_path / "day=2/README").write_text("Made up.")
    assert targets(tmp_path / pattern) == [1, 2, 3, 4]


@pytest.mark.parametrize("pattern", ["", "**/*.parquet", "{data}/*.parquet", "{data}"])
@pytest.mark.parametrize(
    ("kind", "log", "data"),
    [
        ("Delta", "_delta_log/00000000000000000000.json", "day=1"),
        ("Hudi", ".hoodie/hoodie.properties", "2024/01/31"),
        ("Iceberg", "metadata/v1.metadata.json", "data/day=1"),
    ],
)
def test_a_table_with_a_log_is_refused(tmp_path, pattern, kind, log, data):
    part(tmp_path / data / "replaced.parquet", 1, 2)
    part(tmp_path / data / "current.parquet", 1, 3)
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).write_text("{}")
    with pytest.raises(BagwoodError, match=f"{kind}.*replaced"):
        targets(tmp_path / pattern.format(data=data))
    assert targets(tmp_path / data / "current.parquet") == [1, 3]


@pytest.mark.parametrize("store_schema", [True, False])
def test_int96_times_of_any_year(tmp_path, store_schema):
    days = [
        datetime.datetime(1, 1, 1),
        datetime.datetime(2024, 1, 31),
        datetime.datetime(9999, 12, 31),
    ]
    table, path = pa.table({"until": days, "y": [1, 2, 3]}), tmp_path / "t.parquet"
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    expected = [(day - datetime.datetime(1970, 1, 1)).days for day in days]
    assert load_dataset(path, target="y").train.X[:, 0].tolist() == expected
