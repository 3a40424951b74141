"""Writing a file or a folder so that it is either whole or not there."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def staged(path: Path, keep: Callable[[str], bool] = lambda _: True) -> Iterator[Path]:
    """A place beside `path` to write to. It takes `path`'s name only if the block ends without an error.

    When a folder replaces a folder, the old one's entries whose names `keep` accepts are carried over.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as scratch:
        draft = Path(scratch) / path.name
        yield draft
        if draft.is_dir() and path.is_dir():
            left = [
                each.name for each in path.iterdir() if not keep(each.name) or (draft / each.name).exists()
            ]
            shutil.copytree(
                path,
                draft,
                symlinks=True,
                ignore=lambda at, _: left if Path(at) == path else [],
                dirs_exist_ok=True,
            )
            # A rename cannot replace a full folder. If we die between the two, both are whole in `scratch`.
            path.rename(Path(scratch) / f"{path.name}.previous")
        draft.replace(path)
