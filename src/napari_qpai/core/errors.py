"""The errors that users see."""

from pydantic import ValidationError


class QpaiError(ValueError):
    """Bad input. The message is one line that names the cause and, where it can, the fix."""


def describe_invalid(error: ValidationError) -> str:
    """One line that names each key which failed validation. Lists count from 1."""
    problems = []
    for problem in error.errors():
        key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in problem["loc"]).lstrip(".")
        cause = {"extra_forbidden": "unknown key", "missing": "missing"}.get(problem["type"], problem["msg"])
        cause = cause.removeprefix("Value error, ")
        problems.append(f"{key}: {cause}" if key else cause)
    return "; ".join(problems)
