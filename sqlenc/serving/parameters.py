"""Reads the values of a request as the statement's parameters. Like a column, one converts only if nothing is lost."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from typing import Any, NamedTuple

Bound = str | int | float | None

_INTEGER = re.compile(r"(-?(?:0|[1-9][0-9]{0,18}))(?:[.]0+)?")
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)([.][0-9]*)?|[.][0-9]+)([eE][-+]?[0-9]{1,3})?")
_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d([.]\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)?", re.ASCII)
_EXACT = 2**53  # beyond which a double cannot tell a whole number from its neighbour

_WANTED = {
    "text": "text or a whole number",
    "integer": "a whole number of at most 64 bits, such as 7",
    "float": "a number that a double can hold, such as 12.5",
    "boolean": "true or false",
    "date": "a date such as 2024-01-31",
    "timestamp": "a time such as 2024-01-31T09:30:00Z",
}


class Parameter(NamedTuple):
    """One `?` of the statement. Its fields are the columns of the file's table `parameters`."""

    name: str  # the request's key
    type: str  # a kind; or `any`, where all that counts is whether there is a value
    required: bool = True
    # For text, what true, false, a whole number and a date are spelled as. None refuses one, where training spelled
    # such values in a way of its own, as in 007.
    true_as: str | None = "true"
    false_as: str | None = "false"
    number_as: str | None = "digits"
    date_as: str | None = "iso"  # for a timestamp too, where it is None if a zone would move midnight to another day
    padded_as: str = "text"  # or `digits`, where 13.0 is 13, as a column of whole numbers with a gap is saved
    float32_as: str = "digits"  # or `cast`, in a model of format 1

    @property
    def bound_as_is(self) -> Any:
        """The type whose values need no reading, unless they are padded with .0. SQLite binds NaN as NULL."""
        return {"text": str, "integer": int, "float": float, "boolean": bool}.get(self.type)

    def read(self, given: Any) -> Bound:
        """Raises a ValueError that says what is wanted."""
        value = given if type(given) in (str, int, bool) else self._plain(given)
        if value is None or self.type == "any":
            return None if value is None else 1
        try:
            bound = _READERS[self.type](self, value)
        except OverflowError:
            bound = None
        if bound is None:
            raise ValueError(f"Give {_WANTED[self.type]}, or null.")
        return bound

    def _plain(self, value: Any) -> Any:
        """A value of NumPy's, pandas' or another library's as one of Python's own, with None for a missing one."""
        kind = type(value).__name__
        if value is None or kind in ("NAType", "NaTType"):
            return None
        if kind == "datetime64":
            value = value.astype("datetime64[D]" if value.dtype == "datetime64[D]" else "datetime64[us]").item()
        elif kind in ("float16", "float32") and self.float32_as == "digits":
            value = float(str(value))
        elif type(value).__module__ == "numpy" and kind not in ("ndarray", "timedelta64"):
            value = value.item()
        elif kind == "UUID":
            value = str(value)
        elif kind == "Decimal":
            if not value.is_finite() or abs(value.adjusted()) > 400:
                value = float(value)
            elif value == int(value):
                value = int(value)
            else:
                value = f"{value:f}".rstrip("0")
        return None if isinstance(value, float) and value != value else value


def _text(parameter: Parameter, value: Any) -> str | None:
    if isinstance(value, str):
        if parameter.padded_as == "digits" and value.endswith(".0") and _INTEGER.fullmatch(value):
            return value[:-2]
        try:
            return str.encode(value).decode()
        except UnicodeEncodeError:
            raise ValueError("It has a lone surrogate, which is not valid Unicode. Remove that.") from None
    if isinstance(value, bool):
        text = parameter.true_as if value else parameter.false_as
    elif isinstance(value, date) and not isinstance(value, datetime):
        text = parameter.date_as and value.isoformat()
    elif (whole := value if isinstance(value, int) else _integer(parameter, value)) is not None:
        text = parameter.number_as and str(int(whole))
    else:
        return None
    if text is None:
        raise ValueError("Training spelled such values in a way of its own. Give it as text, spelled that way.")
    return text


def _integer(parameter: Parameter, value: Any) -> int | None:
    if isinstance(value, str):
        value = (found := _INTEGER.fullmatch(value)) and int(found[1])
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) <= _EXACT else None
    return int(value) if isinstance(value, int) and -(2**63) <= value < 2**63 else None


def _float(parameter: Parameter, value: Any) -> float | None:
    if isinstance(value, str):
        return float(value) if _NUMBER.fullmatch(value) else None
    return float(value) if isinstance(value, float) or (isinstance(value, int) and abs(value) <= _EXACT) else None


def _boolean(parameter: Parameter, value: Any) -> int | None:
    if isinstance(value, str):
        return {"true": 1, "false": 0}.get(value.lower())
    return int(value) if isinstance(value, int | float) and value in (0, 1) else None


def _moment(value: Any) -> date | None:
    """A date, or a time in UTC without its zone."""
    if isinstance(value, str):
        try:
            value = (found := _TIME.fullmatch(value)) and (datetime if found[1] else date).fromisoformat(value)
        except ValueError:
            return None
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).replace(tzinfo=None)
    return value if isinstance(value, date) else None


def _date(parameter: Parameter, value: Any) -> str | None:
    moment = _moment(value)
    if isinstance(moment, datetime):
        moment = moment.date() if moment.time() == time() else None
    return moment.isoformat() if moment else None


def _timestamp(parameter: Parameter, value: Any) -> str | None:
    moment = _moment(value)
    if moment is None or isinstance(moment, datetime):
        return moment.isoformat(" ", "microseconds") if moment else None
    if parameter.date_as is None:
        raise ValueError(
            "It is read in a time zone, so a date is not enough. Give a time such as 2024-01-31T09:30:00Z."
        )
    return f"{moment.isoformat()} 00:00:00.000000"


_READERS: dict[str, Callable[[Parameter, Any], Bound]] = {
    "text": _text,
    "integer": _integer,
    "float": _float,
    "boolean": _boolean,
    "date": _date,
    "timestamp": _timestamp,
}
