"""The command line of bench/run."""

import argparse
import dataclasses
import fnmatch
import importlib
import pkgutil
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import suites
from driver.measure import LIBRARIES, OPYARD, ROOT, Bench, BenchError, Job
from driver.report import machine

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]

DESCRIPTION = """\
Builds the benchmarks, runs one binary on opyard and on libtensorflow, and other programs on the
other peers, in turns, and prints times, ratios and goals. scripts/reference installs the peers."""

EXAMPLES = """\
examples:
  bench/run
  bench/run dispatch --only opyard
  bench/run cpu --case '*softmax*'
  bench/run --case add --under 'perf record -g'"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=DESCRIPTION,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all)")
    add("--only", action="append", choices=LIBRARIES, help="run only this library (repeatable)")
    add("--case", action="append", help="run only this case; * matches anything (repeatable)")
    add("--rounds", type=int, help="turns that each library gets (default: 7)")
    add("--seconds", type=float, help="time for each case in each round (default: 0.1)")
    add(
        "--under",
        type=shlex.split,
        default=[],
        metavar="COMMAND",
        help="run under a profiler; the defaults become --only opyard --rounds 1 --seconds 10",
    )
    add("--build-dir", type=Path, default=ROOT / "build/release", help="(default: build/release)")
    if parser.parse_args().under:
        parser.set_defaults(rounds=1, seconds=10)
    else:
        parser.set_defaults(rounds=7, seconds=0.1)
    options = parser.parse_args()
    options.only = options.only or ([OPYARD] if options.under else LIBRARIES)
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite {', '.join(sorted(unknown))}; there is {', '.join(SUITES)}")
    if not (options.rounds > 0 and options.seconds > 0):
        parser.error("--rounds and --seconds must be above zero")
    return options


def select(jobs: Sequence[Job], libraries: Sequence[str], cases: Sequence[str] | None) -> list[Job]:
    jobs = [job for job in jobs if job.library in libraries]
    if not cases:
        return jobs
    known = dict.fromkeys(case for job in jobs for case in job.cases)
    if unknown := [case for case in cases if not fnmatch.filter(known, case)]:
        raise BenchError(f"no case {', '.join(unknown)}; the cases are {', '.join(known)}")
    wanted = {case for pattern in cases for case in fnmatch.filter(known, pattern)}
    return [
        dataclasses.replace(job, cases=chosen, time_share=1)
        for job in jobs
        if (chosen := [case for case in job.cases if case in wanted])
    ]


def main() -> None:
    options = parse_arguments()
    modules = [importlib.import_module(f"suites.{name}") for name in options.suites or SUITES]
    try:
        jobs = select([job for suite in modules for job in suite.JOBS], options.only, options.case)
        bench = Bench(options.build_dir.resolve(), jobs)
        figures = bench.measure(options.rounds, options.seconds, options.under)
    except (BenchError, OSError) as error:
        sys.exit(f"bench/run: {error}")
    print(f"\n{machine()}. Rounds: {options.rounds}.")
    print("Each figure is the best round's; (+N%) is how far the median round was above it.")
    for suite in modules:
        suite.report(figures)
