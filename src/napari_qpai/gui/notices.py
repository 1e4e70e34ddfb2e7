"""What the user must read before trusting the numbers. It stays in view under every tab."""

import math
from collections.abc import Sequence
from html import escape
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTextBrowser

FONT_PT = 9
MOST_OF_DOCK = 0.22
AMBER = "#ffdf80"


class Notices(QTextBrowser):
    def __init__(self) -> None:
        super().__init__()
        self.setStyleSheet(f"QTextBrowser {{ background: {AMBER}; color: black; padding: 0; font-size: {FONT_PT}pt }}")
        self.document().setDocumentMargin(3)
        self.notes: list[str] = []
        self.hide()

    def show_notes(self, notes: Sequence[str]) -> None:
        """In the order given, which is that of their importance."""
        if list(notes) == self.notes:
            return
        self.notes = list(notes)
        html = "".join(f'<p style="margin: 0 0 3px 8px; text-indent: -8px">• {escape(note)}</p>' for note in notes)
        self.setHtml(html)
        self.setToolTip(html)
        self.setVisible(bool(notes))
        self.fit()

    def fit(self) -> None:
        """As tall as its text, but it scrolls sooner than crowd out the statistics."""
        self.document().setTextWidth(self.viewport().width())
        wanted = math.ceil(self.document().size().height()) + 2 * self.frameWidth()
        most = round(MOST_OF_DOCK * self.parentWidget().height())
        # Left to itself, the bar can stay when all the text fits.
        policy = Qt.ScrollBarPolicy
        self.setVerticalScrollBarPolicy(policy.ScrollBarAsNeeded if wanted > most else policy.ScrollBarAlwaysOff)
        self.setFixedHeight(min(wanted, most))

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self.fit()
