"""Files as people have them give the same trips as the clean file, or a message that names the cause."""

import gzip
import json
import zipfile
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from cities import DATA, grid_city, needs_data
from pyproj import Transformer
from sheets import assert_same, each_trip, fix_rows, porto_rows

from trajforge import InputError, read_trips
from trajforge.trips import tables
from trajforge.trips.coordinates import to_degrees
from trajforge.trips.overview import overview
from trajforge.trips.read import read_fixes

CITY = grid_city(12)
CITY = replace(CITY, time_s=CITY.time_s + 20 * 86400)
ROWS = fix_rows(CITY)
UTC = pd.to_datetime(ROWS.timestamp, unit="s", utc=True)
CSV = ROWS.to_csv(index=False)


@pytest.fixture
def read(tmp_path):
    def read(content, name="trips.csv", **options):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_trips(tmp_path / name, **options)

    return read


def timed(column):
    return ROWS.assign(timestamp=column)


def in_zone(zone, pattern="%Y-%m-%dT%H:%M:%S%z"):
    return UTC.dt.tz_convert(zone).dt.strftime(pattern)


SAME = {
    "semicolons and decimal commas": ROWS.to_csv(index=False, sep=";", decimal=","),
    "tabs": ROWS.to_csv(index=False, sep="\t"),
    "BOM and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "a title": "Fleet export, July\n\n" + CSV,
    "a title from a spreadsheet": "Fleet export,,,\n,,,\n" + CSV,
    "empty rows": CSV.replace("\n3,", "\n\n,,,\n3,") + "\n\n",
    "a title wider than the table": "a, b, c, d, e, f\n" + CSV,
    "remarks above and below": "# Exported\n# by the depot\n" + CSV + "(217 rows affected)\n",
    "a line of spaces": CSV.replace("\n3,", "\n   \n3,", 1),
    "mixed line ends": CSV.replace("\n3,", "\r\n3,"),
    "a line break in a remark": ROWS.assign(remark="left at\nthe gate"),
    "full-width digits": ROWS.assign(lat=ROWS.lat.astype(str).str.replace("4", "４")),
    "shuffled": ROWS.sample(frac=1, random_state=0),
    "other names in another order": ROWS.set_axis(["Trip ID", "TIME", "lng", "Latitude (°)"], axis=1).iloc[
        :, ::-1
    ],
    "a database's row id": ROWS.assign(id=range(len(ROWS))).rename(columns={"trip_id": "vehicle"}),
    "milliseconds": timed(ROWS.timestamp * 1000),
    "nanoseconds": timed(ROWS.timestamp * 10**9),
    "mixed offsets": timed(in_zone("Asia/Kolkata").where(ROWS.index % 2 == 0, in_zone("America/New_York"))),
    "with and without a zone": timed(
        in_zone("Asia/Tokyo").where(ROWS.index % 2 == 0, in_zone("UTC", "%F %T"))
    ),
    "fractions": timed(
        in_zone("UTC", "%FT%T.000000000Z").where(ROWS.index % 3 == 0, in_zone("UTC", "%FT%TZ"))
    ),
    "day first": timed(in_zone("UTC", "%d/%m/%Y %T")),
    "month first, with AM and PM": timed(in_zone("UTC", "%m/%d/%y %I:%M:%S %p")),
    "month by name": timed(in_zone("UTC", "%d-%b-%Y %T")),
    "JavaScript's dates": timed(in_zone("Europe/Rome", "%a %b %d %Y %T GMT%z (Summer Time)")),
    "packed digits": timed(in_zone("UTC", "%Y%m%d%H%M%S")),
    "date and time apart": timed(in_zone("UTC", "%T")).assign(Date=in_zone("UTC", "%d.%m.%Y")),
    "repeated rows": pd.concat([ROWS, ROWS[::3]]),
    "fixes at (0, 0)": pd.concat([ROWS[::5].assign(lon=0, lat=0), ROWS]),
    "out of range": pd.concat([ROWS, ROWS[::5].assign(lat=999, timestamp=ROWS.timestamp + 1)]),
    "missing values": CSV + "3,,-8.6,41.1\n3,1374400000,NULL,\n",
    "spikes": pd.concat([ROWS, ROWS[2::7].assign(lat=41.5, timestamp=ROWS.timestamp + 7)]),
    "spikes at a good fix's time": pd.concat([ROWS[2::7].assign(lon=-9.5), ROWS]),
    "longitudes of 0 to 360": ROWS.assign(lon=ROWS.lon + 360),
    "a row a trip": porto_rows(CITY),
    "a row a trip, with its origin": porto_rows(CITY).assign(lon=CITY.origins[:, 0], lat=CITY.origins[:, 1]),
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_trips_as_the_clean_file(form, read):
    assert_same(read(SAME[form]), CITY)


EARLY = timed((UTC - pd.Timedelta(days=18)).dt.strftime("%d/%m/%Y %T"))
UTM = Transformer.from_crs(4326, 32629, always_xy=True).transform(ROWS.lon, ROWS.lat)
REFUSED = {
    "day-first or month-first.*--date-order": EARLY,
    "the month or the year.*--date-order": timed(in_zone("UTC", "%y-%m-%d %T")),
    "spreadsheet's day numbers": timed(ROWS.timestamp / 86400 + 25569),
    "1899.*have no date": timed(in_zone("UTC", "1899-12-30 %T")),
    "not UTF-8": ROWS.assign(driver="José").to_csv(index=False).encode("latin-1"),
    "end cut off": porto_rows(CITY).to_csv(index=False)[:-30],
    "not degrees.*--crs": ROWS.assign(lon=UTM[0], lat=UTM[1]),
    "swapped.*far from any road.*--columns": ROWS.assign(lon=ROWS.lat, lat=ROWS.lon),
    "swapped.*--columns": ROWS.assign(lon=ROWS.lat, lat=ROWS.lon + 120),
    "have no date.*--columns": timed(in_zone("UTC", "%T")),
    "'0' have no date": timed(ROWS.index * 15),
    "not a date with a time of day": timed(in_zone("UTC", "%F")),
    "No times.*--columns": ROWS.drop(columns="timestamp"),
    "No columns of longitude.*--columns id,time,lon,lat": ROWS.to_csv(index=False, header=False),
    "--interval-s": porto_rows(CITY).rename(columns={"POLYLINE": "path"}),
    "60 minutes apart": timed(ROWS.timestamp[0] + ROWS.index * 3600),
    "several vehicles share one id": timed(ROWS.timestamp[0] + ROWS.groupby("trip_id").cumcount() * 15).iloc[
        :, 1:
    ],
    "no fixes": "trip_id,timestamp,lon,lat\n",
    "There are no fixes": "",
    "trips.csv cannot be read": b"\x00\xff\xfe\x80" * 99,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_message_names_the_cause(cause, read):
    with pytest.raises(InputError, match=cause):
        read(REFUSED[cause])


def test_the_options_that_messages_name_settle_it(read):
    assert_same(read(EARLY, date_order="dmy"), replace(CITY, time_s=CITY.time_s - 18 * 86400))
    assert_same(read(ROWS.assign(lon=UTM[0], lat=UTM[1]), crs="EPSG:32629"), CITY)
    assert_same(read(ROWS.assign(lon=ROWS.lat, lat=ROWS.lon), columns="lon=lat,lat=lon"), CITY)
    assert_same(read(porto_rows(CITY).rename(columns={"POLYLINE": "path"}), interval_s=15), CITY)
    assert_same(read(ROWS.set_axis(list("甲乙丙丁"), axis=1), columns="id,time,lon,lat"), CITY)
    assert_same(read(timed(in_zone("UTC", "%y-%m-%d %T")), date_order="ymd"), CITY)
    assert_same(read(ROWS.assign(end="").to_csv(index=False, header=False), columns="id,time,lon,lat"), CITY)
    headless = ROWS.assign(free=1)[["lat", "lon", "free", "timestamp", "trip_id"]]
    assert_same(read(headless.to_csv(index=False, header=False, sep=" "), columns="lat,lon,-,time,id"), CITY)


@pytest.mark.parametrize(
    "options",
    [{"crs": "+init=other"}, {"crs": 1}, {"timezone": "Porto"}, {"bbox": "1,2"}, {"columns": "id,time,lon"}],
    ids=str,
)
def test_a_wrong_option_is_named(options, read):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        read(CSV, **options)


def test_a_quote_left_open_far_down_loses_no_rows_unnoticed(read):
    rows = ROWS.assign(remark="ok").to_csv(index=False, header=False)
    with pytest.raises(InputError, match=r"quote before '5 in.* is not closed"):
        read(rows * 200 + rows.replace("ok", '"5 in', 1), columns="id,time,lon,lat,-")


def test_a_row_that_is_cut_short_is_counted(read):
    assert read(CSV[:-12]).dropped == {"fixes with no position": 1}


def test_what_had_to_be_assumed_is_in_the_overview(read):
    rows = timed(in_zone("UTC", "%d/%m/%y %T")).rename(columns={"trip_id": "Fahrt"})
    notes = dict(overview(read(rows)).rows())["Notes"]
    assert all(words in notes for words in ("one of Fahrt tells trips", "taken as UTC", "--date-order ymd"))


def test_a_late_date_settles_the_order_of_earlier_batches(read, monkeypatch):
    monkeypatch.setattr(tables, "ROWS", 20)
    times = UTC - pd.to_timedelta(np.where(ROWS.trip_id < 11, 18, 0), unit="D")
    found = read_trips(timed(times.dt.strftime("%m/%d/%Y %T")))
    assert_same(found, read_trips(timed(times)))


def test_the_timezone_applies_only_to_times_without_one(read):
    local = timed(in_zone("Europe/Lisbon", "%F %T"))
    assert_same(read(local, timezone="Europe/Lisbon"), CITY)
    assert_same(read(ROWS, timezone="Asia/Tokyo"), CITY)
    assumed = read(local)
    assert assumed.time_s[0] == CITY.time_s[0] + 3600
    assert "UTC" in assumed.notes[0]


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("change", ["2024-03-31T01:00Z", "2024-10-27T01:00Z"])
@pytest.mark.parametrize(
    "span", [(-5, 5), (-70, -50), (50, 70), (-65, 10), (-10, 65), (-90, 90), (-40, 40)], ids=str
)
def test_a_trip_runs_on_through_a_change_of_the_clocks(change, span, shuffled):
    times = pd.Timestamp(change) + pd.to_timedelta(np.arange(span[0] * 60, span[1] * 60, 15), unit="s")
    rows = pd.DataFrame({"id": 1, "time": times, "lon": 13.2 + np.arange(len(times)) * 7e-4, "lat": 52.5})
    local = rows.assign(time=times.tz_convert("Europe/Berlin").strftime("%F %T"))
    local = local.sample(frac=1, random_state=1) if shuffled else local
    assert_same(read_trips(local, timezone="Europe/Berlin"), read_trips(rows))


def test_gcj02_is_undone_to_a_metre():
    # Tiananmen, as the widely used open converters give it in both systems.
    wgs84 = to_degrees(np.array([[116.41024449916938, 39.91640428150164]]), "gcj02")
    np.testing.assert_allclose(wgs84, [[116.404, 39.915]], rtol=0, atol=1e-6)


def test_lines_as_wkt_or_encoded_polylines(read):
    lines = [shapely.LineString(line).wkt for line in each_trip(CITY, CITY.lonlat)]
    rows = pd.DataFrame(
        {"start_time": CITY.departure_s, "end_time": CITY.departure_s + CITY.duration_s, "WKT": lines}
    )
    assert_same(read(rows), CITY, ids=False)
    # The example in Google's description of the format.
    encoded = pd.DataFrame({"start": [1.7e9, 1.7e9], "duration": 30, "path": "_p~iF~ps|U_ulLnnqC_mqNvxq`@"})
    assert (
        read(encoded, clean=False).lonlat.tolist()
        == [[-120.2, 38.5], [-120.95, 40.7], [-126.453, 43.252]] * 2
    )


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "shp", "parquet"])
def test_points_in_a_geo_file_with_its_own_system(suffix, tmp_path):
    points = gpd.GeoDataFrame(ROWS, geometry=gpd.points_from_xy(*UTM), crs=32629).drop(columns=["lon", "lat"])
    path = tmp_path / f"fixes.{suffix}"
    points.to_parquet(path) if suffix == "parquet" else points.to_file(path)
    assert_same(read_trips(path), CITY)
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as archive:
        for part in tmp_path.glob("fixes.*"):
            archive.write(part, f"export/{part.name}")
    assert_same(read_trips(tmp_path / "packed.zip"), CITY)


