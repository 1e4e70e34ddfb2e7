"""TIFF files and folders of slices, written by tifffile as ImageJ and OME programs write them."""

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile

from napari_qpai import QpaiError
from napari_qpai.io.read import ReadOptions, is_readable, list_images, read_scan

STACK = np.arange(5 * 6 * 7, dtype=np.uint16).reshape(5, 6, 7)


def imagej(path, data, resolution=(2, 4), **metadata):
    tifffile.imwrite(path, data, imagej=True, resolution=resolution, metadata={"axes": "ZYX"[-data.ndim :], **metadata})
    return path


def test_imagej_sizes_are_the_inverse_resolution_and_the_spacing(tmp_path):
    scan = read_scan(imagej(tmp_path / "a.tif", STACK, unit="mm", spacing=3))
    assert (scan.axes, scan.spacing_mm) == ("zyx", (3, 0.25, 0.5))
    np.testing.assert_array_equal(scan.data, STACK)


@pytest.mark.parametrize("unit", ["\\u00B5m", "\\u03BCm", "um", "micron", "microns"])
def test_imagej_spells_micrometres_in_many_ways_and_gives_each_axis_a_unit(tmp_path, unit):
    scan = read_scan(imagej(tmp_path / "a.tif", STACK, unit=unit, yunit="nm", zunit="cm", spacing=3))
    assert scan.spacing_mm == pytest.approx((30, 0.25e-6, 0.5e-3))


def test_imagej_channels_come_before_depth_and_labels_give_wavelengths(tmp_path):
    data = np.stack([STACK, STACK + 1], axis=1)
    scan = read_scan(imagej(tmp_path / "a.tif", data, axes="ZCYX", Labels=["750 nm", "850 nm"] * 5))
    assert (scan.axes, scan.wavelengths_nm) == ("wzyx", (750, 850))
    np.testing.assert_array_equal(scan.data[1], STACK + 1)


def test_imagej_slices_labelled_with_wavelengths_are_one_plane(tmp_path):
    scan = read_scan(imagej(tmp_path / "a.tif", STACK[:2], unit="mm", Labels=["750nm", "850nm"]))
    assert (scan.axes, scan.wavelengths_nm, scan.spacing_mm) == ("wzx", (750, 850), (0.25, 0.5))


def test_a_missing_slice_spacing_stays_unknown(tmp_path):
    scan = read_scan(imagej(tmp_path / "a.tif", STACK, unit="mm"))
    with pytest.raises(QpaiError, match=r"a\.tif stores no voxel size in z.*--spacing-mm Z Y X"):
        scan.known_spacing_mm()


def test_dpi_and_a_zero_resolution_are_no_calibration(tmp_path):
    tifffile.imwrite(tmp_path / "dpi.tif", STACK[0], resolution=(300, 300), resolutionunit="INCH")
    imagej(tmp_path / "inch.tif", STACK[0], unit="inch")
    with tifffile.TiffFile(imagej(tmp_path / "zero.tif", STACK[0], unit="cm"), mode="r+b") as tiff:
        for tag in ("XResolution", "YResolution"):
            tiff.pages.first.tags[tag].overwrite((0, 0))
    assert [read_scan(path).spacing_mm for path in tmp_path.iterdir()] == [(None, None)] * 3


def test_ome_sizes_are_micrometres_unless_they_say_otherwise(tmp_path):
    sizes = {"PhysicalSizeX": 250, "PhysicalSizeY": 100, "PhysicalSizeZ": 0.5, "PhysicalSizeZUnit": "mm"}
    channels = [{"ExcitationWavelength": 0.75, "ExcitationWavelengthUnit": "µm"}, {"ExcitationWavelength": 850}]
    data = np.stack([np.stack([STACK, STACK + 1], axis=1)] * 3)
    tifffile.imwrite(tmp_path / "a.ome.tif", data, metadata={"axes": "TZCYX", "Channel": channels, **sizes})
    scan = read_scan(tmp_path / "a.ome.tif")
    assert (scan.axes, scan.spacing_mm, scan.wavelengths_nm) == ("twzyx", (0.5, 0.1, 0.25), (750, 850))
    np.testing.assert_array_equal(scan.frame(2).data[1], STACK + 1)


def test_ome_images_are_offered_by_name(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(STACK, metadata={"axes": "ZYX", "Name": "left", "PhysicalSizeX": 100})
        tiff.write(STACK[0], metadata={"axes": "YX", "Name": "right", "PhysicalSizeX": 200})
    assert list(map(str, list_images(tmp_path / "a.ome.tif"))) == ["left (5 × 6 × 7)", "right (6 × 7)"]
    assert read_scan(tmp_path / "a.ome.tif", ReadOptions(dataset="right")).spacing_mm == (None, 0.2)


def test_a_set_of_ome_files_is_read_whole_or_refused(tmp_path):
    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1"><UUID FileName="z{z}.ome.tif">urn:uuid:{z}</UUID></TiffData>'
        for z in range(5)
    )
    for z, plane in enumerate(STACK):
        xml = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{z}">'
            '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint16" SizeX="7" SizeY="6" '
            f'SizeZ="5" SizeC="1" SizeT="1"><Channel ID="Channel:0:0" SamplesPerPixel="1"/>'
            f"{planes}</Pixels></Image></OME>"
        )
        tifffile.imwrite(tmp_path / f"z{z}.ome.tif", plane, description=xml, metadata=None, ome=False)
    np.testing.assert_array_equal(read_scan(tmp_path / "z1.ome.tif").data, STACK)
    np.testing.assert_array_equal(read_scan(tmp_path).data, STACK)
    (tmp_path / "z3.ome.tif").unlink()
    with pytest.raises(QpaiError, match=r"z1\.ome\.tif .*z3\.ome\.tif.* missing"):
        read_scan(tmp_path / "z1.ome.tif")


