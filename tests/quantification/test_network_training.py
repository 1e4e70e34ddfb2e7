import numpy as np
import pytest
import torch

from napari_qpai.optics.spectra import haemoglobin_per_cm
from napari_qpai.quantification.network.model import ErrorScale
from napari_qpai.quantification.network.spectral_basis import SpectralBasis
from napari_qpai.quantification.network.training.error_fit import error_scale
from napari_qpai.quantification.network.training.examples import scans_of
from napari_qpai.quantification.network.training.fit import Trainer, batches
from napari_qpai.simulation.cohorts.cohort import simulate_cohort
from napari_qpai.simulation.cohorts.scanners import random_setup


@pytest.mark.parametrize("seed", range(8))
def test_the_basis_reads_any_blood_exactly_at_any_wavelengths(seed):
    rng = np.random.default_rng(seed)
    nm, so2 = [690, 860, *rng.uniform(650, 1000, seed % 4)], rng.random(5)
    basis, spectra = SpectralBasis(nm), haemoglobin_per_cm(nm) @ [so2, 1 - so2] * rng.uniform(0.1, 2, 5)
    mean, share, slope = components = basis.components(spectra)
    np.testing.assert_allclose(basis.so2(share / mean + 0.5), so2, atol=1e-4)
    np.testing.assert_allclose(slope, 0, atol=1e-4)
    np.testing.assert_allclose(basis.images(components), spectra, rtol=1e-4)


def test_three_wavelengths_lose_nothing_in_the_basis():
    basis, spectra = SpectralBasis([700, 770, 850]), np.random.default_rng(0).random((3, 9))
    np.testing.assert_allclose(basis.images(basis.components(spectra)), spectra, atol=1e-5)


def test_the_error_scale_recovers_the_law_that_made_the_errors():
    rng = np.random.default_rng(0)
    own, disagreement = rng.uniform(-4, -1, 40_000), rng.exponential(0.1, 40_000)
    off = rng.normal(0, ErrorScale(factor=1.4, power=0.9, weight=0.5).error(own, disagreement) / 0.6745)
    found = error_scale(off, own, disagreement)
    assert (found.factor, found.power, found.weight, found.width) == pytest.approx((1.4, 0.9, 0.5, 1.474), rel=0.1)


def test_training_lowers_the_loss_and_sees_the_pixels_that_estimation_does():
    rng, threads = np.random.default_rng(0), torch.get_num_threads()
    setup = random_setup("ring", rng)
    setup = setup._replace(field=setup.field.resized((48, 1, 48)), wavelengths_nm=(720, 850))
    step = next(batches(scans_of(simulate_cohort(setup, ["animal"] * 2, rng, model_based=True), rng), rng))
    trainer = Trainer()
    losses = [trainer.step(step, 1) for _ in range(15)]
    torch.set_num_threads(threads)
    assert losses[-1] < 0.8 * losses[0]
    channels, features, z, x, *_ = step[0]
    whole, sampled = trainer.network(channels, features)[0], trainer.network.at(channels, features, z, x)[0]
    torch.testing.assert_close(whole[torch.arange(len(z))[:, None], z, x], sampled, atol=1e-4, rtol=1e-4)
