"""Builds the programs, and runs them in turns on each library."""

import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# The peers have the names that scripts/reference knows them by.
OPYARD, TENSORFLOW, TORCH, TVM_FFI = "opyard", "tensorflow", "torch", "tvm-ffi"
# bench/runtimes stands for the program of a job on one of these.
OPENVINO, ONNX_RUNTIME, LITERT = RUNTIMES = ("openvino", "onnxruntime", "litert")
LIBRARIES = (OPYARD, TENSORFLOW, TORCH, TVM_FFI, *RUNTIMES)

# Every library keeps its defaults, except that it stays on the CPU and logs only errors.
ENVIRONMENT = {"OPYARD_GPU": "auto", "CUDA_VISIBLE_DEVICES": "", "TF_CPP_MIN_LOG_LEVEL": "2"}

SKIPPED = 77


class BenchError(Exception):
    """A reason to stop, in words for the user."""


class SkippedError(BenchError):
    """A command said that this machine lacks what it needs."""


@dataclass(frozen=True)
class Job:
    """Cases that one process of a program times, on one library."""

    library: str
    program: str
    cases: Sequence[str]
    time_share: float = 1.0
    """Scales the time that each case gets."""
    uses_c_api: bool = True
    """If so, the program must show that it loaded the job's library."""
    runner: Sequence[str] = ()
    """A command that sets the program's scene. If it exits with SKIPPED, there are no figures."""


@dataclass
class Figures:
    """Every round's value of every figure, by library and name."""

    rounds: dict[tuple[str, str], list[float]] = field(default_factory=dict)

    def add(self, library: str, name: str, value: float) -> None:
        self.rounds.setdefault((library, name), []).append(value)

    def best(self, library: str, name: str) -> float | None:
        """Other work on the machine only ever adds time, so the best round repeats best."""
        return min(self.rounds.get((library, name), []), default=None)

    def spread(self, library: str, name: str) -> float:
        """How far the median round is above the best, as a share of the best."""
        values = self.rounds[library, name]
        return statistics.median(values) / min(values) - 1


def output_of(command: Sequence[str | Path], environment: dict[str, str] | None = None) -> str:
    """Returns the command's output, or shows it if the command fails."""
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.stderr.write(done.stdout)
        if done.returncode == SKIPPED:
            raise SkippedError(f"{command[0]} cannot run here")
        raise BenchError(f"{command[0]} failed with status {done.returncode}")
    return done.stdout


class Bench:
    """A release build with the programs and the libraries that some jobs need."""

    def __init__(self, build_dir: Path, jobs: Sequence[Job]) -> None:
        self.jobs = jobs
        self.program_dir = build_dir / "bench"
        self.library_dirs = {OPYARD: build_dir / "lib/opyard/compat"}
        sys.stderr.write(output_of([ROOT / "scripts/setup"]))
        for peer in sorted({job.library for job in jobs} - {OPYARD}):
            prefix = output_of([ROOT / "scripts/reference", peer]).removesuffix("\n")
            self.library_dirs[peer] = Path(prefix, "lib")
        print("Building...", file=sys.stderr)
        output_of(["cmake", "-S", ROOT, "--preset", "release", "-B", build_dir])
        programs = sorted({job.program for job in jobs if job.library not in RUNTIMES})
        output_of(["cmake", "--build", build_dir, "--target", "opyard", *programs])

    def measure(self, rounds: int, seconds: float, wrapper: Sequence[str]) -> Figures:
        """Runs every job once a round, so that a slow spell of the machine hits all alike."""
        figures = Figures()
        for number in range(1, rounds + 1):
            print(f"Round {number} of {rounds}...", file=sys.stderr)
            for job in self.jobs:
                for name, value in self._run(job, seconds, wrapper).items():
                    figures.add(job.library, name, float(value))
        return figures

    def _run(self, job: Job, seconds: float, wrapper: Sequence[str]) -> dict[str, str]:
        library_dir = self.library_dirs[job.library]
        if job.library in RUNTIMES:
            program = [str(library_dir.parent / "bin/python"), "-m", "runtimes", job.library]
            search_path = {"PYTHONPATH": str(ROOT / "bench")}
        else:
            program = [str(self.program_dir / job.program)]
            search_path = {"LD_LIBRARY_PATH": str(library_dir)}
        try:
            output = output_of(
                [*wrapper, *job.runner, *program, str(seconds * job.time_share), *job.cases],
                {**os.environ, **ENVIRONMENT, **search_path},
            )
        except SkippedError:
            return {}
        printed = dict(line.split("\t", 1) for line in output.splitlines() if "\t" in line)
        if job.library not in (TORCH, *RUNTIMES) and job.uses_c_api:
            loaded, wanted = Path(printed.pop("library")), library_dir / "libtensorflow.so.2"
            if not loaded.samefile(wanted):
                raise BenchError(f"{job.program} loaded {loaded} instead of {wanted}")
        return printed