@pytest.mark.parametrize(
    "saving",
    [
        {"compression": "lzw"},
        {"compression": "zlib", "tile": (16, 16)},
        {"bigtiff": True},
        {"byteorder": ">"},
        {"metadata": None},
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_every_way_of_storing_gives_the_same_voxels(tmp_path, saving, dtype):
    data = STACK.astype(dtype) - 100
    tifffile.imwrite(tmp_path / "Mäuse 1 é.TIF", data, **saving)
    scan = read_scan(tmp_path / "Mäuse 1 é.TIF")
    np.testing.assert_array_equal(scan.data, data, strict=True)
    assert "axes" in scan.assumed


def test_planes_appended_one_by_one_are_a_stack(tmp_path):
    for plane in STACK:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    np.testing.assert_array_equal(read_scan(tmp_path / "a.tif").data, STACK)


@pytest.mark.parametrize("dtype", ["float32", "uint16", "uint8"])
def test_three_planes_of_numbers_are_not_a_colour(tmp_path, dtype):
    data = STACK[:3].astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="rgb", planarconfig="separate")  # tifffile's own default
    np.testing.assert_array_equal(read_scan(tmp_path / "a.tif").data, data)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_colour_gives_one_channel_or_the_luminance(tmp_path, name):
    colour = np.random.default_rng(0).integers(0, 256, (6, 7, 3), np.uint8)
    iio.imwrite(tmp_path / name, colour)
    np.testing.assert_array_equal(read_scan(tmp_path / name, ReadOptions(channel="green")).data, colour[..., 1])
    grey = read_scan(tmp_path / name)
    np.testing.assert_allclose(grey.data, iio.imread(tmp_path / name, plugin="pillow", mode="L"), atol=0.51)
    assert "channel" in grey.assumed


def test_grey_png_and_jpeg_keep_their_values(tmp_path):
    iio.imwrite(tmp_path / "a.PNG", STACK[4] * 300, extension=".png", dpi=(300, 300))
    iio.imwrite(tmp_path / "a.jpg", STACK[4].astype(np.uint8))
    scan = read_scan(tmp_path / "a.PNG")
    np.testing.assert_array_equal(scan.data, STACK[4] * 300)
    assert scan.spacing_mm == (None, None)
    np.testing.assert_array_equal(read_scan(tmp_path / "a.jpg").data, iio.imread(tmp_path / "a.jpg"))


@pytest.fixture
def slices(tmp_path):
    for number, plane in enumerate(STACK, 8):
        imagej(tmp_path / f"mouse2 slice{number}.tif", plane, unit="mm")
    (tmp_path / "._mouse2 slice8.tif").write_bytes(b"a macOS resource fork")
    (tmp_path / "notes.txt").write_text("left flank")
    return tmp_path


def test_slices_stack_in_numerical_order(slices):
    scan = read_scan(slices)
    np.testing.assert_array_equal(scan.data, STACK)
    assert scan.spacing_mm == (None, 0.25, 0.5)
    assert is_readable(slices)


def test_a_lost_slice_is_named(slices):
    (slices / "mouse2 slice10.tif").unlink()
    with pytest.raises(QpaiError, match=r"lacks a slice between mouse2 slice9\.tif and mouse2 slice11\.tif"):
        read_scan(slices)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("mouse2 slice13.tif", STACK[0, :3], "slice13.tif is 3 × 7"),
        ("mask.tif", STACK[0], "not one series"),
        ("mouse3 slice8.tif", STACK[0], "more than one series"),
        ("mouse2 slice7.tif", STACK, "holds stacks"),
    ],
)
def test_a_stray_file_among_slices_is_refused(slices, name, data, cause):
    imagej(slices / name, data)
    with pytest.raises(QpaiError, match=cause):
        read_scan(slices)


def test_a_folder_with_a_stack_for_each_wavelength(tmp_path):
    for nm in (1064, 750):
        imagej(tmp_path / f"scan_{nm}nm.tif", STACK + nm, unit="mm", spacing=3)
    scan = read_scan(tmp_path)
    assert (scan.axes, scan.wavelengths_nm, scan.spacing_mm) == ("wzyx", (750, 1064), (3, 0.25, 0.5))
    np.testing.assert_array_equal(scan.data[1], STACK + 1064)
