"""SavedModels as they are shipped, beside the runtimes that users would convert them for.

It times those of its models that `scripts/make-models --frozen` has put in OPYARD_BENCH_MODELS.
"""

import os
import statistics
from collections.abc import Callable
from pathlib import Path

from driver.measure import OPYARD, RUNTIMES, TENSORFLOW, Figures, Job
from driver.report import TITLES, duration, megabytes, print_table, verdict

MODEL_TITLES = {
    "mobilenet_v2": "MobileNetV2",
    "efficientnet_b0": "EfficientNetB0",
    "resnet50": "ResNet50",
    "densenet121": "DenseNet121",
    "transformer": "Transformer",
    "distilbert": "DistilBERT",
    "lstm": "LSTM",
}
FOLDER = os.environ.get("OPYARD_BENCH_MODELS")
MODELS = [name for name in MODEL_TITLES if FOLDER and Path(FOLDER, f"{name}.pb").exists()]
LIBRARIES = (OPYARD, *RUNTIMES, TENSORFLOW)

# Each has the most that the mean and the worst may be, of opyard's figure over the best peer's.
TABLES: list[tuple[str, str, Callable[[float], str], float | None, float | None]] = [
    ("1", "Batch 1", duration, 1.0, 1.15),
    ("16", "Batch 16", duration, 1.1, None),
    ("startup", "First result", duration, None, 1.0),
    ("peak_memory", "Peak memory", megabytes, None, 1.0),
]

JOBS = [
    Job(library, "bench_models", [f"{name}/{case}" for case in ("startup", "1", "16")], 5)
    for name in MODELS
    for library in LIBRARIES
]


def report(figures: Figures) -> None:
    for case, title, show, mean_goal, worst_goal in TABLES:
        rows, ratios = [], []
        for name in MODELS:
            ours, *theirs = (figures.best(library, f"{name}/{case}") for library in LIBRARIES)
            cells = [show(figure) if figure else "" for figure in (ours, *theirs)]
            if ours and any(theirs):
                ratios.append(ours / min(figure for figure in theirs if figure))
            if any(cells):
                ratio = f"{ratios[-1]:.2f}" if ours and any(theirs) else ""
                rows.append([MODEL_TITLES[name], *cells, ratio])
        print_table([title, *(TITLES[library] for library in LIBRARIES), "Over the best"], rows)
        if not ratios:
            continue
        mean, worst = statistics.geometric_mean(ratios), max(ratios)
        print(f"\nGeometric mean {mean:.2f}; the worst is {worst:.2f}.")
        for what, figure, goal in (("Mean", mean, mean_goal), ("Each", worst, worst_goal)):
            if goal:
                print(f"{verdict(f'{what} at most {goal}', figure <= goal)}.")
    if missing := [name for name in MODEL_TITLES if name not in MODELS]:
        command = f"scripts/make-models --frozen FOLDER {' '.join(missing)}"
        print(f"\nNot timed: what `{command}` writes, for OPYARD_BENCH_MODELS=FOLDER.")
