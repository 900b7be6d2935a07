"""Which pixels polygons, points and label rasters mark, and how they are grouped."""

import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine

from bagwood import BagwoodError
from bagwood.data.load import load_dataset
from tests.geo.scenes import (
    CRS,
    GRID,
    LEFT,
    TOP,
    box,
    features,
    numbered,
    point,
    read_raster,
    survey,
    write_raster,
    xy,
)

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")


@pytest.fixture(autouse=True)
def _scene(_in_an_empty_folder):
    write_raster("scene.tif", numbered())


def loaded(labels, name="labels.gpkg", scene="scene.tif", **options):
    if not isinstance(labels, str):
        Path(name).unlink(missing_ok=True)
        labels.to_file(name)
    path = labels if isinstance(labels, str) else name
    return load_dataset(scene, labels=path, **{"target": "cover", **options})


def painted(dataset, rows=None):
    """The label of each pixel that is trained on, by its place."""
    rows = rows or dataset.train
    labels = dataset.schema.labels[rows.y] if dataset.schema.classes else rows.y
    found = dict(zip(rows.X[:, 0].astype(int).tolist(), labels.tolist(), strict=True))
    assert len(found) == len(labels), "a pixel is there twice"
    return found


def by_centres(frame):
    """Brute force: the pixels whose centres lie in each polygon."""
    x, y = xy(*np.meshgrid(np.arange(48) + 0.5, np.arange(48) + 0.5))
    shapes = zip(frame.cover, frame.geometry, strict=True)
    return {p: k for k, g in shapes for p in np.flatnonzero(shapely.contains_xy(g, x, y)).tolist()}


def notes(dataset):
    return "\n".join(dataset.notes)


def blobs():
    """Ragged shapes, some with holes and some over the scene's edge."""
    random = np.random.default_rng(0)
    centres = [point(x, y) for x in range(0, 50, 12) for y in range(0, 50, 12)]
    shapes = [
        c.buffer(random.uniform(25, 55), 2) - c.buffer(random.uniform(0, 19)) for c in centres
    ]
    return features(*zip(random.integers(1, 4, len(shapes)), shapes, strict=True))


@pytest.mark.parametrize(
    ("name", "crs"),
    [
        ("a.gpkg", CRS),
        ("a.geojson", "EPSG:4326"),
        ("a.shp", "EPSG:3035"),
        ("a.gpkg", "+proj=tmerc +lon_0=15 +k=0.9996 +x_0=500000 +datum=WGS84"),
    ],
)
def test_any_format_and_crs_marks_the_same_pixels(name, crs):
    dataset = loaded(blobs().to_crs(crs), name)
    assert painted(dataset) == by_centres(blobs())
    assert dataset.train.groups.max() + 1 == 25


@pytest.mark.slow
@pytest.mark.parametrize("grid", [GRID, Affine(9, 2, LEFT, 2, -9, TOP)], ids=["north up", "turned"])
def test_the_pixels_are_those_that_gdal_rasterize_marks(gdal, grid):
    bowtie = shapely.Polygon([xy(3, 3), xy(9, 9.2), xy(9, 3), xy(3, 9.2)])
    odd = features(
        (1, bowtie),
        (2, box(12.5, 2.5, 16.5, 6.5)),  # Edges through the centres of pixels.
        (3, box(12.5, 6.5, 16.5, 9.5)),
        (1, shapely.MultiPolygon([box(20, 2, 23, 5), box(40, 40, 60, 44)])),
        (2, shapely.MultiPoint([xy(30.2, 30.9), xy(33, 20)])),
        (3, shapely.LineString([xy(2.2, 20.3), xy(17.1, 31.8)])),
    )
    write_raster("scene.tif", numbered(), transform=grid)
    for frame in odd, blobs(), blobs().to_crs("EPSG:4326"):
        dataset = loaded(frame)
        write_raster("marked.tif", np.zeros((48, 48), "uint8"), transform=grid)
        gdal("gdal_rasterize -a cover labels.gpkg marked.tif")
        marked = read_raster("marked.tif").ravel()
        assert painted(dataset) == {p: marked[p] for p in np.flatnonzero(marked).tolist()}


