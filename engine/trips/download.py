"""Porto's real trips: fetched from their publisher once, and kept as a sample."""

import io
import os
import shutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from trajforge.errors import DownloadError, InputError
from trajforge.files import staged
from trajforge.trips.cache import cache_folder
from trajforge.trips.core import Trips
from trajforge.trips.read import read_trips

URL = (
    "https://archive.ics.uci.edu/static/public/339/"
    "taxi+service+trajectory+prediction+challenge+ecml+pkdd+2015.zip"
)
SHA256 = "a33e2a5e145607ae2bad0db5d21b7548c88b7e0f9db1ce15839f24c4c61f8c76"
ARCHIVE_BYTES = 534_065_916
SAMPLE_TRIPS = 20_000

# Of the shipped model's trips, 72% left between the first Monday's midnight and the Tuesday's afternoon. The
# sample has the same mix, from the same hours of the next four weeks: the same traffic, and other trips.
_FIRST_MONDAY_S = 1_372_636_800
_WINDOW_S = 40 * 3600
_WINDOW_SHARE = 0.72
_WEEK_S = 7 * 86400

_COLUMNS = {"TRIP_ID": pa.string(), "TAXI_ID": pa.string(), "TIMESTAMP": pa.int64(), "POLYLINE": pa.string()}
_STEPS, _FETCHING_STEPS = 1000, 800

Progress = Callable[[int, int], None]


def sample_path() -> Path:
    """Where the sample is kept: the publisher's own rows, which any command takes as a file of trips."""
    return cache_folder() / "porto-sample.parquet"


def cached_porto() -> Trips | None:
    """The cleaned sample, or None if it has not been downloaded or was damaged since."""
    try:
        return read_trips(sample_path())
    except InputError:
        return None


def download_porto(progress: Progress | None = None) -> Trips:
    """The cleaned sample, downloaded unless it is cached. `progress(done, total)` may raise to cancel.

    TRAJFORGE_PORTO_URL names a mirror, and TRAJFORGE_PORTO_SHA256 its hash if it holds another archive.
    """
    if (cached := cached_porto()) is not None:
        return cached
    report = progress or (lambda done, total: None)
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache_folder(), prefix="porto-") as scratch:
            sample = _sampled(_fetched(Path(scratch), report), report)
        with staged(sample_path()) as draft:
            pq.write_table(sample, draft, compression="zstd")
    except OSError as error:
        raise DownloadError(f"Porto's trips cannot be kept in {cache_folder()}: {error}") from None
    except (BadZipFile, zlib.error, KeyError, pa.ArrowException) as error:
        raise DownloadError(f"The download is not Porto's published archive: {error}") from None
    trips = read_trips(sample_path())
    report(_STEPS, _STEPS)
    return trips


@dataclass
class _Meter:
    """The progress bar that pooch expects."""

    report: Progress
    total: int = 0
    received: int = 0

    def update(self, size: int) -> None:
        self.received += size
        if self.received > 2 * ARCHIVE_BYTES:
            raise DownloadError("The download is much larger than Porto's published archive.")
        self.report(int(_FETCHING_STEPS * min(1, self.received / (self.total or ARCHIVE_BYTES))), _STEPS)

    def reset(self) -> None: ...

    def close(self) -> None: ...


def _fetched(folder: Path, report: Progress) -> Path:
    import pooch
    from requests import RequestException

    url, path = os.environ.get("TRAJFORGE_PORTO_URL", URL), folder / "published.zip"
    meter = _Meter(report)
    try:
        pooch.HTTPDownloader(progressbar=meter, chunk_size=2**20, timeout=30)(url, path, None)
    except RequestException as error:
        cause = error.response.status_code if error.response is not None else type(error).__name__
        raise DownloadError(
            f"Porto's trips could not be downloaded ({cause}) from {url}. "
            "Check the connection and try again, or fetch that file elsewhere and give it with --trips."
        ) from None
    if pooch.file_hash(path) != os.environ.get("TRAJFORGE_PORTO_SHA256", SHA256):
        raise DownloadError(f"What {url} sent is not the published archive: its SHA-256 differs. Try again.")
    return path


def _sampled(published: Path, report: Progress) -> pa.Table:
    """Stream the 1.9 GB table out of its two zips, holding only the rows that are in the sample so far."""
    inner = published.with_name("train.csv.zip")
    with ZipFile(published) as outer, outer.open(inner.name) as packed, inner.open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    published.unlink()
    options = pyarrow.csv.ConvertOptions(column_types=_COLUMNS, include_columns=list(_COLUMNS))
    kept: list[pa.Table] = []
    with ZipFile(inner) as archive, archive.open("train.csv") as table:
        header, size = table.readline(), archive.getinfo("train.csv").file_size
        while rows := table.read(2**25) + table.readline():
            batch = pyarrow.csv.read_csv(io.BytesIO(header + rows), convert_options=options)
            kept = [_chosen(pa.concat_tables([*kept, batch]))]
            report(_FETCHING_STEPS + (_STEPS - _FETCHING_STEPS - 1) * table.tell() // size, _STEPS)
    if not kept:
        raise DownloadError("The download is not Porto's published archive: its table is empty.")
    return kept[0]


def _chosen(rows: pa.Table) -> pa.Table:
    """By the lowest hashes of the ids, so that everybody gets the same sample."""
    order = np.argsort(pd.util.hash_array(rows["TRIP_ID"].to_numpy(), categorize=False))
    week, into_week_s = np.divmod(rows["TIMESTAMP"].to_numpy()[order] - _FIRST_MONDAY_S, _WEEK_S)
    alike = (week >= 1) & (week <= 4) & (into_week_s < _WINDOW_S)
    first = order[alike][: round(SAMPLE_TRIPS * _WINDOW_SHARE)]
    return rows.take(np.sort(np.concatenate([first, order[~alike][: SAMPLE_TRIPS - len(first)]])))
