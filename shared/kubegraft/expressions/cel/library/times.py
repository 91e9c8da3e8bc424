"""Timestamps and durations, which both count whole nanoseconds."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from kubegraft.expressions.cel.calls import Functions, Overloads
from kubegraft.expressions.cel.comparison import Ordered
from kubegraft.expressions.cel.errors import EvaluationError
from kubegraft.expressions.cel.library.conversions import unchanged
from kubegraft.expressions.cel.library.operators import truncated_quotient
from kubegraft.expressions.cel.values import MAX_INT, MIN_INT
from kubegraft.expressions.go_format import format_cron
from kubegraft.kube.quantity import parse_duration

_SECOND = 10**9
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The starts of the years 1 and 10000.
_EARLIEST, _TOO_LATE = -62_135_596_800 * _SECOND, 253_402_300_800 * _SECOND
_RFC3339 = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9})\d*+)?(Z|[+-]\d\d:\d\d)", re.ASCII)
_OFFSET = re.compile(r"([+-]?)([01]?\d|2[0-3]):([0-5]\d)", re.ASCII)
_ZONE_NAME = re.compile(r"[A-Za-z][\w+-]{0,30}(?:/[\w+-]{1,30}){0,2}", re.ASCII)


class Duration(Ordered, frozen=True):
    type_name = "google.protobuf.Duration"
    nanoseconds: int

    def __post_init__(self) -> None:
        if not MIN_INT <= self.nanoseconds <= MAX_INT:
            raise EvaluationError("the duration is out of range")

    def __bool__(self) -> bool:
        return self.nanoseconds != 0

    def __str__(self) -> str:
        seconds, rest = divmod(abs(self.nanoseconds), _SECOND)
        return f"{'-' if self.nanoseconds < 0 else ''}{seconds}{_fraction(rest)}s"


class Timestamp(Ordered, frozen=True):
    type_name = "google.protobuf.Timestamp"
    # Since the start of 1970.
    nanoseconds: int

    def __post_init__(self) -> None:
        if not _EARLIEST <= self.nanoseconds < _TOO_LATE:
            raise EvaluationError("the timestamp is out of range")

    def __str__(self) -> str:
        whole_seconds = self.local().replace(tzinfo=None).isoformat("T", "seconds")
        return f"{whole_seconds}{_fraction(self.nanoseconds % _SECOND)}Z"

    def local(self, zone: tzinfo = UTC) -> datetime:
        try:
            return (_EPOCH + timedelta(microseconds=self.nanoseconds // 1000)).astimezone(zone)
        except OverflowError:
            raise EvaluationError("the timestamp is out of range in this time zone") from None


def _fraction(nanoseconds: int) -> str:
    return f".{nanoseconds:09}".rstrip("0") if nanoseconds else ""


def parse_duration_text(text: str) -> Duration:
    seconds = parse_duration(text)
    if seconds is None:
        raise EvaluationError("the duration is not like 1h30m")
    return Duration(int(seconds * _SECOND))


def parse_timestamp(text: str) -> Timestamp:
    found = _RFC3339.fullmatch(text)
    try:
        moment = datetime.fromisoformat(found[1] + found[3] if found else "")
    except ValueError:
        raise EvaluationError("the timestamp is not like 2030-01-31T12:00:00Z") from None
    assert found
    return Timestamp(
        (moment - _EPOCH) // timedelta(seconds=1) * _SECOND + int((found[2] or "").ljust(9, "0"))
    )


def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    if found := _OFFSET.fullmatch(name):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3]))
        return timezone(-offset if found[1] == "-" else offset)
    # The name picks a file of the system's time zone database, so nothing but a plain name gets that far.
    with suppress(KeyError, ValueError, OSError):
        if _ZONE_NAME.fullmatch(name):
            return ZoneInfo(name)
    raise EvaluationError("the time zone is neither like +01:00 nor a known one like Europe/Paris")


def _part(read: Callable[[datetime], int], unit: int | None = None) -> Overloads:
    """A part of a timestamp's date or time. If it has a unit, the same method converts a duration to that."""
    of_timestamps: Overloads = {
        (Timestamp,): lambda moment: read(moment.local()),
        (Timestamp, str): lambda moment, zone: read(moment.local(_zone(zone))),
    }
    if unit is None:
        return of_timestamps
    return {**of_timestamps, (Duration,): lambda duration: truncated_quotient(duration.nanoseconds, unit)}


def _sum_as(result: type[Duration | Timestamp], sign: int) -> Callable[..., Duration | Timestamp]:
    return lambda left, right: result(left.nanoseconds + sign * right.nanoseconds)


def _truncate(moment: Timestamp, step: Duration) -> Timestamp:
    """Go rounds to multiples that are counted from the year 1."""
    excess = (moment.nanoseconds - _EARLIEST) % step.nanoseconds if step.nanoseconds > 0 else 0
    return Timestamp(moment.nanoseconds - excess)


FUNCTIONS: Functions = {
    "duration": {(str,): parse_duration_text, (Duration,): unchanged},
    "timestamp": {
        (str,): parse_timestamp,
        (int,): lambda seconds: Timestamp(seconds * _SECOND),
        (Timestamp,): unchanged,
    },
    "string": {(Duration,): str, (Timestamp,): str},
    "int": {
        (Duration,): lambda duration: duration.nanoseconds,
        (Timestamp,): lambda moment: moment.nanoseconds // _SECOND,
    },
    "+": {
        (Duration, Duration): _sum_as(Duration, 1),
        (Duration, Timestamp): _sum_as(Timestamp, 1),
        (Timestamp, Duration): _sum_as(Timestamp, 1),
    },
    "-": {
        (Duration, Duration): _sum_as(Duration, -1),
        (Timestamp, Duration): _sum_as(Timestamp, -1),
        (Timestamp, Timestamp): _sum_as(Duration, -1),
    },
    ".getFullYear": _part(lambda local: local.year),
    ".getMonth": _part(lambda local: local.month - 1),
    ".getDate": _part(lambda local: local.day),
    ".getDayOfMonth": _part(lambda local: local.day - 1),
    ".getDayOfWeek": _part(lambda local: local.isoweekday() % 7),
    ".getDayOfYear": _part(lambda local: local.timetuple().tm_yday - 1),
    ".getHours": _part(lambda local: local.hour, 3600 * _SECOND),
    ".getMinutes": _part(lambda local: local.minute, 60 * _SECOND),
    ".getSeconds": _part(lambda local: local.second, _SECOND),
    ".getMilliseconds": _part(lambda local: local.microsecond // 1000, _SECOND // 1000),
    "time.now": {(): lambda: Timestamp(time.time_ns())},
    "time.truncate": {(Timestamp, Duration): _truncate},
    "time.toCron": {(Timestamp,): lambda moment: format_cron(moment.local())},
}
