"""Scenes from rioxarray and labels from GeoPandas, given to the estimators."""

import geopandas as gpd
import numpy as np
import pytest
import rioxarray
from affine import Affine

from bagwood import (
    AutoForestClassifier,
    BagwoodError,
    RandomForestClassifier,
    RandomForestRegressor,
)
from bagwood.data.load import load_dataset
from bagwood.data.memory import dataset_from
from tests.geo.scenes import (
    BANDS,
    CLASSES,
    LEFT,
    TOP,
    box,
    features,
    stripes,
    survey,
    truth,
    write_raster,
)

pytestmark = pytest.mark.filterwarnings("ignore:Use `@` matmul")


def opened(values=None, descriptions=BANDS, name="scene.tif", **options):
    write_raster(name, stripes() if values is None else values, descriptions)
    return rioxarray.open_rasterio(name, **options)


def forest(trees=15, **options):
    return RandomForestClassifier(trees, random_state=0, n_jobs=1, **options)


FORMS = {
    "as it is": lambda: opened(),
    "in chunks": lambda: opened(chunks=20),
    "a variable for each band": lambda: opened(band_as_variable=True),
    "cut": lambda: opened()[:, 1:, 3:].transpose("x", "y", "band"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_geodataframe_gives_the_rows_that_the_command_reads(form):
    found = dataset_from(FORMS[form](), survey().to_crs(4326), task="classification")
    survey().to_file("labels.gpkg")
    expected = load_dataset("scene.tif", labels="labels.gpkg")
    assert found.schema.names == list(BANDS) and found.schema.classes == CLASSES
    for name in "X", "y", "groups":
        np.testing.assert_array_equal(getattr(found.train, name), getattr(expected.train, name))


def test_a_scene_that_was_thinned_or_turned_over_is_placed_by_its_coordinates():
    scene = opened()
    thinned = dataset_from(scene[:, ::-1, 1::3], survey(), task="classification").train
    assert len(thinned.y) == 64 and (thinned.X.argmax(axis=1) == thinned.y).all()
    with pytest.raises(BagwoodError, match="not evenly spaced"):
        forest().fit(scene.isel(x=[0, 1, 2, 9, 30]), survey())


def test_bands_are_matched_by_description():
    fitted, scene = forest().fit(opened(), survey()), opened()
    expected = np.array(CLASSES)[truth()]
    backwards = scene.isel(band=[2, 1, 0])
    for form in (
        opened(stripes()[[1, 2, 0]], ("Red", "nir", "B2"), "other.tif"),
        opened(stripes()[::-1], BANDS[::-1], "third.tif", band_as_variable=True),
        backwards,
        backwards.assign_attrs(long_name=BANDS[::-1]),
    ):
        assert np.array_equal(fitted.predict(form), expected)
    assert fitted.score(scene, survey(CLASSES[::-1])) == pytest.approx(1 / 3)
    with pytest.raises(BagwoodError, match="unclear whether long_name"):
        fitted.predict(backwards.drop_encoding())
    with pytest.warns(UserWarning, match="no descriptions"):
        assert np.array_equal(fitted.predict(opened(None, None, "bare.tif")), expected)


def test_a_model_of_numbered_bands_still_goes_by_their_numbers():
    fitted = forest().fit(opened(descriptions=None), survey((0, 1, 2)))
    assert np.array_equal(fitted.predict(opened(name="described.tif")), truth())


@pytest.mark.slow
def test_weights_and_groups_are_given_by_feature_or_as_maps():
    scene, labels = opened(), survey((0.5, 1.5, 2.5))
    rows = dataset_from(
        scene,
        labels,
        task="regression",
        sample_weight=labels.cover,
        groups=scene.y // 240 + 0 * scene.x,
    ).train
    assert np.array_equal(rows.weights, rows.y) and rows.groups.max() == 2
    assert (
        RandomForestRegressor(5, random_state=0, n_jobs=1).fit(scene, labels).score(scene, labels)
        > 0.9
    )


def test_random_labels_score_at_chance_although_pixels_give_their_polygon_away():
    random = np.random.default_rng(0)
    fields = random.normal(size=(3, 16, 16)).repeat(3, 1).repeat(3, 2)
    scene = opened((fields + random.normal(size=fields.shape) / 500).astype("float32"))
    squares = [box(x, y, x + 3, y + 3) for y in range(0, 48, 3) for x in range(0, 48, 3)]
    labels = features(*zip(random.permutation(256) % 4, squares, strict=True))
    assert forest(40, oob_score=True).fit(scene, labels).oob_score_ == pytest.approx(0.25, abs=0.08)
    painted = scene[0].copy(data=labels.cover.to_numpy().reshape(16, 16).repeat(3, 0).repeat(3, 1))
    assert forest(40, oob_score=True).fit(scene, painted).oob_score_ > 0.9


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}])
def test_a_class_of_one_polygon_is_learned_by_every_tree_and_not_scored(options):
    scene = opened()
    with pytest.warns(UserWarning, match="'water' has only one polygon.*cannot be scored") as heard:
        fitted = forest(40, oob_score=True, **options).fit(scene, survey()[:9])
    assert [each.category for each in heard].count(UserWarning) == 1
    assert (fitted.predict_proba(scene)[2:6, 37:41, 2] == 1).all()
    assert fitted.oob_score_ > 0.95
    assert np.isnan(fitted.oob_decision_function_).all(axis=1).sum() == 16