@pytest.mark.slow
def test_the_landsat_pixels_are_those_that_gdal_rasterize_marks(gdal, data_folder):
    scene, polygons = (str(data_folder / "landsat" / n) for n in ("scene.tif", "polygons.gpkg"))
    with rasterio.open(scene) as file:
        bands, grid = file.read(masked=True), {"crs": file.crs, "transform": file.transform}
    write_raster("marked.tif", np.zeros(bands.shape[1:], "uint8"), **grid)
    gdal(f"gdal_rasterize -burn 1 {polygons} marked.tif")
    wanted = (read_raster("marked.tif")[0] == 1) & ~bands.mask.all(axis=0)
    dataset = loaded(polygons, scene=scene)
    np.testing.assert_array_equal(dataset.train.X, bands.filled(np.nan)[:, wanted].T)
    assert "'agriculture' has only one polygon" in notes(dataset)


def test_what_marks_nothing_is_left_out_and_named():
    useless = [
        (None, box(5, 2, 9, 6)),
        (" ", box(0, 0, 2, 2)),
        ("crop", None),
        ("crop", shapely.Polygon()),
        ("snow", box(60, 60, 70, 70)),
        ("crop", box(0.1, 0.1, 0.3, 0.3)),
    ]
    dataset = loaded(features(*useless, *survey().itertuples(index=False)))
    assert painted(dataset) == by_centres(survey())
    for words in (
        "2 features with no 'cover': 1, 2",
        "2 features with no geometry: 3, 4",
        "1 feature outside the scene: 5",
        "1 feature too small to cover the centre of a pixel: 6",
        "No pixel has the label 'snow'",
    ):
        assert words in notes(dataset)


def test_a_class_that_lies_on_no_data_is_named():
    values = numbered()
    values[:, 32:] = -1
    dataset = loaded(survey(), scene=write_raster("cut.tif", values, nodata=-1))
    assert dataset.schema.classes == ("crop", "forest")
    assert "64 labelled pixels with no data" in notes(dataset) and "of 'water'" in notes(dataset)


def test_polygons_that_overlap_and_agree_are_one_group():
    chain = [("a", box(x, 0, x + 4, 4)) for x in (0, 3, 6)]
    others = ("a ", box(0, 3, 2, 8)), ("a", box(10, 0, 12, 4)), ("b", box(20, 0, 22, 4))
    dataset = loaded(frame := features(*chain, *others))
    assert painted(dataset).keys() == by_centres(frame).keys()
    assert dataset.schema.classes == ("a", "b")
    assert sorted(np.bincount(dataset.train.groups)) == [8, 8, 48]


def test_polygons_that_overlap_and_disagree_are_refused():
    frame = features(("a", box(0, 0, 4, 4)), ("a", box(9, 9, 12, 12)), ("b", box(2, 3, 6, 6)))
    with pytest.raises(BagwoodError, match=r"disagree on 2 pixels: 1 \('a'\) and 3 \('b'\)"):
        loaded(frame)
    neighbours = features(("a", box(0, 0, 4, 2.5)), ("b", box(0, 2.5, 4, 5)))
    assert len(painted(loaded(neighbours))) == 20


def test_a_feature_of_several_parts_is_one_group_unless_it_is_its_whole_class():
    pair = shapely.MultiPolygon([box(0, 0, 2, 2), box(9, 0, 11, 2)])
    frame = features(("a", pair), ("a", box(0, 9, 1, 10)), ("b", survey().union_all()))
    assert sorted(np.bincount(loaded(frame).train.groups)) == [1, 8] + [16] * 12


