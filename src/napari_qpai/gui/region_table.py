"""A row for each region. Only the rows on show are ever computed, so hundreds cost no more than ten."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtGui import QColor

from napari_qpai.evaluation.numbers import expected_error, number
from napari_qpai.gui.notices import AMBER
from napari_qpai.workflows.selecting import RankedRegions

COLUMNS = {
    "region": "Double-click a name to change it.",
    "kept": "The number of kept voxels.",
    "median": "Their median. Point at an amber one to read its note.",
    "low": "The low end of the median's 68% interval.",
    "high": "Its high end.",
    "error": "The median's expected error.",
    "depth": "Their median depth, in mm if the voxel size is known.",
    "share": "This region's part of all kept voxels.",
    "mean": "The kept voxels' mean.",
    "SD": "Their standard deviation.",
    "of": "The number of voxels ranked in the region.",
    "excluded": "The region's voxels that have no estimate.",
}


class RegionTable(QAbstractTableModel):
    renamed = Signal(int, str)

    def __init__(self) -> None:
        super().__init__()
        self._ranked: RankedRegions | None = None
        self._percent = 0.0
        self._rows: dict[int, tuple[tuple[str, ...], str]] = {}

    def show_ranked(self, ranked: RankedRegions | None, percent: float) -> None:
        self.beginResetModel()
        self._ranked, self._percent, self._rows = ranked, percent, {}
        self.endResetModel()

    def follow(self, percent: float) -> None:
        self._percent, self._rows = percent, {}

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._ranked.regions) if self._ranked else 0

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Any, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        texts = {Qt.ItemDataRole.DisplayRole: list(COLUMNS), Qt.ItemDataRole.ToolTipRole: list(COLUMNS.values())}
        return texts[role][section] if role in texts and orientation == Qt.Orientation.Horizontal else None

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | QColor | None:
        if self._ranked is None:
            return None
        if index.row() not in self._rows:
            self._rows[index.row()] = self._row(self._ranked, index.row())
        texts, notes = self._rows[index.row()]
        if role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return texts[index.column()]
        if not notes or index.column() != list(COLUMNS).index("median"):
            return None
        marks = {
            Qt.ItemDataRole.ToolTipRole: notes,
            Qt.ItemDataRole.BackgroundRole: QColor(AMBER),
            Qt.ItemDataRole.ForegroundRole: QColor("black"),
        }
        return marks.get(role)

    def _row(self, ranked: RankedRegions, row: int) -> tuple[tuple[str, ...], str]:
        region = ranked.regions[row]
        kept = region.ranking.first(region.count(self._percent))
        texts = (
            region.name,
            f"{kept.count:,}",
            *map(number, (kept.median, kept.median_low, kept.median_high)),
            expected_error(kept, ranked.image).replace("points", "pt"),
            number(region.median_depth(kept.count)),
            f"{ranked.share_percent(region, self._percent):.3g}%" if kept.count else "–",
            number(kept.mean),
            number(kept.std),
            f"{region.size:,}",
            f"{region.ranking.excluded:,}",
        )
        return texts, "\n".join(region.notes(kept))

    def flags(self, index: QModelIndex) -> Any:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsEditable if index.column() == 0 else flags

    def setData(self, index: QModelIndex, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        if name := str(value).strip():
            self.renamed.emit(index.row(), name)
        return bool(name)
