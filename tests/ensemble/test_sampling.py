import numpy as np
import pytest

from bagwood.engine.job import seed_for
from bagwood.ensemble.methods import settings_for
from bagwood.ensemble.sampling import Sampler
from bagwood.ensemble.settings import Sampling
from bagwood.errors import BagwoodError

Y = np.repeat(np.arange(3, dtype=np.int32), [700, 250, 50])
ROWS = np.arange(len(Y), dtype=np.uint32)


def draws(n=1, y=Y, weights=None, groups=None, **sampling):
    """(tree, row): how often each row was drawn."""
    sampler = Sampler(Sampling(**sampling), y, 3, weights, groups)
    counts = np.zeros((n, len(y)), int)
    for tree in range(n):
        sample, _ = sampler.draw(np.uint64(tree), ROWS)
        assert (np.diff(sample.rows.astype(int)) > 0).all()
        counts[tree, sample.rows] = sample.counts
    return counts


def test_a_bootstrap_is_n_even_draws():
    counts = draws(400)
    assert (counts.sum(axis=1) == len(Y)).all()
    assert (counts > 0).mean() == pytest.approx(1 - np.exp(-1), abs=0.005)
    assert counts.mean(axis=0).std() == pytest.approx(1 / 20, rel=0.1)


@pytest.mark.parametrize("max_samples", [None, 10, 0.25, 3000])
@pytest.mark.parametrize("strategy", ["plain", "stratified"])
def test_samples_are_the_same_when_drawn_together(max_samples, strategy):
    sampler = Sampler(Sampling(max_samples=max_samples, strategy=strategy), Y, 3)
    seeds, candidates = np.arange(5, dtype=np.uint64), ROWS[::3].copy()
    for seed, (sample, out) in zip(seeds, sampler.draw_all(seeds, candidates), strict=True):
        alone, alone_out = sampler.draw(seed, candidates)
        np.testing.assert_equal((vars(sample), out), (vars(alone), alone_out))


def test_different_seeds_share_no_bootstrap():
    sampler = Sampler(Sampling(), Y, 3)
    settings = [settings_for("forest", "classification", 30, seed=seed) for seed in range(30)]
    seeds = [seed_for(each, "sample", tree) for each in settings for tree in range(30)]
    bags = {sampler.draw(seed, ROWS)[1].tobytes() for seed in seeds}
    assert len(bags) == 900


@pytest.mark.parametrize(("size", "expected"), [(10, 10), (0.25, 250), (1.0, 1000), (1, 1)])
@pytest.mark.parametrize("bootstrap", [True, False])
def test_max_samples_is_a_count_or_a_share(size, expected, bootstrap):
    counts = draws(5, max_samples=size, bootstrap=bootstrap)
    assert (counts.sum(axis=1) == expected).all()
    assert bootstrap or counts.max() == 1


@pytest.mark.parametrize("bootstrap", [True, False])
def test_a_subsample_comes_from_all_rows(bootstrap):
    per_tenth = draws(300, max_samples=20, bootstrap=bootstrap).reshape(300, 10, -1).sum((0, 2))
    assert per_tenth == pytest.approx(np.full(10, 600), rel=0.15)


@pytest.mark.parametrize(
    ("sampling", "per_class"),
    [
        ({"strategy": "stratified"}, [700, 250, 50]),
        ({"strategy": "stratified", "max_samples": 100}, [70, 25, 5]),
        ({"strategy": "balanced"}, [50, 50, 50]),
        ({"strategy": "balanced", "max_samples": 600}, [200, 200, 200]),
        ({"strategy": "balanced", "bootstrap": False}, [50, 50, 50]),
    ],
)
def test_strata_get_their_quotas(sampling, per_class):
    shuffled = np.random.default_rng(0).permutation(Y)
    for counts in draws(3, shuffled, **sampling):
        assert np.bincount(shuffled, counts).tolist() == per_class


def test_a_share_above_one_draws_more_rows_than_the_table_has():
    assert draws(max_samples=1.5).sum() == 1500


@pytest.mark.parametrize("heavy", [1.1, 15, 1e6])
def test_a_bootstrap_draws_in_proportion_to_weight(heavy):
    per_class = np.bincount(Y, draws(300, weights=np.array([0.0, 1, heavy])[Y]).sum(axis=0))
    expected = np.array([0, 250, 50 * heavy])
    assert per_class / per_class.sum() == pytest.approx(expected / expected.sum(), abs=0.01)


