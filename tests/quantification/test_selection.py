import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import chisquare

from napari_qpai import ConfidenceRanking, QpaiError
from napari_qpai.quantification.prefix import stable_order


def brute_force(values, confidence, percent):
    lots = ConfidenceRanking(np.ones(values.size), np.ones(values.size)).voxels
    usable = lots[(np.isfinite(values) & np.isfinite(confidence))[lots]]
    order = usable[np.argsort(-confidence.ravel()[usable].astype(float), kind="stable")]
    return order[: max(1, round(order.size * percent / 100))]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    size=st.sampled_from([1, 2, 7, 1023, 1024, 1025, 2048, 9001]),
    dtype=st.sampled_from([np.float32, np.float64, np.uint8, np.int32]),
    levels=st.sampled_from([1, 3, 200]),
    percent=st.floats(0.001, 100),
    seed=st.integers(0, 1000),
)
def test_statistics_equal_numpy_on_the_same_voxels(size, dtype, levels, percent, seed):
    random = np.random.default_rng(seed)
    values, confidence = (random.uniform(0, levels, size).astype(dtype) for _ in range(2))
    ranking = ConfidenceRanking(values, confidence)
    voxels = brute_force(values, confidence, percent)
    kept = values[voxels].astype(float)
    expected = (kept.size, kept.mean(), kept.std(), *np.percentile(kept, [50, 25, 75]), confidence[voxels].min())
    assert ranking.top(percent)[:7] == pytest.approx(expected, rel=1e-12, abs=1e-12)
    assert np.isnan(ranking.top(percent)[7:]).all()
    assert ranking.tied(kept.size) == np.isin(confidence[voxels], np.delete(confidence, voxels)).sum()
    assert np.array_equal(np.flatnonzero(ranking.mask(percent)), np.sort(voxels))


@settings(max_examples=50, deadline=None, derandomize=True)
@given(arrays(np.float32, st.integers(0, 40), elements=st.floats(width=32, allow_nan=False)))
def test_packed_sort_is_a_stable_argsort(keys):
    assert np.array_equal(stable_order(keys), np.argsort(keys, kind="stable"))


def test_voxels_with_no_estimate_are_counted_and_never_ranked():
    values = np.array([[1, np.nan, 3], [4, 5, np.inf]])
    confidence = np.array([[0.1, 9, np.nan], [0.4, 0.5, 9]])
    ranking = ConfidenceRanking(values, confidence, region=[[1, 1, 1], [1, 0, 1]])
    assert (ranking.size, ranking.excluded) == (2, 3)
    assert ranking.top(50).mean == 4


def test_ties_keep_exactly_the_share_asked_for():
    assert ConfidenceRanking(np.arange(1000), np.ones(1000)).mask(10).sum() == 100


@pytest.mark.parametrize("shape", [(64, 64, 64), (300, 333), (50, 47, 62)])
def test_ties_favour_no_row_or_column(shape):
    kept = ConfidenceRanking(np.ones(shape), np.ones(shape)).mask(10)
    for indices, length in zip(np.nonzero(kept), shape, strict=True):
        assert chisquare(np.bincount(indices, minlength=length)).pvalue > 0.001
    assert (kept[..., 1:] & kept[..., :-1]).mean() == pytest.approx(0.01, rel=0.1)


def test_the_order_of_ties_is_fixed_and_does_not_depend_on_the_region():
    everywhere = ConfidenceRanking(np.ones(8), np.ones(8)).voxels.tolist()
    assert everywhere == [7, 1, 2, 5, 0, 6, 3, 4]
    odd = ConfidenceRanking(np.ones(8), np.ones(8), np.arange(8) % 2).voxels.tolist()
    assert odd == [voxel for voxel in everywhere if voxel % 2]


def test_a_huge_rejected_value_does_not_spoil_the_spread():
    values = np.append(1e6 + np.random.default_rng(0).normal(size=5000), 1e300)
    found = ConfidenceRanking(values, -np.arange(values.size)).first(5000)
    assert found.std == pytest.approx(values[:5000].std(), rel=1e-9)


def test_an_empty_region_has_no_statistics():
    found = ConfidenceRanking(np.ones(4), np.ones(4), np.zeros(4)).top(50)
    assert found.count == 0
    assert np.isnan(found[1:]).all()


def test_count_above_is_strict():
    assert ConfidenceRanking(np.ones(4), [1, 2, 2, 3]).count_above([0, 2, 3]).tolist() == [4, 1, 0]


@pytest.mark.parametrize(
    ("confidence", "percent", "cause"),
    [(np.ones(3), 10, "shape"), (np.ones(4), 101, "percent"), (np.ones(4), np.nan, "percent"), ([1j] * 4, 1, "real")],
)
def test_bad_input_is_named(confidence, percent, cause):
    with pytest.raises(QpaiError, match=cause):
        ConfidenceRanking(np.ones(4), confidence).top(percent)
