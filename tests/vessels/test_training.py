import contextlib

import numpy as np
import pytest
from scipy import ndimage

from napari_qpai import QpaiError, Volume, infer_network
from napari_qpai.vessels import convnet
from napari_qpai.vessels.models import load_model, shipped_model_path
from napari_qpai.vessels.settings import NetworkSettings
from napari_qpai.vessels.training.labels import labelled_example
from napari_qpai.vessels.training.regressor import initial_weights, loss_and_gradients
from napari_qpai.vessels.training.synthesis import simulate_example


@pytest.mark.parametrize("ndim", [2, 3])
def test_a_convolution_equals_scipys(ndim):
    rng = np.random.default_rng(0)
    image, matrix = rng.normal(size=(*(6, 5, 4)[:ndim], 1)), rng.normal(size=(3**ndim + 1, 1))
    found, _ = convnet._convolve(image.astype(np.float32), {"a": matrix.astype(np.float32)}, "a", True)
    expected = ndimage.correlate(image[..., 0], matrix[:-1].reshape((3,) * ndim), mode="constant") + matrix[-1]
    assert found[..., 0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("ndim", [2, 3])
def test_gradients_equal_finite_differences(ndim):
    rng = np.random.default_rng(0)
    weights, crop = initial_weights(ndim, rng), rng.random((*[convnet.stride(ndim)] * ndim, 5), np.float32)
    _, gradients = loss_and_gradients(weights, crop)
    for name in ("stem", "down0", "last1", "head"):
        slope = np.linalg.norm(gradients[name])
        moved = (weights | {name: weights[name] + step * gradients[name] / slope} for step in (0.003, -0.003))
        up, down = (loss_and_gradients(each, crop)[0] for each in moved)
        assert (up - down) / 0.006 == pytest.approx(slope, rel=0.05)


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
