"""What every format promises, and what is particular to each but text."""

import shutil

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
import zarr

from bagwood.data.io.formats import FORMATS, excel
from bagwood.data.io.opening import open_cube
from bagwood.data.load import load_dataset
from bagwood.errors import BagwoodError
from tests.data.tables import assert_is_survey, gathered, streamed, survey

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata", "ignore:The data type")


def as_arrays(frame):
    return frame.fillna({"soil": ""}).astype({"soil": object, "crop": object}).to_xarray()


def write_arff(frame, path):
    kinds = {"taken": "date yyyy-MM-dd", "soil": "string", "crop": "{maïs,wheat}"}
    head = "".join(f"@attribute {name} {kinds.get(name, 'numeric')}\n" for name in frame)
    rows = frame.to_csv(index=False, header=False, na_rep="?")
    path.write_text(f"@relation survey\n{head}@data\n{rows}", "utf-8")


ONLY_NUMBERS = ("LIBSVM", "GeoTIFF")
WRITERS = {
    "text": lambda frame, path: frame.to_csv(path, index=False),
    "ARFF": write_arff,
    "Parquet": lambda frame, path: frame.to_parquet(path),
    "Excel": lambda frame, path: frame.to_excel(path, index=False),
    "zarr": lambda frame, path: as_arrays(frame).to_zarr(path),
    "NetCDF": lambda frame, path: as_arrays(frame).to_netcdf(path, engine="h5netcdf"),
}


@pytest.fixture(params=[kind for kind in FORMATS if kind not in ONLY_NUMBERS])
def write(request, served):
    def write(frame, stem="survey"):
        path = served[0] / f"{stem}{FORMATS[request.param].suffixes[0]}"
        WRITERS[request.param](frame, path)
        return path

    return write


def test_gives_the_same_numbers_by_path_by_url_and_under_any_name(write, served):
    path = write(survey())
    assert_is_survey(load_dataset(path, target="CROP"))
    secret = "" if path.is_dir() else "?token=secret"
    by_url = load_dataset(f"{served[1]}/{path.name}{secret}", target="crop")
    assert_is_survey(by_url)
    assert by_url.name == path.name and "secret" not in str(by_url.notes)
    assert open_cube(str(path)) is None
    assert_is_survey(load_dataset(path.rename(path.with_name("my data [2]")), target="crop"))


def test_new_rows_are_matched_by_name(write):
    dataset = load_dataset(write(survey()), target="crop")
    frame = survey()[["worms", "crop", "taken", "soil", "depth"]]
    np.testing.assert_array_equal(streamed(write(frame, "new"), dataset.schema), dataset.train.X)
    with pytest.raises(BagwoodError, match=r"lacks 1 column.*'worms'"):
        streamed(write(frame.drop(columns="worms"), "short"), dataset.schema)


def test_a_damaged_file_is_one_line(write):
    path = write(survey())
    file = path / "zarr.json" if path.is_dir() else path
    file.write_bytes(file.read_bytes()[:55])
    with pytest.raises(BagwoodError, match=path.name) as caught:
        load_dataset(path, target="crop")
    assert "\n" not in str(caught.value)


def test_what_is_not_there_is_named(tmp_path, served):
    with pytest.raises(BagwoodError, match=r"no file or data set.*absent\.csv"):
        load_dataset(tmp_path / "absent.csv")
    with pytest.raises(BagwoodError, match="holds no Parquet"):
        load_dataset(served[0])
    with pytest.raises(BagwoodError, match="HTTP 404") as caught:
        load_dataset(served[1].replace("//", "//user:secret@") + "/absent.csv?key=secret")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("source", ["parts", "parts/*.parquet", "parts/*.csv"])
