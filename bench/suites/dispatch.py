"""The cost of a small call, of starting up, and of lookup in a large registry."""

from driver.measure import OPYARD, TENSORFLOW, TORCH, Figures, Job
from driver.report import Row, duration, megabytes, print_comparison, print_table, verdict

TIMES = [
    Row("add", "AddV2 on 4 floats", {TENSORFLOW: 50, TORCH: 4}),
    Row("add_on_device", "AddV2 with TFE_OpSetDevice"),
    Row("add_after_reset", "AddV2 through TFE_OpReset"),
    Row("identity", "Identity", {TENSORFLOW: 45}),
    Row("matmul", "MatMul 2x2 with transpose_a", {TENSORFLOW: 25}),
    Row("add_two_threads", "AddV2, each of two threads", {TENSORFLOW: 40}),
    Row("add_shared_inputs", "AddV2, two threads, same inputs", {TENSORFLOW: 25}),
    Row("user_kernel", "A user's pass-through kernel", {TENSORFLOW: 40}),
    Row("async_add", "Async AddV2, independent ops", {TENSORFLOW: 10}),
    Row("async_chain", "Async AddV2, a chain", {TENSORFLOW: 10}),
    Row("variable_update", "AssignAdd or AssignSub, 4 floats", {TENSORFLOW: 15}),
    Row("add_threaded", "AddV2, in a process with threads", {TENSORFLOW: 40}),
    Row("identity_threaded", "Identity, likewise", {TENSORFLOW: 40}),
    Row("user_kernel_threaded", "A user's kernel, likewise", {TENSORFLOW: 40}),
    Row("variable_update_threaded", "A variable update, likewise", {TENSORFLOW: 15}),
    Row("check_hit", "Placement check, a hit", {TENSORFLOW: 15}),
    Row("check_miss", "Placement check, a miss", {TENSORFLOW: 100}),
    Row("startup", "Process start to first result", {TENSORFLOW: 20}),
]
PEAK_MEMORY = Row("peak_memory", "Peak memory of that process", {TENSORFLOW: 10}, megabytes)
TORCH_CASES = ["add", "identity", "matmul", "add_two_threads", "add_shared_inputs", "startup"]

KERNEL_COUNTS = [100, 1_000, 10_000, 100_000]
LOOKUPS = {
    "check_hot": "Check, one op",
    "check_random": "Check, random ops",
    "execute_hot": "Execute, one op",
    "execute_random": "Execute, random ops",
}
LOOKUP_CASES = [f"{lookup}/{count}" for count in KERNEL_COUNTS for lookup in LOOKUPS]

# What caches explain. One op's data stays in them, so only noise is allowed for. A random op's
# does not: its bucket, chain, name, definition, attribute, kernel and constraint may each miss.
# Executing random ops has no goal, because it also overflows the plan cache, which is bounded.
HOT_GROWTH_LIMIT = 1.2
RANDOM_MISS_LIMIT = 10

JOBS = [
    Job(OPYARD, "bench_dispatch", [row.name for row in TIMES]),
    Job(TENSORFLOW, "bench_dispatch", [row.name for row in TIMES]),
    Job(TORCH, "bench_dispatch_torch", TORCH_CASES),
    Job(OPYARD, "bench_lookup", [*LOOKUP_CASES, "cache_miss"], time_share=0.4),
]


def growth_cells(
    lookup: str, first: float | None, last: float | None, miss: float | None
) -> list[str]:
    if first and last and lookup.endswith("_hot"):
        growth = last / first
        return [f"{growth:.2f}x", verdict(f"{HOT_GROWTH_LIMIT}x", growth <= HOT_GROWTH_LIMIT)]
    if first and last and miss:
        misses = (last - first) / miss
        goal = verdict(f"{RANDOM_MISS_LIMIT} misses", misses <= RANDOM_MISS_LIMIT)
        return [f"{misses:.1f} cache misses", goal if lookup == "check_random" else ""]
    return ["", ""]


def report_lookup(figures: Figures) -> None:
    miss = figures.best(OPYARD, "cache_miss")
    rows = []
    for lookup, title in LOOKUPS.items():
        times = [figures.best(OPYARD, f"{lookup}/{count}") for count in KERNEL_COUNTS]
        if any(times):
            cells = [duration(time) if time else "" for time in times]
            rows.append(
                [title, f"{lookup}/N", *cells, *growth_cells(lookup, times[0], times[-1], miss)]
            )
    counts = [f"N = {count:,}" for count in KERNEL_COUNTS]
    print_table(["opyard with N kernels", "Case", *counts, "Growth", "At most"], rows)
    if miss:
        print(f"\nA cache miss (a dependent read at random in 128 MiB) takes {duration(miss)}.")


def report(figures: Figures) -> None:
    print_comparison([*TIMES, PEAK_MEMORY], figures)
    report_lookup(figures)
