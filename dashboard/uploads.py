"""Reading what a visitor uploaded, within what the server allows."""

import re
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from streamlit.runtime.uploaded_file_manager import UploadedFile

from trajforge.dashboard import state
from trajforge.dashboard.confined import confined
from trajforge.errors import InputError
from trajforge.trips.options import Reading

T = TypeVar("T")

PUBLIC_LIMITS = Reading(most_bytes=300 * 10**6, most_fixes=6_000_000)
_ONE_AT_A_TIME = threading.Lock()


def read_upload(
    uploaded: UploadedFile | Sequence[UploadedFile], reader: Callable[..., T], **options: Any
) -> T:
    """`reader(path, **options)` on one uploaded file, or on a folder of several. They are deleted afterwards.

    On a public server it runs in a confined process, so `reader` and its result must pickle.
    """
    files = [uploaded] if isinstance(uploaded, UploadedFile) else uploaded
    with TemporaryDirectory(prefix="trajforge-") as scratch:
        folder = Path(scratch) / "upload"
        folder.mkdir()
        for number, file in enumerate(files):
            # The name says the format, and must say nothing about where the file goes.
            path = folder / (re.sub(r"[^\w. ()-]", "_", file.name)[-60:].lstrip(". ") or "trips")
            path = path.with_name(f"{number}-{path.name}") if path.exists() else path
            try:
                path.write_bytes(file.getbuffer())
            except OSError as error:
                raise InputError(f"The server could not keep the upload: {error.strerror}.") from None
        source = path if len(files) == 1 else folder
        if not state.settings().public:
            return reader(source, **options)
        with _ONE_AT_A_TIME:
            return confined(partial(reader, source, **(options | PUBLIC_LIMITS)), Path(scratch))
