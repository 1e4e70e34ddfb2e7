"""What is written reads back identical, and overlays its source in the format's own library."""

from dataclasses import replace

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_qpai import QpaiError, Volume, read_scan, write_volume
from napari_qpai.core.volume import Placement
from napari_qpai.io.read import ReadOptions

ENDINGS = [".tif", ".nrrd", ".nii", ".nii.gz"]
XYZ = np.arange(4 * 5 * 6, dtype=np.float32).reshape(4, 5, 6)
AFFINE = np.array([[0, 0.3, 0.8, 10], [-0.1, 0, 0, -20], [0, 0.4, -0.6, 30], [0, 0, 0, 1]])
TURNED = ReadOptions(depth_axis="x", depth_direction="up")
SPECTRAL = Volume(np.stack([XYZ, XYZ + 1]), "wzyx", (0.5, 0.2, 0.1), (750, 850), "fluence", "1/cm²", "relative")


@st.composite
def volumes(draw):
    axes = draw(st.sampled_from(["", "t", "w", "tw"])) + draw(st.sampled_from(["zyx", "zx"]))
    shape, count = [draw(st.integers(1, 4)) for _ in axes], len(axes.lstrip("tw"))
    dtype = draw(st.sampled_from(["bool", "int8", "uint16", ">i4", "int64", "uint64", "float16", "float32", "float64"]))
    data = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 100, shape).astype(dtype)
    if data.dtype.kind == "f":
        data.flat[0] = np.nan
    wavelengths_nm = tuple(700.5 + 50 * n for n in range(shape[axes.index("w")] if "w" in axes else 1))
    order = tuple(draw(st.permutations(range(count))))
    text = st.text(st.characters(codec="utf-8") | st.sampled_from("&<>\"'\n:=#\\²"), max_size=12)
    return Volume(
        data,
        axes,
        tuple(draw(st.none() | st.floats(1e-4, 100)) for _ in range(count)),
        draw(st.sampled_from([None, wavelengths_nm])),
        *(draw(text) for _ in range(3)),
        placement=Placement(() if order == tuple(range(count)) else order, draw(st.booleans())),
    )


@pytest.mark.parametrize("ending", ENDINGS)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(volume=volumes())
def test_any_volume_reads_back_identical(tmp_path_factory, ending, volume):
    path = tmp_path_factory.mktemp("written") / f"é 1{ending.upper()}"
    write_volume(path, volume)
    found = read_scan(path)
    np.testing.assert_array_equal(found.data, volume.data)
    assert found.data.dtype.name == volume.data.dtype.name
    for field in ("axes", "spacing_mm", "wavelengths_nm", "name", "unit", "note"):
        assert getattr(found, field) == getattr(volume, field)


def test_ome_tiff_states_spacing_wavelengths_and_unit(tmp_path):
    write_volume(tmp_path / "a.tif", SPECTRAL)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        image = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]
        np.testing.assert_array_equal(tiff.asarray(), SPECTRAL.data)
        assert tiff.series[0].axes == "CZYX"
    pixels = image["Pixels"]
    sizes = [(pixels[f"PhysicalSize{axis}"], pixels[f"PhysicalSize{axis}Unit"]) for axis in "ZYX"]
    assert sizes == [(0.5, "mm"), (0.2, "mm"), (0.1, "mm")]
    assert [channel["ExcitationWavelength"] for channel in pixels["Channel"]] == [750, 850]
    assert image["Description"] == "fluence in 1/cm²; relative"


def test_nrrd_and_nifti_state_spacing_and_unit(tmp_path):
    for ending in (".nrrd", ".nii"):
        write_volume(tmp_path / f"a{ending}", SPECTRAL)
    data, header = nrrd.read(str(tmp_path / "a.nrrd"))
    image = nibabel.load(tmp_path / "a.nii")
    np.testing.assert_array_equal([data, image.get_fdata()], [SPECTRAL.data.T] * 2)
    np.testing.assert_allclose(header["space directions"][:3], np.diag([0.1, 0.2, 0.5]))
    np.testing.assert_allclose(image.affine[:3, :3], np.diag([-0.1, -0.2, 0.5]))  # as ITK reads the NRRD: in LPS
    assert header["space units"][0] == image.header.get_xyzt_units()[0] == "mm"
    assert header["content"] == image.header["descrip"].item().decode() == "fluence in 1/cm2; relative; 750 850 nm"


