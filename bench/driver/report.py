"""Prints figures as Markdown tables."""

import os
import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from driver.measure import LITERT, ONNX_RUNTIME, OPENVINO, OPYARD, TENSORFLOW, TORCH, Figures

PEER_TITLES = {TENSORFLOW: "libtensorflow", TORCH: "libtorch"}
TITLES = {
    OPYARD: "opyard",
    OPENVINO: "OpenVINO",
    ONNX_RUNTIME: "ONNX Runtime",
    LITERT: "LiteRT",
    **PEER_TITLES,
}


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(models, platform.machine())}, {len(os.sched_getaffinity(0))} cores"


def three_digits(value: float) -> str:
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def duration(nanoseconds: float) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if nanoseconds >= size:
            return f"{three_digits(nanoseconds / size)} {unit}"
    return f"{three_digits(nanoseconds)} ns"


def megabytes(size: float) -> str:
    return f"{three_digits(size / 1e6)} MB"


def verdict(goal: str, met: bool) -> str:
    return f"{goal}: {'met' if met else 'MISSED'}"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Leaves out the columns in which nothing was measured."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    if not columns:
        return
    widths = [max(map(len, column)) for column in columns]
    titles, *body = zip(*columns, strict=True)
    print()
    for cells in (titles, ["-" * width for width in widths], *body):
        padded = (cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
        print(f"| {' | '.join(padded)} |")


@dataclass(frozen=True)
class Row:
    """One figure, for which less is better, on each library that has it."""

    name: str
    title: str
    goals: dict[str, float] = field(default_factory=dict)
    """By peer, how many times opyard's figure the peer's should be at least."""
    show: Callable[[float], str] = duration


def comparison_cells(row: Row, figures: Figures) -> list[str]:
    ours = figures.best(OPYARD, row.name)
    cells = [row.title, row.name]
    cells.append(f"{row.show(ours)} (+{figures.spread(OPYARD, row.name):.0%})" if ours else "")
    for peer in PEER_TITLES:
        theirs, goal = figures.best(peer, row.name), row.goals.get(peer)
        ratio = theirs / ours if ours and theirs else None
        cells += [
            f"{row.show(theirs)} (+{figures.spread(peer, row.name):.0%})" if theirs else "",
            f"{ratio:.1f}x" if ratio else "",
            verdict(f"{goal:g}x", ratio >= goal) if ratio and goal else "",
        ]
    return cells


def print_comparison(rows: Sequence[Row], figures: Figures) -> None:
    """Prints opyard's figures beside each peer's, with the ratios and their goals."""
    header = ["Call", "Case", "opyard"]
    for title in PEER_TITLES.values():
        header += [title, "Ratio", "Goal"]
    table = [comparison_cells(row, figures) for row in rows]
    print_table(header, [cells for cells in table if any(cells[2:])])