def test_several_files_are_one_table(tmp_path, source):
    (folder := tmp_path / "parts").mkdir()
    (folder / "_SUCCESS").touch()
    first, second = survey()[:15], survey()[15:].iloc[:, ::-1].astype({"worms": float})
    for name, frame in {"b": second, "a": first}.items():
        frame.reset_index(drop=True).to_parquet(folder / f"{name}.parquet")
        frame.to_csv(folder / f"{name}.csv", index=False)
    assert_is_survey(dataset := load_dataset(tmp_path / source, target="crop"))
    np.testing.assert_array_equal(streamed(tmp_path / source, dataset.schema), dataset.train.X)
    first.drop(columns="soil").to_parquet(folder / "c.parquet")
    with pytest.raises(BagwoodError, match="differ in the columns 'soil'"):
        load_dataset(folder, target="crop")


def test_folder_names_are_columns(tmp_path):
    survey().to_parquet(tmp_path / "parts", partition_cols=["crop"], index=False)
    dataset = load_dataset(tmp_path / "parts", target="crop")
    assert_is_survey(dataset, survey().sort_values("crop", kind="stable"))


def test_parquet_types(tmp_path):
    from pyarrow import parquet

    table = pa.table(
        {
            "price": pa.array(["1.10", None]).cast(pa.decimal128(5, 2)),
            "wait": pa.array([1500, 0], pa.duration("ms")),
            "day": pa.array([3, 4], pa.int32()).cast(pa.date32()),
            "flag": [True, False],
            "tags": [[1], [2]],
            "class": [True, False],
        }
    )
    parquet.write_table(table, path := tmp_path / "t.parquet")
    with pytest.raises(BagwoodError, match="'tags' holds list"):
        load_dataset(path)
    dataset = load_dataset(path, drop=["tags"])
    np.testing.assert_array_equal(dataset.train.X, [[1.1, 1.5, 3, 1], [np.nan, 0, 4, 0]])
    assert dataset.schema.labels.tolist() == [False, True]


def test_a_workbooks_table_is_found(tmp_path):
    frame = survey()
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Read me": ["Made in spring"]}).to_excel(book, sheet_name="Notes")
        frame.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)
        book.sheets["Data"]["B2"] = "Soil survey"
        frame = frame[:30].astype({"depth": object})
        frame.loc[5, "depth"] = "deep"
        frame.to_excel(book, sheet_name="Draft", index=False, startrow=1)
    assert_is_survey(load_dataset(path, target="crop"))
    with pytest.raises(BagwoodError, match="row 8, column 'depth': 'deep'"):
        load_dataset(path, target="crop", sheet="draft")


def workbook(path, rows, **far):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, value in far.items():
        book.active[place] = value
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("text", "value"),
    [("12,5", 12.5), ("-1.234,5", -1234.5), ("1,234.5", 1234.5), ("0,125", 0.125), ("2.5", 2.5)],
)
def test_a_number_that_was_typed_as_text(tmp_path, text, value):
    typed = [81.56, 1.234, 7, 1e-7]
    rows = [["x", "class"], [text, "a"], ["n/a", "a"], *([number, "b"] for number in typed)]
    dataset = load_dataset(path := workbook(tmp_path / "book.xlsx", rows))
    np.testing.assert_array_equal(dataset.train.X[:, 0], [value, np.nan, *typed])
    np.testing.assert_array_equal(streamed(path, dataset.schema), dataset.train.X)


def test_typed_numbers_do_not_settle_an_ambiguous_text(tmp_path):
    rows = [["x", "class"], ["1,234", "a"], [81.56, "b"], [-0.001, "a"], [300, "b"]]
    with pytest.raises(BagwoodError, match=r"row 2.*--decimal"):
        load_dataset(path := workbook(tmp_path / "book.xlsx", rows))
    for mark, value in (("comma", 1.234), ("point", 1234)):
        assert load_dataset(path, decimal=mark).train.X[:, 0].tolist() == [
            value,
            81.56,
            -0.001,
            300,
        ]


