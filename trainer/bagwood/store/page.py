"""The report's page in a run, and the number of trees that it shows."""

from bagwood.store.picture_data import GROUP
from bagwood.store.stored import StoredRun

_NAME = "index.html"
PAGE = f"{GROUP}/{_NAME}"


def write_page(run: StoredRun, page: bytes, n_trees: int) -> str:
    """Returns where the page is."""
    remove_stale_page(run, n_trees)
    run.location.put_group(GROUP, {"trees": n_trees})
    run.location.put(PAGE, page)
    return f"{run.name}/{PAGE}"


def trees_on_page(run: StoredRun) -> int | None:
    """None if the run has no page."""
    if _NAME not in run.location.below(GROUP):
        return None
    return (run.location.attributes(GROUP) or {}).get("trees", run.finished)


def remove_stale_page(run: StoredRun, n_trees: int) -> None:
    """Leaves the page only if it is known to show the first `n_trees`."""
    place = run.location
    if place.attributes(GROUP) != {"trees": n_trees} and _NAME in place.below(GROUP):
        place.remove(PAGE)
