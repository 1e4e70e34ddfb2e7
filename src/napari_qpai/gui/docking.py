"""What every dock asks of napari. The manifest cannot: napari before 0.10 would reject it, reader and all."""

from importlib.metadata import version

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QDockWidget, QMainWindow, QWidget

from napari_qpai.core.errors import QpaiError


def prepare_dock(widget: QWidget) -> None:
    """Call it first. It refuses an old napari. Once docked, the widget joins the docks on its side as a tab."""
    if tuple(map(int, version("napari").split(".")[:2])) < (0, 10):
        raise QpaiError(f"qPAI's panels need napari 0.10, not {version('napari')}: pip install 'napari-qpai[gui]'.")

    def join() -> None:
        dock, window = widget.parent(), widget.window()
        if not (isinstance(dock, QDockWidget) and isinstance(window, QMainWindow)):
            return
        side = window.dockWidgetArea(dock)
        others = [each for each in window.findChildren(QDockWidget) if each is not dock and each.isVisible()]
        if beside := [each for each in others if window.dockWidgetArea(each) == side and not each.isFloating()]:
            window.tabifyDockWidget(beside[-1], dock)
            dock.show()
            dock.raise_()

    timer = QTimer(widget, singleShot=True)  # it ends with the widget
    timer.timeout.connect(join)
    timer.start(0)
