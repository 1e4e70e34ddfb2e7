"""PATATO's and iThera's raw data, and PATATO's images as their geometry places them."""

import base64

import h5py
import numpy as np
import pytest

from napari_qpai import QpaiError
from napari_qpai.io.raw.read import holds_raw, is_raw, read_raw
from napari_qpai.io.read import ReadOptions, is_readable, read_scan

RAW = np.random.default_rng(0).integers(0, 60000, (3, 2, 16, 40), np.uint16)
IMAGE = np.random.default_rng(1).normal(size=(3, 2, 1, 11, 21)).astype(np.float32)
IRF = np.linspace(0.5, 1, 40)
TICKS = 637371523560823431 + 10**6 * np.arange(6).reshape(3, 2)
POWER = np.arange(1, 7.0).reshape(3, 2)
RECON = "recons/Backprojection/0"
PLANE = {"X": 0.01, "Y": 0.005, "Z": 0}


def arc(degrees):
    """In metres, centred on +y."""
    angles = np.radians(np.linspace(-degrees / 2, degrees / 2, 16))
    return 0.04 * np.stack([np.sin(angles), np.cos(angles), 0 * angles], axis=1)


RING = arc(270)
LINE = np.outer(np.linspace(-0.005, 0.005, 16), [1, 0, 0])


def patato(tmp_path, geometry=RING, image=IMAGE, view=PLANE, name=RECON, z=(7, 7, 7), **datasets):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file.update({"GEOMETRY": geometry, "raw_data": RAW, "wavelengths": [700, 730], **datasets})
        file["Z-POS"] = np.outer(z, [1, 1])
        file["raw_data"].attrs.update(fs=4e7, speedofsound=1468)
        if image is not None:
            file[name] = image
            file[name].attrs.update({f"RECONSTRUCTION_FIELD_OF_VIEW_{axis}": span for axis, span in view.items()})
    return tmp_path / "a.hdf5"


def ithera(tmp_path, pulses=7, extra=""):
    def tags(tag, values):
        return "".join(f"<{tag}>{value}</{tag}>" for value in values)

    frames = [
        f'<Frame timestamp="{TICKS[0, 0] + 10**6 * n}"><Z-POS>{n // 2}</Z-POS><POWER>{n + 1}</POWER>'
        "<TEMPERATURE>34</TEMPERATURE><WAVELENGTH>700</WAVELENGTH></Frame>"
        for n in range(pulses)
    ]
    folder = tmp_path / "Scan_1"
    folder.mkdir()
    (folder / "Scan_1.msot").write_text(
        '<DataModelMsotProject><HARDWARE-DESC xmlns="Header_Schema"><SAMPLING-FREQUENCY>40</SAMPLING-FREQUENCY>'
        "<SPEED-OF-SOUND-BASE>-90</SPEED-OF-SOUND-BASE>"
        f"<FRAME-DESC>{tags('PROJECTION', (tags('VALUE', each) for each in RING))}</FRAME-DESC></HARDWARE-DESC>"
        '<MEASUREMENT-DESC xmlns="Header_Schema"><NUMBER-OF-FRAMES>99</NUMBER-OF-FRAMES>'
        f"<RECORDED-LENGTH>40</RECORDED-LENGTH><WAVELENGTHS>{tags('WAVELENGTH', (700, 730))}</WAVELENGTHS>"
        "</MEASUREMENT-DESC><ScanNode><TrimSpeedOfSound>43</TrimSpeedOfSound>"
        f"<ScanFrames>{tags('DataModelScanFrame', frames)}</ScanFrames></ScanNode>{extra}</DataModelMsotProject>"
    )
    (folder / "Scan_1.bin").write_bytes(RAW.astype("<u2").tobytes() + bytes(16 * 40 * 2))
    return folder


def assert_is_the_ring_scan(series):
    np.testing.assert_array_equal(series.data[2], RAW[2], strict=True)
    np.testing.assert_allclose(series.positions_mm, 1000 * RING[:, [1, 2, 0]] * [-1, 1, 1])
    np.testing.assert_allclose(series.impulse_response, IRF)
    np.testing.assert_allclose(series.times_s, [0, 0.2, 0.4], atol=1e-4)
    np.testing.assert_array_equal(series.pulse_energy, POWER)
    np.testing.assert_array_equal(series.slice_positions_mm, [0, 1, 2])
    assert (series.data.shape, series.sampling_rate_mhz, series.wavelengths_nm) == (RAW.shape, 40, (700, 730))