@pytest.mark.parametrize("corner", ["XFD1048576", "XFD400", "F1048576"])
def test_a_cell_in_a_far_corner_is_refused(tmp_path, monkeypatch, corner):
    path = workbook(tmp_path / "book.xlsx", [["x", "class"], [1, "a"], [2, "b"]], **{corner: 1})
    monkeypatch.delattr(excel, "CalamineWorkbook")  # Refused before the memory is taken.
    for sheet in (None, "sheet"):
        with pytest.raises(BagwoodError, match="stray cell"):
            load_dataset(path, sheet=sheet)


@pytest.mark.parametrize(("state", "sheet"), [("hidden", None), ("visible", "Sheet1")])
def test_a_far_cell_of_a_sheet_that_is_not_read_is_harmless(tmp_path, state, sheet):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        survey().to_excel(book, index=False)
        draft = book.book.create_sheet("Draft")
        draft["A1"], draft["XFD1048576"], draft.sheet_state = 1, 1, state
    assert_is_survey(load_dataset(path, target="crop", sheet=sheet))


def test_a_far_cell_with_only_a_style_is_harmless(tmp_path):
    survey().to_excel(path := tmp_path / "book.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    book.active["XFD1048576"].number_format = "0.00"
    book.save(path)
    assert_is_survey(load_dataset(path, target="crop"))


def test_the_largest_sheet_is_the_one_with_most_values(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Read me": ["Made in spring"]}).to_excel(book, sheet_name="Notes")
        book.sheets["Notes"]["Z900"] = "The end"
        survey().to_excel(book, sheet_name="Data", index=False)
    assert_is_survey(load_dataset(path, target="crop"))


def test_bare_zarr_arrays(tmp_path):
    X, y = np.arange(60, dtype=np.int8).reshape(20, 3), np.arange(20) % 2
    group = zarr.open_group(tmp_path / "group.zarr", mode="w-")
    group.create_array("X", data=X)
    group.create_array("y", data=y)
    zarr.create_array(tmp_path / "one.zarr", data=np.column_stack([y.astype(np.int8), X]))
    for name in ("group.zarr", "one.zarr"):
        dataset = load_dataset(tmp_path / name)
        assert dataset.train.X.dtype == np.int8 and not dataset.schema.named
        assert (dataset.train.X == X).all() and (dataset.train.y == y).all()
        assert (streamed(tmp_path / name, dataset.schema) == X).all()
    shutil.rmtree(tmp_path / "group.zarr" / "y")
    assert (streamed(tmp_path / "group.zarr", dataset.schema) == X).all()


@pytest.mark.parametrize("kind", ["zarr", "h5netcdf", "scipy"])
def test_a_packed_cube_with_a_label_map(tmp_path, kind):
    rng = np.random.default_rng(0)
    bands = rng.integers(0, 10_000, (2, 5, 6)) / 10_000
    bands[0, 1, 1] = np.nan
    cover = rng.integers(1, 4, (6, 5)).astype(float)
    cover[2] = np.nan
    cube = xr.Dataset(
        {"light": (("band", "y", "x"), bands), "cover": (("x", "y"), cover), "crs": 0},
        {"band": ["red", "nir"], "x": np.arange(6) * 30.0},
    )
    cube["light"].encoding = {"dtype": "int16", "scale_factor": 1e-4, "_FillValue": -1}
    cube["cover"].encoding = {"dtype": "int16", "_FillValue": 0}
    path = tmp_path / ("cube.zarr" if kind == "zarr" else "cube.nc")
    cube.to_zarr(path) if kind == "zarr" else cube.to_netcdf(path, engine=kind)
    labelled = ~np.isnan(cover.T.ravel())
    pixels = open_cube(str(path))["light"].values.reshape(2, -1).T
    np.testing.assert_allclose(pixels, bands.reshape(2, -1).T)
    for options in ({}, {"gather_bytes": 0, "chunk_bytes": 100}):
        dataset = load_dataset(path, target="cover", **options)
        assert (dataset.schema.names, dataset.schema.classes) == (["red", "nir"], (1, 2, 3))
        np.testing.assert_array_equal(gathered(dataset.train.X), pixels[labelled])
        assert (dataset.train.y + 1 == cover.T.ravel()[labelled]).all()
