from napari_qpai.cli.main import main
from napari_qpai.io.truth import read_labelled


def test_it_writes_scans_with_truth_and_adds_to_them(tmp_path, capsys):
    command = ["simulate", "--device", "msot-ring", "--quality", "0.002", "--out", str(tmp_path)]
    assert main([*command, "--scans", "1"]) == main([*command, "--scans", "2"]) == 0
    assert "0 to 1" in capsys.readouterr().out
    names = ["scan_0000.tif", "scan_0000.truth.npz", "scan_0001.tif", "scan_0001.truth.npz", "simulation.toml"]
    assert sorted(path.name for path in tmp_path.iterdir()) == names
    scan, truth = read_labelled(tmp_path / "scan_0001.tif")
    assert (scan.spacing_mm, truth.absorption_per_cm.shape) == ((0.5, 0.5), (60, 60))


def test_a_wrong_device_writes_nothing(tmp_path, capsys):
    assert main(["simulate", "--device", "nope", "--out", str(tmp_path / "scans")]) == 2
    assert "No device 'nope'" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
