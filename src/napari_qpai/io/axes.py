"""Which of a stored image's axes is which."""

from pathlib import Path

from napari_qpai.core.errors import QpaiError
from napari_qpai.io.options import ReadOptions
from napari_qpai.io.stored import StoredImage, shape_text

DROPPED = "-"


def axis_letters(path: Path, image: StoredImage, options: ReadOptions) -> str:
    """One of t, w, z, y, x, c or `DROPPED` for each stored axis."""
    if options.axes:
        if len(options.axes) != len(image.long_axes):
            raise QpaiError(
                f"{path.name} holds {shape_text(image.lengths)}, so --axes needs {len(image.lengths)} letters."
            )
        if "c" in options.axes and image.lengths[options.axes.index("c")] > 4:
            raise QpaiError(f"{path.name}: the axis c holds 1 to 4 colours. For wavelengths, write w.")
        given = iter(options.axes)
        return "".join(next(given) if length > 1 else DROPPED for length in image.shape)
    completed = _completed(image, len(options.wavelengths_nm or image.wavelengths_nm or ()))
    if any(completed[axis] == "?" for axis in image.long_axes):
        raise QpaiError(f"{path.name}: {image} has more axes than frame, wavelength, z, y and x.")
    letters = _without_short_axes(image, completed)
    named = letters.replace(DROPPED, "")
    if len(set(named) & set("zyx")) < 2 or len(set(named)) < len(named):
        raise QpaiError(f"{path.name}: {image} is not a 2D or 3D image.")
    return letters


def are_guessed(image: StoredImage, options: ReadOptions) -> bool:
    unnamed = not image.axes or any(image.axes[axis] == "?" for axis in image.long_axes)
    return unnamed and len(image.long_axes) > 2 + ("c" in image.axes) and not options.axes


def _completed(image: StoredImage, wavelength_count: int) -> list[str]:
    """An unnamed axis as long as the list of wavelengths is w. The others are x, y, z, w, t, from the last."""
    letters = list(image.axes or "?" * len(image.shape))

    def unnamed() -> list[int]:
        return [axis for axis in image.long_axes if letters[axis] == "?"]

    def is_free(letter: str) -> bool:
        return letter not in (letters if letter in "yx" else [letters[axis] for axis in image.long_axes])

    fitting = [axis for axis in unnamed() if image.shape[axis] == wavelength_count]
    if len(fitting) == 1 and is_free("w") and len(image.long_axes) > 2:
        letters[fitting[0]] = "w"
    for axis, letter in zip(unnamed()[::-1], filter(is_free, "xyzwt"), strict=False):
        letters[axis] = letter
    return letters


def _without_short_axes(image: StoredImage, letters: list[str]) -> str:
    """Axes of length 1 go, unless this package wrote them or fewer than two spatial axes would stay."""
    written = image.record.axes if image.record else ""
    for axis, letter in enumerate(letters):
        spatial_needed = "y" in written or sum(each in "zyx" for each in letters) <= 2
        needed = spatial_needed if letter in "zyx" else letter in written
        if image.shape[axis] == 1 and (not needed or letters.count(letter) > 1):
            letters[axis] = DROPPED
    return "".join(letters)
