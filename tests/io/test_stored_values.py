"""Values and slices as the program that wrote them means them."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_qpai import QpaiError, ReadOptions, Volume, read_scan
from napari_qpai.io.masks import read_on_grid
from napari_qpai.io.read import list_images

SIGNED = np.arange(-30, 30, dtype=np.int16).reshape(2, 5, 6)
LABELS = np.arange(30, dtype=np.uint8).reshape(5, 6) % 3
PLANE = Volume(LABELS, "zx", (1, 1))


def write_imagej(path, data, **metadata):
    tifffile.imwrite(path, data, imagej=True, metadata={"axes": "ZYX"[-data.ndim :], **metadata})
    return path


@pytest.mark.parametrize("stored", [(SIGNED + 32768.0).astype(np.uint16), SIGNED])
def test_a_signed_imagej_stack_keeps_its_values(tmp_path, stored):
    scan = read_scan(write_imagej(tmp_path / "a.tif", stored, cf=0, c0=-32768.0, c1=1.0, vunit="Gray Value"))
    np.testing.assert_array_equal(scan.data, SIGNED, strict=True)
    assert scan.unit == ""


@pytest.mark.parametrize(
    ("function", "coefficients", "at_four"),
    [
        (0, (1, 0.5), 3),
        (1, (1, 2, 3), 57),
        (2, (1, 0, 0, 2), 129),
        (3, (0, 0, 0, 0, 1), 256),
        (4, (2, 0.25), 2 * np.e),
        (5, (3, 0.5), 6),
        (6, (2, np.e / 4), 2),
        (7, (10, 2, 2, 5), 6),
        (8, (2, 3, 2, 2), 12 / np.e),
        (9, (1, 2, 4 - np.e), 3),
        (10, (0, 2, 3, 5), 6),
        (11, (2, 0.25, 1), 2 / np.e + 1),
        (12, (1, 3, 2, 2**0.5), 1 + 2 / np.e),
        (13, (2, 0.25, 1), 3 - 2 / np.e),
        (21, (), np.log10(255 / 4)),
        (20, (), 4),
    ],
)
def test_every_imagej_calibration(tmp_path, function, coefficients, at_four):
    metadata = {f"c{number}": value for number, value in enumerate(coefficients)}
    scan = read_scan(
        write_imagej(tmp_path / "a.tif", np.full((3, 5), 4, np.uint8), cf=function, vunit="Pa", **metadata)
    )
    assert (scan.data[0, 0], scan.unit) == (pytest.approx(at_four), "Pa")


def test_imagej_clips_at_zero_if_told_and_never_calibrates_floats(tmp_path):
    line = {"cf": 0, "c0": -1, "c1": 1}
    assert read_scan(write_imagej(tmp_path / "a.tif", LABELS, zeroclip=True, **line)).data[0, :3].tolist() == [0, 0, 1]
    np.testing.assert_array_equal(read_scan(write_imagej(tmp_path / "b.tif", np.float32(LABELS), **line)).data, LABELS)


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("metadata", [None, {}])
@pytest.mark.parametrize("position", [0, 1, 3])
@pytest.mark.parametrize("small", [(8, 10), (5, 7)])
def test_a_preview_page_is_not_the_scan(tmp_path, flag, metadata, position, small):
    stack = np.arange(3 * 16 * 20, dtype=np.uint16).reshape(3, 16, 20)
    pages = [(page, 0) for page in stack]
    pages.insert(position, (np.ones(small, np.uint16), flag))
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for page, kind in pages:
            tiff.write(page, subfiletype=kind, metadata=metadata)
    scan = read_scan(tmp_path / "a.tif")
    np.testing.assert_array_equal(scan.data, stack)
    assert not (flag and "dataset" in scan.assumed)


def write_palette(path, indices, palette):
    picture = Image.fromarray(indices)
    picture.putpalette(np.uint8(palette).ravel().tolist())
    picture.save(path)
    return path


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("palette", [[(255, 255, 255), (128, 0, 0), (0, 0, 0)], [(0, 0, 0)] * 3])
def test_a_palettes_labels_are_its_indices(tmp_path, name, palette):
    path = write_palette(tmp_path / name, LABELS, palette)
    np.testing.assert_array_equal([read_on_grid(path, PLANE), read_scan(path).data], [LABELS] * 2)


def test_a_folder_of_palette_labels(tmp_path):
    for number in range(2):
        write_palette(tmp_path / f"{number}.png", LABELS * number, [(0, 0, 0), (128, 0, 0), (0, 128, 0)])
    np.testing.assert_array_equal(read_scan(tmp_path).data, [LABELS * 0, LABELS])


def test_a_palette_that_only_compresses_a_picture_keeps_its_brightness(tmp_path):
    grey = write_palette(tmp_path / "grey.png", LABELS, [(200,) * 3, (0,) * 3, (90,) * 3])
    assert read_scan(grey).data[0, :3].tolist() == [200, 0, 90]
    indices, colours = (
        np.arange(100, dtype=np.uint8).reshape(10, 10),
        np.random.default_rng(0).integers(0, 256, (100, 3)),
    )
    photo = write_palette(tmp_path / "photo.png", indices, colours)
    np.testing.assert_array_equal(read_scan(photo, ReadOptions(channel="red")).data, colours[indices, 0])
    assert [image.name for image in list_images(photo)] == ["colours", "labels"]
    np.testing.assert_array_equal(read_on_grid(photo, Volume(indices, "zx", (1, 1))), indices)


def write_slices(folder, names):
    for value, name in enumerate(names.split()):
        tifffile.imwrite(folder / f"{name}.tif", np.full((5, 6), value))


@pytest.mark.parametrize(
    ("names", "step_mm"),
    [
        ("y_0mm y_0.25mm y_0.5mm y_0.75mm y_1mm", 0.25),
        ("m3_z_-1.0mm m3_z_-0.5mm m3_z_0.0mm m3_z_+0.5mm", 0.5),
        ("z_-3mm z_-2mm z_-1mm", 1),
        ("z-1mm z-2mm z-3mm", 1),
        ("y-1mm y0mm y1mm", 1),
        ("9_750nm_900um 10_750nm_1000um 11_750nm_1100um", 0.1),
        ("y0p00_mm y0p33_mm y0p67_mm y1p00_mm", 1 / 3),
        ("y_0,5mm y_1,0mm y_1,5mm", 0.5),
        ("y_0.5 y_0.75 y_1.0", None),
        ("s_-1 s_0 s_1", None),
        ("s-9 s-10 s-11", None),
        ("s1.8 s1.9 s1.10 s1.11", None),
    ],
)
def test_slices_named_by_position(tmp_path, names, step_mm):
    write_slices(tmp_path, names)
    scan = read_scan(tmp_path)
    assert scan.data[:, 0, 0].tolist() == list(range(len(names.split())))
    assert scan.spacing_mm[0] == pytest.approx(step_mm)


@pytest.mark.parametrize("names", ["y_0.0mm y_0.5mm y_1.5mm", "y_0.1mm y_0.2mm y_0.4mm", "y_0.0mm y_0.5mm y_1.2mm"])
def test_uneven_positions_are_refused(tmp_path, names):
    write_slices(tmp_path, names)
    with pytest.raises(QpaiError, match=f"lacks a slice between .* and {names.split()[-1]}"):
        read_scan(tmp_path)
