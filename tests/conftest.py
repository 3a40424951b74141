"""The shipped model, and one browser and one dashboard for all the tests that need them."""

import os

import pytest
from browser import CHROMIUM, MODEL, Server, Visitor, chromium

import trajforge


def pytest_configure():
    """Tests run in two processes, and torch's idle threads would spin on the other's core."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of downloads."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRAJFORGE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def model():
    return trajforge.load(MODEL)


@pytest.fixture(scope="session")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium: put `chromium` on PATH, or name its program in TRAJFORGE_CHROMIUM")
    with chromium() as running:
        yield running


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The dashboard as a newcomer has it: the shipped city, no real trips and no roads."""
    with Server(tmp_path_factory.mktemp("dashboard")) as running:
        yield running


@pytest.fixture
def visit(browser, request):
    """`visit("heatmaps?trips=300")` is a new visitor on that page; `server=` names another server."""
    visitors = []

    def visit(path="", server=None, **options):
        visitors.append(Visitor(browser, server or request.getfixturevalue("server"), **options))
        return visitors[-1].open(path)

    yield visit
    for visitor in visitors:
        visitor.close()
    for visitor in visitors:
        assert not visitor.script_errors
        assert "A page failed" not in (log := visitor.server.log.read_text()), log
