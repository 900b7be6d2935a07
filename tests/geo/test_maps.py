"""The two commands, and the files that they write."""

import json
import resource
import signal
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
import rioxarray
import xarray as xr
import zarr
from affine import Affine

from bagwood import RandomForestClassifier, load
from bagwood.data.raster.georeference import Georeference
from bagwood.data.schema import Schema
from bagwood.predict import files as predict_files
from bagwood.predict.geotiff.legend import Legend
from bagwood.report.inputs import ReportInputs
from bagwood.report.sections.map import section
from bagwood.store.map_summary import read_map_summary
from bagwood.store.stored import open_run
from tests import support
from tests.geo.scenes import (
    BANDS,
    CLASSES,
    CRS,
    GRID,
    read_raster,
    stripes,
    survey,
    truth,
    write_raster,
)
from tests.support import files_of

pytestmark = pytest.mark.filterwarnings("ignore:Use `@` matmul")
TRAIN = "train scene.tif --labels labels.gpkg --method forest --cluster threads --out run.zarr"
PREDICT = "predict run.zarr scene.tif --out map.tif"


@pytest.fixture(autouse=True)
def _scene(_in_an_empty_folder, monkeypatch):
    """Its top row has no data, and it is mapped in several windows."""
    monkeypatch.setattr(predict_files, "_TASK_ROWS", 60)
    values = stripes()
    values[:, 0] = 0
    write_raster("scene.tif", values, BANDS, nodata=0)


@pytest.fixture
def train(bagwood):
    def run(labels=None, options="--no-report --trees 9"):
        (survey() if labels is None else labels).to_file("labels.gpkg")
        return bagwood(f"{TRAIN} {options}")

    return run


def categories(path="map.tif"):
    return [each.text for each in ElementTree.parse(f"{path}.aux.xml").iter("Category")]


def test_a_map_is_on_the_scenes_grid_with_its_legend(train, bagwood):
    train()
    said = bagwood(f"{PREDICT} --probabilities --margin")
    assert "crop        1     752       7.52  33.3%" in said
    with rasterio.open("map.tif") as file:
        assert (file.crs, file.transform, file.nodata, file.count) == (CRS, GRID, 0, 1)
        assert file.profile["tiled"] and file.profile["compress"] == "deflate"
        assert file.tags(1)["CLASS_3"] == "water" and file.colormap(1)[0][3] == 0
        assert np.argmax(file.colormap(1)[3][:3]) == 2, "water is blue"
        assert (file.read(1)[0] == 0).all() and (file.read(1)[1:] == truth()[1:] + 1).all()
    assert categories() == [None, *CLASSES]
    scene, forest = rioxarray.open_rasterio("scene.tif"), load("run.zarr")
    shares = rioxarray.open_rasterio("map.probabilities.tif")
    assert shares.long_name == CLASSES and np.isnan(shares.rio.nodata)
    np.testing.assert_allclose(shares.transpose("y", "x", ...), forest.predict_proba(scene), 1e-6)
    np.testing.assert_allclose(read_raster("map.margin.tif")[0], forest.predict_margin(scene), 1e-6)


@pytest.mark.parametrize(
    ("classes", "codes", "dtype"),
    [
        ((10, 20, 255), [10, 20, 255, 0], "uint8"),
        ((0, 1), [0, 1, 255], "uint8"),
        ((False, True), [0, 1, 255], "uint8"),
        ((0, 255), [0, 255, 65535], "uint16"),
        ((-1.0, 70_000.0), [-1, 70_000, -(2**31)], "int32"),
        ((0.5, 2**40), [1, 2, 0], "uint8"),
        (tuple(f"c{k:03}" for k in range(300)), [*range(1, 301), 0], "uint16"),
    ],
)
def test_whole_numbers_keep_their_codes_and_no_class_is_no_data(classes, codes, dtype):
    legend = Legend.of(Schema((), "cover", classes))
    assert (legend.codes.tolist(), legend.codes.dtype) == (codes, dtype)
    assert len(np.unique(legend.colours, axis=0)) == len(classes)


@pytest.mark.parametrize("classes", [(0, 7, 311), (-5, 0, 5)])
def test_a_map_holds_the_users_own_codes(train, bagwood, classes):
    train(survey(classes))
    bagwood(PREDICT)
    with rasterio.open("map.tif") as file:
        found = file.read(1, masked=True)
    assert found.mask.sum() == 48 and (found[1:] == np.array(classes)[truth()[1:]]).all()


@pytest.mark.slow
def test_a_regression_has_its_interval_in_further_bands(train, bagwood):
    train(survey().assign(cover=np.arange(12) / 4), "--no-report --trees 40")
    assert "--margin does not apply" in bagwood(f"{PREDICT} --margin", code=1)
    said = bagwood(f"{PREDICT} --interval 0.5 --spread")
    found, scene = rioxarray.open_rasterio("map.tif"), rioxarray.open_rasterio("scene.tif")
    assert found.long_name == ("cover", "spread", "lower", "upper")
    np.testing.assert_allclose(found[0], load("run.zarr").predict(scene), 1e-6)
    bounds = load("run.zarr").predict_interval(scene, 0.5).transpose(..., "y", "x")
    np.testing.assert_allclose(found[2:], bounds, 1e-6)
    assert f"{float(found[0].mean()):.4}"[:4] in said
    ((picture, table),) = section(ReportInputs.of("run.zarr")).blocks
    assert picture.title == "Map of scene.tif" and table.rows[0][:3] == ["cover", "2,256", "22.56"]


