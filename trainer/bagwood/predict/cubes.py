"""Maps a cube into a file. The driver reads and writes windows, so workers need see neither."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

from bagwood.data.io.failures import reporting_errors
from bagwood.data.io.location import display_name
from bagwood.data.names import listed
from bagwood.data.parse.missing import MissingMarks
from bagwood.data.raster.extra import require_geo
from bagwood.errors import BagwoodError
from bagwood.predict.bands import Bands, find_bands
from bagwood.predict.maps import MapFile, Slices, pixel_windows
from bagwood.predict.model import Model
from bagwood.predict.outputs import Output
from bagwood.predict.pixels import predict_window
from bagwood.predict.tables import Outputs, SharedModel
from bagwood.store.map_summary import MapSummary
from bagwood_cluster.tasks import Batch, Runner, TaskCall

_LEAST_ROUND, _TASKS_PER_THREAD = 64, 6


@dataclass(frozen=True)
class MapJob:
    """A model, and the cube that it is to map."""

    model: Model
    bands: Bands
    name: str
    """The cube's."""
    inputs: list[str]
    most_pixels: int
    """In one task."""

    @classmethod
    def of(
        cls, model: Model, cube: Any, name: str, inputs: list[str], most: int, marks: MissingMarks
    ) -> "MapJob":
        schema = model.manifest.schema
        bands = find_bands(schema, cube, name)
        if len(bands.layers) > 1 and not schema.named:
            raise BagwoodError(
                "The model's columns have no names, and the variables of a file have no fixed "
                "order. Stack them along one band dimension."
            )
        bands = replace(bands, to_columns=replace(bands.to_columns, marks=marks))
        return cls(model, bands, name, [*inputs, *cube.encoding.get("files", ())], most)

    def into_arrays(self, out: str, wanted: Sequence[Output]) -> Callable[[Runner], str]:
        """Checks a zarr or NetCDF output, and gives the function that writes it."""
        file, schema = MapFile(out, self.inputs), self.model.manifest.schema

        def write(runner: Runner) -> str:
            with closing(self._predicted(runner, wanted)) as parts:
                file.write(schema, self.bands, wanted, self.most_pixels, parts)
            return _in_words(self.bands.layers[0].shape[:-1])

        return write

    def into_geotiff(
        self,
        out: str,
        wanted: Sequence[Output],
        tell: Callable[[str], object],
        on_map: Callable[[Model, MapSummary], object],
    ) -> Callable[[Runner], str]:
        """As `into_arrays`. `on_map` is given the summary of the finished map."""
        require_geo("Writing a GeoTIFF")
        from bagwood.data.raster.georeference import Georeference
        from bagwood.predict.geotiff.summary import MapSummariser
        from bagwood.predict.geotiff.writer import GeoTiffMap

        schema, dims = self.model.manifest.schema, self.bands.dims
        if len(dims) > 2:
            raise BagwoodError(
                f"A GeoTIFF has only rows and columns, and the map of {self.name} has the "
                f"dimensions {listed(dims)}. End the name of --out in .zarr or .nc."
            )
        one_band = self.bands.on_grid(self.bands.layers[0][..., 0], "prediction", schema)
        grid = Georeference.of_cube(one_band, self.name)
        file = GeoTiffMap(out, self.inputs, schema, grid, list(map(str, wanted)))
        if not grid.crs:
            tell(f"{self.name} has no CRS, so the map has none, and its areas are not known.")

        def write(runner: Runner) -> str:
            summariser = MapSummariser(grid, file.legend)

            def upright(
                parts: Iterator[tuple[Slices, Outputs]],
            ) -> Iterator[tuple[Slices, Outputs]]:
                for place, outputs in parts:
                    if dims != grid.dims:
                        place, outputs = (
                            place[::-1],
                            {k: v.swapaxes(0, 1) for k, v in outputs.items()},
                        )
                    summariser.add(place, outputs["prediction"])
                    yield place, outputs

            with closing(self._predicted(runner, wanted)) as parts:
                file.write(upright(parts))
            for name in file.names[1:]:
                tell(f"Wrote {name}.")
            for path in file.outdated:
                tell(f"Removed {path}, which belonged to the map that was replaced.")
            on_map(self.model, summariser.summary(self.name, display_name(out), self.model.n_trees))
            return _in_words(grid.shape[::-1])  # Columns first, as GDAL gives a size.

        return write

    def _predicted(
        self, runner: Runner, wanted: Sequence[Output]
    ) -> Generator[tuple[Slices, Outputs]]:
        """Each window's outputs as they come, since a map can be written in any order."""
        places = {}

        def tasks() -> Iterator[Batch]:
            with reporting_errors(self.name):
                windows = pixel_windows(self.bands, self.most_pixels)
                for index, (places[index], blocks) in enumerate(windows):
                    arguments = self.bands.to_columns, blocks, wanted
                    yield Batch(TaskCall("predict-pixels", index, predict_window, arguments))

        capacity, waiting = runner.capacity(), tasks()
        with runner.share(SharedModel(self.model, capacity.worker_memory)) as shared:
            for first in waiting:
                # In rounds, since a cluster that adapts would take every window into memory.
                more = max(_LEAST_ROUND, _TASKS_PER_THREAD * runner.capacity().threads) - 1
                with closing(runner.run(shared, chain([first], islice(waiting, more)))) as results:
                    for batch, outputs in results:
                        yield places.pop(batch.final.index), outputs


def _in_words(shape: Sequence[int]) -> str:
    return f"a map of {' x '.join(f'{size:,}' for size in shape)} pixels"
