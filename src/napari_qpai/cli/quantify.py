"""qpai quantify"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from napari_qpai.acoustics.settings import ImagingSettings, ReconstructSettings
from napari_qpai.core.errors import QpaiError
from napari_qpai.io.options import ReadOptions
from napari_qpai.quantification.settings import QuantifySettings
from napari_qpai.workflows.choices import Selection


def quantify(
    scan: Path | None = None,
    /,
    *,
    out: Path,
    device: str | None = None,
    recipe: Path | None = None,
    settings: Annotated[QuantifySettings | None, Parameter(name="*", group="Method", consume_multiple=True)] = None,
    tissue: Path | None = None,
    noise_region: Path | None = None,
    reference_region: Path | None = None,
    regions: Annotated[Path | None, Parameter(group="Statistics")] = None,
    min_cnr: Annotated[float | None, Parameter(group="Statistics")] = None,
    selection: Annotated[Selection | None, Parameter(name="*", group="Statistics")] = None,
    read: Annotated[ReadOptions | None, Parameter(name="*", group="Reading", consume_multiple=True)] = None,
    imaging: Annotated[ImagingSettings | None, Parameter(name="*", group="Raw data", consume_multiple=True)] = None,
    frame: Annotated[int | None, Parameter(group="Reading")] = None,
    format: Literal["tif", "nrrd", "nii.gz"] | None = None,
    overwrite: bool = False,
) -> None:
    """Estimate absorption, oxygenation and their confidence.

    Parameters
    ----------
    scan
        The scan's image, or its time series. With a recipe, by default the scan that it records.
    out
        The folder for the maps, statistics.csv and recipe.toml.
    device
        A built-in device or a device's TOML file. qpai devices lists them.
    recipe
        A recipe to run. Other flags override it.
    tissue
        A mask of the tissue. Otherwise the outline is found in the scan.
    noise_region
        A mask of voxels that hold only noise. Otherwise the noise is estimated from the scan.
    reference_region
        A mask of voxels of known absorption, to go with --reference-absorption-per-cm.
    regions
        An image of labels, each a region of the table. Otherwise the region is the vessels and organs.
    min_cnr
        Use the voxels that reach this contrast-to-noise ratio as a region.
    frame
        Which frame of a series, from 0. qpai batch does them all.
    format
        The maps' file format. By default nrrd or nii.gz for such a scan, so that they overlay it, and otherwise tif.
    overwrite
        Replace earlier results in the folder. Inputs and your own files are never replaced.
    """
    from napari_qpai.cli.progress import progress_bar
    from napari_qpai.core.progress import part
    from napari_qpai.devices.device import device_file
    from napari_qpai.workflows.analysis import adapt, analyse, read_input, read_own_scan
    from napari_qpai.workflows.mask_files import with_mask_files
    from napari_qpai.workflows.recipe import Recipe, Source, stored_device
    from napari_qpai.workflows.regions import CnrRegion
    from napari_qpai.workflows.results import STATISTICS, check_free, write_results
    from napari_qpai.workflows.statistics import read_statistics, selection_notes, summary

    plan = (Recipe.load(recipe) if recipe else Recipe()).updated(read=read, quantify=settings, selection=selection)
    if device:
        plan = plan.but(device=stored_device(device))
    if imaging:
        plan = plan.but(reconstruct=plan.reconstruct or ReconstructSettings()).updated(reconstruct=imaging)
    files = {"tissue": tissue, "noise": noise_region, "reference": reference_region, "regions": regions}
    inputs = (*files.values(), recipe, device_file(device))
    check_free(out, scan or plan.scan.path, format, overwrite, inputs)
    with progress_bar() as progress:
        reading = part(progress, 0, 0.3)
        volume = read_input(scan, plan, reading) if scan else read_own_scan(plan, reading)
        if imaging and not volume.fingerprint:
            raise QpaiError(
                f"{volume.name} is an image, so the flags for raw data do not apply. "
                "For its voxel size, give --spacing-mm."
            )
        had_outline = bool(plan.masks.tissue)
        plan = with_mask_files(adapt(plan, volume), volume, {role: path for role, path in files.items() if path})
        if had_outline and not plan.masks.tissue:
            print("Note: The recipe's tissue outline belongs to another scan, so this scan's own is found.")
        if min_cnr is not None:
            plan = plan.but(regions=(*(plan.regions if regions else ()), CnrRegion(minimum=min_cnr)))
        if frame is not None or "t" not in volume.axes:
            plan = plan.updated(scan=Source(frame=frame))
        analysis = analyse(volume, plan, part(progress, 0.3, 0.9))
        write_results(analysis, out, format, overwrite, part(progress, 0.9, 1), inputs)
    table = read_statistics(out / STATISTICS)
    print(summary(table))
    for note in (*analysis.remarks, *selection_notes(table, "region")):
        print(f"Note: {note}")
    print(f"Model: {analysis.estimate.model}")
    print(f"Results are in {out}")
