"""Reading, cleaning and writing.

`python benchmarks/files.py porto` (or csv, or parquet) instead simulates a file in that form of the size of
the whole Porto set, and measures time and memory up to the first step of training. It takes up to 5 GB of
temporary disk space.
"""

import argparse
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from driving import MODEL
from timing import DATA, Row, run, timed

import trajforge
from trajforge.trips import Trips
from trajforge.trips.spelling import as_bytes, decimals, joined, per_trip
from trajforge.trips.write import FORMATS, write_trips

FORGED = 10_000
FULL_TRIPS, FULL_FIXES = 1_700_000, 80_000_000
SAN_FRANCISCO = DATA / "san_francisco" / "trips.parquet"
PANDAS = {
    "porto/trips.csv": "read_csv(sys.argv[1]).POLYLINE.map(json.loads)",
    "chengdu/trips.csv": "read_csv(sys.argv[1]).sort_values(['trip_id', 'timestamp'])",
    "san_francisco/trips.parquet": "read_parquet(sys.argv[1]).sort_values(['trip_id', 'timestamp'])",
}
UNTIL_TRAINING = """
import sys, trajforge
trajforge.train(trajforge.read_trips(sys.argv[1]), watch=lambda now: now.loss is None or sys.exit())
"""


def rows() -> Iterator[Row]:
    for name, plainly in PANDAS.items():
        seconds, peak_mb = run(sys.executable, "-m", "trajforge", "inspect", DATA / name)
        plain_s, _ = run(sys.executable, "-c", f"import json, sys, pandas; pandas.{plainly}", DATA / name)
        yield Row(f"Read and clean {name}", "command line", seconds, "pandas, reading only", plain_s, peak_mb)
    with TemporaryDirectory() as scratch:
        yield _scaling(Path(scratch))
        yield from _writing(Path(scratch))


def _scaling(folder: Path) -> Row:
    fixes = pq.read_table(SAN_FRANCISCO)
    pq.write_table(fixes[: len(fixes) // 10], tenth := folder / "tenth.parquet")
    trajforge.read_trips(tenth)  # So that neither side pays for an import.
    tenth_s, whole_s = (
        min(timed(partial(trajforge.read_trips, path))[0] for _ in range(3))
        for path in (tenth, SAN_FRANCISCO)
    )
    return Row(
        f"Read and clean {len(fixes):,} fixes, best of 3", "Python", whole_s, "a tenth of them", tenth_s
    )


def _writing(folder: Path) -> Iterator[Row]:
    model = trajforge.load(MODEL)
    model.generate(1)
    forge_s, forged = timed(lambda: model.generate(FORGED))
    for form in FORMATS.values():
        path = folder / f"trips{form.suffix}"
        forged[:1].write(path)
        for days in (1, 10):
            seconds = timed(partial(write_trips, list(_day_after_day(forged, days)), path))[0]
            job = f"Write {days * FORGED:,} trips as {form.label}"
            yield Row(job, "Python", seconds, f"forging them, from {FORGED:,}", days * forge_s)


def _day_after_day(trips: Trips, days: int) -> Iterator[Trips]:
    """The same trips again each day, under new ids and a few metres off."""
    rng = np.random.default_rng(0)
    for day in range(days):
        yield replace(
            trips,
            lonlat=trips.lonlat + rng.normal(0, 2e-5, trips.lonlat.shape),
            time_s=trips.time_s + day * 86400,
            ids=np.arange(len(trips)) + day * len(trips),
        )


def _write_like_porto(batches: Iterable[Trips], path: Path) -> None:
    with path.open("wb") as file:
        file.write(b"TRIP_ID,TAXI_ID,TIMESTAMP,POLYLINE\n")
        for trips in batches:
            lon, lat = map(decimals, trips.lonlat.T)
            trip, taxi, start = (
                pa.array(each, pa.int64()) for each in (trips.ids, trips.ids % 442, trips.departure_s // 1)
            )
            line = per_trip(trips, joined("[", lon, ",", lat, "]"), ",")
            file.write(as_bytes(joined(trip, ",", taxi, ",", start, ',"[', line, ']"\n')))


def full_size(form: str) -> Row:
    """The sample of Porto, with all its faults, repeated."""
    sample = trajforge.read_trips(DATA / "porto" / "trips.csv", clean=False)
    days = int(np.ceil(max(FULL_TRIPS / len(sample), FULL_FIXES / len(sample.time_s))))
    with TemporaryDirectory() as scratch:
        path = Path(scratch) / ("trips.parquet" if form == "parquet" else "trips.csv")
        (_write_like_porto if form == "porto" else write_trips)(_day_after_day(sample, days), path)
        seconds, peak_mb = run(sys.executable, "-c", UNTIL_TRAINING, path)
    size = f"{days * len(sample):,} trips, {days * len(sample.time_s):,} fixes"
    return Row(f"From a simulated file ({form}: {size}) to training", "Python", seconds, peak_mb=peak_mb)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("form", nargs="?", choices=["porto", "csv", "parquet"])
    form = parser.parse_args().form
    for row in [full_size(form)] if form else rows():
        print(row, flush=True)
