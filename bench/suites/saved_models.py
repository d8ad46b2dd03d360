"""SavedModels as they are shipped: beside their frozen twins, at start-up, and in memory.

It times those of its models that `scripts/make-models --frozen` has put in OPYARD_BENCH_MODELS.
"""

import json
import os
import statistics
from pathlib import Path

from driver.measure import OPYARD, TENSORFLOW, Figures, Job
from driver.report import Row, duration, megabytes, print_comparison, print_table, verdict

TITLES = {
    "mobilenet_v3": "MobileNetV3",
    "resnet50": "ResNet50",
    "distilbert": "DistilBERT",
    "lstm": "LSTM",
}
FOLDER = os.environ.get("OPYARD_BENCH_MODELS")
MODELS = [name for name in TITLES if FOLDER and Path(FOLDER, f"{name}.pb").exists()]
TWIN_LIMIT, STARTUP_GOAL, MEMORY_LIMIT = 1.05, 10.0, 1.3
MEMORY_MODEL = "resnet50"  # in a smaller one, the libraries' own code would count for too much

ROWS = [
    Row(f"{name}/{case}", f"{TITLES[name]}, {what}", goals, show)
    for case, what, goals, show in [
        ("saved", "batch 1", {}, duration),
        ("saved_startup", "process start to first result", {TENSORFLOW: STARTUP_GOAL}, duration),
        ("saved_peak_memory", "peak memory of that process", {}, megabytes),
    ]
    for name in MODELS
]

JOBS = [
    Job(library, "bench_saved_models", [f"{name}/{case}" for case in cases], time_share=20)
    for name in MODELS
    for library, cases in [
        (OPYARD, ["saved_startup", "saved", "frozen"]),
        (TENSORFLOW, ["saved_startup", "saved"]),
    ]
]


def twin_cells(name: str, figures: Figures) -> list[str] | None:
    saved, frozen = (figures.best(OPYARD, f"{name}/{case}") for case in ("saved", "frozen"))
    ratios = figures.rounds.get((OPYARD, f"{name}/saved/ratio"))
    if not (saved and frozen and ratios):
        return None
    ratio = statistics.median(ratios)
    return [
        TITLES[name],
        duration(saved),
        duration(frozen),
        f"{ratio:.3f}x",
        f"{min(ratios):.3f} to {max(ratios):.3f}",
        verdict(f"{TWIN_LIMIT}x", ratio <= TWIN_LIMIT),
    ]


def memory_cells(name: str, figures: Figures) -> list[str] | None:
    sizes = json.loads(Path(FOLDER or "", f"{name}.sizes.json").read_text(encoding="utf-8"))
    peak = figures.best(OPYARD, f"{name}/saved_peak_memory")
    if not (peak and sizes["activations"]):
        return None
    ratio = peak / (sizes["weights"] + sizes["activations"])
    goal = verdict(f"{MEMORY_LIMIT}x", ratio <= MEMORY_LIMIT) if name == MEMORY_MODEL else ""
    shown = map(megabytes, (sizes["weights"], sizes["activations"], peak))
    return [TITLES[name], *shown, f"{ratio:.2f}x", goal]


def report(figures: Figures) -> None:
    print_comparison(ROWS, figures)
    header = ["On opyard", "SavedModel", "Frozen twin", "Median ratio", "Rounds", "At most"]
    print_table(header, [cells for name in MODELS if (cells := twin_cells(name, figures))])
    header = ["On opyard", "Weights", "Activations", "Peak memory", "Over their sum", "At most"]
    print_table(header, [cells for name in MODELS if (cells := memory_cells(name, figures))])
    if missing := [name for name in TITLES if name not in MODELS]:
        command = f"scripts/make-models --frozen FOLDER {' '.join(missing)}"
        print(f"\nNot timed: what `{command}` writes, for OPYARD_BENCH_MODELS=FOLDER.")
