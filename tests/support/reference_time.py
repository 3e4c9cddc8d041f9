"""The reference's windows, delays and half-lives. A timestamp is a whole number of microseconds."""

import datetime

import pandas as pd

SECOND = 10**6
UNITS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
FORGOTTEN = 500  # half-lives


def spans(options, rows, now, just_after):
    """Each output's ending, and the rows that it sees as of `now`, or of just after it."""
    end = now - duration(options.get("delay", 0))
    past = [r for r in rows if r["#time"] < end or (just_after and r["#time"] == end)]

    def within(window):
        if window == "all":
            return past
        start = end - duration(window)
        return [r for r in past if r["#time"] > start or (not just_after and r["#time"] == start)]

    if "windows" in options:
        for window in listed(options["windows"]):
            yield "" if window == "all" else f"_{window}".replace(".", "_"), within(window)
    else:
        yield "", within(options.get("window", "all"))
    for half_life in listed(options.get("half_life", [])):
        ages = [(r, (end - r["#time"]) / duration(half_life)) for r in past]
        faded = [r | {key: r[key] * 2**-age for key in ("#weight", "#copies")} for r, age in ages if age <= FORGOTTEN]
        yield f"_decay_{half_life}".replace(".", "_"), faded


def ticks(value):
    """How many of `instant`'s units make one of those that `recency` gives."""
    return SECOND if isinstance(value, str | datetime.date) else 1


def instant(value):
    return pd.Timestamp(value).as_unit("ns").value // 1000 if ticks(value) == SECOND else value


def duration(value):
    if not isinstance(value, str):
        return value
    number = value.rstrip("".join(UNITS))
    return round(float(number) * UNITS[value.removeprefix(number)] * SECOND)


def listed(value):
    return value if isinstance(value, list) else [value]
