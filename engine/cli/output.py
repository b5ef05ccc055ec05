"""What commands print: results on standard output, progress and warnings on standard error."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import typer

from engine.api.result import Result, Table, plain
from engine.compute.progress import Progress, silent

EXIT_SOME_FAILED = 3
NUMBER = re.compile(r"[-−]?\d[\d,.]*")


def show(result: Result, as_json: bool, readable: Iterable[Table | str]) -> None:
    """Print the result as JSON, or else the `readable` tables and lines, and its warnings."""
    if as_json:
        typer.echo(json.dumps(result.to_json()))
        return
    for item in readable:
        if isinstance(item, Table):
            _print_table(item)
        else:
            typer.echo(item)
    for warning in result.warnings:
        typer.echo(f"Warning: {warning}", err=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class _ClosedWindow(Result):
    screenshot: Path | None

    def json_fields(self) -> Mapping[str, object]:
        return {"screenshot": self.screenshot}

    def rows(self) -> Table:
        return Table(["screenshot"], [[self.screenshot]])


def show_window(as_json: bool, screenshot: Path | None, **settings: object) -> None:
    """Print what a command that opened the window has to say once it is closed."""
    show(_ClosedWindow(screenshot=screenshot, settings=settings), as_json, [])


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar with the time left, where standard error is a terminal."""
    if not typer.get_text_stream("stderr").isatty():
        yield silent
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
    ) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda step, fraction: bar.update(task, description=step, completed=fraction)


def _cell(value: object) -> str:
    value = plain(value)
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "-" if value is None else str(value)


def _print_table(table: Table) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column
    from rich.table import Table as RichTable

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    columns = [Column(name, overflow="fold") for name in table.header]
    rows = [list(map(_cell, row)) for row in table.rows]
    for index, column in enumerate(columns):
        if any(NUMBER.fullmatch(row[index]) for row in rows):
            column.justify = "right"
    drawn = RichTable(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        drawn.add_row(*row)
    if table.title:
        console.print(table.title, style="bold")
    console.print(drawn)
    console.print()