def test_nothing_of_an_earlier_map_is_left(train, bagwood):
    train()
    bagwood(f"{PREDICT} --probabilities")
    for name in "map.tif.ovr", "map.tif.aux.xml", "map.probabilities.tif.aux.xml":
        Path(name).write_text("<PAMDataset/>")
    write_raster("map.margin.tif", stripes())  # The user's own.
    assert "Bagwood did not write it" in bagwood(f"{PREDICT} --margin", code=1)
    assert "Removed map.probabilities.tif" in bagwood(PREDICT)
    left = {path.name for path in Path().glob("*map*")}
    assert left == {"map.tif", "map.tif.aux.xml", "map.margin.tif"}
    assert categories() == [None, *CLASSES]


def test_a_failure_changes_no_file(train, bagwood, tmp_path):
    train()
    bagwood(f"{PREDICT} --margin")
    rasterio.shutil.copy("scene.tif", "stack.vrt", driver="VRT")
    Path("link.tif").symlink_to("scene.tif")
    Path("cut.tif").write_bytes(Path(write_raster("cut.tif", stripes())).read_bytes()[:9000])
    before = files_of(tmp_path)
    for line, words in {
        "cut.tif --out map.tif": "cut.tif cannot be read",
        "scene.tif --out scene.tif": "would change the input",
        "scene.tif --out link.tif": "would change the input",
        "stack.vrt --out scene.tif": "would change the input",
        "scene.tif --out run.zarr/map.tif": "would change the input",
        "scene.tif --out map.png": "in .tif, .zarr or .nc",
        "labels.gpkg --out map.csv": "is no table",
    }.items():
        assert words in bagwood(f"predict run.zarr {line}", code=1)
        assert files_of(tmp_path) == before


@pytest.mark.slow
def test_a_full_disk_leaves_the_earlier_map(train, bagwood, tmp_path):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    train()
    bagwood(PREDICT)
    write_raster("noise.tif", np.random.default_rng(0).permuted(stripes(300, 300), axis=2), BANDS)
    before = files_of(tmp_path)
    done = support.bagwood(
        "predict", "run.zarr", "noise.tif", "--out", "map.tif", preexec_fn=small_disk
    )
    assert done.returncode == 1 and "map.tif could not be written" in done.stderr
    assert files_of(tmp_path) == before


@pytest.mark.slow
def test_any_cube_with_a_crs_takes_labels_and_gives_a_geotiff(train, bagwood):
    train()
    bagwood(PREDICT)
    bagwood("predict run.zarr scene.tif --out map.nc")
    written = xr.load_dataset("map.nc", decode_coords="all").prediction
    assert written.rio.crs == CRS and written.rio.transform() == GRID
    assert np.array_equal(written.fillna(-1) + 1, read_raster("map.tif")[0])
    bands = rioxarray.open_rasterio("scene.tif", masked=True).assign_coords(band=list(BANDS))
    bands.drop_attrs(deep=False).to_dataset("band").transpose("x", "y").to_netcdf("cube.nc")
    bagwood("predict run.zarr cube.nc --out again.tif")
    assert Path("again.tif").read_bytes() == Path("map.tif").read_bytes()
    said = bagwood(f"{TRAIN} --no-report --trees 1".replace("scene.tif", "cube.nc") + " --out b")
    assert "192 rows to train on" in said


@pytest.mark.parametrize("out", ["map.zarr", pytest.param("map.nc", marks=pytest.mark.slow)])
@pytest.mark.parametrize("classes", [(0, 1, 2), pytest.param(CLASSES, marks=pytest.mark.slow)])
def test_gdal_reads_a_band_for_each_class_and_the_right_no_data(train, bagwood, out, classes):
    train(survey(classes))
    bagwood(f"predict run.zarr scene.tif --out {out}")
    name = 'ZARR:"map.zarr":/{}' if out == "map.zarr" else "NETCDF:map.nc:{}"
    with rasterio.open(name.format("prediction")) as file:
        found = file.read(1, masked=True)
        assert file.crs == CRS and file.transform == GRID
    assert found.mask.sum() == 48 and (found[1:] == truth()[1:]).all()
    with rasterio.open(name.format("shares")) as file:
        assert file.count == 3 and (file.read().argmax(axis=0)[1:] == truth()[1:]).all()


