"""The processes that read a stranger's file and that train, without a browser."""

import sys
import tempfile
import time
from functools import partial

import pytest
from cities import grid_city

from trajforge import InputError
from trajforge.dashboard import confined
from trajforge.dashboard.training_run import Run


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_reader_that_swells_ends_alone(tmp_path):
    assert confined.confined(partial(bytearray, 3), tmp_path) == bytes(3)
    with pytest.raises(InputError, match="memory"):
        confined.confined(partial(bytearray, confined.MOST_MEMORY_BYTES), tmp_path)


def test_a_reader_that_never_ends_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(confined, "MOST_S", 0.2)
    with pytest.raises(InputError, match="time"):
        confined.confined(partial(time.sleep, 600), tmp_path)


def test_a_run_that_is_refused_says_why():
    run = Run(grid_city(20), 1)
    while run.running:
        time.sleep(0.1)
    assert not run.succeeded
    assert "20 trips are too few" in run.status().error
    run.discard()


def test_cancelling_ends_the_run_and_deletes_its_copy_of_the_trips(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    run = Run(grid_city(300), 10)
    assert run.running
    assert list(tmp_path.iterdir())
    run.discard()
    assert not run.running
    assert not list(tmp_path.iterdir())
