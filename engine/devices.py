"""Which processor does the work, and how to keep it busy."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from threading import Barrier
from typing import TypeVar

import torch

from trajforge.errors import RequestError

Job = TypeVar("Job")
Result = TypeVar("Result")


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or the best at hand: CUDA, then MPS, then the CPU."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    present = [kind for kind, count in counts.items() if count]
    kind, _, index = (present[0] if name in (None, "auto") else str(name)).partition(":")
    if kind == "cuda":
        index = index or os.environ.get("LOCAL_RANK", "0")
    if not (index or "0").isdecimal() or int(index or 0) >= counts.get(kind, 0):
        raise RequestError(f"There is no device {name!r} here; this machine has {', '.join(present)}.")
    return torch.device(kind, int(index)) if kind == "cuda" else torch.device(kind)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)} (CUDA)"
    if device.type == "mps":
        return "Apple GPU (MPS)"
    cores = torch.get_num_threads()
    return f"CPU, {cores} core{'s' if cores > 1 else ''}"


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware multiplies it natively; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type if native else "cpu", torch.bfloat16, enabled=native)


@cache
def _workers(cores: int) -> ThreadPoolExecutor:
    """A thread a core, each running torch on one thread: small layers scale better this way than split."""
    pool = ThreadPoolExecutor(cores, thread_name_prefix="trajforge")
    together = Barrier(cores)

    def narrow(_: int) -> None:
        torch.get_num_threads()  # makes torch read its default for this thread now, and not later
        together.wait()
        torch.set_num_threads(1)

    list(pool.map(narrow, range(cores)))
    torch.set_num_threads(cores)  # the default for threads yet to start
    return pool


def in_parallel(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Generator[Result, None, None]:
    """Results in the jobs' order. Only a few are ever ahead of the reader, so memory stays level."""
    cores = torch.get_num_threads()
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(_workers(cores).submit(work, job))
            if len(pending) > cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def process_rank() -> tuple[int, int]:
    """This process's number and the number of processes, under torchrun; otherwise (0, 1)."""
    return int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
