"""Talking to a terminal: results to standard output, everything else to standard error."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

from rich.console import Console, RenderableType
from rich.text import Text


class Advance(Protocol):
    def __call__(self, stage: str, share: float, loss: float | None = None, /) -> None: ...


def show(result: RenderableType) -> None:
    if isinstance(result, str):
        print(result)
    else:
        Console().print(result)


def say(*lines: str, style: str = "") -> None:
    """As Text, so that brackets in a user's file name are not taken for markup."""
    for line in lines:
        Console(stderr=True).print(Text(line, style), soft_wrap=True)


def two_columns(rows: Iterable[tuple[str, str]]) -> RenderableType:
    from rich.table import Table

    table = Table.grid(padding=(0, 3))
    for label, text in rows:
        table.add_row(Text(label, "bold"), Text(text))
    return table


@contextmanager
def bar() -> Iterator[Advance]:
    """A progress bar. In a log, where a bar cannot move, a line for every tenth of a long job."""
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = *Progress.get_default_columns()[:-1], TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task, tenths = progress.add_task("", total=1), 0

        def advance(stage: str, share: float, loss: float | None = None, /) -> None:
            nonlocal tenths
            text = stage if loss is None else f"{stage}, loss {loss:.3f}"
            progress.update(task, description=text, completed=share)
            if progress.disable and int(share * 10) > tenths and (progress.tasks[0].elapsed or 0) > 5:
                tenths = int(share * 10)
                say(f"{share:4.0%} {text}")

        yield advance
