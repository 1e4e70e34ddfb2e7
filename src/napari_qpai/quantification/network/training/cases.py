"""A cohort's images as a user has them: each a scan with its calibrated device, and its truth."""

from collections.abc import Iterator
from typing import NamedTuple

from napari_qpai.calibration.distortion_fit import fit_distortion
from napari_qpai.core.arrays import FloatArray
from napari_qpai.core.truth import Truth
from napari_qpai.core.volume import Volume
from napari_qpai.devices.calibration import Calibration
from napari_qpai.devices.device import Device
from napari_qpai.optics.fluence import PLANE_THICKNESS_MM
from napari_qpai.optics.uniform import arriving_light
from napari_qpai.simulation.cohorts.cohort import Cohort, Images
from napari_qpai.simulation.cohorts.section import Kind


class Case(NamedTuple):
    scan: Volume
    device: Device
    truth: Truth
    software: str
    melanosomes: float
    twin: FloatArray | None
    """The scan's data with other noise."""


def calibration_of(cohort: Cohort, images: Images) -> Calibration:
    """As `calibrate` finds it. Without a phantom's image, the time series have given the gain, or nothing has."""
    device, field, _ = cohort.setup
    if images.phantom is None:
        return (
            Calibration(gain=cohort.light_gain, images=images.software)
            if "calibrated" in images.software
            else Calibration()
        )
    from_above = device.tissue.coupling != "bath"
    fit = fit_distortion(
        images.phantom[0], cohort.phantom_pressure[0], cohort.phantom_labels, field.spacing_mm[::2], from_above
    )
    return Calibration(gain=fit.gain, distortion=fit.distortion)


def cases_of(cohort: Cohort) -> Iterator[Case]:
    device, field, wavelengths_nm = cohort.setup
    pixel_mm = field.spacing_mm[0]
    arriving = arriving_light(device, field.shape, (pixel_mm, PLANE_THICKNESS_MM, pixel_mm), wavelengths_nm)[
        :, None, None
    ]
    for images in cohort.images:
        calibration = calibration_of(cohort, images)
        for n, (image, subject) in enumerate(zip(images.subjects, cohort.subjects, strict=True)):
            scan = Volume(image * arriving, "wzx", (pixel_mm,) * 2, wavelengths_nm, reconstruction=calibration.images)
            absorption, kinds = subject.absorption_per_cm, subject.kinds
            masks = (kinds >= Kind.STRUCTURE, kinds == Kind.VESSEL, kinds > Kind.WATER)
            truth = Truth(absorption, arriving * subject.pressure / absorption, *masks, subject.so2)
            twin = images.twins[n] * arriving if images.twins is not None and n < len(images.twins) else None
            yield Case(scan, device.but(calibration=calibration), truth, images.software, subject.melanosomes, twin)
