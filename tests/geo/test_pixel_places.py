"""A report names a scene's pixel by its row and column there."""

import numpy as np

from bagwood.data.load import load_dataset
from tests.geo.scenes import numbered, write_raster


def test_a_labelled_pixel_is_placed_in_the_scene():
    scene = numbered()
    labels = np.zeros(scene.shape, np.uint8)
    labels[3:6, 4:9] = labels[20:22, 30:33] = 1
    labels[4:8, 20:23] = labels[40:44, 1:3] = 2
    write_raster("scene.tif", scene)
    write_raster("labels.tif", labels, nodata=0)
    dataset = load_dataset("scene.tif", labels="labels.tif")
    origins, columns = dataset.train.places.of(np.arange(len(dataset.train.y)))
    rows = np.array([int(origin.split()[2]) for origin in origins])
    assert scene[rows - 1, columns - 1].tolist() == dataset.train.X[:, 0].tolist()
    assert not any(dataset.left_out.values())
