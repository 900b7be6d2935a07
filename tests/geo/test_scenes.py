"""How a scene's files are read, and how its bands are matched to a model's."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine

from bagwood import BagwoodError
from bagwood.data.io import location
from bagwood.data.io.opening import open_cube
from bagwood.data.load import load_dataset
from bagwood.data.raster.cf import decoded
from bagwood.data.raster.descriptions import names_in_files
from bagwood.predict.bands import find_bands
from tests.data.conftest import serve, served  # noqa: F401
from tests.geo.scenes import BANDS, LEFT, TOP, box, features, stripes, survey, write_raster

TILED = {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "deflate"}


def values_of(data):
    return decoded(open_cube(data)["values"]).values


def trained(data, labels=None, **options):
    (survey() if labels is None else labels).to_file("labels.geojson")
    return load_dataset(data, labels="labels.geojson", **options)


def as_the_model_sees(schema, data):
    bands = find_bands(schema, open_cube(data, schema.names))
    return np.moveaxis(bands.layers[0].compute()[..., bands.to_columns.order], -1, 0), bands.guess


def test_scale_offset_no_data_and_masks_are_honoured():
    stored, mask = stripes(), np.ones((48, 48), bool)
    stored[0, 0, 0] = stored[:, 3, 6] = 9999
    mask[4] = False
    plain = np.where(stored == 9999, np.nan, stored)
    write_raster("alike.tif", stored, nodata=9999, scales=[0.5] * 3, offsets=[-1] * 3)
    np.testing.assert_array_equal(values_of("alike.tif"), plain / 2 - 1)
    write_raster("each.tif", stored, mask=mask, nodata=9999, scales=[1, 2, 4], offsets=[0, 0, 7])
    expected = np.where(mask, plain * np.c_[[1, 2, 4]][..., None], np.nan)
    expected[2] += 7
    np.testing.assert_array_equal(values_of("each.tif"), expected)
    rows = trained("each.tif").train.X
    assert len(rows) == 192 - 12 - 1 and (rows[0] == expected[:, 2, 5]).all()


def test_an_alpha_band_is_the_mask_unless_it_is_described():
    stored = np.full((4, 48, 48), 255, "uint8")
    stored[3, :9] = 0
    write_raster("rgba.tif", stored)
    assert np.array_equal(np.isnan(values_of("rgba.tif")), np.tile(stored[3] == 0, (3, 1, 1)))
    assert "marked as alpha" in str(trained("rgba.tif").notes)
    write_raster("rgbn.tif", stored, ("red", "green", "blue", "nir"))
    np.testing.assert_array_equal(values_of("rgbn.tif"), stored)


def test_files_of_different_types_keep_their_own_no_data():
    heights = np.full((48, 48), 0.25, "float32")
    heights[0] = -9999
    write_raster("dem.tif", heights, nodata=-9999)
    write_raster("red.tif", np.eye(48, dtype="uint8"), nodata=0)
    dem, red = values_of(["dem.tif", "red.tif"])
    assert np.isnan(dem[0]).all() and (dem[1:] == 0.25).all()
    assert np.array_equal(np.isnan(red), ~np.eye(48, dtype=bool))


def test_only_tiles_that_hold_labels_are_read():
    write_raster("scene.tif", stripes(), **TILED)
    corners = features(("a", box(1, 1, 4, 4)), ("b", box(40, 40, 44, 44)))
    expected = trained("scene.tif", corners).train.X
    with rasterio.open("scene.tif") as file:
        others = [f"BLOCK_OFFSET_{x}_{y}" for x, y in np.ndindex(3, 3) if x != y or x == 1]
        offsets = [int(file.get_tag_item(name, "TIFF", 1)) for name in others]
    with open("scene.tif", "r+b") as file:
        for offset in offsets:
            file.seek(offset)
            file.write(bytes(20))
    np.testing.assert_array_equal(trained("scene.tif", corners).train.X, expected)
    with pytest.raises(BagwoodError, match=r"scene\.tif cannot be read"):
        trained("scene.tif")


def separate(pattern, names=BANDS, described=False):
    Path(pattern).parent.mkdir(exist_ok=True)
    pairs = zip(names, BANDS, stripes(), strict=True)
    return [write_raster(pattern.format(n), v, [d] if described else None) for n, d, v in pairs]


def copied(driver, name):
    rasterio.shutil.copy(write_raster("plain.tif", stripes(), BANDS), name, driver=driver)
    return name


FORMS = {
    "another order": lambda: write_raster("a.tif", stripes()[[2, 0, 1]], ("nir", "B02", "red")),
    "other spellings": lambda: write_raster("a.tif", stripes()[::-1], ("NIR", "Red", "b2")),
    "a further band": lambda: write_raster("a.tif", stripes()[[0, 0, 1, 2]], ("qa", *BANDS)),
    "COG": lambda: copied("COG", "a.TIFF"),
    "VRT": lambda: copied("VRT", "a.vrt"),
    "no suffix": lambda: copied("GTiff", "scene"),
    "described files": lambda: separate("{}.tif", "zyx", described=True)[::-1],
    "named files": lambda: sorted(separate("T33_2021_{}_10m.tif")),
    "a pattern": lambda: [separate("june_{}.tif"), Path("june_red.tif.ovr").touch(), "june*"][-1],
    "a folder": lambda: separate("july/{}.tif") and "july",
}


@pytest.mark.parametrize("form", FORMS)
def test_bands_are_found_by_name_in_any_form(form):
    schema = trained(write_raster("trained.tif", stripes(), BANDS)).schema
    seen, guess = as_the_model_sees(schema, data := FORMS[form]())
    assert np.array_equal(seen, stripes()) and not guess
    if form != "a further band":
        again = trained(data)
        seen, _ = as_the_model_sees(again.schema, "trained.tif")
        assert np.array_equal(seen[:, 2, 5], again.train.X[0])


def test_a_missing_band_is_named_with_the_nearest():
    schema = trained(write_raster("trained.tif", stripes(), BANDS)).schema
    with pytest.raises(BagwoodError, match=r"lacks 1 band.*'nir'"):
        as_the_model_sees(schema, write_raster("a.tif", stripes()[:2], BANDS[:2]))
    with pytest.raises(BagwoodError, match="Did you mean 'SR_B2' for 'B02'"):
        as_the_model_sees(schema, write_raster("a.tif", stripes(), ("SR_B2", "red", "nir")))


def test_bands_without_names_go_by_position_only_where_someone_chose_it():
    named = trained(write_raster("named.tif", stripes(), BANDS)).schema
    bare = trained(write_raster("bare.tif", stripes())).schema
    numbered, worded = separate("b{}.tif", (2, 9, 10)), separate("words/{}.tif")
    for schema, data in (named, "bare.tif"), (bare, sorted(numbered)), (bare, worded):
        seen, guess = as_the_model_sees(schema, data)
        assert np.array_equal(seen, stripes()) and guess
    assert np.array_equal(as_the_model_sees(bare, numbered[::-1])[0], stripes()[::-1])
    for schema, data, words in (
        (bare, "words", "one by one"),
        (trained("words").schema, "bare.tif", "no chosen order"),
        (bare, write_raster("four.tif", stripes()[[0, 0, 1, 2]]), "4 bands, but the model takes 3"),
    ):
        with pytest.raises(BagwoodError, match=words):
            as_the_model_sees(schema, data)
    without_second = trained("bare.tif", drop=["2"]).schema
    assert np.array_equal(as_the_model_sees(without_second, "bare.tif")[0], stripes()[::2])


@pytest.mark.parametrize(
    ("files", "descriptions", "names"),
    [
        (["LC08_02_SR_B4.TIF", "LC08_02_SR_B10.TIF", "dem.tif"], [[""]] * 3, ["B4", "B10", "dem"]),
        (["a_red_v1.tif", "a_red_edge_v1.tif"], [["Band 1"]] * 2, ["red", "red_edge"]),
        (
            ["may.tif", "june.tif"],
            [["red", "x"], ["red", ""]],
            ["may.red", "x", "june.red", "june.2"],
        ),
    ],
)
def test_file_names_serve_where_descriptions_do_not(files, descriptions, names):
    assert names_in_files(files, descriptions) == names


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"values": stripes(24, 24)[0]}, "48 x 48 pixels against 24 x 24"),
        ({"transform": Affine(10, 0, LEFT + 5, 0, -10, TOP)}, "against x 500005"),
        ({"crs": "EPSG:32632"}, "zone 33N' against 'WGS 84 / UTM zone 32N"),
        ({"crs": None}, "only one has a CRS"),
    ],
)
def test_bands_on_different_grids_are_refused(changes, words):
    write_raster("a.tif", stripes()[0])
    write_raster("b.tif", **{"values": stripes()[1], **changes})
    with pytest.raises(BagwoodError, match=f"a.tif and b.tif are on different grids: .*{words}"):
        trained("*.tif")


def test_one_crs_in_two_spellings_is_one_grid():
    write_raster("a.tif", stripes()[0])
    write_raster("b.tif", stripes()[1], crs="+proj=tmerc +lon_0=15 +k=0.9996 +x_0=5e5 +ellps=GRS80")
    assert np.array_equal(values_of("*.tif"), stripes()[:2])


def test_a_scene_and_its_labels_on_the_web(served):  # noqa: F811
    folder, address = served
    write_raster(folder / "scene.tif", stripes(), BANDS, **TILED)
    survey().to_file(folder / "labels.gpkg")
    found = load_dataset(f"{address}/scene.tif?key=secret", labels=f"{address}/labels.gpkg")
    np.testing.assert_array_equal(found.train.X, trained(str(folder / "scene.tif")).train.X)
    assert "secret" not in str(found.notes)


def test_a_scene_in_a_bucket():
    system, path = location.filesystem("memory://bucket/scene.tif")
    system.put_file(write_raster("scene.tif", stripes(), BANDS, **TILED), path)
    np.testing.assert_array_equal(values_of("memory://bucket/scene.tif"), stripes())
    system.rm(path)