@pytest.mark.slow
def test_the_automatic_forest_learns_a_class_of_one_polygon_too():
    scene = opened()
    with pytest.warns(UserWarning, match="'water' has only one polygon"):
        fitted = AutoForestClassifier(random_state=0, n_jobs=1).fit(scene, survey()[:9])
    assert (fitted.predict(scene)[:, 32:] == "water").mean() > 0.9
    assert fitted.oob_score_ > 0.95


def test_a_geometry_column_is_not_learned_from():
    table = survey().assign(height=np.arange(12.0) // 4)
    y = table.pop("cover")
    fitted = forest().fit(table.assign(centre=table.centroid), y)
    assert fitted.feature_names_in_.tolist() == ["height"] and fitted.score(table, y) == 1


def test_labels_that_are_unclear_are_refused():
    with pytest.raises(BagwoodError, match=r"one column of labels.*y\[\['cover', 'geometry'\]\]"):
        forest().fit(opened(), survey().assign(by="me"))
    with pytest.raises(BagwoodError, match="X must be a scene"):
        forest().fit(np.ones((12, 3)), survey())
    with pytest.raises(BagwoodError, match="y has no CRS"):
        forest().fit(opened(), gpd.GeoDataFrame({"a": [1]}, geometry=[box(0, 0, 1, 1)]))
    with pytest.raises(BagwoodError, match="one value for each of the 12 features"):
        forest().fit(opened(), survey(), groups=[1, 2])


def test_scales_that_rioxarray_left_unapplied_draw_a_warning():
    scene = opened().assign_attrs(scales=(1, 2, 4))
    with pytest.warns(UserWarning, match="mask_and_scale=True"):
        forest().fit(scene, survey())


def test_a_field_that_is_called_values_is_a_field_like_any_other():
    image = rioxarray.open_rasterio(write_raster("scene.tif", stripes()))
    labels = survey().rename(columns={"cover": "values"})
    assert dataset_from(image, labels, task="classification").train.X.shape == (192, 3)
    with pytest.raises(BagwoodError, match="needs one column of labels"):
        dataset_from(image, labels.geometry, task="classification")


def test_labels_are_never_misplaced_on_a_rotated_scene_that_was_cut():
    turned = Affine(10, 1, LEFT, 1, -10, TOP)
    image = rioxarray.open_rasterio(write_raster("turned.tif", stripes(), transform=turned))
    labels = survey().iloc[[1, 2, 5, 6]]
    assert len(dataset_from(image, labels, task="classification").train.y) > 50
    with pytest.raises(BagwoodError, match="rotated, and was cut"):
        dataset_from(image[:, 3:, 3:], labels, task="classification")
