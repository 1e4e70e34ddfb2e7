import contextlib

import numpy as np
import pytest
import torch
from scipy import ndimage, special

from napari_qpai import QpaiError, Volume, infer_network
from napari_qpai.core import threads
from napari_qpai.core.progress import Cancelled
from napari_qpai.vessels import convnet
from napari_qpai.vessels.models import load_model, shipped_model_path
from napari_qpai.vessels.settings import NetworkSettings
from napari_qpai.vessels.training.labels import labelled_example
from napari_qpai.vessels.training.regressor import initial_weights, loss, train_regressor, training_stack
from napari_qpai.vessels.training.synthesis import simulate_example
from napari_qpai.vessels.training.unet import UNet


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_shipped_graph_is_the_network_that_is_trained(ndim):
    rng = np.random.default_rng(0)
    weights = {
        name: rng.normal(0, 0.05, shape).astype(np.float32) for name, shape in convnet.weight_shapes(ndim).items()
    }
    image = rng.normal(size=(2, *convnet.stride(ndim) * np.array([3, 1, 2][:ndim]))).astype(np.float32)
    expected = UNet(ndim, weights)(torch.tensor(image[None]))[0].movedim(0, -1).detach().numpy()
    np.testing.assert_allclose(convnet.predictor(ndim, weights)(np.moveaxis(image, 0, -1)), expected, atol=1e-4)
    assert b".py" not in convnet.graph_path(ndim).read_bytes()


def test_the_loss_counts_known_voxels_alone():
    output = torch.tensor([[[special.logit(0.8), 50], [1.15, 50]]])
    targets = torch.tensor([[[1, 0], [1, 0], [1, 0]]], dtype=output.dtype)
    assert loss(output, targets).item() == pytest.approx(-np.log(0.8) + 0.5 * np.hypot(0.15, 0.2))


def test_training_lowers_the_loss():
    stack = training_stack(simulate_example(2, 0))
    crop = torch.tensor(stack[None, :96, :96], dtype=torch.float32).movedim(-1, 1)
    start = initial_weights(2, np.random.default_rng(0))
    before, after = (loss(UNet(2, w)(crop[:, :2]), crop[:, 2:]) for w in (start, train_regressor([stack], 40, 0)))
    assert after < 0.8 * before


@pytest.mark.parametrize("ndim", [2, 3])
def test_training_is_the_same_on_any_number_of_threads(ndim, monkeypatch):
    stacks, start, trained = [training_stack(simulate_example(ndim, 3))], load_model(ndim).regressor, []
    for count in (1, 3):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        trained.append(train_regressor(stacks, 2, 0, start))
    assert all(
        (trained[0][name] == trained[1][name]).all() and (trained[0][name] != start[name]).any() for name in start
    )


def test_cancelled_training_gives_pytorch_its_threads_back():
    def cancel(fraction, step):
        raise Cancelled

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    with pytest.raises(Cancelled):
        train_regressor([training_stack(simulate_example(2, 3))], 10**6, 0, progress=cancel)
    assert torch.get_num_threads() == 2
    torch.set_num_threads(before)


@pytest.mark.parametrize("ndim", [2, 3])
def test_simulated_vessels_are_bright_and_follow_the_seed(ndim):
    example = simulate_example(ndim, 3)
    assert (example.image == simulate_example(ndim, 3).image).all()
    within = example.tubes.nearest(example.image.shape, example.tubes.radius)[0] >= 0
    assert example.image[within].mean() > example.image[ndimage.binary_dilation(within, iterations=3) & ~within].mean()


def test_labels_become_centrelines_on_the_working_grid(draw_tubes):
    vessels = draw_tubes((40, 120), (0.2, 0.1), [[(4, 0), (4, 12)]], 0.45)
    example = labelled_example(Volume(vessels * 3.0, "zx", (0.2, 0.1)), vessels, None, NetworkSettings())
    assert example.image.shape == (80, 120)
    assert np.median(example.tubes.ends[..., 0]) == pytest.approx(40.5, abs=0.6)
    assert np.median(example.tubes.radius) == pytest.approx(5, abs=0.5)
    with pytest.raises(QpaiError, match="hold no vessel"):
        labelled_example(Volume(vessels * 3.0, "zx", (0.2, 0.1)), vessels & False, None, NetworkSettings())


def test_the_shipped_models_are_small_and_trained_on_simulations():
    assert sum(shipped_model_path(ndim).stat().st_size for ndim in (2, 3)) < 8e6
    assert all(load_model(ndim).training.startswith("0 labelled") for ndim in (2, 3))
    with pytest.raises(QpaiError, match="for 3D images"):
        load_model(2, shipped_model_path(3))


def test_a_damaged_model_is_refused_or_harmless(tmp_path, draw_tubes):
    arrays, rng, path = dict(np.load(shipped_model_path(2))), np.random.default_rng(0), tmp_path / "model.npz"
    image = draw_tubes((32, 32), 1, [[(16, 0), (16, 32)]], 2)
    damages = (
        lambda a: a[:-1],
        lambda a: a.astype(complex),
        lambda a: a[None],
        lambda a: rng.permuted(a),
        lambda a: np.full_like(a, 60000 if a.dtype.kind == "f" else 200),
    )
    for name in (name for name in arrays if not name.startswith("regressor") or name.endswith(("stem", "head"))):
        for damage in damages:
            np.savez(path, **arrays | {name: damage(arrays[name])})
            with contextlib.suppress(QpaiError):
                assert np.isfinite(infer_network(image, NetworkSettings(model=path, samples=8)).marginal).all()
    np.savez(path, **{name: np.full_like(a, 6e4) if name.startswith("regressor") else a for name, a in arrays.items()})
    with pytest.raises(QpaiError, match="damaged"):
        infer_network(image, NetworkSettings(model=path))
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(QpaiError, match="damaged"):
        load_model(2, path)