def test_light_and_heavy_rows_are_in_a_sample_in_the_ratio_of_a_weighted_bootstrap():
    weights = np.array([1.0, 3, 20])[Y]
    chances = 1 - (1 - weights / weights.sum()) ** len(Y)
    ratios = np.bincount(Y, (draws(300, weights=weights) > 0).mean(axis=0) / chances) / np.bincount(
        Y
    )
    assert ratios == pytest.approx(ratios[0], rel=0.02)


def test_the_scale_of_the_weights_changes_nothing():
    weights = np.array([1.0, 3, 20])[Y]
    for scale in (2.0**-500, 2.0**300):
        assert (draws(3, weights=weights * scale) == draws(3, weights=weights)).all()


def test_balanced_class_weights_even_out_the_draws():
    per_class = np.bincount(Y, draws(100, class_weight="balanced").mean(axis=0))
    assert per_class == pytest.approx(per_class.mean(), rel=0.03)


@pytest.mark.parametrize("bootstrap", [True, False])
def test_balanced_subsample_evens_out_each_sample(bootstrap):
    sampling = Sampling(bootstrap, 500, class_weight="balanced_subsample")
    sample, _ = Sampler(sampling, Y, 3).draw(np.uint64(0), ROWS)
    assert np.bincount(Y[sample.rows], sample.counts * sample.weights) == pytest.approx(500 / 3)


@pytest.mark.parametrize("groups", [None, (ROWS // 5).astype(np.int32)])
@pytest.mark.parametrize("options", [{}, {"max_samples": 0.1}, {"strategy": "stratified"}])
def test_a_heavy_row_is_out_of_bag_as_often_as_a_light_one(options, groups):
    sampler = Sampler(Sampling(class_weight="balanced", **options), Y, 3, None, groups)
    times_out = np.zeros(len(Y))
    for tree in range(400):
        sample, out = sampler.draw(np.uint64(tree), ROWS)
        units = ROWS if groups is None else groups
        assert not set(units[sample.rows]) & set(units[out])
        times_out[out] += 1
    shares = np.bincount(Y, times_out) / np.bincount(Y) / 400
    assert shares.min() > 0.18 and np.ptp(shares) < 0.025


def test_a_tiny_weighted_table_never_gives_an_empty_sample():
    assert draws(200, Y[:2], weights=np.array([1.0, 2]), max_samples=1).any(axis=1).all()


def test_class_weights_count_after_sampling_by_class():
    per_class = np.bincount(Y, draws(300, strategy="balanced", class_weight=(1, 1, 4)).sum(axis=0))
    assert per_class / per_class.sum() == pytest.approx([1 / 6, 1 / 6, 4 / 6], abs=0.01)


def test_without_the_bootstrap_weights_count_in_the_tree():
    weights = np.array([0.0, 1, 15])[Y]
    sample, _ = Sampler(Sampling(bootstrap=False), Y, 3, weights).draw(np.uint64(0), ROWS)
    assert sample.rows.tolist() == list(range(700, 1000))
    assert (sample.weights == weights[700:]).all()


@pytest.mark.parametrize("strategy", ["plain", "stratified", "balanced"])
def test_groups_are_drawn_whole(strategy):
    counts = draws(5, groups=np.arange(1000, dtype=np.int32) // 10, strategy=strategy)
    by_group = counts.reshape(5, 100, 10)
    assert (by_group == by_group[:, :, :1]).all()
    assert 0 < (by_group == 0).mean() < 1


def test_a_weightless_row_of_a_drawn_group_is_not_out_of_bag():
    groups, weights = np.arange(1000, dtype=np.int32) // 2, np.arange(1000) % 2.0
    sample, out = Sampler(Sampling(), Y, 3, weights, groups).draw(np.uint64(0), ROWS)
    assert (sample.rows % 2 == 1).all()
    assert set(ROWS) - set(out) == {*sample.rows, *(sample.rows - 1)}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_samples": 0}, "max_samples"),
        ({"max_samples": True}, "max_samples"),
        ({"max_samples": np.nan}, "max_samples"),
        ({"max_samples": 1.5, "bootstrap": False}, "at most 1000"),
        ({"max_samples": "half"}, "max_samples"),
        ({"max_samples": 1001, "bootstrap": False}, "at most 1000"),
        ({"strategy": "even"}, "sampling"),
        ({"class_weight": (1, 2)}, "each of 3 classes"),
        ({"weights": np.zeros(1000)}, "zero"),
        ({"weights": np.full(1000, -1.0)}, "negative"),
        ({"weights": np.full(1000, np.nan)}, "finite"),
    ],
)
def test_bad_sampling_is_refused(options, cause):
    with pytest.raises(BagwoodError, match=cause):
        draws(**options)
