"""From a raw file to the table, by the commands."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from napari_qpai import load_device, read_raw, read_scan
from napari_qpai.cli.main import main
from napari_qpai.io.raw.ipasc_writer import write_ipasc
from napari_qpai.io.truth import labelled_paths, read_labelled
from napari_qpai.simulation import scans


def qpai(line):
    return main(line.split())


@pytest.fixture
def raw(bench, tmp_path, monkeypatch):
    """raw/scan.hdf5, of three frames, and device.toml."""
    monkeypatch.chdir(tmp_path)
    device = bench.scanner(spreading=0.75).but(simulator={"grid": {"shape": (32, 1, 32), "spacing_mm": (0.4, 2, 0.4)}})
    device.write_toml(Path("device.toml"))
    series = bench.recorded(device)
    series = replace(series, data=series.data * np.reshape([100, 200, 300], (3, 1, 1, 1)), wavelengths_nm=(750, 850))
    write_ipasc(Path("raw/scan.hdf5"), series)
    return series


def test_a_written_ipasc_file_reads_back(raw):
    back = read_raw("raw/scan.hdf5")
    np.testing.assert_allclose(np.asarray(back.data), raw.data, rtol=1e-6)
    np.testing.assert_allclose(back.positions_mm, raw.positions_mm, atol=1e-9)
    np.testing.assert_allclose(back.field_of_view_mm, raw.field_of_view_mm)
    assert (back.sampling_rate_mhz, back.wavelengths_nm, back.speed_of_sound_m_s) == (20, (750, 850), 1500)


def test_raw_data_gives_the_maps_of_its_image_and_its_recipe_repeats_them(raw, quick_method):
    assert qpai("reconstruct raw/scan.hdf5 --device device.toml --pixel-mm 0.2 --out image.tif") == 0
    image = read_scan("image.tif")
    assert (image.axes, image.wavelengths_nm, image.reconstruction) == ("twzx", (750, 850), "calibrated model-based")
    assert image.aperture.curved
    assert qpai("quantify image.tif --device device.toml --frame 2 --out a") == 0
    assert qpai("quantify raw/scan.hdf5 --device device.toml --frame 2 --pixel-mm 0.2 --out b") == 0
    assert qpai("quantify --recipe b/recipe.toml --out c") == 0
    first, *others = (read_scan(f"{folder}/absorption.tif").data for folder in "abc")
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-3 * first.max())
    write_ipasc(Path("raw/scan.hdf5"), replace(raw, data=raw.data * 2))
    assert qpai("quantify --recipe b/recipe.toml --out d") == 2


def test_a_batch_reconstructs_each_frame_and_resumes(raw, quick_method, capsys):
    Path("recipe.toml").write_text(
        'device = "device.toml"\n[reconstruct]\npixel_mm = 0.4\n[[regions]]\nkind = "tissue"'
    )
    for said in ("3 quantified", "3 already done"):
        assert qpai("batch raw --recipe recipe.toml --out study --jobs 1") == 0
        assert said in capsys.readouterr().out
    table = pd.read_csv("study/statistics.csv").query("quantity == 'absorption' and voxels == 'all'")
    means = table.groupby("frame")["mean"].mean()
    assert (means / means[0]).tolist() == pytest.approx([1, 2, 3], rel=0.03)


def test_inputs_and_the_users_files_are_never_replaced(raw, scan_file, capsys):
    Path("mine.tif").write_text("mine")
    Path("fit.png").write_text("mine")
    calibrate = "calibrate raw/scan.hdf5 --device device.toml --regions mine.tif"
    calibrate += " --absorption-per-cm 1 --reduced-scattering-per-cm 9"
    for line, message in (
        ("reconstruct raw/scan.hdf5 --out mine.tif --overwrite", "never replaced"),
        (f"{calibrate} --out device.toml --overwrite", "is the input"),
        (f"{calibrate} --out fit.toml --overwrite", "never replaced"),
        (f"reconstruct {scan_file()} --out new.tif", "not raw data"),
        (f"quantify {scan_file()} --device wide-field --pixel-mm 0.1 --out new", "is an image"),
    ):
        assert qpai(line) == 2
        assert message in capsys.readouterr().err
    assert Path("mine.tif").read_text() == Path("fit.png").read_text() == "mine"


def test_the_simulated_chain_reconstructs_to_its_truth(raw):
    assert qpai("simulate --device device.toml --time-series --pixel-mm 0.2 --scans 1 --quality 0.1 --out sim") == 0
    assert labelled_paths("sim") == [Path("sim/scan_0000.tif")]
    scan, truth = read_labelled("sim/scan_0000.tif")
    assert qpai("reconstruct sim/scan_0000.hdf5 --device device.toml --pixel-mm 0.2 --out image.tif") == 0
    pressure = scans.GAIN_IF_UNKNOWN * truth.absorption_per_cm * truth.fluence_per_cm2
    found = read_scan("image.tif").data
    assert np.corrcoef(found.ravel(), pressure.ravel())[0, 1] > 0.9
    assert found[truth.tissue].mean() == pytest.approx(pressure[truth.tissue].mean(), rel=0.25)
    assert not scan.reconstruction
    assert qpai("simulate --device device.toml --scans 2 --quality 0.1 --out sim") == 2
    assert qpai("simulate --device wide-field --time-series --out none") == 2


def test_calibrating_writes_a_device_and_its_picture(raw, bench, monkeypatch, capsys):
    monkeypatch.setattr(scans, "PHOTONS_WITH_WINDOWS", 30_000)
    np.save("labels.npy", np.searchsorted([0.5, 2, 4], bench.pressure()[0, :, 0]))
    optics = "--absorption-per-cm 0.2 0.2 0.7 1.4 1.2 0.7 --reduced-scattering-per-cm 2"
    assert (
        qpai(
            f"calibrate raw/scan.hdf5 --device device.toml --regions labels.npy {optics} --pixel-mm 0.2 --out fit.toml"
        )
        == 0
    )
    assert "correlate at 0.9" in capsys.readouterr().out
    assert load_device("fit.toml").calibration.response.spreading == pytest.approx(0.75, abs=0.25)
    assert Path("fit.png").stat().st_size > 10_000
