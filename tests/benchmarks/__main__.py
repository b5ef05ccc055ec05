"""`python -m tests.benchmarks [AREA...]` prints each figure beside its peer, in Markdown."""

import compileall
import sys
from importlib import import_module
from pathlib import Path

from tests.support.real_data import ROOT


def amount(value, unit):
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def line(row):
    targets = [] if row.at_most is None else [f"≤ {amount(row.at_most, row.unit)}"]
    if row.speedup is not None:
        targets.append(f"≥ {row.speedup:.3g}×")
    cells = [
        row.what,
        amount(row.ours, row.unit),
        "" if row.peer is None else f"{row.peer_name}: {amount(row.peer, row.unit)}",
        "" if row.peer is None else f"{row.peer / row.ours:.3g}×",
        ", ".join(targets) + ("" if row.met else " **missed**"),
    ]
    return f"| {' | '.join(cells)} |"


def main():
    areas = [path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")]
    for package in ("engine", "gui"):
        compileall.compile_dir(ROOT / package, quiet=1)
    for area in sys.argv[1:] or sorted(areas):
        print(f"\n### {area.capitalize().replace('_', ' ')}\n")
        print("| what | Kinscan | peer | peer ÷ Kinscan | target |\n|---|---|---|---|---|")
        for row in import_module(f"tests.benchmarks.bench_{area}").rows():
            print(line(row), flush=True)


if __name__ == "__main__":
    main()
