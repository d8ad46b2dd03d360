"""The CPU kernels in float, against the faster peer and against the machine's limits.

bench/workload.h explains the cases' names. Some ways to run fewer:

    bench/run cpu --case 'softmax:1024x1024' --rounds 3     one case, on all three libraries
    bench/run cpu --case '*softmax*' --only opyard          its three sizes, with their limits

Any other size, once that has built the program:

    LD_LIBRARY_PATH=build/release/lib/opyard/compat build/release/bench/bench_cpu 1 softmax:50x7
"""

import math
import statistics

from driver.measure import OPYARD, TENSORFLOW, TORCH, Figures, Job
from driver.report import duration, print_table, verdict

# The size that has the goals, an odd one, and one with ten times the work.
SIZES = [
    ("add", "1048576", "1000003", "10485760"),
    ("broadcast_add", "1024x1024", "1021x1031", "3240x3240"),
    ("tanh", "1048576", "1000003", "10485760"),
    ("row_sum", "1024x1024", "1021x1031", "3240x3240"),
    ("column_sum", "1024x1024", "1021x1031", "3240x3240"),
    ("softmax", "1024x1024", "1021x1031", "3240x3240"),
    ("transpose", "1024x1024", "1021x1031", "3240x3240"),
    ("matmul", "64x64x64", "61x67x71", "138x138x138"),
    ("matmul", "1024x1024x1024", "1021x1031x1019", "2208x2208x2208"),
    ("conv", "1x56x56x64", "1x57x55x67", "10x56x56x64"),
    ("depthwise", "1x56x56x144", "1x57x55x147", "10x56x56x144"),
]
MAIN, ODD, LARGE = ([f"{kind}:{sizes[i]}" for kind, *sizes in SIZES] for i in range(3))

# Of opyard's time over the faster peer's. The mean is that of the main sizes.
MEAN_GOAL = 0.7
WORST_GOAL = 1.1


def operations(case: str) -> int:
    """The multiplications and additions of a product or a direct convolution."""
    kind, _, text = case.partition(":")
    sizes = [int(size) for size in text.split("x")]
    return math.prod(sizes) * {"matmul": 2, "conv": 18 * sizes[-1], "depthwise": 18}.get(kind, 0)


def torch_layouts(case: str) -> list[str]:
    return [case, f"nchw/{case}"] if case.startswith(("conv", "depthwise")) else [case]


def with_memory_limit(case: str) -> list[str]:
    """Timed side by side, since a shared cache's speed changes from second to second."""
    return [case] if case.startswith(("matmul", "conv")) else [case, f"memory/{case}"]


def jobs(cases: list[str], share: float) -> list[Job]:
    return [
        Job(
            OPYARD, "bench_cpu", [name for case in cases for name in with_memory_limit(case)], share
        ),
        Job(TENSORFLOW, "bench_cpu", cases, share),
        Job(
            TORCH,
            "bench_cpu_torch",
            [name for case in cases for name in torch_layouts(case)],
            share,
        ),
    ]


JOBS = [*jobs(MAIN, 0.5), *jobs(ODD + LARGE, 0.25), Job(OPYARD, "bench_cpu", ["megaflop"], 0.5)]


def time_cell(figures: Figures, library: str, names: list[str]) -> tuple[float | None, str]:
    """The best time under any of the names, and its text."""
    times = [(time, name) for name in names if (time := figures.best(library, name))]
    if not times:
        return None, ""
    time, name = min(times)
    return time, f"{duration(time)} (+{figures.spread(library, name):.0%})"


def limit_cells(case: str, ours: float | None, figures: Figures) -> list[str]:
    limit, cause = max(
        (figures.best(OPYARD, f"memory/{case}") or 0, "memory"),
        ((figures.best(OPYARD, "megaflop") or 0) * operations(case) / 1e6, "arithmetic"),
    )
    return [f"{duration(limit)}, {cause}", f"{ours / limit:.2f}"] if ours and limit else ["", ""]


def report_sizes(title: str, cases: list[str], figures: Figures) -> None:
    rows, ratios = [], {}
    for case in cases:
        ours, our_cell = time_cell(figures, OPYARD, [case])
        tensorflow, tensorflow_cell = time_cell(figures, TENSORFLOW, [case])
        torch, torch_cell = time_cell(figures, TORCH, torch_layouts(case))
        if ours and tensorflow and torch:
            ratios[case] = ours / min(tensorflow, torch)
        if ours or tensorflow or torch:
            ratio_cell = f"{ratios[case]:.2f}" if case in ratios else ""
            times = [our_cell, tensorflow_cell, torch_cell]
            rows.append([case, *times, ratio_cell, *limit_cells(case, ours, figures)])
    header = ["opyard", "libtensorflow", "libtorch", "Over faster peer", "Limit", "Over limit"]
    print_table([title, *header], rows)
    if len(ratios) < len(cases):
        return
    mean, worst = statistics.geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
    print(f"\nGeometric mean {mean:.2f}; the worst is {worst}, at {ratios[worst]:.2f}.")
    if cases == MAIN:
        print(verdict(f"Mean at most {MEAN_GOAL}", mean <= MEAN_GOAL), end=". ")
    print(verdict(f"None above {WORST_GOAL}", ratios[worst] <= WORST_GOAL), end=".\n")


def report(figures: Figures) -> None:
    report_sizes("Main sizes", MAIN, figures)
    report_sizes("Odd sizes", ODD, figures)
    report_sizes("Ten times the work", LARGE, figures)
    if megaflop := figures.best(OPYARD, "megaflop"):
        print(
            f"\nThe arithmetic limit is multiply-adds on registers: {1e6 / megaflop:.0f} GFLOP/s."
        )
        print(
            "The memory limit is a plain loop that reads and writes each of the case's bytes once."
        )
