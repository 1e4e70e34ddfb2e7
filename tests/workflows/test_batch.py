import gc
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from napari_qpai import Cancelled, QpaiError, QuantifySettings, read_scan, write_volume
from napari_qpai.cli.main import main
from napari_qpai.workflows.analysis import analyse
from napari_qpai.workflows.batch import run_batch
from napari_qpai.workflows.choices import Selection
from napari_qpai.workflows.recipe import Masks, Recipe
from napari_qpai.workflows.regions import FoundRegion, PaintedRegions
from napari_qpai.workflows.statistics import read_statistics

pytestmark = pytest.mark.usefixtures("quick_method")
RECIPE = Recipe(device="wide-field")


def test_a_bad_scan_fails_alone_and_frames_get_a_plot(scan_file, tmp_path, capsys):
    scans, out = scan_file("scans/a.tif").parent, tmp_path / "out"
    scan_file("scans/a.nrrd", seed=1)
    scan_file("scans/series.tif", frames=3, shape=(20, 20))
    write_volume(scans / "blank.tif", replace(read_scan(scans / "a.tif"), data=np.full((4, 4, 4), np.nan)))
    (scans / "broken.tif").write_bytes(b"not an image")
    (scans / "notes.txt").write_text("not a scan")
    RECIPE.save(tmp_path / "recipe.toml")
    assert main(["batch", str(scans), "--recipe", str(tmp_path / "recipe.toml"), "--out", str(out)]) == 1
    assert sorted(pd.read_csv(out / "failed.csv").scan) == ["blank.tif", "broken.tif"]
    assert len(capsys.readouterr().err.splitlines()) == 2
    kept = read_statistics(out / "statistics.csv").query("voxels == 'all'")
    assert kept.scan.tolist() == ["a.nrrd", "a.tif", *["series.tif"] * 3]
    assert kept["median"][-3:].to_numpy() / kept["median"].iloc[-3] == pytest.approx([1, 1.1, 1.2], rel=0.02)
    for name in ("contact_sheet.png", "over_time.png", "series/frame_0002/absorption.tif", "a.nrrd/recipe.toml"):
        assert (out / name).exists()


def test_a_stopped_run_resumes_with_nothing_lost_or_done_twice(scan_file, tmp_path, quick_method):
    [scans] = {scan_file(f"scans/{seed}.tif", seed=seed, shape=(20, 20)).parent for seed in range(4)}
    run_batch(scans, RECIPE, tmp_path / "whole")
    calls, quantify = [], quick_method.quantify

    def stopping(scan, *arguments, **keywords):
        calls.append(scan.source.name)
        if len(calls) > 2 and stop:
            raise Cancelled
        return quantify(scan, *arguments, **keywords)

    quick_method.quantify, stop = stopping, True
    with pytest.raises(Cancelled):
        run_batch(scans, RECIPE, tmp_path / "out", jobs=1)
    (tmp_path / "out/2/.unfinished-left").mkdir(parents=True)
    calls, stop = [], False
    assert run_batch(scans, RECIPE, tmp_path / "out")[:2] == (2, 2)
    assert sorted(calls) == ["2.tif", "3.tif"]
    assert (tmp_path / "out/statistics.csv").read_bytes() == (tmp_path / "whole/statistics.csv").read_bytes()
    assert not list(tmp_path.rglob(".unfinished*"))


def test_a_resumed_study_never_mixes_two_models(scan_file, tmp_path):
    scans, model = scan_file(shape=(20, 20)).parent, tmp_path / "model.npz"
    recipe = RECIPE.updated(quantify=QuantifySettings(model=model))
    for content, outcome in ((b"first", "1 quantified"), (b"first", "1 already done"), (b"second", "1 failed")):
        model.write_bytes(content)
        assert str(run_batch(scans, recipe, tmp_path / "out")) == outcome


def test_a_second_study_in_the_same_folder_is_turned_away(scan_file, tmp_path):
    scans, refused = scan_file(shape=(20, 20)).parent, []

    def intrude(fraction, step):
        if not refused:
            with pytest.raises(QpaiError, match="Another run") as caught:
                run_batch(scans, RECIPE, tmp_path / "out")
            refused.append(caught)

    assert str(run_batch(scans, RECIPE, tmp_path / "out", progress=intrude)) == "1 quantified"
    assert str(run_batch(scans, RECIPE, tmp_path / "out")) == "1 already done"


def test_earlier_results_are_replaced_only_when_asked(scan_file, tmp_path):
    scans, out = scan_file(shape=(20, 20)).parent, tmp_path / "out"
    run_batch(scans, RECIPE, out)
    other = RECIPE.updated(selection=Selection(percent=50))
    for recipe, folder, cause in (
        (other, out, "another recipe"),
        (RECIPE, tmp_path, "not empty"),
        (RECIPE, scans, "own"),
    ):
        with pytest.raises(QpaiError, match=cause):
            run_batch(scans, recipe, folder)
    assert run_batch(scans, other, out, overwrite=True).computed == 1
    scan_file(shape=(20, 20), seed=9)
    assert "changed" in run_batch(scans, other, out).failures[0].cause


def test_each_scan_gets_its_own_outline(scan_file, tmp_path):
    first, second, _ = (read_scan(scan_file(f"scans/{seed}.tif", seed=seed, shape=(20, 20))) for seed in range(3))
    rows = np.indices((20, 20))[0]
    masks = Masks(tissue=(PaintedRegions.of(rows >= 2, "tissue"),))
    recipe = analyse(first, RECIPE.but(masks=masks, regions=(FoundRegion(kind="tissue"),))).recipe
    write_volume(tmp_path / "scans/1.tissue.tif", replace(second, data=rows >= 5))
    write_volume(tmp_path / "scans/2.regions.tif", replace(second, data=rows == 5))
    assert not run_batch(tmp_path / "scans", recipe, tmp_path / "out").failures
    assert read_statistics(tmp_path / "out/statistics.csv").query("voxels == 'all'")["count"].tolist() == [360, 300, 20]


def test_memory_does_not_grow_with_the_number_of_scans(scan_file, tmp_path, quick_method):
    [scans] = {scan_file(f"scans/{seed}.tif", seed=seed, shape=(40, 30, 40)).parent for seed in range(8)}
    held, quantify = [], quick_method.quantify

    def measuring(*arguments, **keywords):
        gc.collect()
        if len(held) == 1:  # once all is imported
            tracemalloc.start()
        held.append(tracemalloc.get_traced_memory()[0])
        if len(held) == 8:
            tracemalloc.stop()
        return quantify(*arguments, **keywords)

    quick_method.quantify = measuring
    run_batch(scans, RECIPE, tmp_path / "out", jobs=1)
    assert held[-1] - held[2] < 40 * 30 * 40 * 4
