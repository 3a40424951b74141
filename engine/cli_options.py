"""The options that several commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from trajforge.methods import NAMES

METHODS = f"One of {', '.join(NAMES)}."
READING = ("columns", "crs", "timezone", "date_order", "interval_s", "bbox", "cadence_s")


def asked(flag: str, form: str, text: str) -> Any:
    return Option(flag, metavar=form, help=text, rich_help_panel="Conditions")


def _of_reading(text: str) -> Any:
    return Option(help=text, rich_help_panel="Reading real trips")


def reading(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that were given and are for `read_trips`."""
    return {name: arguments[name] for name in READING if arguments.get(name) is not None}


Trips = Annotated[Path, Argument(help="A file, an archive or a folder of GPS trips.")]
Out = Annotated[
    Path, Option("-o", "--out", help="Ends in .geojson, .csv, .parquet, .gpkg, .gpx or .kepler.geojson.")
]
Format = Annotated[str | None, Option("--format", help="The format, where the file's ending does not say.")]
Model = Annotated[str, Option(help="A shipped city's name, or a model's folder.")]
Roads = Annotated[Path | None, Option(help="A road file, or `osm` to fetch the city's from OpenStreetMap.")]
Device = Annotated[str | None, Option(help="cuda, mps or cpu. By default the best at hand.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, to standard output.")]
Order = Literal["noise-first", "paper", "plain"]

Columns = Annotated[str | None, _of_reading("Roles in order, like id,time,-,lon,lat, or by name: time=Zeit.")]
Crs = Annotated[str | None, _of_reading("An EPSG code, or gcj02.")]
Timezone = Annotated[str | None, _of_reading("The zone of times written without one; UTC by default.")]
DateOrder = Annotated[str | None, _of_reading("dmy, mdy or ymd, for dates that could be either.")]
Interval = Annotated[float | None, _of_reading("Seconds between the vertices of lines with one time.")]
Bbox = Annotated[str | None, _of_reading("WEST,SOUTH,EAST,NORTH: the city to keep.")]
Cadence = Annotated[float | None, _of_reading("Seconds between fixes after cleaning.")]
