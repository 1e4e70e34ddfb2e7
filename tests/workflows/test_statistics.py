import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from napari_qpai import ConfidenceRanking, QpaiError, Volume
from napari_qpai.quantification.ranked_region import TIED
from napari_qpai.workflows.analysis import Analysis, analyse, plain_estimate
from napari_qpai.workflows.choices import Selection
from napari_qpai.workflows.recipe import Recipe
from napari_qpai.workflows.regions import FoundRegion, PaintedRegions
from napari_qpai.workflows.selecting import RankedRegions
from napari_qpai.workflows.statistics import read_statistics, statistics_table
from napari_qpai.workflows.tables import write_table


@pytest.fixture
def analysis(quick_method, make_scan):
    return analyse(make_scan(wavelengths_nm=(850, 750)), Recipe(device="wide-field"))


def best(score, mask, percent):
    voxels = np.flatnonzero(mask)
    return voxels[np.argsort(-score.ravel()[voxels], kind="stable")][: round(voxels.size * percent / 100)]


def test_the_top_share_is_taken_within_each_region_and_wavelength(analysis):
    maps, vessels = analysis.estimate.maps, analysis.estimate.region
    labels = vessels * (1 + (np.arange(28) > 14))
    recipe = analysis.recipe.but(
        regions=(PaintedRegions.of(labels, "paint", {2: "vein"}),), selection=Selection(percent=30)
    )
    rows = statistics_table(replace(analysis, recipe=recipe)).query("region == 'vein' and voxels == 'kept'")
    for quantity, values, score in (
        ("absorption", maps["absorption"][1], maps["confidence_joint"][1]),
        ("so2", maps["so2"], maps["confidence_so2"]),
        ("total_haemoglobin", maps["total_haemoglobin"], maps["confidence_joint"].min(axis=0)),
    ):
        kept, others = best(score, labels == 2, 30), best(score, labels == 1, 30)
        row = rows[rows.quantity == quantity].iloc[-1]
        assert (row["count"], row["cutoff"]) == (kept.size, score.flat[kept].min())
        assert row["median"] == pytest.approx(np.median(values.flat[kept]))
        assert row["median_depth_mm"] == np.median(np.unravel_index(kept, labels.shape)[0]) * 0.5
        assert row["share_percent"] == pytest.approx(100 * kept.size / (kept.size + others.size))
    assert rows.wavelength_nm.dropna().tolist() == [850, 750]


def test_the_table_has_the_librarys_intervals_and_blanks_where_there_are_none(analysis):
    table = statistics_table(analysis.updated(selection=Selection(quantity="signal"))).query("voxels == 'kept'")
    columns = ["median_low", "median_high", "expected_error"]
    for quantity, rows in table.groupby("quantity"):
        if quantity in ("signal", "so2_linear"):
            assert rows[[*columns, "representative"]].isna().all(axis=None)
            continue
        for wavelength, row in enumerate(rows.itertuples()):
            found = ConfidenceRanking.of_estimate(analysis.estimate, quantity, wavelength=wavelength).top(10)
            assert [getattr(row, name) for name in columns] == [getattr(found, name) for name in columns]
            assert row.median_low < row.median < row.median_high


def test_a_ranking_that_ties_is_noted_and_keeps_what_the_library_keeps(analysis):
    estimate = analysis.estimate
    halves = np.indices(estimate.region.shape)[1] // 5
    analysis = replace(analysis, own_confidence=Volume(halves, "zyx", (None,) * 3, name="mine"))
    expected = ConfidenceRanking(estimate.maps["absorption"][0], halves, estimate.region).mask(10)
    assert np.array_equal(RankedRegions(analysis).kept(10), expected)
    kept, whole = statistics_table(analysis).iloc[:2].itertuples()
    assert (kept.tied, TIED in kept.notes, whole.tied, TIED in whole.notes) == (expected.sum(), True, 0, False)


