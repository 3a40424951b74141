"""Reading a stranger's file in a process of its own, with bounded memory and time.

The reader's own limits count bytes and fixes. A Parquet file or a workbook can still be built to swell inside
the library that decodes it, and then only this process ends.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

from trajforge.errors import InputError, TrajforgeError

T = TypeVar("T")

MOST_MEMORY_BYTES = 3 * 2**30
MOST_S = 120
_TOO_MUCH = (
    "The file could not be read within the time and the memory that this server allows. Use a part of it."
)


def confined(job: Callable[[], T], scratch: Path) -> T:
    """What `job`, which must pickle, returns or raises. Its temporary files go into `scratch`."""
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(MOST_MEMORY_BYTES)],
            input=pickle.dumps(job),
            stdout=subprocess.PIPE,
            # Every thread reserves memory, so on a large machine idle ones would use up the limit.
            env=os.environ | {"TMPDIR": str(scratch), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            timeout=MOST_S,
            check=True,
        )
    except subprocess.SubprocessError:
        raise InputError(_TOO_MUCH) from None
    outcome = pickle.loads(child.stdout)
    if isinstance(outcome, TrajforgeError):
        raise outcome
    return cast(T, outcome)


def _serve(most_bytes: int) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))
    try:
        outcome = pickle.load(sys.stdin.buffer)()
    except TrajforgeError as error:
        outcome = error
    except MemoryError:
        outcome = InputError(_TOO_MUCH)
    pickle.dump(outcome, sys.stdout.buffer)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
