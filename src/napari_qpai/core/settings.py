"""The base of all settings, and their TOML form."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Real
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, Self, Union, get_args, get_origin

import tomli_w
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from napari_qpai.core.errors import QpaiError, describe_invalid
from napari_qpai.core.files import atomic_path

MAX_TOML_BYTES = 16 * 2**20


class Settings(BaseModel):
    """Frozen, finite and free of unknown keys. A field's docstring is its help text. Bad input raises `QpaiError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    if not TYPE_CHECKING:  # type checkers derive a better signature from the fields

        def __init__(self, /, **values: Any) -> None:
            with _in_one_line():
                super().__init__(**values)

        # Otherwise pydantic would build nested tables through it, and their problems would lose their keys.
        __init__.__pydantic_base_init__ = True

    @classmethod
    def model_validate(cls, obj: Any, **options: Any) -> Self:
        with _in_one_line():
            return super().model_validate(obj, **options)

    @model_validator(mode="before")
    @classmethod
    def _one_number_for_a_list(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        numbers = {key: given[key] for key in _lists_of_numbers(cls) if isinstance(given.get(key), Real)}
        return given | {key: (value,) for key, value in numbers.items() if not isinstance(value, bool)}

    @classmethod
    def from_toml(cls, path: Path) -> Self:
        content = read_toml(path)
        try:
            return cls.model_validate(content)
        except QpaiError as error:
            raise QpaiError(f"{path.name}: {error}.") from error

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


@contextmanager
def _in_one_line() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise QpaiError(describe_invalid(error)) from None


@cache
def _lists_of_numbers(kind: type[BaseModel]) -> list[str]:
    """The fields that take any count of numbers, but not a number alone."""

    def takes_list(annotation: Any) -> bool:
        options = _options(annotation)
        items = (get_args(each)[0] for each in options if get_origin(each) is tuple and get_args(each)[-1] is ...)
        return int not in options and float not in options and any(_options(item) in ([int], [float]) for item in items)

    return [name for name, field in kind.model_fields.items() if takes_list(field.annotation)]


def _options(annotation: Any) -> list[Any]:
    """The members of a union, without their constraints."""
    if get_origin(annotation) is Annotated:
        return _options(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [option for member in get_args(annotation) for option in _options(member)]
    return [annotation]


def upgraded_to(latest: int) -> BeforeValidator:
    """For the `format_version` of a stored file whose earlier versions open too."""

    def upgrade(version: object) -> object:
        if isinstance(version, int) and version > latest:
            raise ValueError(f"version {version} is newer than this napari-qpai reads. Upgrade it")
        return latest if version in range(1, latest) else version

    return BeforeValidator(upgrade)


def read_toml(path: Path) -> dict[str, Any]:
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
