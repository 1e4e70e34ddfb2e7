import numpy as np
import pytest
from scipy import ndimage

from napari_qpai.core.errors import QpaiError
from napari_qpai.devices.device import Device
from napari_qpai.optics.spectra import haemoglobin_per_cm, water_per_cm
from napari_qpai.simulation.phantoms import random_phantom
from napari_qpai.simulation.tubes import STEP_MM, fill_share, grow_vessel


def phantoms(count=6, tissue=(), grid=(24, 20, 24), wavelengths_nm=(), **anatomy):
    device = Device(
        name="test",
        lights=[{"shape": "disc", "size_mm": 10}],
        wavelengths_nm=wavelengths_nm,
        tissue={"margin_mm": (1, 1, 1), **dict(tissue)},
        anatomy={"variety": 0, "vessel_radius_mm": (0.6, 1.5), **anatomy},
        grid={"shape": grid},
    )
    return [random_phantom(device, np.random.default_rng(seed)) for seed in range(count)]


def test_a_tube_fills_the_volume_of_a_capsule():
    share = fill_share([np.array([[3, 3, 3, 1.5], [6, 7, 3, 1.5]])], (50, 40, 30), (0.2, 0.25, 0.2))
    expected = np.pi * 1.5**2 * 5 + 4 / 3 * np.pi * 1.5**3
    assert share.sum() * 0.01 == pytest.approx(expected, rel=0.01)
    assert (share > 0.5).sum() * 0.01 == pytest.approx(expected, rel=0.02)


def test_vessels_curve_and_branch_and_stay_in_one_piece():
    def grow(seed, branching):
        return grow_vessel(np.random.default_rng(seed), np.full(3, 15.0), np.ones(3), 1.2, np.full(3, 30), branching)

    trees, singles = ([grow(seed, branching) for seed in range(8)] for branching in (True, False))
    assert {len(paths) for paths in singles} == {2}
    assert max(map(len, trees)) > 3
    assert max(STEP_MM * (len(p) - 1) / np.linalg.norm(p[-1, :3] - p[0, :3]) for p, _ in singles) > 1.01
    for paths in trees:
        shifted = [path + np.array([3, 3, 3, 0]) for path in paths]
        assert ndimage.label(fill_share(shifted, (72,) * 3, (0.5,) * 3) > 0.2, np.ones((3, 3, 3)))[1] == 1


def test_plain_phantoms_keep_to_the_devices_ranges():
    ranges = {"background_absorption_per_cm": (0.1, 0.2), "vessel_absorption_per_cm": (3, 4)}
    for phantom in phantoms(tissue=ranges | {"reduced_scattering_per_cm": (7, 8), "anisotropy": 0.8}):
        medium = phantom.media[0]
        assert phantom.vessels[medium.image].shape == (24, 20, 24)
        assert phantom.vessels[medium.image].any()
        assert medium.absorption_per_cm[phantom.vessels] == pytest.approx(3.5, abs=0.5)
        assert medium.absorption_per_cm[~phantom.vessels] == pytest.approx(0.15, abs=0.05)
        assert medium.scattering_per_cm == pytest.approx(37.5, abs=2.5)


def test_unmixing_the_true_absorption_gives_the_true_saturation():
    for phantom in phantoms(wavelengths_nm=(700, 850), tissue={"scattering_power": 1}):
        spectra = [medium.absorption_per_cm[phantom.vessels] for medium in phantom.media]
        oxy, deoxy = np.linalg.solve(haemoglobin_per_cm((700, 850)), spectra)
        np.testing.assert_allclose(oxy / (oxy + deoxy), phantom.so2[phantom.vessels], atol=1e-4)
        assert np.isnan(phantom.so2[~phantom.vessels]).all()
        np.testing.assert_allclose(
            phantom.media[0].scattering_per_cm / phantom.media[1].scattering_per_cm, 850 / 700, 1e-5
        )


def test_vessels_run_the_way_and_at_the_depth_asked_for():
    def shapes(direction):
        found = phantoms(12, vessel_count=1, branching=False, vessel_depth_mm=6, vessel_direction=direction)
        voxels = [np.argwhere(phantom.vessels) for phantom in found]
        return np.array([abs(np.linalg.eigh(np.cov(v.T))[1][:, -1]) for v in voxels]), [v[:, 0].mean() for v in voxels]

    axes, depths = shapes("elevation")
    assert np.median(axes[:, 1]) > 0.85
    assert 0.5 * np.mean(depths) == pytest.approx(6, abs=0.8)
    assert set(shapes("lateral")[0].argmax(axis=1)) == {1, 2}
    assert shapes("any")[0][:, 0].max() > 0.6


def test_a_bath_surrounds_the_tissue_with_clear_water():
    for phantom in phantoms(tissue={"coupling": "bath"}):
        medium, water = phantom.media[0], ~phantom.tissue
        assert 0.3 < phantom.tissue[medium.image].mean() < np.pi / 4
        assert water[[0, -1]].all() and water[..., [0, -1]].all()
        assert not (medium.scattering_per_cm[water].any() or phantom.vessels[water].any())
        np.testing.assert_allclose(medium.absorption_per_cm[water], water_per_cm([800])[0], rtol=1e-6)


def test_variety_adds_skin_uneven_background_and_objects():
    for phantom in phantoms(
        variety=1, vessel_count=0, tissue={"coupling": "contact", "background_absorption_per_cm": 0.05}
    ):
        absorption = phantom.media[0].absorption_per_cm
        assert phantom.objects.any()
        assert np.median(absorption[0]) > 1.5 * np.median(absorption[3])
        assert len(np.unique(absorption[-1])) > 100


def test_variety_gives_blood_that_changes_along_a_vessel_and_sometimes_a_dye():
    changing = dyed = 0
    for phantom in phantoms(12, wavelengths_nm=(700, 790, 900), variety=1, vessel_count=1):
        changing += len(np.unique(phantom.so2[phantom.vessels])) > 10
        spectra = np.array([medium.absorption_per_cm[phantom.vessels] for medium in phantom.media])
        left = np.linalg.lstsq(haemoglobin_per_cm((700, 790, 900)), spectra / spectra.mean(axis=0))[1]
        dyed += np.quantile(left, 0.8) > 0.01
    assert changing >= 10
    assert 1 <= dyed <= 9


@pytest.mark.parametrize("grid", [(1000, 1000, 1000), (4000, 1, 4000)])
def test_a_grid_past_the_limit_is_refused_before_it_is_made(grid):
    with pytest.raises(QpaiError, match=r"grid\.shape .* limit"):
        phantoms(grid=grid)
