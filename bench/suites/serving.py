"""Throughput and 99th percentile of one session under a server's loads.

MobileNetV2 is timed if `scripts/make-models --frozen` has put it in OPYARD_BENCH_MODELS.
"""

import os
import statistics
from pathlib import Path

from driver.measure import OPYARD, TENSORFLOW, Figures, Job
from driver.report import duration, print_table, three_digits, verdict

FOLDER = os.environ.get("OPYARD_BENCH_MODELS")
MODELS = {"dense": "8 dense layers"}
if FOLDER and Path(FOLDER, "mobilenet_v2.pb").exists():
    MODELS["mobilenet_v2"] = "MobileNetV2"
LOADS = {
    "1": "one caller",
    "4": "4 callers",
    "16": "16 callers",
    "processes": "a process per core",
    "busy": "a busy neighbour per core",
}
CASES = {f"{name}/{load}": [MODELS[name], LOADS[load]] for name in MODELS for load in LOADS}
LIBRARIES = (OPYARD, TENSORFLOW)

JOBS = [
    Job(library, "bench_serving", [case], time_share=10) for case in CASES for library in LIBRARIES
]


def medians(figures: Figures, name: str) -> list[float]:
    """The scheduler is part of what is measured, so the best round would only be the luckiest."""
    rounds = (figures.rounds.get((library, name)) for library in LIBRARIES)
    return [statistics.median(values) if values else 0.0 for values in rounds]


def cells(case: str, figures: Figures) -> list[str]:
    ours, theirs = times = medians(figures, case)
    return [
        *CASES[case],
        *(three_digits(1e9 / time) if time else "" for time in times),
        *([f"{theirs / ours:.2f}x", verdict("1x", theirs >= ours)] if all(times) else ["", ""]),
        *(duration(time) if time else "" for time in medians(figures, f"{case}/p99")),
    ]


def report(figures: Figures) -> None:
    header = ["Model", "Load", "opyard, requests/s", "libtensorflow", "Ratio", "Goal"]
    header += ["opyard, p99", "libtensorflow"]
    print_table(header, [cells(case, figures) for case in CASES if any(medians(figures, case))])
    print("\nThese are the median round's figures, not the best's.")
    if len(MODELS) == 1:
        command = "scripts/make-models --frozen FOLDER mobilenet_v2"
        print(f"\nNot timed: what `{command}` writes, for OPYARD_BENCH_MODELS=FOLDER.")
