import csv
import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from cities import MONDAY_S, grid_city
from hypothesis import given, settings
from hypothesis import strategies as st
from sheets import assert_same

from trajforge import RequestError, Trips, read_trips
from trajforge.trips.arrays import offsets_of, places_in
from trajforge.trips.write import FORMATS, to_bytes, write_trips

CITY = grid_city(30)
every_format = pytest.mark.parametrize("name", FORMATS)


@every_format
def test_batches_are_read_back_as_written_and_cleaning_changes_nothing(name, tmp_path):
    path = tmp_path / f"trips{FORMATS[name].suffix}"
    write_trips([CITY[:7], CITY[:0], CITY[7:]], path)
    assert_same(read_trips(path, clean=False), CITY)
    cleaned = read_trips(path)
    assert_same(cleaned, CITY)
    assert not cleaned.dropped
    assert not cleaned.notes


@st.composite
def any_trips(draw):
    names = st.text("ab07 ,;\"'=+-@<>&é中#\\", min_size=1, max_size=6).filter(
        lambda name: name == name.strip()
    )
    ids = draw(st.lists(names, min_size=1, max_size=5, unique=True))
    counts = np.array([draw(st.integers(1, 4)) for _ in ids])
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    centre = draw(st.sampled_from([(-8.61, 41.15), (0.00001, 51.48), (151.2, -33.87), (32.5, 0.0)]))
    lonlat = centre + rng.normal(0, draw(st.sampled_from([1e-5, 0.01])), (counts.sum(), 2))
    time_s = MONDAY_S + places_in(counts) * draw(st.sampled_from([0.25, 15.0, 3600.0]))
    return Trips(lonlat, time_s, offsets_of(counts), np.array(ids, dtype=object))


@every_format
@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(trips=any_trips())
def test_any_trips_survive_a_round_trip(name, trips, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / f"any{FORMATS[name].suffix}"
    trips.write(path)
    back = read_trips(path, clean=False)
    order = np.array([list(map(str, back.ids)).index(each) for each in trips.ids])
    assert len(back) == len(trips)
    assert_same(back[order], trips, degrees=6e-7)


@pytest.mark.parametrize("name", ["csv", "parquet", "geojson", "gpkg"])
def test_people_stay_with_their_trips(name, tmp_path):
    trips = replace(CITY, people=np.arange(30) % 4)
    trips.write(path := tmp_path / f"trips.{name}")
    assert read_trips(path).people.tolist() == trips.people.tolist()


def test_csv_has_iso_times_and_no_formulas():
    trips = replace(CITY[:1], ids=np.array(['=HYPERLINK("x")'], dtype=object))
    trips = replace(trips, time_s=trips.time_s - trips.time_s[0] + MONDAY_S)
    header, first, *_ = csv.reader(to_bytes(trips, "csv").decode().splitlines())
    assert header == ["trip_id", "timestamp", "lon", "lat"]
    assert first[:2] == ['\'=HYPERLINK("x")', "2013-07-01T00:00:00Z"]


def test_geojson_has_a_line_a_trip_with_its_facts():
    features = json.loads(to_bytes(CITY, "geojson"))["features"]
    geometry, facts = features[0]["geometry"], features[0]["properties"]
    assert len(features) == 30
    assert geometry == {"type": "LineString", "coordinates": CITY[:1].lonlat.tolist()}
    assert facts["duration_s"] == CITY.duration_s[0]
    assert facts["distance_m"] == pytest.approx(CITY.distance_m[0], abs=0.06)
    assert facts["times"][0] == facts["departure"]
    assert len(facts["times"]) == CITY.counts[0]


def test_kepler_positions_carry_their_time():
    first = json.loads(to_bytes(CITY, "kepler"))["features"][0]["geometry"]["coordinates"][0]
    assert first == [*CITY.lonlat[0], 0, CITY.time_s[0]]


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL's programs are not installed")
@pytest.mark.parametrize(
    ("name", "layer"),
    [("geojson", "trips"), ("kepler.geojson", "trips.kepler"), ("gpkg", "trips"), ("gpx", "tracks")],
)
def test_gdal_opens_exports(name, layer, tmp_path):
    replace(CITY, ids=np.array([f'={n}<b>"é"' for n in CITY.ids], dtype=object)).write(
        path := tmp_path / f"trips.{name}"
    )
    shown = subprocess.run(["ogrinfo", path, layer], capture_output=True, text=True, check=True)
    assert "Feature Count: 30" in shown.stdout
    assert '(String) = =29<b>"é"' in shown.stdout
    assert "({} {}".format(*CITY.origins[-1]) in shown.stdout
    assert not shown.stderr


def test_a_geodataframe_goes_there_and_back_in_any_system():
    frame = CITY.to_geodataframe()
    assert frame.crs == 4326
    assert set(frame.geom_type) == {"LineString"}
    assert_same(read_trips(frame.to_crs(3857)), CITY)


@contextmanager
def room_for(size):
    """The system refuses to let a file grow past `size` bytes, as a full disk does."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@every_format
@pytest.mark.parametrize("share", [0.1, 0.6, 0.999])
def test_a_full_disk_is_named_and_leaves_the_old_file(name, share, tmp_path):
    write_trips([CITY] * 5, path := tmp_path / f"trips{FORMATS[name].suffix}")
    old = path.read_bytes()
    with pytest.raises(RequestError, match="was not written"), room_for(int(share * len(old))):
        write_trips([CITY] * 5, path)
    assert path.read_bytes() == old
    assert list(tmp_path.iterdir()) == [path]


HALF_AN_EXPORT = """
import sys
from trajforge import read_trips
from trajforge.trips.write import write_trips

def batches():
    yield read_trips(sys.argv[1])[:5]
    print("writing", flush=True)
    input()

write_trips(batches(), sys.argv[1])
"""


def test_a_kill_during_an_export_leaves_the_old_file(tmp_path):
    CITY.write(path := tmp_path / "trips.csv")
    command = [sys.executable, "-c", HALF_AN_EXPORT, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as export:
        assert export.stdout.readline() == "writing\n"
        export.kill()
    assert_same(read_trips(path), CITY)
    # The hidden draft is not taken for trips either.
    assert not read_trips(tmp_path).dropped


def test_an_unknown_format_is_refused_before_any_trip_is_asked_for(tmp_path):
    with pytest.raises(RequestError, match=r"\.geojson"):
        write_trips(map(pytest.fail, ["asked"]), tmp_path / "trips.docx")
