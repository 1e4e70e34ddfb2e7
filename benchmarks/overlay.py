"""Whether results overlay their source in ITK programs, and masks land where ITK puts them.

It needs SimpleITK, which nothing else does: pip install SimpleITK. The status is 1 if any case fails.
"""

import itertools
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from napari_qpai import ReadOptions, read_scan, write_volume
from napari_qpai.io.masks import read_on_grid
from napari_qpai.io.write import default_format

RNG = np.random.default_rng(0)
OBLIQUE = Rotation.from_euler("xyz", (20, -35, 50), degrees=True).as_matrix()
STEPS, ORIGIN = np.array([0.3, 0.5, 0.8]), (10.0, -20.0, 30.0)
TURNS = ({}, {"depth_axis": "x", "depth_direction": "up"})


def sources(folder):
    """Each shape, by ITK's writers and by the formats' own libraries."""
    for shape in ((7, 6, 5), (7, 1, 5), (1, 6, 5), (7, 6, 1)):
        xyz, name = RNG.random(shape, np.float32), "x".join(map(str, shape))
        image = sitk.GetImageFromArray(xyz.T)
        image.SetSpacing(STEPS), image.SetOrigin(ORIGIN), image.SetDirection(OBLIQUE.ravel())
        for ending in ("nrrd", "nii.gz"):
            sitk.WriteImage(image, folder / f"{name} by ITK.{ending}")
        world = {"space directions": (OBLIQUE * STEPS).T, "space origin": ORIGIN, "space units": ["mm"] * 3}
        for space in ("right-anterior-superior", "left-anterior-superior", "scanner-xyz", None):
            named = {"space": space} if space else {"space dimension": 3}
            nrrd.write(str(folder / f"{name} {space}.nrrd"), xyz, world | named)
        affine = nibabel.affines.from_matvec(OBLIQUE * STEPS * (-1, 1, 1), ORIGIN)
        nibabel.save(nibabel.Nifti1Image(xyz, affine), folder / f"{name} mirrored.nii")
    xyz = RNG.random((7, 6, 5), np.float32)
    nrrd.write(str(folder / "spacings.nrrd"), xyz, {"spacings": STEPS})
    unplaced = nibabel.Nifti1Image(xyz, None)
    unplaced.header.set_zooms(STEPS)
    nibabel.save(unplaced, folder / "no affine.nii")
    plane = sitk.GetImageFromArray(xyz[0])
    plane.SetSpacing(STEPS[:2]), plane.SetOrigin(ORIGIN[:2]), plane.SetDirection((0.6, -0.8, 0.8, 0.6))
    for ending in ("nrrd", "nii"):
        sitk.WriteImage(plane, folder / f"plane.{ending}")
    return sorted(folder.iterdir())


def read(path, turn):
    """With the file's own sizes, where it gives them no unit."""
    scan = read_scan(path, ReadOptions(**turn))
    return read_scan(path, ReadOptions(**turn, spacing_mm=scan.unitless_spacing)) if scan.unitless_spacing else scan


def in_3d(image):
    return sitk.JoinSeries(image) if image.GetDimension() == 2 else image


def overlays(source, result):
    first, second = (in_3d(sitk.ReadImage(path)) for path in (source, result))
    grids = ([*each.GetSize(), *each.GetOrigin(), *each.GetSpacing(), *each.GetDirection()] for each in (first, second))
    return np.allclose(*grids, atol=1e-4) and np.array_equal(*map(sitk.GetArrayFromImage, (first, second)))


def frames_open(source, result):
    scan = read(source, {})
    write_volume(result, replace(scan, data=np.stack([scan.data] * 2), axes=f"t{scan.axes}"), overwrite=True)
    return sitk.GetArrayFromImage(sitk.ReadImage(result)).size == 2 * scan.data.size


def mask_lands(source, turn, path):
    """Labels on a finer, shifted and rotated grid."""
    image = in_3d(sitk.ReadImage(source))
    mask = sitk.GetImageFromArray(RNG.integers(1, 200, (14, 15, 16), np.uint8))
    rotation = Rotation.random(random_state=RNG).as_matrix()
    centre = image.TransformContinuousIndexToPhysicalPoint((np.array(image.GetSize()) - 1) / 2)
    mask.SetSpacing((0.23,) * 3), mask.SetDirection(rotation.ravel()), mask.SetOrigin(centre - rotation @ ([1.5] * 3))
    sitk.WriteImage(mask, path)
    scan, placed = read(source, turn), path.with_name("placed.nrrd")
    write_volume(placed, replace(scan, data=read_on_grid(path, scan)), overwrite=True)
    wanted = sitk.Resample(sitk.ReadImage(path), image, interpolator=sitk.sitkNearestNeighbor)
    return np.array_equal(*(sitk.GetArrayFromImage(each) for each in (in_3d(sitk.ReadImage(placed)), wanted)))


def cases(folder):
    (folder / "sources").mkdir()
    for source, ending in itertools.product(sources(folder / "sources"), ("nrrd", "nii.gz")):
        result, name = folder / f"result.{ending}", f"{source.name} to {ending}"
        yield "frames open", name, frames_open(source, result)
        for turn in TURNS:
            write_volume(result, read(source, turn), overwrite=True)
            kind = "default format" if ending == default_format(source) else "other format"
            yield f"results overlay, {kind}", name, overlays(source, result)
            if read(source, turn).placement.directions:
                yield "masks land", name, mask_lands(source, turn, folder / f"mask.{ending}")


if __name__ == "__main__":
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    with tempfile.TemporaryDirectory() as scratch:
        outcomes = sorted(cases(Path(scratch)))
    print(f"SimpleITK {sitk.__version__}")
    for kind, group in itertools.groupby(outcomes, lambda outcome: outcome[0]):
        rows = list(group)
        print(f"{kind}: {sum(right for *_, right in rows)} of {len(rows)}")
        print(*(f"  wrong: {name}\n" for _, name, right in rows if not right), sep="", end="")
    sys.exit(not all(right for *_, right in outcomes))
