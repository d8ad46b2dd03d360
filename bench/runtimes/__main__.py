"""Times another runtime on the models in OPYARD_BENCH_MODELS, as bench_models does opyard.

    python -m runtimes RUNTIME SECONDS NAME/startup NAME/1 NAME/16

Python's share is left out: the clock for the first result starts once the runtime is imported, and
the peak memory is what the process has gained since just before that. A model is converted in a
process of its own, once. One that cannot be converted or run has no figures.
"""

import importlib
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from runtimes.frozen import Frozen, Run

FOLDER = Path(os.environ["OPYARD_BENCH_MODELS"])
TOLERANCE = 1e-3  # of the largest output; the other runtimes approximate more than opyard may
BATCH_NS = 10e6


def memory_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text(encoding="utf-8"))
    return 1024 * int(found[1]) if found else 0


def check(run: Run, model: Frozen) -> None:
    for got, wanted in zip(run(), model.outputs.values(), strict=True):
        if not np.abs(got - wanted).max() <= TOLERANCE * np.abs(wanted).max():
            sys.exit(f"{model.path}: the output differs from TensorFlow's")


def median_ns(run: Run, seconds: float) -> float:
    """Of one call, in the median batch."""

    def timed(calls: int) -> float:
        start = time.perf_counter_ns()
        for _ in range(calls):
            run()
        return (time.perf_counter_ns() - start) / calls

    calls = 1 + int(BATCH_NS / min(timed(1), timed(1)))
    end = time.perf_counter() + seconds
    times = [timed(calls)]
    while time.perf_counter() < end:
        times.append(timed(calls))
    return statistics.median(times)


def converted(runtime: str, suffix: str, name: str, batch: int) -> Path | None:
    path = FOLDER / f"{name}.converted/{runtime}-{batch}{suffix}"
    log = path.with_suffix(".log")
    if not log.exists() or log.stat().st_mtime < (FOLDER / f"{name}.pb").stat().st_mtime:
        path.parent.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)
        arguments = [runtime, "--convert", f"{name}/{batch}", str(path)]
        command = [sys.executable, "-m", "runtimes", *arguments]
        log.write_bytes(subprocess.run(command, capture_output=True, check=False).stderr)
    if path.exists():
        return path
    print(f"{runtime} cannot convert {name}: see {log}", file=sys.stderr)
    return None


def main(runtime: str, seconds: str, *cases: str) -> None:
    before = memory_bytes("VmRSS")
    module = importlib.import_module(f"runtimes.{runtime}")
    for case in cases:
        name, size = case.split("/")
        batch = 1 if size == "startup" else int(size)
        model = Frozen.read(FOLDER, name, batch)
        if seconds == "--convert":
            module.convert(model, Path(cases[1]))
            return
        if not (path := converted(runtime, module.SUFFIX, name, batch)):
            continue
        start = time.perf_counter_ns()
        run = module.load(path, model)
        check(run, model)
        if size == "startup":
            print(f"{case}\t{time.perf_counter_ns() - start}")
            print(f"{name}/peak_memory\t{memory_bytes('VmHWM') - before}")
        else:
            print(f"{case}\t{median_ns(run, float(seconds))}")
        del run  # its idle threads would spin


main(*sys.argv[1:])
