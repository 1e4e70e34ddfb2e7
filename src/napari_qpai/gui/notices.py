"""What the user must read before trusting the numbers. It stays in view under every tab."""

from collections.abc import Sequence
from html import escape
from typing import Any

from qtpy.QtWidgets import QTextBrowser

FONT_PT = 8
MOST_OF_DOCK = 0.18


class Notices(QTextBrowser):
    def __init__(self) -> None:
        super().__init__()
        self.setStyleSheet(f"QTextBrowser {{ background: #ffdf80; color: black; padding: 0; font-size: {FONT_PT}pt }}")
        self.document().setDocumentMargin(3)
        self.notes: list[str] = []
        self.hide()

    def show_notes(self, notes: Sequence[str]) -> None:

        if list(notes) == self.notes:
            return
        self.notes = list(notes)
        html = "".join(f'<p style="margin: 0 0 2px 0">• {escape(note)}</p>' for note in notes)
        self.setHtml(html)
        self.setToolTip(html)
        self.setVisible(bool(notes))
        self.fit()

    def fit(self) -> None:
        """As tall as its text, but it scrolls sooner than crowd out the statistics."""
        self.document().setTextWidth(self.viewport().width())
        most = MOST_OF_DOCK * self.parentWidget().height()
        self.setFixedHeight(round(min(self.document().size().height() + 2 * self.frameWidth(), most)))

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self.fit()
