"""Times as people write them, to unix seconds."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trajforge.errors import InputError
from trajforge.trips.arrays import Bools, Floats
from trajforge.trips.cells import Column, is_text, numbers, plain, text

_WRITTEN = (
    r"(?i)^(?P<a>\d{1,4})(?P<mark>[-/.]) ?(?P<b>\d\d?)[-/.] ?(?P<c>\d{1,4})\.?[T_ ,]+"
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?[\s\x{202f}]*(?P<half>[AP]M)?\s*"
    r"(?P<zone>(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?)$"
)
_EARLIEST_S, _LATEST_S = 1e8, 7e9  # 1973 and 2191: smaller numbers are counters, not dates


class MonthFirstError(Exception):
    """Dates already taken as day-first turned out to be month-first: read again."""


@dataclass
class Clock:
    """Reads the time columns of one source, batch by batch, and remembers what they showed."""

    timezone: str | None = None
    date_order: str | None = None
    saw_no_zone: bool = False
    undecided: str | None = None
    """A date that could be day-first or month-first, while no other has settled it."""
    unreadable: str | None = None
    short_year: str | None = None
    """A date like 13/07/21, taken to end with its year though nobody said so."""

    def read(self, column: Column) -> tuple[Floats, Floats | None]:
        """Unix seconds, NaN where there is no time.

        Where clocks go back, a time is given as its first occurrence. The second array, None if there
        are no such times, says how many seconds later each comes round again.
        """
        time_s, zoneless = self._seconds(column)
        time_s = np.where((time_s >= _EARLIEST_S) & (time_s < _LATEST_S), time_s, np.nan)
        missing = np.isnan(time_s)
        if self.unreadable is None and missing.any():
            self.unreadable = next(filter(None, text(column.filter(missing)[:100]).to_pylist()), None)
        zoneless = zoneless & ~missing
        self.saw_no_zone |= bool(zoneless.any())
        if not self.timezone or not zoneless.any():
            return time_s, None
        wall = pd.to_datetime(np.floor(time_s[zoneless]).astype(np.int64), unit="s")
        # A time that the clocks skipped was written by one not yet put forward.
        either = [
            wall.tz_localize(self.timezone, np.full(len(wall), summer), pd.Timedelta(hours=1))
            for summer in (True, False)
        ]
        ahead_s = np.stack([(wall - local.tz_convert(None)).total_seconds() for local in either])
        time_s[zoneless] -= ahead_s.max(axis=0)
        again_s = np.zeros(len(time_s))
        again_s[zoneless] = np.ptp(ahead_s, axis=0)
        return time_s, again_s if again_s.any() else None

    def require_settled(self) -> None:
        if self.undecided and not self.date_order:
            raise InputError(
                f"Dates like {self.undecided!r} could be day-first or month-first. "
                "Say which, with --date-order dmy or --date-order mdy."
            )

    def complaint(self) -> InputError:
        """Why most fixes have no time."""
        example = self.unreadable
        advice = "If another column holds them, name it with --columns, like date=NAME or time=NAME."
        if example is None:
            return InputError(f"No times: most fixes have none, and trips need them. {advice}")
        if re.fullmatch(r"[34]\d{4}[.,]\d{5,}", example):
            return InputError(
                f"Times like {example!r} look like a spreadsheet's day numbers. Format that column as dates "
                f"with times, and save it again. {advice}"
            )
        # Programs put a time with no date on their own first day.
        if re.fullmatch(r"(?i)((1899-12-3.|19[07]0-01-0.)[T ])?[\d:.,]+[APMZ ]*", example):
            return InputError(f"Times like {example!r} have no date. Trips need dates and times. {advice}")
        return InputError(
            f"{example[:40]!r} is not a date with a time of day, like 2024-03-01T08:30:00Z or unix seconds. "
            + advice
        )

    def _seconds(self, column: Column) -> tuple[Floats, Bools]:
        """Seconds since 1970 on the writer's clock, and which of them name no zone."""
        if pa.types.is_timestamp(column.type):
            micros = numbers(column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64()))
            return micros / 1e6, np.full(len(column), column.type.tz is None)
        if pa.types.is_temporal(column.type):
            return np.full(len(column), np.nan), np.zeros(len(column), dtype=np.bool_)
        if is_text(column) and pc.all(pc.match_substring(column, ":")).as_py():
            for zone in ("UTC", None):
                try:
                    # A failing cast is slow to give up, so a few cells go first.
                    column[:64].cast(pa.timestamp("us", zone))
                    return self._seconds(column.cast(pa.timestamp("us", zone)))
                except pa.ArrowInvalid:
                    continue
        time_s, zoneless = _counted(numbers(column))
        if is_text(column) and (rest := np.isnan(time_s)).any():
            time_s[rest], zoneless[rest] = self._written(plain(column.filter(rest)))
        return time_s, zoneless

    def _written(self, cells: Column) -> tuple[Floats, Bools]:
        parts = pc.extract_regex(cells, _WRITTEN)

        def part(name: str) -> Column:
            return pc.struct_field(parts, name).fill_null("")

        def holds(name: str, pattern: str) -> Bools:
            return np.asarray(pc.match_substring_regex(part(name), pattern, ignore_case=True))

        a, b, c, hour, minute = (numbers(part(name)) for name in ("a", "b", "c", "hour", "minute"))
        second, zone_hour, zone_minute = (
            np.nan_to_num(numbers(part(name))) for name in ("second", "zone_hour", "zone_minute")
        )
        year_last = (a < 100) & ((c >= 100) | (self.date_order != "ymd"))
        if self.date_order is None and (short := year_last & (c <= 31) & (b <= 12)).any():
            self.short_year = cells[int(short.argmax())].as_py()
            if (short & holds("mark", "-")).any():
                raise InputError(
                    f"Dates like {self.short_year!r} could begin with the day, the month or the year. "
                    "Say which, with --date-order dmy, mdy or ymd."
                )
        self._weigh(cells, np.where(year_last, a, np.nan), b, dotted=holds("mark", r"\."))
        day, month = (b, a) if self.date_order == "mdy" else (a, b)
        year = np.where(year_last, c, a)
        year += np.select([year < 70, year < 100], [2000, 1900])
        hour = np.where(holds("half", "M"), hour % 12 + 12 * holds("half", "P"), hour)
        time_s = _calendar_s(year, np.where(year_last, month, b), np.where(year_last, day, c), hour, minute)
        time_s += second - np.where(holds("sign", "-"), -1, 1) * (zone_hour * 3600 + zone_minute * 60)
        zoneless = ~holds("zone", ".")

        # Months by name, and ISO 8601 without its dashes: rare, and read one by one.
        spelled = r"(?i)^\d{8}T\d{4}|^(.*\d{4}.*\d:\d\d|.*[a-z]{3}.*\d:\d\d)"
        named = pc.match_substring_regex(cells, r"(?i)jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|^\d{8}T")
        rest = np.isnan(time_s) & np.asarray(pc.and_(named, pc.match_substring_regex(cells, spelled)))
        if rest.any():
            # As JavaScript writes them. pandas would take GMT+0200 for two hours behind, as POSIX does.
            others = pc.replace_substring_regex(
                cells.filter(rest), r"(?:GMT|UTC)([-+][\d:]+)(?: \(.*\))?$", r"\1"
            )
            stamps = pd.to_datetime(others.to_pandas(), format="mixed", utc=True, errors="coerce")
            time_s[rest] = (stamps - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
            zoned = pc.match_substring_regex(others, r"(Z|UTC|GMT|:\d\d\s?([AP]M )?[-+][\d:]+)( \d{4})?$")
            zoneless[rest] = ~np.asarray(zoned)
        return time_s, zoneless

    def _weigh(self, cells: Column, first: Floats, second: Floats, dotted: Bools) -> None:
        """Learn the order of day and month from dates that end with the year."""
        dated = ~np.isnan(first)
        month_first = dated & (second > 12)
        # Nobody writes the month first with dots.
        day_first = dated & ((first > 12) | dotted) & ~month_first
        if self.date_order is None:
            if day_first.any():
                self.date_order = "dmy"
            elif month_first.any():
                self.date_order = "mdy"
                if self.undecided:
                    raise MonthFirstError
            elif (unsure := dated & (first != second)).any():
                self.undecided = self.undecided or cells[int(unsure.argmax())].as_py()
        against = {"dmy": month_first, "mdy": dated & (first > 12), "ymd": dated}.get(self.date_order or "")
        if against is not None and against.any():
            raise InputError(
                f"The date {cells[int(against.argmax())].as_py()!r} cannot be in {self.date_order} order, "
                "as --date-order or the other dates have it. Write every date the same way."
            )


def _counted(values: Floats) -> tuple[Floats, Bools]:
    """Unix time in seconds, milli-, micro- or nanoseconds, or digits like 20240301083000."""
    time_s = values.copy()
    for _ in range(3):
        time_s[time_s >= 1e11] /= 1000
    packed = (values >= 1.97e13) & (values < 2.2e13)
    if packed.any():
        digits = values[packed]
        month, day, hour, minute, second = (digits // 100**place % 100 for place in range(4, -1, -1))
        time_s[packed] = _calendar_s(digits // 1e10, month, day, hour, minute) + second
    return time_s, packed


def _calendar_s(year: Floats, month: Floats, day: Floats, hour: Floats, minute: Floats) -> Floats:
    """NaN for a date that no calendar has."""
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    first, following = (start.astype("datetime64[D]").astype(np.float64) for start in (months, months + 1))
    real = (
        (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first) & (hour <= 24) & (minute < 60)
    )
    return np.where(real, (first + day - 1) * 86400 + hour * 3600 + minute * 60, np.nan)