def test_the_error_mode_keeps_exactly_the_voxels_under_the_bound(analysis):
    ranked = RankedRegions(analysis.updated(selection=Selection(max_error_percent=5)))
    error = analysis.estimate.maps["expected_error"][0].astype(float)
    for bound in (0.01, 4.37, 9, 100):
        assert np.array_equal(ranked.kept(bound), analysis.estimate.region & (error < bound / 100))


def test_a_voxel_in_two_regions_is_kept_if_either_keeps_it(analysis):
    recipe = analysis.recipe.but(regions=(FoundRegion(), FoundRegion(kind="all")))
    score, vessels = analysis.estimate.maps["confidence_joint"][0], analysis.estimate.region
    expected = np.union1d(best(score, vessels, 7), best(score, np.ones_like(vessels), 7))
    assert np.array_equal(np.flatnonzero(RankedRegions(replace(analysis, recipe=recipe)).kept(7)), expected)


def test_error_histogram_and_spectrum_are_those_of_the_kept_voxels(analysis):
    absorption = analysis.estimate.maps["absorption"]
    truth = np.full(absorption.shape, 4.0)
    truth[:, :6] = 0  # no relative error exists here
    region = RankedRegions(replace(analysis, truth=truth)).regions[0]
    kept = best(analysis.estimate.maps["confidence_joint"][0], analysis.estimate.region, 60)
    values = absorption[0].flat[kept]
    errors = 100 * abs(values[truth[0].flat[kept] > 0] / 4 - 1)
    assert region.error_quartiles(kept.size) == pytest.approx(np.percentile(errors, [25, 50, 75]), rel=1e-5)
    edges = region.bin_edges
    assert np.array_equal(
        region.histogram(kept.size), np.histogram(values.astype(float).clip(edges[0], edges[-1]), edges)[0]
    )
    mean, spread, _ = region.spectrum(kept.size)
    assert mean == pytest.approx(absorption.reshape(2, -1)[:, kept].mean(axis=1), rel=1e-5)
    assert spread == pytest.approx(absorption.reshape(2, -1)[:, kept].std(axis=1), rel=1e-4)


def test_under_a_ring_depth_counts_from_the_outline(quick_method, make_scan):
    analysis = analyse(make_scan(shape=(21, 41)), Recipe(device="msot-ring"))
    depth = RankedRegions(analysis).image.depth
    assert depth.steps[[0, 20, 10], [20, 20, 0]].tolist() == [0, 0, 0]
    assert depth.steps[10, 20] * depth.step == pytest.approx(5, abs=0.3)


@pytest.mark.parametrize("fill", [np.nan, 0, 1e300, -np.inf])
def test_an_image_with_nothing_in_it_still_gives_a_table(fill):
    estimate = plain_estimate(Volume(np.full((6, 7), fill, float), "zx", (None, None), name="odd"))
    recipe = Recipe(selection=Selection(quantity="signal", ranking="aleatoric"), regions=(FoundRegion(kind="all"),))
    whole = statistics_table(Analysis(estimate, recipe)).iloc[1]
    assert (whole["count"], whole["excluded"]) == ((42, 0) if fill == 0 else (0, 42))
    assert "median_depth_pixels" in whole


def test_what_the_estimate_lacks_is_named(quick_method, make_scan):
    analysis = analyse(make_scan(), Recipe(device="wide-field", selection=Selection(quantity="so2")))
    with pytest.raises(QpaiError, match="has no so2"):
        statistics_table(analysis)


def test_names_stay_text_in_a_table(tmp_path):
    names = ["=1+1", "@SUM(A1)", "-2+3", "NA", "007", 'vène, "gauche"', "-5"]
    write_table(tmp_path / "t.csv", pd.DataFrame({"region": names, "mean": -0.1 - 0.2}))
    rows = list(csv.reader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines()))
    assert [row[0] for row in rows[1:]] == ["'=1+1", "'@SUM(A1)", "'-2+3", *names[3:]]
    table = read_statistics(tmp_path / "t.csv")
    assert (table.region.tolist()[3:], table["mean"][0]) == (names[3:], -0.1 - 0.2)
