"""A Sentinel-2 tile mapped on workers of 1 GB, beside a windowed rasterio loop."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine
from rasterio.windows import Window

from bagwood.data.load import load_dataset
from bagwood.predict.files import prediction_into
from bagwood_cluster.connect import connect
from tests.benchmarks.measure import apart, peak_mb, seconds
from tests.support import train

SIDE, BANDS, CLASSES, TREES = 10_980, 10, 8, 100
FIELD, POLYGONS = 16, 300
"""The side of a field in pixels, and how many fields have their middle labelled."""
LIMIT_MB = 1000
TILED = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate"}


def _write_scene(folder, side):
    """Fields differ within a class, and pixels within a field, so that the classes overlap."""
    random, n_fields = np.random.default_rng(0), -(-side // FIELD)
    cover = random.integers(CLASSES, size=(n_fields, n_fields))
    spectra = random.normal(3000, 300, (CLASSES, BANDS))[cover]
    spectra = (spectra + random.normal(0, 200, spectra.shape)).astype(np.float32)
    grid = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -10, 5_000_000)}
    shape = {"count": BANDS, "height": side, "width": side, "dtype": "uint16", "nodata": 0}
    with rasterio.open(folder / "scene.tif", "w", **grid, **shape, **TILED, zlevel=1) as file:
        file.descriptions = [f"B{number:02}" for number in range(1, BANDS + 1)]
        for _, window in file.block_windows():
            rows, columns = (np.arange(*span) // FIELD for span in window.toranges())
            values = spectra[rows][:, columns].transpose(2, 0, 1)
            noise = 200 * random.standard_normal(values.shape, np.float32)
            file.write((values + noise).clip(1).astype(np.uint16), window=window)
    inner = side // FIELD
    chosen = random.choice(inner**2, min(POLYGONS, inner**2), replace=False)
    rows, columns = np.divmod(chosen, inner)
    x, y = 500_000 + 10 * (FIELD * columns + 4), 5_000_000 - 10 * (FIELD * rows + 4)
    squares = shapely.box(x, y - 80, x + 80, y)
    labels = gpd.GeoDataFrame(
        {"cover": 1 + cover[rows, columns]}, geometry=squares, crs=grid["crs"]
    )
    labels.to_file(folder / "labels.gpkg")
    return 1 + cover


def _training_set(folder):
    return load_dataset(folder / "scene.tif", labels=str(folder / "labels.gpkg"))


def _bagwood(folder):
    """As `bagwood predict` does it. The time covers starting and stopping the cluster."""
    run, scene, out = (str(folder / name) for name in ("run.zarr", "scene.tif", "ours.tif"))
    workers = {"workers": 2, "threads": 1, "memory_limit": f"{LIMIT_MB}MB", "dashboard_port": 0}
    started = time.perf_counter()
    with (
        prediction_into(out, run, scene) as write,
        connect("local", preload=["bagwood.engine.worker"], **workers) as cluster,
        cluster.runner() as runner,
    ):
        cluster.client.wait_for_workers(2)
        pids = set(cluster.client.run(os.getpid).values())
        write(runner)
        assert pids == set(cluster.client.run(os.getpid).values()), "a worker was restarted"
        memory = {"worker MB": max(map(peak_mb, pids)), "driver MB": peak_mb()}
    return time.perf_counter() - started, memory


def _scikit_learn(folder):
    """Each of two threads takes whole windows, which keeps both cores busier than `n_jobs=2`."""
    from sklearn.ensemble import RandomForestClassifier

    rows = _training_set(folder).train
    forest = RandomForestClassifier(TREES, random_state=0).fit(rows.X, rows.y + 1)
    writing = threading.Lock()

    def map_window(out, window: Window):
        with rasterio.open(folder / "scene.tif") as scene:
            pixels = scene.read(window=window).reshape(BANDS, -1).T
        classes, known = np.zeros(len(pixels), np.uint8), pixels.any(axis=1)
        classes[known] = forest.predict(pixels[known])
        with writing:
            out.write(classes.reshape(1, window.height, window.width), window=window)

    def loop():
        with rasterio.open(folder / "scene.tif") as scene:
            profile = {**scene.profile, "count": 1, "dtype": "uint8"}
        with (
            rasterio.open(folder / "theirs.tif", "w", **profile) as out,
            ThreadPoolExecutor(2) as pool,
        ):
            windows = [window for _, window in out.block_windows()]
            list(pool.map(map_window, [out] * len(windows), windows))

    return seconds(loop), {"worker MB": "", "driver MB": peak_mb()}


def _accuracy(path, cover):
    with rasterio.open(path) as file:
        rows, columns = (np.arange(size) // FIELD for size in file.shape)
        return float((file.read(1) == cover.astype(np.uint8)[rows][:, columns]).mean())


def _train(folder):
    """It then maps a few pixels, so that no kernel is compiled while the clock runs."""
    from bagwood.predict.model import Model

    dataset = _training_set(folder)
    run = train(dataset, TREES, folder / "run.zarr").run
    for n_rows in 1, 2**16:
        Model(run).tally(np.resize(dataset.train.X, (n_rows, BANDS)))


def run(scale, folder, only):
    side = max(10 * FIELD, round(SIDE * scale))
    cover = apart(_write_scene, folder, side)
    apart(_train, folder)
    theirs, ours = apart(_scikit_learn, folder), apart(_bagwood, folder)
    for name, (taken, memory), out in (
        ("rasterio and scikit-learn, on two threads", theirs, "theirs.tif"),
        (f"Bagwood, on two workers of {LIMIT_MB} MB", ours, "ours.tif"),
    ):
        figures = {"s": taken, "times as fast": theirs[0] / taken, **memory}
        accuracy = _accuracy(folder / out, cover)
        yield {
            "scene": f"{side:,} x {side:,} x {BANDS}",
            "run": name,
            **figures,
            "accuracy": accuracy,
        }