@pytest.mark.parametrize("gaps", [True, False])
def test_gdal_reads_class_0_in_a_lazy_map_that_was_saved(gaps):
    scene = rioxarray.open_rasterio(write_raster("a.tif", stripes(), nodata=0 if gaps else None))
    answer = RandomForestClassifier(9, random_state=0).fit(scene, survey((0, 1, 2))).predict(scene)
    answer.to_zarr("map.zarr", consolidated=False)
    assert zarr.open_array("map.zarr/prediction").fill_value < 0  # Which GDAL takes for NoData.
    answer.to_netcdf("map.nc")
    answer.to_zarr("old.zarr", consolidated=False, zarr_format=2)
    assert np.array_equal(xr.open_zarr("old.zarr", consolidated=False).prediction, answer)


@pytest.mark.parametrize(
    ("crs", "grid", "shape"),
    [
        ("EPSG:4326", Affine(0.05, 0, 179, 0, -0.05, 70), (600, 40)),
        ("EPSG:3857", Affine(500, 0, 0, 0, -500, 8e6), (300, 200)),
        ("EPSG:2264", Affine(90, 0, 2e6, 0, -90, 7e5), (50, 50)),  # In feet.
    ],
)
def test_areas_are_those_on_the_ground(crs, grid, shape):
    height, width = shape
    placed = Georeference(shape, grid, rasterio.CRS.from_string(crs))
    halves = slice(0, height // 2), slice(height // 2, height)
    areas = [placed.pixel_areas(rows, slice(0, width)) for rows in halves]
    found = sum(np.broadcast_to(each, (height // 2, width)).sum() for each in areas)
    along = np.linspace(0, 1, 200)
    columns = width * np.r_[along, 1 + 0 * along, 1 - along, 0 * along]
    rows = height * np.r_[0 * along, along, 1 + 0 * along, 1 - along]
    to_degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
    outline = to_degrees.transform(grid.c + grid.a * columns, grid.f + grid.e * rows)
    expected, _ = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*outline)
    assert found == pytest.approx(abs(expected), rel=5e-4)


@pytest.mark.slow
def test_the_run_keeps_a_picture_of_its_map_but_a_saved_model_does_not(train, bagwood, tmp_path):
    train()
    write_raster("wide.tif", stripes(7, 2000), BANDS)
    bagwood("predict run.zarr wide.tif --out map.tif")
    summary = read_map_summary(open_run("run.zarr"))
    assert np.array_equal(summary.picture + 1, read_raster("map.tif")[0, ::3, ::3])
    assert (
        summary.areas.tolist() == (100 * np.bincount(read_raster("map.tif").ravel())[1:]).tolist()
    )
    load("run.zarr").save("model.zarr")
    before = files_of(tmp_path / "model.zarr"), files_of(tmp_path / "run.zarr")
    bagwood("predict model.zarr scene.tif --out map.tif")
    bagwood(f"{PREDICT} --no-report")
    assert (files_of(tmp_path / "model.zarr"), files_of(tmp_path / "run.zarr")) == before
    Path("run.zarr/report/map.npz").write_bytes(b"PK\3\4 damaged")
    assert read_map_summary(open_run("run.zarr")) is None


@pytest.mark.slow
def test_gdal_and_the_report_show_the_class_names_as_text(train, bagwood, gdal):
    names = ("<b>a & b</b>", "=forêt", "水")
    said = train(survey(names)[:9], "--trees 20")
    assert "'水' has only one polygon, so it is learned but cannot be scored" in said
    bagwood(PREDICT)
    info, scene = (json.loads(gdal(f"gdalinfo -json {name}")) for name in ("map.tif", "scene.tif"))
    for key in "size", "geoTransform", "coordinateSystem":
        assert info[key] == scene[key]
    (band,) = info["bands"]
    assert band["categories"] == ["", *names] and band["noDataValue"] == 0
    assert band["colorInterpretation"] == "Palette" and band["block"] == [256, 256]
    assert [row["f"][1] for row in info["rat"]["row"]] == list(names)
    page = Path("run.zarr/report/index.html").read_text()
    assert "Map of scene.tif" in page and "7.52" in page and "over whole groups" in page
    assert "“水”, which cannot be scored" in page
    assert "&lt;b&gt;a &amp; b" in page and "<b>a & b" not in page


@pytest.mark.slow
def test_workers_need_neither_the_scene_nor_the_maps_folder(train, bagwood):
    from distributed import Client, LocalCluster

    def blind():
        rasterio.open = None

    train()
    bagwood("predict run.zarr scene.tif --out here.tif")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, **local) as cluster, Client(cluster) as client:
        client.run(blind)
        bagwood(f"{PREDICT} --cluster {cluster.scheduler_address}")
    assert np.array_equal(read_raster("map.tif"), read_raster("here.tif"))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_a_scene_with_no_place_is_mapped_without_a_librarys_warning(train, bagwood):
    train()
    write_raster("photo.tif", stripes(), crs=None, transform=None)
    with warnings.catch_warnings(action="error", category=rasterio.errors.NotGeoreferencedWarning):
        assert "has no CRS" in bagwood("predict run.zarr photo.tif --out map.tif --no-report")
