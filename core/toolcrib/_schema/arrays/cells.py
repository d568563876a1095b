"""JSON forms of the values that Python's own types cannot hold exactly.

Times and durations are written as those of the standard library are, with more digits if needed.
"""

import contextlib
import datetime as dt
import functools
import struct
import zoneinfo

NANOSECONDS = {
    "W": 7 * 86_400 * 10**9,
    "D": 86_400 * 10**9,
    "h": 3_600 * 10**9,
    "m": 60 * 10**9,
    "s": 10**9,
    "ms": 10**6,
    "us": 10**3,
    "ns": 1,
}

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_SECONDS_IN_400_YEARS = 146_097 * 86_400  # After this long, the calendar repeats.
_SAFE_SECONDS = range(-60 * 10**9, 250 * 10**9)  # about the years 70 to 9890
# By the number of bits: the code for `struct`, and the numbers of digits that may be needed.
_SHORT_FLOATS = {16: ("<e", range(3, 6)), 32: ("<f", range(6, 10))}


def short_float(value: float, bits: int) -> float:
    """Return a 16-bit or 32-bit float without the digits that widening it has added."""
    code, precisions = _SHORT_FLOATS[bits]
    for precision in precisions:
        rounded = float(f"{value:.{precision}g}")
        try:
            if struct.unpack(code, struct.pack(code, rounded))[0] == value:
                return rounded
        except OverflowError:  # The largest value has been rounded up.
            continue
    return value


def timestamp_text(count: int, unit: str, zone: str | None = None) -> str:
    """Return the ISO 8601 form of a time since 1970, in any year, with its zone's offset."""
    seconds, nanoseconds = divmod(count * NANOSECONDS[unit], 10**9)
    cycles = 0
    if seconds not in _SAFE_SECONDS:
        cycles, seconds = divmod(seconds, _SECONDS_IN_400_YEARS)
    moment = _EPOCH + dt.timedelta(seconds=seconds)
    moment = moment.astimezone(_time_zone(zone)) if zone else moment.replace(tzinfo=None)
    text = moment.isoformat()
    return f"{moment.year + 400 * cycles:04}{text[4:19]}{_fraction(nanoseconds)}{text[19:]}"


def date_text(count: int, unit: str = "D") -> str:
    """Return the ISO 8601 form of a day since 1970."""
    return timestamp_text(count, unit).partition("T")[0]


def time_text(count: int, unit: str) -> str:
    """Return the ISO 8601 form of a time since midnight."""
    return timestamp_text(count, unit).partition("T")[2]


def duration_text(count: int, unit: str) -> str:
    """Return the ISO 8601 form of a duration, in days and seconds."""
    days, rest = divmod(abs(count) * NANOSECONDS[unit], NANOSECONDS["D"])
    seconds, nanoseconds = divmod(rest, 10**9)
    sign = "-" if count < 0 else ""
    return f"{sign}P{days}DT{seconds}{_fraction(nanoseconds).rstrip('0')}S"


def _fraction(nanoseconds: int) -> str:
    return f".{nanoseconds:09}".removesuffix("000") if nanoseconds else ""


@functools.lru_cache(maxsize=64)
def _time_zone(name: str) -> dt.tzinfo | None:
    """Return the zone of a name or an offset. UTC replaces an unknown one: the instant is kept."""
    with contextlib.suppress(ValueError, KeyError, OSError):
        if name.startswith(("+", "-")):
            return dt.datetime.strptime(name, "%z").tzinfo
        return zoneinfo.ZoneInfo(name)
    return dt.UTC
