import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from napari_qpai import Cancelled, Estimate, QpaiError, Volume, load_device
from napari_qpai.cli.main import main
from napari_qpai.core.model_file import read_model_file
from napari_qpai.core.truth import Truth
from napari_qpai.evaluation import metrics
from napari_qpai.quantification.models import ModelHeader
from napari_qpai.quantification.settings import TrainSettings
from napari_qpai.workflows.evaluate import FIGURES, Compared, check_free, compare
from napari_qpai.workflows.simulate import SimulateSettings, simulate
from napari_qpai.workflows.train import check_model_name, train, work_folder

DEVICE = Path(__file__).with_name("small_device.toml")


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    simulate(DEVICE, folder, SimulateSettings(scans=6, quality=0.1))
    return folder


def test_a_stopped_run_resumes_to_the_same_model(tmp_path):
    settings = TrainSettings(scans=4, quality=0.05, seed=7)

    def stop(fraction, step):
        if fraction > 0.75:
            raise Cancelled

    with pytest.raises(Cancelled):
        train(DEVICE, tmp_path / "a.npz", settings, progress=stop)
    assert not (tmp_path / "a.npz").exists()
    kept = {path: path.stat().st_mtime_ns for path in work_folder(tmp_path / "a.npz").rglob("*.npz")}
    assert len(kept) > 10

    def nothing_is_redone(fraction, step):
        assert all(path.stat().st_mtime_ns == time for path, time in kept.items())

    header = train(DEVICE, tmp_path / "a.npz", settings, progress=nothing_is_redone)
    train(DEVICE, tmp_path / "b.npz", settings)
    np.testing.assert_equal(*(read_model_file(tmp_path / name, ModelHeader)[1] for name in ("a.npz", "b.npz")))
    assert (header.device, header.seed, header.training_scans) == (load_device(DEVICE), 7, 3)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.npz", "b.npz"]
    with pytest.raises(QpaiError, match="--overwrite"):
        train(DEVICE, tmp_path / "a.npz", settings)


def test_own_scans_need_only_their_true_absorption(scans, tmp_path):
    for path in scans.glob("*.tif"):
        shutil.copy(path, tmp_path)
        with np.load(path.with_suffix(".truth.npz")) as truth:
            np.savez(tmp_path / f"{path.stem}.truth.npz", absorption_per_cm=truth["absorption_per_cm"])
    unknown = load_device(DEVICE).but(calibration={"gain": None})
    with pytest.raises(QpaiError, match="needs the gain"):
        train(unknown, tmp_path / "model" / "m.npz", data=tmp_path)
    (mine := work_folder(tmp_path / "model" / "m.npz") / "steps-mine").mkdir(parents=True)
    header = train(unknown, tmp_path / "model" / "m.npz", TrainSettings(gain=2000), data=tmp_path)
    assert list(mine.parent.iterdir()) == [mine]
    assert header.scores["absorption error"] < 15


def test_the_papers_method_is_trained_and_evaluated_from_the_command_line(scans, tmp_path, capsys):
    model, out = str(tmp_path / "m.npz"), tmp_path / "out"
    assert main(["train", "--device", str(DEVICE), "--data", str(scans), "--method", "paper", "--out", model]) == 0
    command = ["evaluate", str(scans), "--method", "paper", "--model", model, "--out", str(out)]
    assert main(command) == 0
    assert all((out / f"{name}.{ending}").stat().st_size > 5000 for name in FIGURES for ending in ("pdf", "png"))
    assert pd.read_csv(out / "scores.csv", index_col=0).loc["absorption error", "percent"] < 40
    assert pd.read_csv(out / "partition.csv").groupby("error")["share_percent"].sum().tolist() == pytest.approx(
        [100, 100]
    )
    assert main(command) == 2
    assert "--overwrite" in capsys.readouterr().err
    check_free(out, overwrite=True)
    check_model_name(Path(model), overwrite=True)


def test_scores_of_errors_that_are_known():
    """Voxel k of 100 is k% too high, and confidence falls with k. The signal rises with it."""
    k, ones = np.arange(100, dtype=np.float32).reshape(10, 10), np.ones((10, 10), np.float32)
    maps = {
        "absorption": 1 + k / 100,
        "absorption_low": 0.705 + k / 100,
        "absorption_high": 2 * ones,
        "fluence": 1.2 * ones,
    }
    maps |= {f"confidence_{kind}": -k for kind in ("joint", "epistemic", "aleatoric")}
    estimate = Estimate(Volume(k, "zx", (1, 1)), maps, ones > 0, ones > 0)
    evaluation = compare([Compared("a", estimate, Truth(ones, ones, ones > 0))])
    assert evaluation.scores == pytest.approx(
        {
            "absorption error": 49.5,
            "absorption error, top 50%": 24.5,
            "absorption error, top 10%": 4.5,
            "absorption error, top 10% by signal": 94.5,
            "truth in the 68% interval": 30,
            "fluence error": 20,
        },
        abs=1e-3,
    )
    quadrants = metrics.partition(evaluation.voxels).query("error == 'absorption_error'")
    assert quadrants["share_percent"].tolist() == [0, 50, 0, 50]
    best = metrics.by_share(evaluation.voxels).query("ranking == 'absorption_error' and top_percent == 20")
    assert best["median"].tolist() == pytest.approx([9.5] * 4, abs=1e-3)
