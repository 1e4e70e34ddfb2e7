import numpy as np
import pytest

from napari_qpai.core.errors import QpaiError
from napari_qpai.devices.device import Device
from napari_qpai.devices.tissue import TissuePrior
from napari_qpai.optics import spectra
from napari_qpai.optics.uniform import bath_transmission, point_source_fluence, uniform_medium


def test_blood_and_water_absorb_as_published():
    blood = spectra.haemoglobin_per_cm([750, 800, 850])
    np.testing.assert_allclose(blood, [[2.77, 7.52], [4.37, 4.08], [5.67, 3.70]], atol=0.006)
    assert spectra.water_per_cm([800, 975]) == pytest.approx([0.02, 0.46], rel=0.15)


def test_spectra_are_never_extrapolated():
    with pytest.raises(QpaiError, match="650 to 1000 nm, not 532 nm"):
        spectra.haemoglobin_per_cm([532, 800])


def test_a_point_source_tends_to_diffusion_theory(beam):
    tissue = TissuePrior(background_absorption_per_cm=0.5, reduced_scattering_per_cm=8, anisotropy=0.5)
    r, d = np.array([0.5, 0.8, 1.2]), 1 / (3 * 8.1)
    found = point_source_fluence(Device(name="beam", scanner=beam(), tissue=tissue), 10 * np.append(r, 2), 0)
    np.testing.assert_allclose(found[:3], np.exp(-r * np.sqrt(0.5 / d)) / (4 * np.pi * d * r), rtol=0.08)


def test_a_bath_absorbs_on_the_way_to_the_image(beam):
    dry = Device(name="dry", scanner=beam(5, position_mm=(-30, 0, 0)))
    wet = dry.model_copy(update={"tissue": TissuePrior(coupling="bath")})
    medium = uniform_medium(dry, (4, 4, 4), (1, 1, 1))
    assert bath_transmission(dry, medium, 0.2) == 1
    assert bath_transmission(wet, medium, 0.2) == pytest.approx(np.exp(-0.6))
