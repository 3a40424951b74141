"""A training run's claim on its output folder: a lock, a checkpoint beside it, and the final save."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from trajforge import saved
from trajforge.devices import process_rank
from trajforge.errors import ModelError
from trajforge.model import Model, load


@dataclass(frozen=True)
class Workshop:
    folder: Path
    beside: Model | None
    """The model that the new method joins."""
    overwrite: bool

    @property
    def checkpoint(self) -> Path:
        """Outside the folder, which must be safe to hand on."""
        return self.folder.with_name(f"{self.folder.name}.resume")

    @classmethod
    @contextmanager
    def open(cls, folder: Path, method: str, *, resume: bool, overwrite: bool) -> Iterator["Workshop"]:
        """Refuses at once whatever would otherwise fail, or lose something, after the training."""
        folder = folder.expanduser().resolve()
        beside = load(folder, "cpu") if (folder / saved.MANIFEST).is_file() and not overwrite else None
        shop = cls(folder, beside, overwrite)
        saved.check_destination(folder, overwrite or (beside is not None and method not in beside.methods))
        with ExitStack() as stack:
            if process_rank()[0] == 0:
                lock = folder.with_name(f".{folder.name}.lock")
                try:
                    stack.enter_context(FileLock(lock, blocking=False))
                except Timeout:
                    raise ModelError(
                        f"Another run is training into {folder}. Wait, or name another."
                    ) from None
                stack.callback(lock.unlink, missing_ok=True)
                shop._check_checkpoint(resume)
            try:
                yield shop
            except KeyboardInterrupt:
                if not shop.checkpoint.exists():
                    raise
                raise ModelError("Interrupted. Run the same command with --resume to go on.") from None

    def _check_checkpoint(self, resume: bool) -> None:
        if resume and not self.checkpoint.exists():
            raise ModelError(f"There is no interrupted run for {self.folder}. Start without --resume.")
        if not resume and not self.overwrite and self.checkpoint.exists():
            raise ModelError(
                f"A run into {self.folder} was interrupted. Give --resume, or --overwrite to start anew."
            )

    def finish(self, model: Model) -> bool:
        """Save, in the first process alone. Returns whether this is that one."""
        if process_rank()[0]:
            return False
        model.save(self.folder, overwrite=self.overwrite or self.beside is not None)
        self.checkpoint.unlink(missing_ok=True)
        return True