def test_points_in_one_pixel_are_one_row():
    heights = features((1.5, point(1.2, 0.2)), (2.5, point(1.7, 0.9)), (7.25, point(3.5, 2.5)))
    assert painted(loaded(heights)) == {1: 2.0, 99: 7.25}
    assert painted(loaded(heights.assign(cover=["a", "a", "b"]))) == {1: "a", 99: "b"}
    with pytest.raises(BagwoodError, match="disagree on 1 pixel"):
        loaded(heights.assign(cover=["a", "b", "b"]))


@pytest.mark.slow
def test_many_codes_are_classes_and_measurements_are_not():
    squares = [box(x, y, x + 2, y + 2) for x in range(0, 48, 2) for y in range(0, 48, 2)]
    codes = features(*zip(111 + np.arange(576) // 2 * 3, squares, strict=True))
    assert loaded(codes).schema.n_classes == 288
    assert loaded(codes, task="regression").schema.task == "regression"
    assert loaded(codes.assign(cover=np.arange(576) ** 2)).schema.task == "regression"


def test_fields_give_groups_and_weights():
    frame = survey().assign(farm=[None, None, *"aaaabbbbcc"], sure=np.arange(1.0, 13))
    rows = loaded(frame, group="farm", weight="sure").train
    assert sorted(np.bincount(rows.groups)) == [16, 16, 32, 64, 64]
    weights = by_centres(frame.assign(cover=frame.sure))
    assert rows.weights.tolist() == [weights[place] for place in rows.X[:, 0]]


@pytest.mark.parametrize("size", ["24px", "240m", "0.24 km"])
def test_blocks_hold_whole_polygons(size):
    dataset = loaded(survey(), blocks=size)  # The middle stripe's squares lie across a border.
    assert sorted(np.bincount(dataset.train.groups)) == [32, 32, 64, 64]


def test_the_layer_is_the_one_with_the_target_or_is_asked_for():
    features(("x", box(0, 0, 48, 48))).rename(columns={"cover": "name"}).to_file(
        "a.gpkg", layer="aoi"
    )
    survey().to_file("a.gpkg", layer="june")
    assert painted(loaded("a.gpkg")) == by_centres(survey())
    blobs().to_file("a.gpkg", layer="july")
    with pytest.raises(BagwoodError, match=r"'aoi', 'june', 'july'.*--layer"):
        loaded("a.gpkg")
    assert painted(loaded("a.gpkg", layer="July")) == by_centres(blobs())


def test_test_labels_never_share_a_pixel_with_training():
    features(("crop", box(5, 4, 9, 8)), ("water", box(40, 8, 42, 9))).to_file("test.geojson")
    dataset = loaded(survey(), test="test.geojson")
    fresh = features(("crop", box(5, 6, 9, 8)), ("water", box(40, 8, 42, 9)))
    assert painted(dataset, dataset.test) == by_centres(fresh)
    assert "8 test pixels that training has too" in notes(dataset)


def codes_raster(gap=0):
    values = np.full(48 * 48, gap, "uint8")
    marked = by_centres(survey((1, 2, 7)))
    values[list(marked)] = list(marked.values())
    return values.reshape(48, 48), marked


def test_a_label_rasters_patches_are_its_groups():
    values, marked = codes_raster(255)
    dataset = loaded(write_raster("labels.tif", values, nodata=255))
    assert painted(dataset) == marked and dataset.schema.classes == (1, 2, 7)
    assert np.bincount(dataset.train.groups).tolist() == [16] * 12
    edges = np.full((48, 48), 255, "uint8")
    edges[:2, 0], edges[:2, -1], edges[2, 1] = 0, 0, 0
    edges[9, 9] = 1
    groups = loaded(write_raster("edges.tif", edges, nodata=255)).train.groups
    assert sorted(np.bincount(groups)) == [1, 2, 3]


def test_a_label_raster_that_declares_no_gaps_is_asked_about():
    values, marked = codes_raster()
    write_raster("labels.tif", values)
    with pytest.raises(BagwoodError, match=r"92% of it is 0.*--unlabelled 0"):
        loaded("labels.tif")
    assert painted(loaded("labels.tif", unlabelled="0")) == marked
    assert loaded("labels.tif", unlabelled="none").schema.classes == (0, 1, 2, 7)


@pytest.mark.parametrize("nodata", [0, None])
def test_a_label_raster_on_another_grid_is_resampled(nodata):
    values, marked = codes_raster()
    finer = values[1:45, 3:].repeat(2, 0).repeat(2, 1)
    shifted = pyproj.CRS("+proj=tmerc +lon_0=15 +k=0.9996 +x_0=0 +datum=WGS84").to_wkt()
    grid = Affine(5, 0, 30, 0, -5, TOP - 10)
    write_raster("labels.tif", finer, transform=grid, crs=shifted, nodata=nodata)
    dataset = loaded("labels.tif", unlabelled=None if nodata == 0 else "0")
    assert painted(dataset) == marked and "another grid" in notes(dataset)


def test_a_raster_of_quantities_is_unpacked_and_grouped_in_blocks():
    heights = np.random.default_rng(0).integers(0, 999, (48, 48)).astype("int16")
    dataset = loaded(write_raster("heights.tif", heights, scales=[0.25]))
    assert list(painted(dataset).values()) == (heights.ravel() / 4).tolist()
    assert np.median(np.bincount(dataset.train.groups)) == 25


def test_the_labels_are_never_learned_from():
    values, marked = codes_raster()
    write_raster("both.tif", np.stack([values, numbered()]), ("cover", "place"), nodata=0)
    dataset = loaded("both.tif", scene="both.tif")
    assert dataset.schema.names == ["place"] and painted(dataset) == marked
    Path("both.tif").unlink()
    write_raster("labels.tif", values, nodata=0)
    assert loaded("labels.tif", scene="*.tif").train.X.shape[1] == 1


def far_away():
    return survey().set_geometry(survey().translate(9000))


@pytest.mark.parametrize(
    ("labels", "options", "words"),
    [
        (far_away, {}, "lie outside scene.tif. The scene covers x 500000 to 500480"),
        (lambda: survey().set_crs(4326, allow_override=True), {}, "lie outside.*'WGS 84'"),
        (lambda: survey().set_crs(None, allow_override=True), {}, "labels.gpkg has no CRS"),
        (lambda: survey().set_crs(None, allow_override=True), {"name": "a.shp"}, r"no CRS.*\.prj"),
        (lambda: survey()[:0], {}, "no features"),
        (lambda: survey().assign(cover=None), {}, "No feature of"),
        (lambda: survey()[:4], {}, "'crop' in every row"),
        (lambda: features(("a", box(0, 0, 0.2, 0.2))), {}, "covers the centre"),
        (survey, {"target": "covr"}, "Did you mean 'cover'"),
        (lambda: survey().assign(by="x"), {"target": None}, "--target.*'cover', 'by'"),
        (survey, {"blocks": "500"}, "with a unit"),
        (survey, {"unlabelled": "0"}, "for a raster"),
        (lambda: "absent.gpkg", {}, "no file"),
        (lambda: Path("a.gpkg").write_text("no") and "a.gpkg", {}, "cannot be read as polygons"),
        (lambda: survey().to_csv("a.csv", columns=["cover"]) or "a.csv", {}, "no geometries"),
        (
            lambda: write_raster("a.tif", numbered(), transform=Affine(10, 0, 0, 0, -10, TOP)),
            {},
            "outside the scene",
        ),
        (lambda: write_raster("a.tif", numbered(9, 9), crs=None), {}, "it has no CRS"),
    ],
)
def test_bad_labels_are_refused_with_the_cause(labels, options, words):
    with pytest.raises(BagwoodError, match=words):
        loaded(labels(), **options)


def test_bad_scenes_are_refused_with_the_cause():
    with pytest.raises(BagwoodError, match=r"bare\.tif has no CRS"):
        loaded(survey(), scene=write_raster("bare.tif", numbered(), crs=None))
    for data in "scene.tif", "labels.gpkg", ["scene.tif", "scene.tif"]:
        with pytest.raises(BagwoodError, match=r"--labels polygons\.gpkg"):
            load_dataset(data, target="cover")
    gpd.read_file("labels.gpkg").to_csv("table.csv")
    with pytest.raises(BagwoodError, match="is a table"):
        loaded("labels.gpkg", scene="table.csv")
    with pytest.raises(BagwoodError, match="--blocks needs --labels"):
        load_dataset("table.csv", blocks="2km")
    with pytest.raises(BagwoodError, match="one pattern in quotes"):
        load_dataset(["table.csv", "table.csv"])


@pytest.mark.parametrize("module", ["rasterio", "pyogrio"])
def test_without_its_libraries_the_extra_is_named(monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(BagwoodError, match=r"pip install 'bagwood\[geo\]'"):
        loaded("labels.gpkg")


def test_spellings_of_one_class_may_overlap():
    others = ("crop", box(0, 0, 4, 4)), ("water", box(20, 0, 24, 4))
    dataset = loaded(features(*others, (" Crop", box(2, 2, 5, 5))))
    assert dataset.schema.classes == ("crop", "water")
    assert len(set(dataset.train.groups)) == 2


@pytest.mark.parametrize("codes", [["1.1", "1.10", "2.1"], [str(111 + 3 * k) for k in range(24)]])
def test_codes_in_a_field_of_text_are_classes(codes):
    squares = ((code, box(k, 0, k + 1, 4)) for k, code in enumerate(codes * 2))
    assert list(map(str, loaded(features(*squares)).schema.classes)) == codes


def test_measurements_in_a_field_of_text_are_not():
    dataset = loaded(features(*((f"{k}.5", point(k + 0.5, 0.5)) for k in range(9))))
    assert dataset.schema.task == "regression"


@pytest.mark.parametrize("name", ["values", "band", "pixel"])
def test_the_field_may_have_any_name(name):
    dataset = loaded(survey().rename(columns={"cover": name}), target=name)
    assert dataset.schema.target == name
    assert painted(dataset) == by_centres(survey())


def test_a_bad_weight_is_named_by_its_feature():
    with pytest.raises(BagwoodError, match=r"labels\.gpkg, feature 12, field 'trust'"):
        loaded(survey().assign(trust=[1] * 11 + [None]), weight="trust")


def test_a_vrt_that_holds_the_labels_is_refused(gdal):
    write_raster("cover.tif", numbered() // 600 + 1)
    gdal("gdalbuildvrt -separate all.vrt scene.tif cover.tif")
    with pytest.raises(BagwoodError, match=r"takes bands from cover\.tif"):
        loaded("cover.tif", scene="all.vrt")


def test_bands_beside_the_labels_are_never_dropped_silently():
    write_raster("stack.tif", np.stack([numbered(), numbered() // 600 + 1]), ("red", "cover"))
    with pytest.raises(BagwoodError, match="has bands beside its labels"):
        loaded("stack.tif", scene=["stack.tif", "scene.tif"])


def test_no_data_that_was_rounded_is_not_learned_from():
    values, lost = numbered().astype("float32"), min(by_centres(survey()))
    values.flat[lost] = np.finfo("float32").min
    write_raster("scene.tif", values, nodata=-3.40282306073709653e38)
    assert set(painted(loaded(survey()))) == set(by_centres(survey())) - {lost}


def test_only_the_blocks_that_are_used_are_announced():
    write_raster("height.tif", (numbered() / 7).astype("float32"))
    said = notes(loaded("height.tif", blocks="16px"))
    assert said.count("Each block") == 1 and "16 x 16" in said
