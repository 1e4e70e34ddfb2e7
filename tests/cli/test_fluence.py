from pathlib import Path

import numpy as np
import pytest

from napari_qpai import QpaiError, Volume, read_scan, simulate_fluence, write_volume
from napari_qpai.cli.main import main

SHAPE, SPACING = (10, 4, 5), (1, 5, 4)  # 10 mm deep, and 2 × 2 cm wide


def save(name, values, axes="zyx", spacing=SPACING, shape=SHAPE, wavelengths_nm=None):
    write_volume(name, Volume(np.full(shape, values, np.float32), axes, spacing, wavelengths_nm), overwrite=True)


def run(options="", absorption="mua.tif", out="out.tif", device="beam.toml"):
    return main(f"fluence {absorption} --device {device} --out {out} {options}".split())


def fluence(options="", **files):
    assert run(f"--overwrite {options}", **files) == 0
    return read_scan("out.tif").data


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("beam.toml").write_text(
        'name = "beam"\nlights = [{shape = "rectangle", size_mm = 20}]\n'
        "[tissue]\nreduced_scattering_per_cm = 10\nscattering_power = 1"
    )
    save("mua.tif", 1)


def test_clear_tissue_follows_beer_and_lambert_and_the_file_says_how_it_was_made():
    found = fluence("--scattering-per-cm 0 --anisotropy 0.9 --photons 5e5 --seed 3")
    np.testing.assert_allclose(found.mean(axis=(1, 2)), np.exp(-(np.arange(10) + 0.5) / 10) / 4, rtol=0.025)
    written = read_scan("out.tif")
    assert (written.spacing_mm, written.unit) == (SPACING, "1/cm²")
    assert (
        written.note == "Monte Carlo with 500,000 photons and seed 3; device beam; scattering 0 per cm; anisotropy 0.9."
    )


def test_scattering_by_voxel():
    save("mus.nrrd", 40)
    by_voxel = fluence("--scattering mus.nrrd --photons 2000")
    assert np.array_equal(by_voxel, fluence("--scattering-per-cm 40 --photons 2000"))
    save("mus.nrrd", 100 * (np.arange(10) >= 5).reshape(-1, 1, 1))
    assert fluence("--scattering mus.nrrd --photons 20000").sum(axis=(1, 2)).argmax() in (4, 5)


def test_the_solvers_agree():
    save("mua.tif", 0.2, shape=(10, 20, 20), spacing=(1, 1, 1))
    answers = [fluence(f"--photons 6e5 {way}").sum(axis=(1, 2)) for way in ("", "--no-windows", "--solver diffusion")]
    np.testing.assert_allclose(answers[0], answers[1], rtol=0.03)
    np.testing.assert_allclose(answers[0][1:], answers[2][1:], rtol=0.07)  # diffusion fails in the first millimetre


def test_a_plane_is_the_middle_of_a_block():
    save("plane.tif", 0.5, "zx", (1, 1), (10, 20))
    save("block.tif", 0.5, "zyx", (1, 2, 1), (10, 11, 20))
    plane, block = (fluence("--solver diffusion", absorption=name) for name in ("plane.tif", "block.tif"))
    np.testing.assert_allclose(plane[1:], block[1:, 5], rtol=0.04)


def test_the_devices_scattering_falls_with_wavelength():
    save("two.tif", 1, "wzyx", shape=(2, *SHAPE), wavelengths_nm=(640, 1000))
    both = fluence("--solver diffusion", absorption="two.tif")
    for found, scattering in zip(both, (125, 80), strict=True):
        np.testing.assert_allclose(found, fluence(f"--solver diffusion --scattering-per-cm {scattering}"), rtol=1e-4)


def test_reading_options_apply_to_both_files_and_the_result_lies_as_they_do():
    absorption, scattering = np.random.default_rng(0).uniform(1, 2, (2, *SHAPE)).astype(np.float32)
    save("mua.tif", absorption)
    save("mus.tif", 60 * scattering)
    upright = fluence("--solver diffusion --scattering mus.tif")
    np.savez("both.npz", mua=absorption[::-1], mus=60 * scattering[::-1])
    options = "--dataset mua --scattering both.npz --scattering-dataset mus --spacing-mm 1 5 4 --depth-direction up"
    assert np.array_equal(fluence(f"--solver diffusion {options}", absorption="both.npz"), upright)
    assert read_scan("out.tif").placement.upwards


def test_no_file_is_replaced_unasked_and_no_input_ever(capsys):
    save("mus.tif", 50)
    Path("out.tif").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    endless = "--photons 1e11 --scattering mus.tif"  # so the refusal must come first
    assert run(endless) == run(endless, out="out.png") == 2
    assert run(f"{endless} --overwrite", out="mua.tif") == run(f"{endless} --overwrite", out="mus.tif") == 2
    assert capsys.readouterr().err.count("is the input") == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"absorption": "nan.tif"}, "200 values do not"),
        ({"absorption": "bare.npy"}, "--spacing-mm"),
        ({"absorption": "both.npz"}, "several images"),
        ({"absorption": "frames.tif"}, "several frames"),
        ({"device": "away.toml", "options": "--photons 10"}, "No light"),
        ({"device": "swept-probe", "options": "--solver diffusion"}, "Use Monte Carlo"),
        ({"options": "--solver diffusion --scattering-per-cm 5"}, "Use Monte Carlo"),
        ({"options": "--solver diffusion --scattering bone.tif"}, "varies too much"),
        ({"options": "--scattering nan.tif"}, "scattering must lie between"),
        ({"options": "--scattering finer.tif"}, "another voxel size"),
        ({"options": "--scattering short.tif"}, "has shape"),
        ({"options": "--scattering mua.tif --scattering-per-cm 5"}, "Give one of them"),
        ({"options": "--scattering-dataset mus"}, "needs --scattering"),
        ({"options": "--anisotropy 1"}, "anisotropy"),
        ({"options": "--photons 0"}, "photons"),
        ({"options": "--photons many"}, "photons"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause, capsys):
    save("nan.tif", np.nan)
    save("finer.tif", 50, spacing=(1, 1, 1))
    save("short.tif", 50, shape=(9, 4, 5))
    save("frames.tif", 1, "tzyx", shape=(2, *SHAPE))
    save("bone.tif", np.where(np.arange(5), 100, 5000))
    np.save("bare.npy", np.ones(SHAPE))
    np.savez("both.npz", mua=np.ones(SHAPE), mus=np.ones(SHAPE))
    Path("away.toml").write_text('name = "away"\nlights = [{shape = "disc", size_mm = 1, position_mm = [0, 90, 0]}]')
    assert run(**arguments) == 2
    assert cause in capsys.readouterr().err
    assert not Path("out.tif").exists()


def test_a_box_past_the_limit_is_refused_before_it_is_copied():
    with pytest.raises(QpaiError, match="limit of 64,000,000 voxels"):
        simulate_fluence(Volume(np.broadcast_to(np.float32(1), (4000,) * 3), "zyx", (1, 1, 1)), "wide-field")