def test_a_geopackage_with_a_layer_a_day(tmp_path):
    points = gpd.GeoDataFrame(ROWS.iloc[:, :2], geometry=gpd.points_from_xy(ROWS.lon, ROWS.lat), crs=4326)
    for layer, part in {"depots": points[["geometry"]], "mon": points[:99], "tue": points[99:]}.items():
        part.to_file(tmp_path / "week.gpkg", layer=layer)
    assert_same(read_trips(tmp_path / "week.gpkg"), CITY)


def test_geojson_from_a_gpx_converter(read):
    times = [part.tolist() for part in each_trip(CITY, in_zone("UTC").to_numpy())]
    lines = [line.tolist() for line in each_trip(CITY, CITY.lonlat)]
    track = {"geometry": {"type": "MultiLineString", "coordinates": lines[:1]}}
    track["properties"] = {"coordinateProperties": {"times": times[:1]}}
    waypoint = {
        "geometry": {"type": "Point", "coordinates": [-8.6, 41.1, 90]},
        "properties": {"name": "Home"},
    }
    assert_same(read(json.dumps({"features": [waypoint, track]}), "a.geojson"), CITY[:1], ids=False)


def test_excel_with_a_title_and_two_sheets(tmp_path):
    rows = timed(UTC.dt.tz_localize(None))
    with pd.ExcelWriter(path := tmp_path / "fleet.xlsx") as workbook:
        pd.DataFrame({"About": ["July"]}).to_excel(workbook, sheet_name="Notes")
        rows[:99].to_excel(workbook, sheet_name="First", startrow=2, index=False)
        rows[99:].to_excel(workbook, sheet_name="Second", index=False)
    assert_same(read_trips(path), CITY)


