import json
from pathlib import Path

import pytest
import tomli_w

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.progress import Cancelled
from napari_qpai.devices.device import Device
from napari_qpai.io.truth import read_labelled
from napari_qpai.workflows import simulate as workflow
from napari_qpai.workflows.simulate import SimulateSettings, cases_in, simulate, simulation_in

LIGHT = {"shape": "disc", "size_mm": 6}
DEVICE = Device(name="small", lights=[LIGHT], tissue={"margin_mm": (1, 1, 1)}, grid={"shape": (12, 8, 12)})


def run(folder, scans=3, device=DEVICE, seed=0, **options):
    return simulate(device, folder, SimulateSettings(scans=scans, quality=0.002, seed=seed), **options)


def signals(folder):
    return [read_labelled(case.path).scan.data.tobytes() for case in cases_in(folder)]


def test_a_cancelled_run_resumes_to_the_same_scans(tmp_path, monkeypatch):
    run(tmp_path / "whole", 4)
    real, started = workflow.simulate_scan, []

    def cancel_the_third(*arguments):
        started.append(arguments)
        if len(started) > 2:
            raise Cancelled
        return real(*arguments)

    with monkeypatch.context() as patch, pytest.raises(Cancelled):
        patch.setattr(workflow, "simulate_scan", cancel_the_third)
        run(tmp_path / "parts", 4)
    kept = {case.path: case.path.stat().st_mtime_ns for case in cases_in(tmp_path / "parts")}
    assert len(kept) == 2
    run(tmp_path / "parts", 4)
    assert signals(tmp_path / "parts") == signals(tmp_path / "whole")
    assert all(path.stat().st_mtime_ns == time for path, time in kept.items())


def test_seeds_share_no_scan(tmp_path):
    for seed in range(2):
        run(tmp_path / str(seed), seed=seed)
    assert len({*signals(tmp_path / "0"), *signals(tmp_path / "1")}) == 6


def test_a_lost_truth_is_made_again(tmp_path):
    run(tmp_path)
    before = signals(tmp_path)
    (tmp_path / "scan_0001.truth.npz").unlink()
    run(tmp_path)
    assert signals(tmp_path) == before


def test_other_scans_are_never_replaced_or_mixed_in(tmp_path):
    run(tmp_path, 1)
    before = signals(tmp_path)
    with pytest.raises(QpaiError, match="another device, seed or quality"):
        run(tmp_path, seed=1)
    assert signals(tmp_path) == before
    (tmp_path / "simulation.toml").unlink()
    with pytest.raises(QpaiError, match="did not write"):
        run(tmp_path)
    with pytest.raises(QpaiError, match="which device took"):
        cases_in(tmp_path)


def test_a_corrected_device_may_use_the_same_folder(tmp_path):
    away = Device(
        name="away", lights=[LIGHT | {"position_mm": (-5, 0, 0), "direction": (-1, 0, 0)}], grid=DEVICE.simulator.grid
    )
    with pytest.raises(QpaiError, match="No light"):
        run(tmp_path, device=away)
    run(tmp_path, 1)
    assert [case.device for case in cases_in(tmp_path)] == [DEVICE]


def test_a_run_that_lost_its_folder_to_another_adds_nothing(tmp_path, monkeypatch):
    def overtaken(*arguments):
        monkeypatch.undo()
        run(tmp_path, 1, seed=1)
        return workflow.simulate_scan(*arguments)

    monkeypatch.setattr(workflow, "simulate_scan", overtaken)
    with pytest.raises(QpaiError, match="taken over"):
        run(tmp_path, 1)
    run(tmp_path / "expected", 1, seed=1)
    assert signals(tmp_path) == signals(tmp_path / "expected")


def test_any_device_records_each_scans_own(tmp_path):
    cases = run(tmp_path, 2, "any")
    assert cases == cases_in(tmp_path)
    assert cases[0].device != cases[1].device
    for path, device in cases:
        assert read_labelled(path).scan.spatial_shape == tuple(n for n in device.simulator.grid.shape if n > 1)


def test_a_record_of_the_first_format_opens(tmp_path):
    (tmp_path / "simulation.toml").write_text(
        'format_version = 1\nseed = 7\nquality = 0.5\n[device]\nname = "old"\nlights = [{shape = "disc", size_mm = 3}]'
    )
    record = simulation_in(tmp_path)
    assert (record.seed, record.quality, record.device.name) == (7, 0.5, "old")


def test_a_first_format_simulation_of_a_built_in_device_goes_on(tmp_path):
    """Its record lists the ring's ten lights, and no detectors."""
    stored = json.loads((Path(__file__).parents[1] / "core" / "msot_ring_v1.json").read_bytes())
    stored["anatomy"].pop("vessel_depth_mm"), stored.pop("gain")  # TOML has no null
    record = {"format_version": 1, "seed": 0, "quality": 0.01, "device": stored}
    (tmp_path / "simulation.toml").write_text(tomli_w.dumps(record))
    (tmp_path / "scan_0007.tif").touch()
    assert simulate("msot-ring", tmp_path, SimulateSettings(scans=1, quality=0.01))[0].path.exists()
    with pytest.raises(QpaiError, match="another device"):
        simulate("msot-acuity", tmp_path, SimulateSettings(scans=1, quality=0.01))
