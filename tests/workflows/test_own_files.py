"""No command replaces or deletes an input, or a file that it did not write."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.figure import Figure

from napari_qpai import QpaiError, read_scan, write_volume
from napari_qpai.cli.main import main
from napari_qpai.core.errors import WouldReplace
from napari_qpai.core.files import guard
from napari_qpai.workflows import evaluate
from napari_qpai.workflows.results import read_results
from napari_qpai.workflows.statistics import read_statistics, statistics_table
from napari_qpai.workflows.study import OUTDATED
from napari_qpai.workflows.train import work_folder
from napari_qpai.workflows.turns import sole_use

QUANTIFY = "quantify monday/a.tif --device wide-field --out out"
RECIPE = '# my notes\ndevice = "wide-field"\n'


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch, scan_file, quick_method):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("monday/a.tif", "tuesday/b.tif")):
        scan_file(name, seed=seed, shape=(20, 20))
    Path("recipe.toml").write_text(RECIPE)


def qpai(line):
    return main(line.split())


def batch(folder, flags="", recipe="recipe.toml"):
    return qpai(f"batch {folder} --recipe {recipe} --out study {flags}")


def files(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def rows():
    return read_statistics(Path("study/statistics.csv")).query("voxels == 'all'")


@pytest.fixture
def refused(capsys):
    def check(line, cause):
        before, _ = files(), capsys.readouterr()
        assert qpai(line) == 2
        (message,) = capsys.readouterr().err.splitlines()
        assert cause in message
        assert files() == before

    return check


def test_the_guard_knows_an_input_under_any_name():
    Path("link.tif").symlink_to("monday/a.tif")
    with pytest.raises(QpaiError, match="is the input"):
        guard([Path("monday/a.tif")], [None, Path("link.tif")], True, lambda _: True)
    with pytest.raises(QpaiError, match="is the input"):
        guard([Path("monday/new.tif")], [Path("monday")], True, lambda _: True)
    with pytest.raises(WouldReplace):
        guard([Path("monday/a.tif")], [], False, lambda _: True)


@pytest.mark.parametrize(
    "flags",
    ["--regions out/region.tif", "--tissue out/tissue.tif", "--noise-region out/kept.tif", "--recipe out/recipe.toml"],
)
def test_an_earlier_result_that_is_now_an_input_stays(refused, flags):
    qpai(QUANTIFY)
    refused(f"{QUANTIFY} {flags} --overwrite", "is the input")


def test_an_input_is_not_cleared_away_with_earlier_results():
    qpai(QUANTIFY)
    assert qpai(f"{QUANTIFY} --regions out/region.tif --format nrrd --overwrite") == 0
    assert [path.name for path in Path("out").glob("*.tif")] == ["region.tif"]


@pytest.mark.parametrize("name", ["region.tif", "absorption.tif", "statistics.csv", "recipe.toml"])
@pytest.mark.parametrize("over_results", [False, True])
def test_a_file_of_the_users_with_a_results_name_stays(refused, name, over_results):
    qpai(QUANTIFY) if over_results else Path("out").mkdir()
    path = Path("out", name)
    tifffile.imwrite(path, np.eye(20)) if name.endswith(".tif") else path.write_text(RECIPE)
    refused(f"{QUANTIFY} --overwrite", "never replaced")


def test_a_painted_mask_and_an_annotated_recipe_stay(refused):
    write_volume("out/tissue.tif", replace(read_scan("monday/a.tif"), data=np.eye(20) > 0))
    refused(f"{QUANTIFY} --overwrite", "tissue.tif already exists")
    Path("out/tissue.tif").unlink()
    qpai(QUANTIFY)
    Path("out/recipe.toml").write_text("# mouse 3\n" + Path("out/recipe.toml").read_text())
    refused(f"{QUANTIFY} --overwrite", "recipe.toml already exists")


@pytest.mark.parametrize("ending", ["png", "svg", "pdf"])
def test_a_figure_replaces_only_a_figure_of_ours(refused, ending):
    qpai(QUANTIFY)
    Figure().savefig(f"mine.{ending}")
    refused(f"figure out --out mine.{ending} --overwrite", "never replaced")
    command = f"figure out --dpi 50 --plots histogram --out f.{ending}"
    assert qpai(command) == 0
    refused(command, "--overwrite")
    assert qpai(f"{command} --overwrite") == 0


def test_fluence_and_train_replace_no_file_of_the_users(refused):
    tifffile.imwrite("mine.tif", np.eye(4))
    np.savez("mine.npz", header=np.eye(4))
    refused("fluence monday/a.tif --device wide-field --out mine.tif --overwrite", "never replaced")
    refused("train --device wide-field --out mine.npz --overwrite", "never replaced")
    refused("train --device recipe.toml --out recipe.toml --overwrite", "never replaced")


def test_a_second_training_of_one_model_is_turned_away(refused):
    with sole_use(str(Path("m.npz").resolve()), Path(), 0):
        refused("train --device wide-field --out m.npz", "Another run is writing to m.npz")
    assert not work_folder(Path("m.npz")).exists()


def test_an_evaluation_knows_its_own_files():
    Path("ev").mkdir()
    Figure().savefig("ev/figure3_fluence.png", dpi=150)
    with pytest.raises(QpaiError, match="never replaced"):
        evaluate.check_free(Path("ev"), overwrite=True)
    Path("ev/scores.csv").write_bytes(b"score,percent\r\n")  # now as release 0.1 left it
    Figure().savefig("ev/figure3_fluence.pdf")
    evaluate.check_free(Path("ev"), overwrite=True)
    Path("ev/scans.csv").write_text("scan,mouse\n")
    with pytest.raises(QpaiError, match="never replaced"):
        evaluate.check_free(Path("ev"), overwrite=True)


def test_a_study_leaves_a_handwritten_recipe_and_other_pictures_alone(refused):
    Path("study").mkdir()
    Path("study/study.toml").write_text(RECIPE)
    assert batch("monday", recipe="study/study.toml") == 0
    for name in ("contact_sheet_mine", "contact_sheet_2", "over_time"):
        Figure().savefig(f"study/{name}.png")
    assert batch("tuesday", "--overwrite") == 0
    assert (Path("study/study.toml").read_text(), len(list(Path("study").glob("*.png")))) == (RECIPE, 4)
    Path("recipe.toml").write_text('device = "msot-ring"')
    refused("batch monday --recipe recipe.toml --out study --overwrite", "study.toml already exists")


def test_a_column_that_the_user_added_to_the_study_stays(refused):
    batch("monday")
    pd.read_csv("study/statistics.csv").assign(group="treated").to_csv("study/statistics.csv", index=False)
    refused("batch tuesday --recipe recipe.toml --out study", "statistics.csv already exists")


def test_a_second_folder_joins_the_study_with_the_first_ones_failures():
    Path("monday/broken.tif").write_text("no image")
    assert batch("monday") == 1
    Path("study/a/absorption.tif").unlink()
    assert batch("tuesday") == 0
    assert (rows().scan.tolist(), pd.read_csv("study/failed.csv").scan.tolist()) == (["a.tif", "b.tif"], ["broken.tif"])
    Path("monday/broken.tif").unlink()
    assert (batch("monday"), len(rows()), Path("study/failed.csv").exists()) == (0, 2, False)


@pytest.mark.parametrize("flags", ["", "--overwrite"])
def test_two_scans_of_one_name_both_stay(flags, capsys):
    Path("tuesday/b.tif").rename("tuesday/a.tif")
    batch("monday")
    first = files("study/a")
    assert [batch("tuesday", flags), batch("tuesday", flags)] == [0, 0]
    assert (rows().scan.tolist(), files("study/a")) == (["monday/a.tif", "tuesday/a.tif"], first)
    Path("tuesday").rename("moved")
    capsys.readouterr()
    assert (batch("moved"), len(rows())) == (0, 2)
    assert "1 already done" in capsys.readouterr().out


def test_a_batch_in_which_every_scan_fails_loses_nothing():
    batch("monday")
    before = files("study")
    Path("recipe.toml").write_text(RECIPE + '[read]\ndataset = "none"')
    assert batch("monday", "--overwrite") == 1
    assert before.items() < files("study").items()


def test_rows_of_an_earlier_recipe_stay_and_say_so(capsys):
    batch("monday")
    Path("recipe.toml").write_text(RECIPE + "[selection]\npercent = 50")
    assert batch("tuesday", "--overwrite") == 0
    assert [OUTDATED in notes for notes in rows().notes] == [True, False]
    assert "1 kept from an earlier recipe" in capsys.readouterr().out
    assert batch("monday", "--overwrite") == 0
    assert [OUTDATED in notes for notes in rows().notes] == [False, False]


def test_the_folders_of_the_first_release_open_and_are_our_own():
    shutil.unpack_archive(Path(__file__).with_name("folders_v1.zip"))
    for folder in ("results", "study/a"):
        assert read_results(Path(folder)).estimate.maps["absorption"].shape == (24, 24)
        row = statistics_table(read_results(Path(folder))).iloc[0]
        assert row.median_low < row["median"] < row.median_high
    earlier = rows()
    assert batch("tuesday", recipe="study/study.toml") == 0
    pd.testing.assert_frame_equal(rows()[:1].drop(columns="notes"), earlier.drop(columns="notes"))
    assert rows().median_low.isna().tolist() == [True, False]
    shutil.rmtree("study/b")  # the table now has columns that none of its folders has
    assert batch("tuesday", recipe="study/study.toml") == 0
    assert (rows().scan.tolist(), pd.read_csv("study/failed.csv").scan.tolist()) == (
        ["a.nrrd", "b.tif"],
        ["broken.tif"],
    )
    assert batch("monday/a.nrrd", "--overwrite") == 0
    assert qpai("quantify ev/scan.tif --device wide-field --format nii.gz --out results --overwrite") == 0
