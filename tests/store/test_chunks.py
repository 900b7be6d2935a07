"""Blocks are written without zarr, and soft votes as the numbers of their leaves."""

from dataclasses import replace

import numpy as np
import pytest
import zarr

from bagwood.engine.planning import plan
from bagwood.store import chunks
from bagwood.store.audit import audit
from bagwood.store.location import ArraySpec, RunLocation
from bagwood.store.stored import open_run
from tests.support import contents, on_threads, toy, train

SOFT = {"voting": "soft", "min_samples_leaf": 5}


@pytest.mark.parametrize(
    "spec",
    [
        ArraySpec("a", ("tree", "sample"), (8, 10), (4, 3), "int16", -1, transposed=True),
        ArraySpec("a", ("tree", "sample"), (8, 10), (4, 10), "int32", -1),
        ArraySpec("a", ("tree", "sample", "class"), (8, 10, 2), (4, 4, 2), "float32", np.nan),
    ],
)
def test_zarr_reads_our_chunks_and_we_read_its(spec, tmp_path):
    location = RunLocation(tmp_path)
    location.declare(spec)
    theirs = zarr.open_array(tmp_path / "a")
    expected = np.arange(np.prod(spec.shape), dtype=spec.dtype).reshape(spec.shape)
    expected[7] = expected[:4, :4] = spec.fill  # zarr leaves out a chunk that is all fill.
    theirs[:4] = expected[:4]
    location.put_all(chunks.encoded(spec, 1, expected[4:7]))
    np.testing.assert_array_equal(theirs[...], expected)
    np.testing.assert_array_equal(chunks.read(location, spec, 0, range(10)), expected[:4])


def test_a_soft_vote_names_its_leaf_only_if_that_is_mixed(tmp_path):
    data = toy()
    run = train(data, 5, tmp_path, **SOFT).run
    trees, stored = run.read_trees(0, 5), zarr.open_array(tmp_path / "mixed_leaves")[...]
    leaves = run.manifest.settings.learner.router(trees).leaves(data.test.X) - trees.first_leaves
    for tree, reached, found in zip(trees, leaves.astype(int), stored, strict=True):
        assert (found == np.where(np.isin(reached, tree["mixed_leaf"]), reached, -1)).all()
    assert (stored < 0).any() and (stored >= 0).any()


@pytest.mark.parametrize("options", [SOFT, {"voting": "soft"}])
@pytest.mark.parametrize("as_shares", [False, True])
def test_soft_votes_resume_in_the_layout_that_they_began_in(
    as_shares, options, tmp_path, monkeypatch
):
    expected, seen = train(toy(), 60, **options), []
    with monkeypatch.context() as patch:
        patch.setattr(plan, "_stores_leaves", lambda task: not as_shares)
        train(toy(), 20, tmp_path, **options)
    extended = train(toy(), 60, tmp_path, replace(on_threads(1), watcher=seen.append), **options)
    assert (tmp_path / "shares").exists() == as_shares != (tmp_path / "mixed_leaves").exists()
    assert contents(tmp_path) == contents(expected.run) and not audit(open_run(tmp_path)).damage
    assert (extended.scores["oob"].tally.totals == expected.scores["oob"].tally.totals).all()
    assert seen[-1].curves["test"] == expected.scores["test"].curve.tolist()


def test_a_missing_chunk_of_leaves_is_not_taken_for_pure_leaves(tmp_path):
    train(toy(), 5, tmp_path, **SOFT)
    (tmp_path / "oob/mixed_leaves/c/0/0").unlink()
    assert audit(open_run(tmp_path)).damage == ["trees 0 to 4"]