def test_a_folder_of_mixed_files(tmp_path):
    (tmp_path / "day=1 [a]").mkdir()
    ROWS[:50].to_csv(tmp_path / "day=1 [a]" / "first*.csv", index=False)
    (tmp_path / "second.csv.gz").write_bytes(gzip.compress(ROWS[50:].to_csv(index=False).encode()))
    (tmp_path / "drivers.csv").write_text("name,phone\nA,1\n")
    (tmp_path / "._second.csv").write_bytes(b"\x00\x05")
    (tmp_path / "map.png").write_bytes(b"\x89PNG")
    trips = read_trips(tmp_path)
    assert_same(trips, CITY)
    assert "drivers.csv" in trips.notes[0]


def test_a_dataframe_indexed_by_time():
    assert_same(read_trips(ROWS.drop(columns="timestamp").set_index(pd.DatetimeIndex(UTC.to_numpy()))), CITY)


def test_ids_stay_as_written_and_belong_to_their_person(read):
    two = ROWS[ROWS.trip_id < 2]
    assert read(two.assign(trip_id=np.where(two.trip_id, "7", "007"))).ids.tolist() == ["007", "7"]
    shared = read(two.assign(trip_id=1, driver=np.where(two.trip_id, "b", "a")))
    assert shared.ids.tolist() == ["1", "1#2"]
    assert shared.people.tolist() == [0, 1]


