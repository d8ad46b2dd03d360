"""The SavedModels of the suite `models` beside their frozen twins, both on opyard."""

import statistics

from driver.measure import OPYARD, Figures, Job
from driver.report import duration, print_table, verdict
from suites.models import MODEL_TITLES, MODELS

LIMIT = 1.05

JOBS = [
    Job(OPYARD, "bench_twins", [f"{name}/saved", f"{name}/frozen"], time_share=20)
    for name in MODELS
]


def cells(name: str, figures: Figures) -> list[str] | None:
    saved, frozen = (figures.best(OPYARD, f"{name}/{case}") for case in ("saved", "frozen"))
    ratios = figures.rounds.get((OPYARD, f"{name}/saved/ratio"))
    if not (saved and frozen and ratios):
        return None
    ratio = statistics.median(ratios)
    return [
        MODEL_TITLES[name],
        duration(saved),
        duration(frozen),
        f"{ratio:.3f}x",
        f"{min(ratios):.3f} to {max(ratios):.3f}",
        verdict(f"{LIMIT}x", ratio <= LIMIT),
    ]


def report(figures: Figures) -> None:
    header = ["On opyard", "SavedModel", "Frozen twin", "Median ratio", "Rounds", "At most"]
    print_table(header, [row for name in MODELS if (row := cells(name, figures))])
