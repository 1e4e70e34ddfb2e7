"""What the user must be told about a result."""

from typing import Self


class Note(str):
    """A sentence for people, with a code for programs."""

    code: str

    def __new__(cls, code: str, text: str) -> Self:
        note = super().__new__(cls, text)
        note.code = code
        return note

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.code, str(self)
