"""What the network gives for each pixel. Errors are the logarithms of median errors."""

from typing import Generic, NamedTuple, TypeVar

Image = TypeVar("Image")


class Outputs(NamedTuple, Generic[Image]):
    log_absorption: Image
    """Of the mean over the wavelengths, in 1/cm."""
    share: Image
    slope: Image
    """These two give the absorption's spectrum, in the `SpectralBasis`. The share is less ½, as the next one is."""
    blood_share: Image
    """The oxy share of the blood alone."""
    log_fluence: Image
    """Over the typical fluence."""
    fluence_share: Image
    error: Image
    """Of the log absorption. With an unknown gain, without the part that the whole plane shares."""
    so2_error: Image
    noise_error: Image
    """The part of `error` that noise causes."""
    tissue: Image
    skin: Image
    structure: Image
    """Log odds, as are the two before: of a vessel, an organ, a tumour or an inclusion."""
