"""A file cannot make the reader open another, or unpack without bound."""

import gzip
import json
import sqlite3
import zipfile
from contextlib import closing

import pytest
from cities import grid_city
from sheets import fix_rows

from trajforge import InputError, read_trips
from trajforge.trips.write import FORMATS

CITY = grid_city(5)
CSV = fix_rows(CITY).to_csv(index=False).encode()


@pytest.mark.parametrize("suffix", ["vrt", "geojson", "gpkg", "shp", "gpx", "xlsx", "parquet", "csv"])
def test_a_vrt_under_any_name_reads_nothing(suffix, tmp_path):
    CITY.write(private := tmp_path / "private.geojson")
    (path := tmp_path / f"upload.{suffix}").write_text(
        f'<OGRVRTDataSource><OGRVRTLayer name="private"><SrcDataSource>{private}</SrcDataSource>'
        "</OGRVRTLayer></OGRVRTDataSource>"
    )
    with pytest.raises(InputError):
        read_trips(path)


def test_gpx_entities_read_nothing(tmp_path):
    (private := tmp_path / "private.txt").write_text("secret")
    CITY.write(path := tmp_path / "upload.gpx")
    entity = f'<!DOCTYPE gpx [<!ENTITY e SYSTEM "{private.as_uri()}">]><gpx'
    path.write_text(path.read_text().replace("<gpx", entity).replace("<name>0", "<name>&e;"))
    with pytest.raises(InputError, match="entity"):
        read_trips(path)


def test_a_geopackages_views_are_not_run(tmp_path):
    CITY.write(path := tmp_path / "upload.gpkg")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "create view v as select * from trips; update gpkg_geometry_columns set table_name='v'"
        )
    with pytest.raises(InputError, match="no layer"):
        read_trips(path)


def test_names_in_an_archive_never_become_paths(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "upload.zip", "w") as archive:
        archive.writestr(f"{tmp_path}/escaped.csv", CSV)
    assert len(read_trips(path)) == 5
    assert list(tmp_path.iterdir()) == [path]


def test_unpacking_stops_at_the_limit(tmp_path):
    (gzipped := tmp_path / "upload.csv.gz").write_bytes(gzip.compress(CSV * 1000))
    with zipfile.ZipFile(zipped := tmp_path / "upload.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", CSV * 1000)
    for path in (gzipped, zipped):
        with pytest.raises(InputError, match="limit of 1 MB"):
            read_trips(path, most_bytes=10**6)


def test_archives_within_archives_end(tmp_path):
    content = CSV
    for _ in range(4):
        content = gzip.compress(content)
    (path := tmp_path / "upload.csv.gz.gz.gz.gz").write_bytes(content)
    with pytest.raises(InputError, match="archives deep"):
        read_trips(path)


@pytest.mark.parametrize("name", FORMATS)
def test_too_many_fixes_are_refused(name, tmp_path):
    CITY.write(path := tmp_path / f"trips{FORMATS[name].suffix}")
    with pytest.raises(InputError, match="limit of 20 fixes"):
        read_trips(path, most_fixes=20)


def test_a_text_file_far_past_the_limit_is_refused_before_it_is_parsed(tmp_path):
    (path := tmp_path / "long.csv").write_bytes(CSV * 100 + b"\xff")
    with pytest.raises(InputError, match="limit of 1,000 fixes"):
        read_trips(path, most_fixes=1000)


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "csv"])
def test_truncated_files_are_refused(name, tmp_path):
    CITY.write(path := tmp_path / f"trips{FORMATS[name].suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=path.name):
        read_trips(path)


@pytest.mark.parametrize(
    "document",
    [3, [1], {"features": [None]}, {"features": 4}, {"geometry": {"type": "LineString", "coordinates": [1]}}],
    ids=str,
)
def test_json_of_another_shape_gets_a_message(document, tmp_path):
    (path := tmp_path / "upload.json").write_text(json.dumps(document))
    with pytest.raises(InputError):
        read_trips(path)