@pytest.mark.parametrize("stamps", [TICKS, TICKS * 1e-7, TICKS - TICKS.min()])
def test_patato_raw_data_come_with_their_images_grid(tmp_path, stamps):
    series = read_raw(patato(tmp_path, z=(0, 1, 2), irf=IRF, timestamp=stamps, OverallCorrectionFactor=POWER))
    assert_is_the_ring_scan(series)
    assert (series.field_of_view_mm, series.pixel_mm) == (((-2.75, 2.75), (0, 0), (-5.25, 5.25)), 0.5)
    assert (series.speed_of_sound_m_s, series.assumed) == (1468, {})


def test_old_patato_files_have_power(tmp_path):
    path = patato(tmp_path, OverallCorrectionFactor=POWER * np.nan, POWER=POWER)
    np.testing.assert_array_equal(read_raw(path).pulse_energy, POWER)


def test_an_image_comes_before_raw_data_unless_they_are_named(tmp_path):
    path = patato(tmp_path)
    assert [is_raw(path, ReadOptions(dataset=name)) for name in (None, RECON, "raw_data")] == [False, False, True]
    assert holds_raw(path)
    with pytest.raises(QpaiError, match="are raw_data, not 'so2'"):
        read_raw(path, ReadOptions(dataset="so2"))
    assert is_raw(patato(tmp_path, image=None))


def test_a_ring_stays_as_patato_draws_it(tmp_path):
    for geometry, facing_rad in (RING, 0), (RING[:, [1, 0, 2]], -np.pi / 2):
        scan = read_scan(patato(tmp_path, geometry))
        np.testing.assert_array_equal(scan.data, IMAGE[:, :, 0, ::-1])
        assert (scan.aperture.curved, scan.aperture.swept) == (True, False)
        assert (*scan.aperture.focus_mm, scan.aperture.facing_rad) == pytest.approx((0, 0, 0, facing_rad), abs=1e-5)


@pytest.mark.parametrize(
    ("geometry", "image", "view", "expected"),
    [
        (LINE, IMAGE.swapaxes(2, 3), {"X": 0.01, "Y": 0, "Z": (0, 0.005)}, IMAGE[:, :, 0]),
        (LINE, IMAGE.swapaxes(2, 3), {"X": 0.01, "Y": 0, "Z": (-0.005, 0)}, IMAGE[:, :, 0, ::-1]),
        (LINE - [0, 0.0025, 0], IMAGE, PLANE, IMAGE[:, :, 0]),
        (-arc(125), IMAGE, PLANE, IMAGE[:, :, 0]),
        (arc(125), IMAGE, PLANE, IMAGE[:, :, 0, ::-1]),
        (-arc(125)[:, [1, 0, 2]], IMAGE, PLANE, IMAGE[:, :, 0].swapaxes(2, 3)),
    ],
)
def test_depth_runs_away_from_a_probe_in_its_image_and_its_raw_data(tmp_path, geometry, image, view, expected):
    path = patato(tmp_path, geometry, image, view)
    scan, series = read_scan(path), read_raw(path)
    np.testing.assert_array_equal(scan.data, expected)
    assert (scan.spacing_mm, scan.aperture.facing_rad, scan.assumed) == ((0.5, 0.5), 0, {})
    np.testing.assert_allclose(np.ptp(series.field_of_view_mm[::2], axis=1), 0.5 * np.array(expected.shape[2:]))
    assert series.positions_mm[:, 0].max() <= series.field_of_view_mm[0][0] + 0.25
    np.testing.assert_array_equal(read_scan(path, ReadOptions(ignore_geometry=True)).data, IMAGE[:, :, 0, ::-1])


def test_a_volume_takes_its_depth_from_a_cup(tmp_path):
    cup = np.concatenate([arc(90), arc(90)[:, ::-1]])[::2]
    volume = np.random.default_rng(2).random((3, 2, 4, 5, 6))
    scan = read_scan(patato(tmp_path, cup, volume, {"X": 0.005, "Y": 0.008, "Z": 0.009}))
    np.testing.assert_array_equal(scan.data, volume.swapaxes(2, 3)[:, :, ::-1])
    assert scan.spacing_mm == (2, 3, 1)


def test_a_flat_array_with_no_image_looks_along_z_and_says_so(tmp_path):
    series = read_raw(patato(tmp_path, LINE, image=None))
    np.testing.assert_allclose(series.positions_mm, 1000 * LINE[:, ::-1])
    assert "+z" in series.assumed["depth_axis"]


