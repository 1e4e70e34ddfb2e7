"""A row for each region. Only the rows on show are ever computed, so hundreds cost no more than ten."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal

from napari_qpai.gui.statistics_panel import number
from napari_qpai.workflows.selecting import RankedRegions

COLUMNS = {
    "region": "Double-click a name to change it.",
    "kept": "The number of kept voxels.",
    "median": "Their median.",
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
        self._rows: dict[int, tuple[str, ...]] = {}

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

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if self._ranked is None or role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return None
        if index.row() not in self._rows:
            region = self._ranked.regions[index.row()]
            kept = region.ranking.first(region.count(self._percent))
            self._rows[index.row()] = (
                region.name,
                f"{kept.count:,}",
                number(kept.median),
                number(region.median_depth(kept.count)),
                f"{self._ranked.share_percent(region, self._percent):.3g}%" if kept.count else "–",
                number(kept.mean),
                number(kept.std),
                f"{region.size:,}",
                f"{region.ranking.excluded:,}",
            )
        return self._rows[index.row()][index.column()]

    def flags(self, index: QModelIndex) -> Any:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsEditable if index.column() == 0 else flags

    def setData(self, index: QModelIndex, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        if name := str(value).strip():
            self.renamed.emit(index.row(), name)
        return bool(name)
