"""The real dashboard in real Chromium, for tests and benchmarks."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
from PIL import Image

MODEL = os.environ.get("TRAJFORGE_TEST_MODEL", "porto")
CHROMIUM = os.environ.get("TRAJFORGE_CHROMIUM") or shutil.which("chromium")
PATIENCE_MS = 120_000
CHROMIUM_FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
]
_READ_A_PIXEL = """() => {
    const gl = document.querySelector(".trajforge-map .stage canvas").getContext("webgl2");
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
}"""


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


class Server:
    """`trajforge dashboard` in a process of its own, started from `folder`, which also holds its cache."""

    def __init__(self, folder, *options, model=MODEL, env=None):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / f"dashboard-{self.port}.log"
        command = ["dashboard", "--port", self.port, "--model", model, *options]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-c", "from trajforge.cli import main; main()", *map(str, command)],
                cwd=folder,
                env=os.environ | {"TRAJFORGE_CACHE": str(folder / "cache")} | (env or {}),
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        while self.process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.05)
        raise RuntimeError(self.log.read_text())

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


class Visitor:
    """One person at 1280×720, with cookies of their own. `page` is Playwright's."""

    def __init__(self, browser, server, theme="light", **options):
        self.server = server
        self.context = browser.new_context(
            viewport={"width": 1280, "height": 720}, color_scheme=theme, **options
        )
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        self.script_errors = []
        self.traffic = []
        """The address of every request, and "message" for every message over the web socket."""
        self.page.on("request", lambda request: self.traffic.append(request.url))
        self.page.on("websocket", self._listen)
        self.page.on("pageerror", lambda error: self.script_errors.append(error.stack or str(error)))

    def _listen(self, websocket):
        for event in ("framesent", "framereceived"):
            websocket.on(event, lambda _: self.traffic.append("message"))

    def open(self, path=""):
        """Load an address, such as "heatmaps?trips=300", and wait for the page."""
        self.page.goto(f"{self.server.url}/{path}")
        self.page.get_by_test_id("stSidebar").get_by_text("Forging on").wait_for(state="attached")
        return self.settle()

    def go(self, title):
        """Follow the navigation to another page."""
        self.page.get_by_test_id("stTopNavLink").filter(has_text=title).click()
        self.page.wait_for_function("title => document.title.startsWith(title)", arg=title)
        return self.settle()

    def choose(self, label, option):
        """Pick from a select box."""
        self.page.get_by_test_id("stSelectbox").filter(has_text=label).get_by_role("combobox").first.click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def settle(self):
        """Wait until the script has stopped running and stays stopped."""
        idle = self.page.locator('[data-testid="stApp"][data-test-script-state="notRunning"]')
        while True:
            idle.wait_for()
            self.page.wait_for_timeout(300)
            if idle.count():
                return self

    def map(self, key=None):
        """The map drawn with this key, or the first on the page, once it shows something."""
        found = self.page.locator(".trajforge-map[data-drawn]" + (f'[data-key="{key}"]' if key else "")).first
        found.wait_for()
        return found

    @contextmanager
    def redrawing(self):
        """Wait, at the end of the block, until a map has drawn new data."""
        since = self.page.evaluate("performance.now()")
        yield
        self.page.wait_for_function(
            "t => [...document.querySelectorAll('.trajforge-map')].some(map => map.dataset.drawn > t)",
            arg=since,
        )

    def finish(self):
        """Wait until the graphics process has really drawn what the map handed it."""
        self.page.evaluate(_READ_A_PIXEL)

    def drag(self, x_px, y_px):
        box = self.map().locator(".stage").bounding_box()
        x, y = box["x"] + 150, box["y"] + 150
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + x_px, y + y_px, steps=3)
        self.page.mouse.up()

    def download(self, button):
        """Click a download button, and return the file's path."""
        with self.page.expect_download() as started:
            self.page.get_by_role("button", name=button).first.click()
        return started.value.path()

    def camera(self):
        return json.loads(self.map().get_attribute("data-camera"))

    def pixels(self, key=None):
        """(height, width, 3) of the map as it is on screen."""
        stage = self.map(key).locator(".stage")
        stage.scroll_into_view_if_needed()
        shot = self.page.screenshot(clip=stage.bounding_box())
        return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"))

    def problems(self):
        """Every error that the page shows, or that its scripts threw."""
        shown = self.page.locator('[data-testid="stException"], [data-testid="stAlertContentError"]')
        return shown.all_inner_texts() + self.script_errors

    def close(self):
        self.context.close()


def painted(pixels, colour):
    """Which pixels have the hue of a colour from `trajforge.dashboard.colours`, however faintly."""
    wanted = np.array(list(bytes.fromhex(colour[1:])), dtype=float)
    wanted -= wanted.mean()
    chroma = pixels - pixels.mean(axis=-1, keepdims=True)
    strength = np.linalg.norm(chroma, axis=-1)
    return (strength > 15) & (chroma @ wanted > 0.93 * strength * np.linalg.norm(wanted))