def test_raw_fixes_are_split_by_time_and_never_by_place():
    rows = pd.DataFrame({"time": 1.7e9 + np.array([0, 9, 9, 20, 30, 999]), "lon": -8.6, "lat": 41.1})
    rows.loc[1, "lon"], rows.loc[3, ["lon", "lat"]] = 5.0, 0.0
    fixes = read_fixes(rows)
    assert fixes.counts.tolist() == [5, 1]
    assert fixes.lonlat.tolist() == rows[["lon", "lat"]].to_numpy().tolist()


def test_the_overview_counts_what_was_dropped(read):
    facts = json.loads(json.dumps(overview(read(SAME["fixes at (0, 0)"])).to_json()))
    assert (facts["trips"], facts["points"], facts["cadence_s"]) == (12, len(ROWS), 15)
    assert facts["bounds"] == [ROWS.lon.min(), ROWS.lat.min(), ROWS.lon.max(), ROWS.lat.max()]
    assert pd.Timestamp(facts["start"]) == UTC.min()
    assert facts["dropped"] == {"fixes at (0, 0)": len(ROWS[::5])}


@needs_data
@pytest.mark.parametrize(
    ("path", "options", "least", "zone"),
    [
        ("porto/trips.csv", {}, 10_000, "Europe/Lisbon"),
        ("chengdu/trips.csv", {"crs": "gcj02"}, 9_890, "Asia/Shanghai"),
        ("san_francisco/trips.parquet", {}, 350_000, "America/Los_Angeles"),
        ("formats/geolife", {}, 4, "Asia/Shanghai"),
        ("formats/gpx/around-visnjan-with-car.gpx", {}, 1, "Europe/Zagreb"),
        ("formats/gpx/cerknicko-jezero.gpx", {}, 3, "Europe/Ljubljana"),
        ("formats/cabspotting", {"columns": "lat,lon,-,time"}, 100, "America/Los_Angeles"),
        ("formats/tdrive/2237.txt", {"columns": "id,time,lon,lat"}, 20, "Asia/Shanghai"),
    ],
)
def test_real_files_as_their_publishers_wrote_them(path, options, least, zone):
    trips = read_trips(DATA / path, **options)
    assert len(trips) >= least
    assert trips.timezone == zone
