import hashlib
import re
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_qpai import read_scan, write_volume
from napari_qpai.cli.main import main
from napari_qpai.quantification.ranked_region import TIED, UNREPRESENTATIVE
from napari_qpai.workflows.recipe import Recipe

pytestmark = pytest.mark.usefixtures("quick_method")


def qpai(*arguments):
    return main([str(argument) for argument in arguments])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def results(scan_file, tmp_path):
    scan = scan_file("scans/$a_1$.tif", wavelengths_nm=(750, 850))
    assert qpai("quantify", scan, "--device", "msot-ring", "--percent", 25, "--out", tmp_path / "out") == 0
    return tmp_path / "out"


def test_results_are_shaped_like_the_scan_and_say_what_they_rest_on(capsys, results, tmp_path):
    signal = tifffile.imread(tmp_path / "scans/$a_1$.tif")
    for name in ("absorption", "absorption_low", "fluence", "confidence_joint", "kept"):
        assert tifffile.imread(results / f"{name}.tif").shape == signal.shape
    row = pd.read_csv(results / "statistics.csv").iloc[0]
    kept = tifffile.imread(results / "absorption.tif")[0][tifffile.imread(results / "kept.tif")[0] > 0]
    assert (row["count"], row["n_percent"], row["median"]) == (kept.size, 25, pytest.approx(np.median(kept)))
    assert "0.1/cm" in row.relative_to
    assert "0.1/cm" in read_scan(results / "absorption.tif").note
    assert "relative to" in capsys.readouterr().out
    assert Recipe.load(results / "recipe.toml").scan.sha256 == hashlib.sha256(signal.tobytes()).hexdigest()


