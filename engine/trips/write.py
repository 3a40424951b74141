"""Writing trips. Whatever is written here, `read_trips` reads back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from trajforge.errors import RequestError
from trajforge.files import staged
from trajforge.trips import writers
from trajforge.trips.blocks import blocks_of
from trajforge.trips.core import Trips
from trajforge.trips.writers import to_geodataframe

__all__ = ["FORMATS", "Format", "format_of", "to_bytes", "to_geodataframe", "write_trips"]


@dataclass(frozen=True)
class Format:
    label: str
    suffix: str
    mime: str
    write: Callable[[Iterable[Trips], Path], None]


FORMATS = {
    "geojson": Format("GeoJSON", ".geojson", "application/geo+json", writers.write_geojson),
    "csv": Format("CSV", ".csv", "text/csv", writers.write_csv),
    "parquet": Format("Parquet", ".parquet", "application/vnd.apache.parquet", writers.write_parquet),
    "gpkg": Format("GeoPackage", ".gpkg", "application/geopackage+sqlite3", writers.write_geopackage),
    "gpx": Format("GPX", ".gpx", "application/gpx+xml", writers.write_gpx),
    "kepler": Format("Kepler.gl", ".kepler.geojson", "application/geo+json", writers.write_kepler),
}
_ENDINGS = {".kepler.json": "kepler", ".json": "geojson"} | {
    each.suffix: name for name, each in FORMATS.items()
}


def format_of(path: str | PathLike[str], file_format: str | None = None) -> Format:
    """The format by that name, or else the one that the file's name ends with."""
    if file_format is None:
        endings = [ending for ending in _ENDINGS if Path(path).name.lower().endswith(ending)]
        if not endings:
            suffixes = ", ".join(each.suffix for each in FORMATS.values())
            raise RequestError(f"{Path(path).name!r} does not name a format. End it with one of {suffixes}.")
        file_format = _ENDINGS[max(endings, key=len)]
    if file_format.lower() not in FORMATS:
        raise RequestError(f"There is no format {file_format!r}. Choose from {', '.join(FORMATS)}.")
    return FORMATS[file_format.lower()]


def write_trips(batches: Iterable[Trips], path: str | PathLike[str], file_format: str | None = None) -> None:
    """Write batches as they come. The file takes its name only once it is whole."""
    chosen, target = format_of(path, file_format), Path(path).expanduser()
    if target.is_dir():
        raise RequestError(f"{target} is a folder. Name a file in it.")
    try:
        with staged(target) as draft:
            blocks = (block for batch in batches for block in blocks_of(batch))
            if (first := next(blocks, None)) is None:
                raise RequestError("There are no trips to write.")
            chosen.write(chain([first], blocks), draft)
    except OSError as error:
        raise RequestError(f"{target} was not written: {error.strerror or error}.") from None


def to_bytes(trips: Trips, file_format: str) -> bytes:
    with TemporaryDirectory(prefix="trajforge-") as folder:
        path = Path(folder) / f"trips{format_of('', file_format).suffix}"
        write_trips([trips], path, file_format)
        return path.read_bytes()
