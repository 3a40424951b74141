"""Starting the dashboard, and what it refuses."""

import socket

import pytest
from browser import Server

from trajforge.dashboard.guard import plain
from trajforge.dashboard.launch import serve, server_config
from trajforge.errors import RequestError


def test_only_public_listens_beyond_loopback_and_neither_sends_statistics():
    private, public = server_config(8501, public=False), server_config(8501, public=True)
    assert private["server.address"] == "127.0.0.1"
    assert private["server.allowedHosts"] == ["127.0.0.1", "localhost"]
    assert public["server.address"] == "0.0.0.0"
    assert private["browser.gatherUsageStats"] is public["browser.gatherUsageStats"] is False


def test_public_refuses_real_trips():
    with pytest.raises(RequestError, match="--trips"):
        serve(trips="fleet.csv", public=True)


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(RequestError, match="--port"):
        serve(port=taken.getsockname()[1])


def test_a_missing_model_stops_the_server_with_a_message(tmp_path):
    server = Server(tmp_path, model="atlantis")
    try:
        assert server.process.wait(timeout=120) != 0
    finally:
        server.process.kill()
    assert "atlantis" in server.log.read_text()
    assert "Traceback" not in server.log.read_text()


def test_a_users_text_is_not_markdown():
    assert plain("![x](a.png) :red[$5] <b>") == r"\!\[x\]\(a\.png\) \:red\[\$5\] \<b\>"
