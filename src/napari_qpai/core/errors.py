"""The errors that users see."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

MOST_PROBLEMS = 5
PLAIN_WORDS = {
    "extra_forbidden": "unknown key",
    "missing": "missing",
    "float_parsing": "give a plain number, with a decimal point and no unit",
    "model_type": "give a table of keys",
    "tuple_type": "give a list, in square brackets",
    "too_short": "give at least {min_length}",
    "too_long": "give at most {max_length} values",
}


class QpaiError(ValueError):
    """Bad input. The message is one line that names the cause and, where it can, the fix."""


class WouldReplace(QpaiError):
    """Earlier results are in the way. The dock asks, and the command line needs --overwrite."""


USER_ERRORS = (QpaiError, ValidationError, OSError, MemoryError)


def describe_error(error: BaseException) -> str:
    if isinstance(error, ValidationError):
        return describe_invalid(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Crop or bin the scan."
    return " ".join(str(error).split())


def describe_invalid(error: ValidationError) -> str:
    """One line that names the keys which failed validation. Lists count from 1."""
    problems = error.errors()
    # A list whose items failed is also reported as too short.
    parents = {problem["loc"][:end] for problem in problems for end in range(len(problem["loc"]))}
    lines = [_describe(problem) for problem in problems if problem["loc"] not in parents]
    if len(lines) > MOST_PROBLEMS:
        lines[MOST_PROBLEMS:] = [f"and {len(lines) - MOST_PROBLEMS} more"]
    return " ".join("; ".join(lines).split())


def _describe(problem: Mapping[str, Any]) -> str:
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in problem["loc"]).lstrip(".")
    if problem["type"] == "tuple_type" and isinstance(problem["input"], dict):
        cause = f"start each with [[{key}]], in double brackets"
    elif problem["type"] in PLAIN_WORDS:
        cause = PLAIN_WORDS[problem["type"]].format_map(problem.get("ctx", {}))
    else:
        cause = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {cause}" if key else cause
