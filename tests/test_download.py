import hashlib
import io
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from zipfile import ZipFile

import numpy as np
import pytest
from cities import MONDAY_S, grid_city
from sheets import assert_same, porto_rows

from trajforge import DownloadError, read_trips
from trajforge.trips import download

WEEK_S = 7 * 86400
CITY = grid_city(400, people=20)
CITY = replace(CITY, time_s=CITY.time_s + WEEK_S * np.repeat(np.arange(400) % 20, CITY.counts))


def published(trips):
    """A zip in a zip, beside the contest's other files."""
    inner, outer = io.BytesIO(), io.BytesIO()
    with ZipFile(inner, "w") as archive:
        archive.writestr("train.csv", porto_rows(trips).to_csv(index=False, quoting=1))
    with ZipFile(outer, "w") as archive:
        archive.writestr("train.csv.zip", inner.getvalue())
        archive.writestr(
            "Porto_taxi_data_test_partial_trajectories.csv", porto_rows(grid_city(5, 1)).to_csv()
        )
    return outer.getvalue()


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """The file that a server on loopback gives out as the publisher's."""
    path = tmp_path / "porto.zip"
    path.write_bytes(published(CITY))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("TRAJFORGE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("TRAJFORGE_PORTO_URL", f"http://127.0.0.1:{server.server_port}/porto.zip")
        monkeypatch.setenv("TRAJFORGE_PORTO_SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
        yield path
        server.shutdown()


def test_the_published_archive_reads_as_it_is(archive):
    trips = read_trips(archive)
    assert_same(trips, CITY)
    assert trips.people.tolist() == CITY.people.tolist()


def test_it_is_downloaded_once_with_progress(archive):
    assert download.cached_porto() is None
    shares = []
    assert_same(download.download_porto(lambda done, total: shares.append(done / total)), CITY)
    assert shares == sorted(shares)
    assert shares[0] < shares[-1] == 1
    archive.unlink()
    assert_same(download.download_porto(), CITY)
    assert list(download.sample_path().parent.iterdir()) == [download.sample_path()]


def test_the_sample_has_the_shipped_models_mix_of_days(archive, monkeypatch):
    monkeypatch.setattr(download, "SAMPLE_TRIPS", 100)
    weeks = (download.download_porto().departure_s - MONDAY_S) // WEEK_S
    assert len(weeks) == 100
    assert np.isin(weeks, [1, 2, 3, 4]).sum() == 72


def test_a_damaged_cache_is_fetched_again(archive):
    download.download_porto()
    download.sample_path().write_bytes(b"PAR1")
    assert download.cached_porto() is None
    assert len(download.download_porto()) == 400


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda path: path.write_bytes(b"other"), "SHA-256"), (lambda path: path.unlink(), "404")],
)
def test_a_failed_download_says_why_and_leaves_nothing(archive, spoil, cause):
    spoil(archive)
    with pytest.raises(DownloadError, match=cause):
        download.download_porto()
    assert not list(download.sample_path().parent.iterdir())
