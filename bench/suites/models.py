"""A chain of tiny ops as a function, and frozen models in a session.

The models are timed if OPYARD_BENCH_MODELS names a folder from `scripts/make-models --frozen`.
"""

import os
from pathlib import Path

from driver.measure import OPYARD, TENSORFLOW, Figures, Job
from driver.report import Row, duration, megabytes, print_comparison, verdict

CHAIN_LENGTH = 1000


def per_op(nanoseconds: float) -> str:
    return duration(nanoseconds / CHAIN_LENGTH)


CHAINS = [
    Row("chain/eager", "Each of 1,000 AddV2s, eagerly", show=per_op),
    Row("chain/function", "Each of them, in one function", show=per_op),
    Row("chain/unfused", "Likewise, without the pass 'chain'", show=per_op),
    Row("chain/calls", "Each of them, as a function of its own", show=per_op),
]

MODELS = {
    "mobilenet_v2": "MobileNetV2",
    "resnet50": "ResNet50",
    "efficientnet_b0": "EfficientNetB0",
    "densenet121": "DenseNet121",
    "transformer": "Transformer",
}
MODEL_ROWS = [
    Row(f"{name}/{case}", f"{title}, {what}", goals, show)
    for case, what, goals, show in [
        ("1", "batch 1", {TENSORFLOW: 1.25}, duration),
        ("16", "batch 16", {}, duration),
        ("startup", "process start to first result", {TENSORFLOW: 5.0}, duration),
        ("peak_memory", "peak memory of that process", {TENSORFLOW: 2.0}, megabytes),
    ]
    for name, title in MODELS.items()
]
FOLDER = os.environ.get("OPYARD_BENCH_MODELS")

JOBS = [
    Job(library, "bench_functions", [row.name for row in CHAINS])
    for library in (OPYARD, TENSORFLOW)
] + [
    Job(library, "bench_models", [f"{name}/{case}" for case in ("startup", "1", "16")], 5)
    for name in MODELS
    if FOLDER and Path(FOLDER, f"{name}.pb").exists()
    for library in (OPYARD, TENSORFLOW)
]


def report(figures: Figures) -> None:
    print_comparison([*CHAINS, *MODEL_ROWS], figures)
    eager, unfused = figures.best(OPYARD, "chain/eager"), figures.best(OPYARD, "chain/unfused")
    if eager and unfused:
        print(f"\n{verdict('An op costs less in a function than eagerly', unfused < eager)}.")
    if not FOLDER:
        print("\nTo time models too, set OPYARD_BENCH_MODELS to a folder from scripts/make-models.")