def test_the_command_the_table_and_the_figure_say_what_the_kept_voxels_hide(make_scan, tmp_path, capsys):
    """The brightest voxels are those of the small artery, and integers tie."""
    scan = make_scan(wavelengths_nm=(750, 850))
    write_volume(path := tmp_path / "scan.tif", replace(scan, data=(scan.data // 10 * 10).astype(np.int16)))
    flags = ("--device", "wide-field", "--ranking", "signal", "--quantity", "so2")
    assert qpai("quantify", path, *flags, "--out", tmp_path / "out") == 0
    assert qpai("batch", path, "--recipe", tmp_path / "out/recipe.toml", "--out", tmp_path / "study") == 0
    assert qpai("figure", tmp_path / "out", "--out", tmp_path / "f.svg") == 0
    printed = capsys.readouterr().out
    row = pd.read_csv(tmp_path / "out/statistics.csv").query("quantity == 'so2'").iloc[0]
    texts = ElementTree.parse(tmp_path / "f.svg").iter("{http://www.w3.org/2000/svg}text")
    caption = " ".join(node.text for node in texts)
    for note in (UNREPRESENTATIVE, TIED):
        assert re.findall(rf"Note: (\S+) \(.*so2.*\): {note}", printed) == ["vessels", "scan.tif"]
        assert note in row.notes
        assert note in caption
    assert row.representative == 0
    assert f"68% interval {row.median_low:#.3g} to {row.median_high:#.3g}" in caption


def test_a_recipe_gives_the_same_numbers_until_its_scan_changes(results, scan_file, tmp_path, capsys):
    assert qpai("quantify", "--recipe", results / "recipe.toml", "--out", tmp_path / "again") == 0
    assert (tmp_path / "again/statistics.csv").read_bytes() == (results / "statistics.csv").read_bytes()
    scan_file("scans/$a_1$.tif", wavelengths_nm=(750, 850), seed=1)
    assert qpai("quantify", "--recipe", results / "recipe.toml", "--out", tmp_path / "third") == 2
    assert "has changed" in capsys.readouterr().err


def test_masks_come_from_files_and_stay_in_the_recipe(scan_file, tmp_path):
    scan = read_scan(path := scan_file())
    rows = np.indices(scan.spatial_shape)[0]
    for name, mask in (("tissue", rows > 1), ("reference", rows == 7), ("labels", rows // 12 + 1)):
        write_volume(tmp_path / f"{name}.tif", replace(scan, data=mask))
    masks = ("--tissue", tmp_path / "tissue.tif", "--reference-region", tmp_path / "reference.tif")
    flags = ("--reference-absorption-per-cm", 2, "--regions", tmp_path / "labels.tif", "--format", "nrrd")
    assert qpai("quantify", path, "--device", "msot-ring", *masks, *flags, "--out", tmp_path / "a") == 0
    assert read_scan(tmp_path / "a/absorption.nrrd").data[7].mean() == pytest.approx(2)
    assert qpai("quantify", "--recipe", tmp_path / "a/recipe.toml", "--out", tmp_path / "b") == 0
    table = pd.read_csv(tmp_path / "b/statistics.csv").query("voxels == 'all'")
    assert dict(zip(table.region, table.excluded, strict=True)) == {"labels 1": 2 * 10 * 28, "labels 2": 0}


def test_nothing_is_replaced_unasked_and_the_scan_never(results, scan_file, capsys):
    before, other = contents(results), scan_file()
    assert qpai("quantify", other, "--device", "wide-field", "--out", results) == 2
    assert qpai("quantify", results / "signal.tif", "--device", "wide-field", "--out", results, "--overwrite") == 2
    assert qpai("quantify", other, "--device", "wide-field", "--quantity", "so2", "--out", results, "--overwrite") == 2
    assert len(capsys.readouterr().err.splitlines()) == 3
    assert contents(results) == before
    assert qpai("quantify", other, "--device", "wide-field", "--out", results, "--overwrite") == 0
    assert not (results / "so2.tif").exists()


def test_a_full_disk_leaves_the_earlier_results_whole(results, scan_file, monkeypatch, capsys):
    def full(*_):
        raise OSError(28, "No space left on device")

    before = contents(results)
    monkeypatch.setattr("napari_qpai.workflows.results.write_table", full)
    assert qpai("quantify", scan_file(), "--device", "wide-field", "--out", results, "--overwrite") == 2
    assert "No space left" in capsys.readouterr().err
    assert contents(results) == before


@pytest.mark.parametrize(
    ("flags", "cause"),
    [((), "device"), (("--device", "nope"), "wide-field"), (("--device", "wide-field", "--frame", 3), "no frame 3")],
)
def test_bad_input_is_one_line(scan_file, tmp_path, capsys, flags, cause):
    assert qpai("quantify", scan_file(), *flags, "--out", tmp_path / "out") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "out").exists()


def test_the_figure_has_its_size_and_editable_text(results, tmp_path):
    for ending in ("svg", "pdf", "png"):
        flags = ("--width-mm", 127, "--dpi", 100, "--wavelength-nm", 850, "--slice", 5, "--ruler", "bar")
        assert qpai("figure", results, *flags, "--plots", "curve", "depth", "--out", tmp_path / f"f.{ending}") == 0
    assert iio.imread(tmp_path / "f.png").shape[1] == 500
    assert b"/FontFile2" in (tmp_path / "f.pdf").read_bytes()
    texts = [node.text for node in ElementTree.parse(tmp_path / "f.svg").iter("{http://www.w3.org/2000/svg}text")]
    assert {"a", "e", "absorption (1/cm, relative)", "joint confidence", "2 mm"} <= set(texts)
    assert re.search(r"\$a_1\$.tif, 850 nm, y = 4 mm.*top 25%.*relative to a background", " ".join(texts))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--slice", 10), "no slice 10"),
        (("--panels", "mua"), "has no mua"),
        (("--wavelength-nm", 800), "750, 850"),
        (("--plots", "error"), "ground truth"),
    ],
)
def test_a_figure_that_cannot_be_drawn_says_why(results, tmp_path, capsys, flags, cause):
    assert qpai("figure", results, *flags, "--out", tmp_path / "f.png") == 2
    assert cause in capsys.readouterr().err


def test_the_figure_needs_no_graphics_library(results, tmp_path):
    code = "import sys; from napari_qpai.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    arguments = ["figure", results, "--out", tmp_path / "f.pdf"]
    modules = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True).stdout.split()
    assert (tmp_path / "f.pdf").exists()
    assert not {"napari", "qtpy", "sklearn"} & set(modules)
