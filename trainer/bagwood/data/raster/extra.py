"""The libraries that GeoTIFFs and polygons need, which a plain install leaves out."""

from importlib import import_module

from bagwood.errors import BagwoodError


def require_geo(purpose: str, *modules: str) -> None:
    """Imports rasterio and rioxarray, and any further `modules` of the extra."""
    try:
        for module in ("rasterio", "rioxarray", *modules):
            import_module(module)
    except ImportError as error:
        raise BagwoodError(
            f"{purpose} needs the geo extra ({error}): pip install 'bagwood[geo]'."
        ) from None
