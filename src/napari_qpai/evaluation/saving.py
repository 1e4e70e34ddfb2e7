"""Figures as files whose text stays editable."""

from io import BytesIO
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from napari_qpai.core.errors import QpaiError
from napari_qpai.core.files import DRAWN_BY, atomic_path

FIGURE_ENDINGS = (".pdf", ".svg", ".png")
MAX_PIXELS = 200_000_000


def plain(text: str) -> str:
    """A user's words, escaped so that matplotlib draws them as typed and not as mathematics."""
    return text.replace("$", r"\$")


def check_figure_name(path: Path) -> None:
    if path.suffix.lower() not in FIGURE_ENDINGS:
        raise QpaiError(f"Cannot save a figure as {path.name}. End its name with {', '.join(FIGURE_ENDINGS)}.")


def save_figure(figure: Figure, path: Path, dpi: float = 300) -> None:
    """Write a PDF, SVG or PNG, whole or not at all, at exactly the figure's size."""
    check_figure_name(path)
    if figure.get_figwidth() * figure.get_figheight() * dpi**2 > MAX_PIXELS:
        raise QpaiError(f"The figure would exceed {MAX_PIXELS // 10**6} megapixels. Lower its width or resolution.")
    content = BytesIO()  # matplotlib's PDF writer hides a full disk behind an error of its own
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}):
        kind = path.suffix[1:].lower()
        figure.savefig(content, format=kind, dpi=dpi, metadata={"Software" if kind == "png" else "Creator": DRAWN_BY})
    with atomic_path(path) as partial:
        partial.write_bytes(content.getbuffer())
