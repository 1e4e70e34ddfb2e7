"""`qpai info`."""

import json
import subprocess
import sys

import numpy as np
import pytest

from napari_qpai.cli.main import main


@pytest.fixture
def archive(tmp_path):
    p0 = np.arange(2 * 3 * 4.0).reshape(2, 3, 4)
    p0[0, 0, :2] = np.nan, np.inf
    np.savez(tmp_path / "a.npz", p0=p0, blank=np.full((3, 3), np.nan), spectrum=np.ones((3, 3), complex))
    return str(tmp_path / "a.npz")


def test_json_lists_each_image_with_its_finite_range(archive, capsys):
    assert main(["info", archive, "--json"]) == 0
    output = capsys.readouterr()
    signal, blank = json.loads(output.out)
    expected = {"name": "p0", "shape": [2, 3, 4], "axes": "zyx", "spacing_mm": [None] * 3, "wavelengths_nm": None}
    assert signal == signal | expected | {"min": 2, "max": 23, "not_finite": 2}
    assert (blank["min"], blank["not_finite"]) == (None, 9)
    assert "spectrum (3 × 3) holds complex values" in output.err


def test_flags_correct_the_file(archive, capsys):
    flags = "--dataset p0 --wavelengths-nm 750 850 --spacing-mm 0.1 0.2 --depth-axis x --depth-direction up"
    assert main(["info", archive, *flags.split()]) == 0
    output = capsys.readouterr().out
    assert all(text in output for text in ("2 × 4 × 3 (wzx)", "0.1 0.2 mm", "up the file's x axis", "750 850 nm"))


@pytest.mark.parametrize(
    "flags", ["--dataset spectrum", "--dataset none", "--spacing-mm 0", "--spacing-mm 1 1", "--axes q"]
)
def test_bad_input_is_one_line_and_status_2(archive, capsys, flags):
    assert main(["info", archive, *flags.split()]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_a_format_loads_no_other_library(archive):
    code = "import sys; from napari_qpai.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code, "info", archive], capture_output=True, check=True)
    assert not {b"h5py", b"nibabel", b"tifffile", b"scipy", b"numba", b"napari"} & set(run.stdout.split())
