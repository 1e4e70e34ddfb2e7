"""Release 0.1.0, whose network ran on NumPy, trained model_v1.npz and computed answers_v1.npz."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from napari_qpai import infer_network
from napari_qpai.vessels.centrelines import detect_centrelines
from napari_qpai.vessels.models import load_model
from napari_qpai.vessels.settings import NetworkSettings

MODEL = Path(__file__).with_name("model_v1.npz")
ANSWERS = dict(np.load(MODEL.with_name("answers_v1.npz")))


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_shipped_models_give_the_released_maps(ndim):
    image = ANSWERS[f"image{ndim}"]
    maps = detect_centrelines(load_model(ndim).regressor, image, np.ones(image.shape, bool))
    np.testing.assert_allclose(maps.score, ANSWERS[f"score{ndim}"], rtol=1e-4)
    np.testing.assert_allclose(maps.radius, ANSWERS[f"radius{ndim}"], rtol=1e-4)


def test_a_users_model_gives_the_released_network():
    network = infer_network(ANSWERS["scan"], NetworkSettings(model=MODEL, samples=8))
    assert network.graph.probability == pytest.approx(ANSWERS["probability"], abs=0.01)
    assert (network.in_map == ANSWERS["in_map"]).all()


def test_it_runs_without_the_train_extra(tmp_path):
    np.save(tmp_path / "scan.npy", ANSWERS["scan"])
    code = (
        "import sys; sys.modules.update(torch=None, onnx=None, onnxscript=None);"
        "from napari_qpai.cli.main import main; sys.exit(main(sys.argv[1:]))"
    )
    words = "vessels", "scan.npy", "--model", MODEL, "--samples", "8", "--out", "out"
    subprocess.run([sys.executable, "-c", code, *words], cwd=tmp_path, check=True)
    assert (tmp_path / "out/network.graphml").exists()
