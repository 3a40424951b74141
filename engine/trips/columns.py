"""Which column of a table holds what: by the usual names, or as the user says."""

import re
from collections.abc import Sequence

from trajforge.errors import InputError

USUAL_NAMES = {
    "id": "tripid trip trajectoryid trajid trajectory trackid track orderid order rideid ride journeyid "
    "journey tid routeid tripno tripnumber id",
    "person": "personid person userid user uid driverid driver vehicleid vehicle taxiid taxi cabid cab carid "
    "car deviceid device riderid rider bikeid busid truckid unitid plate imei",
    "time": "timestamp datetime time ts t unixtime unix epoch gpstime recordedat utc timeofday departure "
    "departuretime starttime startedat start pickupdatetime createdat",
    "date": "date day",
    "lon": "lon longitude lng long gpslon gpslongitude locationlong x easting xcoord",
    "lat": "lat latitude gpslat gpslatitude locationlat y northing ycoord",
    "line": "polyline geometry wkt geom thegeom linestring line wktgeom path route coordinates shape",
    "times": "times timestamps coordtimes",
    "end": "end endtime endedat arrival arrivaltime dropoffdatetime",
    "duration": "durations duration durationsec durationseconds",
}
"""For each role, the names that mean it, the likeliest first; in lower case, with letters and digits only."""

_RANKS = {role: names.split() for role, names in USUAL_NAMES.items()}
_ROLE_OF = {name: role for role, names in _RANKS.items() for name in names}
_UNIT = re.compile(r"(utc|local|ms|millis|s|sec|unix|iso|deg|degrees|dd|wgs84)$")


class NotTripsError(InputError):
    """A table of something else, such as a folder of trips may also hold."""


Columns = dict[str, int]
"""The position of each role's column."""


def _plain(name: str) -> str:
    """`Latitude (°)` as `latitude`, `timestamp_ms` as `timestamp`."""
    plain = re.sub(r"\(.*\)|\[.*\]|[^a-z0-9]", "", name.lower())
    return plain if plain in _ROLE_OF else _UNIT.sub("", plain)


def by_usual_names(names: Sequence[str]) -> Columns:
    plain = [_plain(name) for name in names]
    found: Columns = {}
    for role, usual in _RANKS.items():
        if best := next((name for name in usual if name in plain), None):
            found[role] = plain.index(best)
    return found


def has_positions(columns: Columns) -> bool:
    return "line" in columns or ("lon" in columns and "lat" in columns)


def find_columns(names: Sequence[str], told: str | Sequence[str] | None) -> Columns:
    """Roles for a table's columns. `told` is the `--columns` option."""
    words = [word.strip() for word in (told.split(",") if isinstance(told, str) else told or ())]
    if words and not any("=" in word for word in words):
        return _by_position(words, len(names))
    found = by_usual_names(names)
    stripped = [name.strip().lower() for name in names]
    for word in words:
        role, _, name = (part.strip() for part in word.partition("="))
        if name == "-":
            found.pop(_role(role), None)
        elif name.lower() in stripped:
            place = stripped.index(name.lower())
            found = {other: at for other, at in found.items() if at != place} | {_role(role): place}
        else:
            raise NotTripsError(f"--columns names {name!r}, but the columns are: {', '.join(names)}.")
    return found


def _by_position(words: list[str], width: int) -> Columns:
    if len(words) != width:
        raise NotTripsError(
            f"--columns names {len(words)} columns, but there are {width}. Write - to skip one."
        )
    found: Columns = {}
    for place, word in enumerate(words):
        if word != "-" and found.setdefault(_role(word), place) != place:
            raise InputError(f"--columns names the {_role(word)} twice. Write - to skip a column.")
    return found


def _role(word: str) -> str:
    if _plain(word) not in _ROLE_OF:
        raise InputError(
            f"--columns does not know {word!r}. It takes {', '.join(USUAL_NAMES)}, and - to skip."
        )
    return _ROLE_OF[_plain(word)]


def require_enough(columns: Columns, names: Sequence[str], has_vertex_times: bool = False) -> None:
    """Refuse a table without positions or without times."""
    seen = ", ".join(name[:30] for name in names[:20])
    advice = "Name them in order, like --columns id,time,lon,lat (- skips one), or like --columns time=NAME."
    if not has_positions(columns):
        raise NotTripsError(f"No columns of longitude and latitude, or of lines, among: {seen}. {advice}")
    if not (has_vertex_times or columns.keys() & {"time", "date", "times"}):
        raise NotTripsError(
            f"No times: trips need a time on their fixes, and the columns are: {seen}. {advice}"
        )
