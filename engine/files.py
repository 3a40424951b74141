"""Writing a file or a folder so that it is either whole or not there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A place beside `path` to write to. It takes `path`'s name only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as scratch:
        draft = Path(scratch) / path.name
        yield draft
        if draft.is_dir() and path.is_dir():
            # A rename cannot replace a full folder. Should we die between the two, the old one is in `scratch`.
            path.rename(Path(scratch) / f"{path.name}.previous")
        draft.replace(path)
