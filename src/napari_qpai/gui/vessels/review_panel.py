"""The Review tab: the most doubtful edges, to accept or reject one by one."""

from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtGui import QKeySequence, QShortcut
from qtpy.QtWidgets import QListWidget, QWidget

from napari_qpai.gui.controls import button, column, row, text_label
from napari_qpai.io.network_graphml import DECISIONS
from napari_qpai.vessels.graph import ACCEPTED, REJECTED
from napari_qpai.vessels.network import Network

MOST_LISTED = 200


class ReviewPanel(QWidget):
    chosen = Signal(int, bool)
    """The edge (-1 for none), and whether the view should go to it."""
    decided = Signal(int, bool)
    undone = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.edges: list[int] = []
        self._network: Network | None = None
        self.list = QListWidget(toolTip="The edges nearest to even odds. Click in the network's layer for any other.")
        self.list.setStyleSheet("QListWidget::item { padding: 0px; margin: 0px; height: 18px; }")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.accept = button("Accept", "This edge is a vessel (A).", lambda: self._decide(True))
        self.reject = button("Reject", "This edge is not a vessel (R).", lambda: self._decide(False))
        self.next = button("Next", "Go to the next edge, and leave this one open (N).", self._step)
        self.undo = button("Undo", "Take back the last decision or run (U).", self.undone.emit)
        self.count = text_label()
        buttons = (self.accept, self.reject, self.next, self.undo)
        column(self, self.count, self.list, row(*buttons), stretch=self.list)
        for key, pressed in zip("ARNU", buttons, strict=True):
            shortcut = QShortcut(QKeySequence(key), self, context=Qt.ShortcutContext.WidgetWithChildrenShortcut)
            shortcut.activated.connect(pressed.click)
            pressed.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the keys stay with the list
        self.list.currentRowChanged.connect(lambda _: self.chosen.emit(self.edge, True))

    @property
    def edge(self) -> int:
        return self.edges[self.list.currentRow()] if self.list.currentRow() >= 0 else -1

    def list_edges(self, network: Network, *, keep_mark: bool = False) -> None:
        self._network, doubtful, decided = network, network.doubtful(), network.graph.decided
        done = f"{(decided == ACCEPTED).sum():,} accepted, {(decided == REJECTED).sum():,} rejected"
        self.count.setText(f"{len(doubtful):,} edges in doubt; {done}")
        self.edges = doubtful[:MOST_LISTED].tolist()
        with QSignalBlocker(self.list):
            self.list.clear()
            self.list.addItems([_describe(network, edge) for edge in self.edges])
            self.list.setCurrentRow(-1)
        if not keep_mark:
            self.chosen.emit(-1, False)

    def choose(self, edge: int, *, go_there: bool = False) -> None:
        """Any edge, even one that is not in doubt."""
        with QSignalBlocker(self.list):
            if edge not in self.edges and self._network:
                self.edges.insert(0, edge)
                self.list.insertItem(0, _describe(self._network, edge))
            self.list.setCurrentRow(self.edges.index(edge))
        self.chosen.emit(edge, go_there)

    def enable(self, idle: bool, can_undo: bool) -> None:
        for control in (self.accept, self.reject):
            control.setEnabled(idle and self.edge >= 0)
        self.next.setEnabled(idle and bool(self.edges))
        self.undo.setEnabled(idle and can_undo)

    def _decide(self, accept: bool) -> None:
        self.decided.emit(self.edge, accept)

    def _step(self) -> None:
        self.choose(self.edges[(self.list.currentRow() + 1) % len(self.edges)], go_there=True)


def _describe(network: Network, edge: int) -> str:
    state = DECISIONS[int(network.graph.decided[edge])] or ("in" if network.in_map[edge] else "not in") + " the MAP"
    return f"{network.marginal[edge]:.2f}    edge {edge}, {state}"