def test_a_result_overlays_its_tiff(tmp_path):
    tifffile.imwrite(tmp_path / "scan.tif", XYZ, photometric="minisblack")
    scan = read_scan(tmp_path / "scan.tif", TURNED)
    write_volume(tmp_path / "result.tif", replace(scan, data=scan.data * 2))
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "result.tif"), XYZ * 2)


@pytest.mark.parametrize("between", ENDINGS[:3])
def test_a_result_overlays_its_oblique_nifti_whatever_it_passed_through(tmp_path, between):
    source = nibabel.Nifti1Image(XYZ, AFFINE)
    source.header.set_xyzt_units("mm")
    nibabel.save(source, tmp_path / "scan.nii")
    write_volume(tmp_path / f"between{between}", read_scan(tmp_path / "scan.nii", TURNED))
    write_volume(tmp_path / "result.nii.gz", read_scan(tmp_path / f"between{between}"))
    result = nibabel.load(tmp_path / "result.nii.gz")
    np.testing.assert_array_equal(result.get_fdata(), XYZ)
    np.testing.assert_allclose(result.affine, AFFINE, atol=1e-6)


@pytest.mark.parametrize("data", [XYZ, XYZ[:, :, :1]])
def test_a_result_overlays_its_oblique_nrrd(tmp_path, data):
    geometry = {"space directions": AFFINE[:3, :3].T, "space origin": AFFINE[:3, 3], "space units": ["mm"] * 3}
    nrrd.write(str(tmp_path / "scan.nrrd"), data, {"space": "left-posterior-superior", **geometry})
    for ending in (".nrrd", ".nii"):
        write_volume(tmp_path / f"result{ending}", read_scan(tmp_path / "scan.nrrd", TURNED))
    found, header = nrrd.read(str(tmp_path / "result.nrrd"))
    np.testing.assert_array_equal(found, data)
    assert header["space"] == "left-posterior-superior"
    long = np.array(data.shape) > 1
    np.testing.assert_allclose(header["space directions"][long], geometry["space directions"][long], atol=1e-9)
    np.testing.assert_allclose(header["space origin"], geometry["space origin"])
    in_ras = np.diag([-1, -1, 1, 1]) @ AFFINE
    error = nibabel.load(tmp_path / "result.nii").affine - in_ras
    np.testing.assert_allclose(error[:, [*long, True]], 0, atol=1e-6)


def test_a_spacing_that_another_program_changed_wins(tmp_path):
    write_volume(tmp_path / "a.nrrd", SPECTRAL)
    data, header = nrrd.read(str(tmp_path / "a.nrrd"))
    nrrd.write(str(tmp_path / "b.nrrd"), data, {**header, "space directions": header["space directions"] * 2})
    assert read_scan(tmp_path / "b.nrrd").spacing_mm == (1, 0.4, 0.2)


def test_nothing_is_replaced_unasked_and_the_input_never(tmp_path):
    path = tmp_path / "a.tif"
    write_volume(path, SPECTRAL)
    with pytest.raises(QpaiError, match="already exists"):
        write_volume(path, SPECTRAL, note="second")
    assert read_scan(path).note == "relative"
    write_volume(path, SPECTRAL, note="second", overwrite=True)
    with pytest.raises(QpaiError, match="is the input"):
        write_volume(path, read_scan(path), note="third", overwrite=True)
    assert read_scan(path).note == "second"


def test_a_failed_write_leaves_the_earlier_file_alone(tmp_path, monkeypatch):
    def fill_the_disk(path, *arguments, **options):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    (tmp_path / "a.tif").write_bytes(b"earlier")
    monkeypatch.setattr(tifffile, "imwrite", fill_the_disk)
    with pytest.raises(QpaiError, match="No space left"):
        write_volume(tmp_path / "a.tif", SPECTRAL, overwrite=True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


def test_an_unknown_ending_lists_the_known_ones(tmp_path):
    with pytest.raises(QpaiError, match=r"a\.png.*\.tif .*\.nrrd \.nii"):
        write_volume(tmp_path / "a.png", SPECTRAL)
