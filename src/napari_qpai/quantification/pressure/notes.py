"""What to do about a scan that departs from the estimator's assumptions. No note changes a number."""

from collections.abc import Iterator, Mapping

from napari_qpai.core.notes import Note
from napari_qpai.quantification.pressure.structures import Structures

# The diagnostics that suggest a cause, each with a value that few untouched simulations pass. The gravest come first.
ADVICE = (
    (
        {"scattering_beyond_range": 0.2, "background_beyond_range": 0.2},
        Note(
            "outside_prior",
            "The tissue's fitted optics lie outside the device's ranges. Check the gain and the device.",
        ),
    ),
    (
        {"background_spectrum_misfit": 0.05, "background_desaturation": 0.2},
        Note(
            "odd_spectrum",
            "The background's spectrum is not that of blood. Check the wavelengths' order and the pulse energies.",
        ),
    ),
    (
        {"misfit": 0.25},
        Note(
            "background_misfit",
            "The background does not follow the light. Check the device, the depth axis and the tissue outline.",
        ),
    ),
    ({"noise_rise": 0.15}, Note("time_gain", "The noise rises with depth. Use the scan without its time-gain.")),
    (
        {"noise_correlation": 0.4},
        Note("smoothed", "The scan looks smoothed or resampled, which hides absorption. Use the original."),
    ),
)


def notes_on(structures: Structures, diagnostics: Mapping[str, float]) -> Iterator[Note]:
    """At most two."""
    found = [note for limits, note in ADVICE if any(diagnostics[name] > limit for name, limit in limits.items())]
    yield from found[:2]
    if extra := float(structures.inversion.extra_spread_rad):
        yield Note(
            "beams_widened", f"The beams look wider than stated. Add {extra:g} rad of spread to the device's lights."
        )