def test_positions_are_slices_and_repetitions_are_frames(tmp_path):
    path = patato(tmp_path, z=(9, 7, 5))
    scan = read_scan(path)
    assert (scan.axes, scan.spacing_mm, scan.aperture.swept) == ("wzyx", (0.5, 2, 0.5), True)
    np.testing.assert_array_equal(scan.data, IMAGE[::-1, :, 0, ::-1].transpose(1, 2, 0, 3))
    plain = read_scan(path, ReadOptions(ignore_geometry=True))
    assert (plain.axes, plain.aperture) == ("twzx", None)

    frames = np.concatenate([IMAGE, IMAGE[:2] + 1])
    scan = read_scan(patato(tmp_path, image=frames, z=(1, 2, 1, 2, 1)))
    assert (scan.axes, scan.data.shape) == ("twzyx", (2, 2, 11, 2, 21))
    np.testing.assert_array_equal(scan.data[1, :, :, 1], frames[3, :, 0, ::-1])
    assert "left out: 1 of 5" in scan.note


@pytest.mark.parametrize(
    ("image", "view"),
    [
        (IMAGE, {"X": 0, "Y": 0.005, "Z": 0.01}),
        (IMAGE[:, :, 0, :, :, None], {"X": 0.005, "Y": 0.01, "Z": 0}),
    ],
)
def test_imports_from_view_msot_lie_in_the_detectors_plane(tmp_path, image, view):
    path = patato(tmp_path, image=image, view=view, name="recons/iThera BP/0")
    scan = read_scan(path)
    np.testing.assert_array_equal(scan.data, IMAGE[:, :, 0, ::-1])
    assert (scan.spacing_mm, scan.aperture.facing_rad) == ((0.5, 0.5), 0)
    assert read_raw(path).field_of_view_mm == ((-2.75, 2.75), (0, 0), (-5.25, 5.25))


@pytest.mark.parametrize("shape", [(4, 6, 1), (4, 5, 6)])
def test_imports_from_simpa_keep_its_depth_and_voxel_size(tmp_path, shape):
    stored = np.random.default_rng(3).random(shape)
    view = {axis: (0.01, 0.01 + count * 0.0005) for axis, count in zip("ZYX", shape, strict=True)}
    scan = read_scan(patato(tmp_path, LINE, stored[None, None], view, "recons/initial_pressure/0", z=[0]))
    np.testing.assert_array_equal(scan.data, stored.squeeze().T)
    assert scan.spacing_mm == (0.5,) * scan.data.ndim


def test_an_ithera_export_drops_its_unfinished_sweep(tmp_path):
    folder = ithera(tmp_path)
    (IRF + 1000 * (np.arange(40) == 0)).tofile(folder / "Scan_1.irf")
    for path in folder, folder / "Scan_1.msot":
        series = read_raw(path)
        assert_is_the_ring_scan(series)
        assert (series.name, series.field_of_view_mm) == ("Scan_1", None)
        assert series.speed_of_sound_m_s == pytest.approx(1517.8 - 47, abs=0.2)
        assert "speed_of_sound" in series.assumed
        assert all(question(path) for question in (is_raw, holds_raw, is_readable))


@pytest.mark.parametrize(
    "grid",
    [
        "<ReconNodes><Node><Resolution>41</Resolution><Roi>0.02</Roi></Node></ReconNodes>",
        "<ReconNodes><Node><FIELD-OF-VIEW><PixelCount><X>41</X><Y>41</Y><Z>1</Z></PixelCount>"
        "<Extents><X>0.02</X><Y>0.02</Y><Z>0</Z></Extents></FIELD-OF-VIEW></Node></ReconNodes>",
        "<OAMPreset><DataModelReconPreset><ImpulseResponse>true</ImpulseResponse><ReconstructionPreset/>"
        "<ReconstructionPreset><Resolution>41</Resolution><RoiLow>0.03</RoiLow><RoiHigh>0.05</RoiHigh>"
        "</ReconstructionPreset><SelectedPresetIndex>1</SelectedPresetIndex></DataModelReconPreset></OAMPreset>",
    ],
)
def test_an_ithera_header_names_a_grid_and_may_hold_the_response(tmp_path, grid):
    response = f"<ImpulseResponse>{base64.b64encode(IRF.tobytes()).decode()}</ImpulseResponse>"
    series = read_raw(ithera(tmp_path, extra=grid + response))
    assert_is_the_ring_scan(series)
    assert (series.field_of_view_mm, series.pixel_mm) == (((-10.25, 10.25), (0, 0), (-10.25, 10.25)), 0.5)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("Scan_1.bin", None, "companion file Scan_1.bin"),
        ("Scan_1.bin", "short", "truncated"),
        ("Scan_1.msot", "<DataModelMsotProject/>", "does not give"),
        ("Scan_1.msot", "<DataModel", "damaged"),
        ("Scan_2.msot", "", "holds 2 scans"),
    ],
)
def test_a_bad_ithera_export_gets_one_line(tmp_path, name, content, cause):
    folder = ithera(tmp_path)
    (folder / name).unlink() if content is None else (folder / name).write_text(content)
    with pytest.raises(QpaiError, match=cause):
        read_raw(folder)
