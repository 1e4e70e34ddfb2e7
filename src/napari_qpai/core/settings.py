"""The base of all settings, and their TOML form."""

import tomllib
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, ValidationError

from napari_qpai.core.errors import QpaiError, describe_invalid
from napari_qpai.core.files import atomic_path

MAX_TOML_BYTES = 16 * 2**20


class Settings(BaseModel):
    """Frozen, finite and free of unknown keys. A field's docstring is its help text."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def from_toml(cls, path: Path) -> Self:
        try:
            return cls.model_validate(_read_toml(path))
        except ValidationError as error:
            raise QpaiError(f"{path.name}: {describe_invalid(error)}.") from error

    @classmethod
    def help_for(cls, field: str) -> str:
        return cls.model_fields[field].description or ""

    def but(self, **changes: object) -> Self:
        """A copy with other values. For a table, a dictionary changes only the keys that it has."""
        for name, value in changes.items():
            if isinstance(value, dict) and isinstance(table := getattr(self, name), Settings):
                changes[name] = table.but(**value)
        return self.model_copy(update=changes)

    def write_toml(self, path: Path) -> None:
        with atomic_path(path) as partial:
            partial.write_text(tomli_w.dumps(self.model_dump(mode="json", exclude_none=True)), "utf-8")


def refuse_newer(content: Any, latest: int) -> None:
    """Before a stored file's keys are checked, which a later format may have changed."""
    version = content.get("format_version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > latest:
        raise ValueError(f"format_version: version {version} is newer than this napari-qpai reads. Upgrade it")


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_TOML_BYTES:
            raise QpaiError(f"{path.name} is larger than the limit of {MAX_TOML_BYTES >> 20} MB.")
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except QpaiError:
        raise
    except OSError as error:
        raise QpaiError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise QpaiError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise QpaiError(f"{path.name} is not valid TOML: {error}.") from error
    if not content:
        raise QpaiError(f"{path.name} is empty.")
    return content
