"""A chain of tiny ops, eagerly and as a function."""

from driver.measure import OPYARD, TENSORFLOW, Figures, Job
from driver.report import Row, duration, print_comparison, verdict

CHAIN_LENGTH = 1000


def per_op(nanoseconds: float) -> str:
    return duration(nanoseconds / CHAIN_LENGTH)


CHAINS = [
    Row("chain/eager", "Each of 1,000 AddV2s, eagerly", show=per_op),
    Row("chain/function", "Each of them, in one function", show=per_op),
    Row("chain/unfused", "Likewise, without the pass 'chain'", show=per_op),
    Row("chain/calls", "Each of them, as a function of its own", show=per_op),
]

JOBS = [
    Job(library, "bench_functions", [row.name for row in CHAINS])
    for library in (OPYARD, TENSORFLOW)
]


def report(figures: Figures) -> None:
    print_comparison(CHAINS, figures)
    eager, unfused = figures.best(OPYARD, "chain/eager"), figures.best(OPYARD, "chain/unfused")
    if eager and unfused:
        print(f"\n{verdict('An op costs less in a function than eagerly', unfused < eager)}.")
