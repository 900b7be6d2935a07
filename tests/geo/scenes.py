"""Small scenes and labels, written as a GIS writes them."""

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine

CRS = "EPSG:32633"
LEFT, TOP, SIDE = 500_000, 5_000_000, 10
GRID = Affine(SIDE, 0, LEFT, 0, -SIDE, TOP)
BANDS = ("B02", "red", "nir")
CLASSES = ("crop", "forest", "water")


def write_raster(path, values, descriptions=None, mask=None, scales=None, offsets=None, **profile):
    values = values[None] if values.ndim == 2 else values
    count, height, width = values.shape
    profile = {"driver": "GTiff", "crs": CRS, "transform": GRID, "dtype": values.dtype, **profile}
    with rasterio.open(path, "w", count=count, height=height, width=width, **profile) as file:
        file.write(values)
        about = {"descriptions": descriptions, "scales": scales, "offsets": offsets}
        for name, each in about.items():
            if each is not None:
                setattr(file, name, each)
        if mask is not None:
            file.write_mask(mask)
    return str(path)


def read_raster(path):
    with rasterio.open(path) as file:
        return file.read()


def truth(height=48, width=48):
    """Three upright stripes, one for each class."""
    return np.tile(3 * np.arange(width) // width, (height, 1))


def stripes(height=48, width=48):
    """Each class is bright in its own band."""
    noise = np.random.default_rng(0).integers(1, 500, (3, height, width))
    return (noise + 1000 * (truth(height, width) == np.arange(3)[:, None, None])).astype("uint16")


def numbered(height=48, width=48):
    """Each pixel's value is its place, so that the training rows say where they are from."""
    return np.arange(height * width, dtype="int32").reshape(height, width)


def box(left, top, right, bottom):
    """In columns and rows."""
    return shapely.box(*xy(left, bottom), *xy(right, top))


def xy(column, row):
    return LEFT + SIDE * column, TOP - SIDE * row


def point(column, row):
    return shapely.Point(xy(column, row))


def features(*pairs, **fields):
    labels, geometries = zip(*pairs, strict=True)
    return gpd.GeoDataFrame({"cover": list(labels), **fields}, geometry=list(geometries), crs=CRS)


def survey(classes=CLASSES):
    """Four squares of 16 pixels in each stripe."""
    corners = [(k, 16 * k + 5, top) for k in range(3) for top in (2, 14, 26, 38)]
    return features(*((classes[k], box(x, y, x + 4, y + 4)) for k, x, y in corners))
