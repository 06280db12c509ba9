"""Recognises the entries with which a solver reports that it has failed."""

import re
from collections.abc import Mapping

import numpy as np

from shapeopt.protocols import Status

# Keys are compared in lower case, without separators and without the prefix "is" or "has".
STATUS_KEY = re.compile(
    r"((solver?|solution|run|job|exit|return|termination|convergence)?status)"
    r"|termination(condition|reason)?|convergence"
)
EXIT_CODE_KEY = re.compile(r"(exit|return|ret|error|status)code|ierr")
ERROR_TEXT_KEY = re.compile(r"errors?|exception|traceback|error(message|msg)")
SUCCESS_FLAGS: dict[str, Status] = {
    "converged": "diverged",
    "success": "crashed",
    "successful": "crashed",
    "succeeded": "crashed",
    "solved": "crashed",
}
# In a nested table these may describe the part, as in `{"weld": {"failed": true}}`.
TOP_LEVEL_SUCCESS_FLAGS: dict[str, Status] = {
    "ok": "crashed",
    "completed": "crashed",
    "finished": "crashed",
    "valid": "invalid",
}
FAILURE_FLAGS: dict[str, Status] = {
    "diverged": "diverged",
    "notconverged": "diverged",
    "timedout": "timeout",
    "crashed": "crashed",
    "aborted": "crashed",
}
TOP_LEVEL_FAILURE_FLAGS: dict[str, Status] = {"failed": "crashed", "invalid": "invalid"}
FAILURE_PATTERNS: dict[Status, str] = {
    "invalid": r"invalid|infeasible",
    "diverged": r"diverg|(\bno|not|non|un|n t|fail\w* to) ?converg|convergence (not|fail)"
    r"|unstable|singular|stall|\bmax(imum)? ?(number of )?iter|iteration limit",
    "timeout": r"time ?d? ?out|time ?limit",
    "crashed": r"fail|error|crash|abort|fatal|exception|kill|cancel|unsuccess",
}
SUCCESS_WORDS = re.compile(
    r"ok(ay)?|success(ful(ly)?)?|succeeded|converged|done|completed?|finished|solved|optimal"
    r"|valid|feasible|pass(ed)?|normal(ly)?|good|achieved|true|yes"
)
NEUTRAL_WORDS = re.compile(
    r"the|has|is|solution|solver|run|job|analysis|simulation|convergence|terminat(ion|ed)|exit"
    r"|found|and|with|warnings?|in|after|iterations?|steps?|\d+"
)
NO_ERROR_PHRASE = re.compile(r"\b(no|without|0) (errors?|warnings?)\b")
FALSE_WORDS = ("false", "f", "no", "n", "0")
EMPTY_WORDS = ("", "none", "null", "n a", *FALSE_WORDS)


def detect_failure(entries: Mapping[str, object]) -> tuple[Status, str] | None:
    """Return the failure that a solver's output reports, if it reports one.

    Args:
        entries: The output, with the keys of nested tables joined by dots.

    Returns:
        The status, and a predicate that quotes the entry, such as `reports success = False`.
    """
    for name, value in entries.items():
        key = re.sub(r"^(is|has)|[^a-z]", "", name.rpartition(".")[2].lower())
        is_top_level = "." not in name
        if name.lower() in ("error.message", "error.msg", "error.reason"):
            key, is_top_level = "error", True
        for item in _list_items(value) if _is_reserved_key(key) else ():
            reason = f"reports {name} = {item!r:.200}"
            if STATUS_KEY.fullmatch(key):
                status = _classify_status(item, key)
                if status is None and is_top_level:
                    return "crashed", f'{reason}, which is not a known success such as "ok" or 0'
            else:
                status = _classify_flag(item, key, is_top_level)
            if status not in (None, "ok"):
                return status, reason
    return None


def _is_reserved_key(key: str) -> bool:
    flags = (SUCCESS_FLAGS, TOP_LEVEL_SUCCESS_FLAGS, FAILURE_FLAGS, TOP_LEVEL_FAILURE_FLAGS)
    patterns = (STATUS_KEY, EXIT_CODE_KEY, ERROR_TEXT_KEY)
    is_flag = key == "exitflag" or any(key in table for table in flags)
    return is_flag or any(pattern.fullmatch(key) for pattern in patterns)


def _list_items(value: object) -> list[object]:
    """Return the elements of a list, such as one flag per load case, or else the single value."""
    if isinstance(value, np.ndarray | np.generic):
        return list(value.ravel().tolist())
    return list(value) if isinstance(value, list | tuple) else [value]


def _normalise_text(value: object) -> str:
    """Return lower-case words, split at punctuation and at camel-case boundaries."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def _classify_status(value: object, key: str) -> Status | None:
    """Return the status that `value` stands for, or None if it is not recognised."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        # A number under "convergence" is a residual.
        return "ok" if value == 0 or key == "convergence" else None
    text = NO_ERROR_PHRASE.sub("ok", _normalise_text(value))
    if value is None or text in ("", "0"):
        return "ok"
    if text == "false":
        return "diverged" if key == "convergence" else "crashed"
    for status, pattern in FAILURE_PATTERNS.items():
        if re.search(pattern, text):
            return status
    words = [word for word in text.split() if not NEUTRAL_WORDS.fullmatch(word)]
    return "ok" if words and all(map(SUCCESS_WORDS.fullmatch, words)) else None


def _classify_flag(value: object, key: str, is_top_level: bool) -> Status | None:
    """Return the failure that a flag, an exit code or an error message reports, if any."""
    success_flags = SUCCESS_FLAGS | TOP_LEVEL_SUCCESS_FLAGS if is_top_level else SUCCESS_FLAGS
    failure_flags = FAILURE_FLAGS | TOP_LEVEL_FAILURE_FLAGS if is_top_level else FAILURE_FLAGS
    if key in success_flags:
        return success_flags[key] if _is_false(value) else None
    if key in failure_flags:
        return None if value is None or _is_false(value) else failure_flags[key]
    if EXIT_CODE_KEY.fullmatch(key):
        return None if value is None or _is_false(value) else "crashed"
    if key == "exitflag":  # MATLAB's solvers return a positive flag on convergence.
        return "diverged" if isinstance(value, int | float) and value <= 0 else None
    if ERROR_TEXT_KEY.fullmatch(key) and is_top_level and _is_error_text(value):
        return "crashed"
    return None


def _is_false(value: object) -> bool:
    return value == 0 if isinstance(value, int | float) else _normalise_text(value) in FALSE_WORDS


def _is_error_text(value: object) -> bool:
    """Return whether `value` is true or a message. A number is a metric, such as a fit error."""
    if not isinstance(value, str | bytes | BaseException):
        return value is True
    try:
        float(str(value))
    except ValueError:
        text = _normalise_text(value)
        return text not in EMPTY_WORDS and _classify_status(text, "status") != "ok"
    return False
