"""The SavedModels of the suite `models` on batch sizes and sequence lengths that keep changing."""

import statistics

from driver.measure import OPYARD, Figures, Job
from driver.report import megabytes, print_table, verdict
from suites.models import MODEL_TITLES, MODELS

FIRST_RUN_LIMIT = 3
GROWTH_LIMIT = 1.1

JOBS = [Job(OPYARD, "bench_shapes", [f"{name}/shapes"]) for name in MODELS]


def cells(name: str, figures: Figures) -> list[str] | None:
    parts = ("median", "worst", "early", "late")
    rounds = [figures.rounds.get((OPYARD, f"{name}/shapes/{part}"), []) for part in parts]
    if not all(rounds):
        return None
    median, worst, early, late = map(statistics.median, rounds)
    return [
        MODEL_TITLES[name],
        f"{median:.2f}",
        f"{worst:.2f}",
        verdict(f"{FIRST_RUN_LIMIT}", worst <= FIRST_RUN_LIMIT),
        megabytes(early),
        megabytes(late),
        verdict(f"{GROWTH_LIMIT}x", late <= GROWTH_LIMIT * early),
    ]


def report(figures: Figures) -> None:
    times = ["First run over warm: median", "Worst", "At most"]
    memory = ["Memory after the largest shape", "After 40 others", "At most"]
    rows = [row for name in MODELS if (row := cells(name, figures))]
    print_table(["On opyard", *times, *memory], rows)
