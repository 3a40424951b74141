"""Training in a process of its own, which reports through files. It outlives a reload, but not the server."""

import io
import os
import pickle
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, cast
from zipfile import ZIP_DEFLATED, ZipFile

import trajforge
from trajforge.errors import ModelError, TrajforgeError
from trajforge.files import staged
from trajforge.trips import Trips

if TYPE_CHECKING:
    from trajforge.model import Model
    from trajforge.training import Progress

PREVIEW_TRIPS = 200
_FOLDER = "my-city"


@dataclass
class Status:
    stage: str = "Starting"
    share: float = 0.0
    losses: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    """For each stage, minutes since the start and the loss then."""
    previews: int = 0
    """How many samples have been forged so far."""
    error: str | None = None


class Run:
    """Its files are deleted with it."""

    def __init__(self, trips: Trips, minutes: float) -> None:
        self._scratch = TemporaryDirectory(prefix="trajforge-training-")
        self._folder = Path(self._scratch.name)
        try:
            _put(self._folder / "trips", trips)
        except OSError as error:
            raise ModelError(f"Training could not start: {error.strerror}.") from None
        command = [sys.executable, "-P", "-m", __name__, str(self._folder), str(minutes)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE)

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def succeeded(self) -> bool:
        return self._process.poll() == 0

    def status(self) -> Status:
        stopped = not self.running and not self.succeeded
        status: Status = _get(self._folder / "status") or Status()
        if stopped and not status.error:
            status.error = (
                "Training ended unexpectedly, perhaps for lack of memory. The server's terminal may say."
            )
        return status

    def preview(self) -> Trips | None:
        """Trips forged by the model as it was a moment ago."""
        return cast(Trips | None, _get(self._folder / "preview"))

    def model(self) -> "Model":
        return trajforge.load(self._folder / _FOLDER)

    def zipped_model(self) -> bytes:
        packed = io.BytesIO()
        with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
            for path in sorted((self._folder / _FOLDER).rglob("*")):
                archive.write(path, path.relative_to(self._folder))
        return packed.getvalue()

    def discard(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._scratch.cleanup()


def _put(path: Path, thing: object) -> None:
    with staged(path) as draft, draft.open("wb") as file:
        pickle.dump(thing, file)


def _get(path: Path) -> Any:
    """Only ever what `_put` wrote, in a folder that no other user can enter."""
    try:
        with path.open("rb") as file:
            return pickle.load(file)
    except FileNotFoundError:
        return None


@dataclass
class _Reporter:
    folder: Path
    status: Status = field(default_factory=Status)
    started: float = field(default_factory=time.monotonic)
    next_report: float = 0.0
    next_preview: float = 0.0
    losses: list[float] = field(default_factory=list)

    def watch(self, progress: "Progress") -> None:
        status, now = self.status, time.monotonic()
        if progress.stage != status.stage:
            self.losses, self.next_report = [], now
        if progress.loss is not None:
            self.losses.append(progress.loss)
        if now < self.next_report:
            return
        # Ever longer stretches are averaged, so that an hour's curve is as light as a minute's.
        self.next_report = now + max(0.5, (now - self.started) / 200)
        status.stage, status.share = progress.stage, progress.share
        if self.losses:
            point = ((now - self.started) / 60, sum(self.losses) / len(self.losses))
            status.losses.setdefault(progress.stage, []).append(point)
            self.losses = []
        if progress.preview and now >= self.next_preview:
            _put(self.folder / "preview", progress.preview(PREVIEW_TRIPS))
            status.previews += 1
            # Samples may take a twentieth of the time.
            self.next_preview = now + max(5, 20 * (time.monotonic() - now))
        _put(self.folder / "status", status)


def train_in(folder: Path, minutes: float) -> None:
    """The child's side."""
    threading.Thread(target=_end_with_the_server, args=[folder], daemon=True).start()
    if sys.platform != "win32":
        os.nice(5)
    trips, reporter = _get(folder / "trips"), _Reporter(folder)
    (folder / "trips").unlink()
    try:
        model = trajforge.train(trips, minutes=minutes, watch=reporter.watch)
        model.save(folder / _FOLDER)
        _put(folder / "preview", model.generate(PREVIEW_TRIPS))
    except (TrajforgeError, OSError) as error:
        reporter.status.error = str(error)
        _put(folder / "status", reporter.status)
        sys.exit(1)


def _end_with_the_server(folder: Path) -> None:
    """The server holds our standard input open, so it closes however the server ends."""
    os.read(0, 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    # Imported by its name, so that what it pickles is not of `__main__`.
    from trajforge.dashboard import training_run

    training_run.train_in(Path(sys.argv[1]), float(sys.argv[2]))
