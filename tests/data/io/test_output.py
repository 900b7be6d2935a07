import csv
import os

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from bagwood.data.io.output import table_writer
from bagwood.data.memory import dataset_from
from bagwood.errors import BagwoodError
from bagwood.predict.bands import find_bands
from bagwood.predict.maps import MapFile
from tests.estimators.tables import scene

TABLE = pa.table({"prediction": ["a, b", 'say "c"', "plain"], "margin": [-0.5, 1e-9, 0.1]})


@pytest.mark.parametrize(
    "name", ["o.csv", "o.TSV", "o.csv.gz", "o.tsv.bz2", "o.csv.zst", "new/o.parquet"]
)
def test_what_is_written_reads_back(tmp_path, name):
    with table_writer(path := tmp_path / name, inputs=[]) as writer:
        writer.write(TABLE[:2])
        writer.write(TABLE[2:])
        assert not path.exists()
    if name.endswith("parquet"):
        assert pyarrow.parquet.read_table(path) == TABLE
    else:
        options = pyarrow.csv.ParseOptions(delimiter="," if "csv" in name else "\t")
        assert pyarrow.csv.read_csv(path, parse_options=options) == TABLE
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("name", ["o.csv.xz", "o.parquet"])
def test_an_interrupted_write_leaves_the_earlier_file(tmp_path, name):
    (path := tmp_path / name).write_text("earlier")
    with pytest.raises(KeyboardInterrupt), table_writer(path, inputs=[]) as writer:
        writer.write(TABLE)
        raise KeyboardInterrupt
    assert path.read_text() == "earlier" and os.listdir(tmp_path) == [name]


@pytest.mark.parametrize(
    ("output", "given"),
    [
        ("in/a.csv", "in/../in/a.csv"),
        ("soft.csv", "in/a.csv"),
        ("in/a.csv", "soft.csv"),
        ("hard.csv", "in/a.csv"),
        ("in/a.csv", "in/*.csv"),
        ("in/a.csv", "in"),
        ("in/new.parquet", "in"),
        ("in/a.csv", "links"),
    ],
)
def test_an_input_is_never_overwritten(tmp_path, monkeypatch, output, given):
    monkeypatch.chdir(tmp_path)
    os.mkdir("in")
    os.mkdir("links")
    (original := tmp_path / "in/a.csv").write_text("x\n1\n")
    os.symlink(original, "soft.csv")
    os.symlink(original, "links/a.parquet")
    os.link(original, "hard.csv")
    with pytest.raises(BagwoodError, match="input"), table_writer(output, inputs=[given]) as writer:
        writer.write(TABLE)
    assert original.read_text() == "x\n1\n" and os.listdir("in") == ["a.csv"]


def test_no_cell_is_a_formula(tmp_path):
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1", "-1\n=2"]
    safe = ["-5", "-1.5e-3", "007", "a=b", "-"]
    cells = pa.array(risky + safe)
    table = pa.table({"=name": cells, "coded": cells.dictionary_encode(), "n": [-1] * len(cells)})
    with table_writer(tmp_path / "o.csv", inputs=[]) as writer:
        writer.write(table)
    with open(tmp_path / "o.csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "coded", "n"]
    assert rows == [[cell, cell, "-1"] for cell in [f"'{cell}" for cell in risky] + safe]


@pytest.mark.parametrize("name", ["o.xlsx", "folder.csv", "file/o.csv"])
def test_an_output_that_cannot_be_written_is_refused_at_once(tmp_path, name):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(BagwoodError, match=name), table_writer(tmp_path / name, inputs=[]):
        pytest.fail("the work started")


@pytest.mark.parametrize("name", ["o.csv", "o.csv.zst", "o.parquet", "map.nc", "map.zarr"])
def test_only_writable_handles_are_synced_as_windows_demands(tmp_path, monkeypatch, name):
    synced = []

    def fsync(handle):
        os.write(handle, b"")  # Fails as Windows' fsync does, if the file is open only to read.
        synced.append(os.fstat(handle).st_size)

    cube = scene()
    schema = dataset_from(cube, cube[0], task="regression").schema
    monkeypatch.setattr(os, "fsync", fsync)
    if name.startswith("map"):
        MapFile(str(tmp_path / name), []).write(
            schema, find_bands(schema, cube), ["prediction"], 99, iter([])
        )
    else:
        with table_writer(tmp_path / name, inputs=[]) as writer:
            writer.write(pa.table({"a": [1]}))
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert files and sorted(synced) == sorted(path.stat().st_size for path in files)
