"""A call through a plan, as a multiple of a bare call through a function pointer."""

from driver.measure import OPYARD, TORCH, TVM_FFI, Figures, Job
from driver.report import duration, print_table, verdict

POINTER = (OPYARD, "plan_pointer")
TVM_CALL = (TVM_FFI, "plan_tvm_ffi")
EAGER = (OPYARD, "add")

CALLS = [
    (*POINTER, "A function pointer"),
    (OPYARD, "plan_pointer_flushing", "... between two switches of the float mode"),
    (OPYARD, "plan_fixed", "A plan of AddV2 with fixed shapes"),
    (OPYARD, "plan_kept_mode", "... in the caller's float mode"),
    (OPYARD, "plan_own_kernel", "... and with a user's direct call"),
    (OPYARD, "plan_own_dims", "... or with dimensions in the caller's own arrays"),
    (*TVM_CALL, "TVMFFIFunctionCall"),
    (OPYARD, "plan_open_shapes", "A plan of AddV2 with open shapes"),
    (*EAGER, "The whole eager call"),
    (TORCH, "plan_torch", "libtorch's at::add_out"),
    (OPYARD, "plan_step_add", "Each AddV2 in a function's plan"),
    (OPYARD, "plan_step_neg", "Each Neg"),
    (OPYARD, "plan_step_matmul", "Each MatMul of 2x2"),
]

# By case: at most so many times another, and what to call that.
GOALS = {
    "plan_fixed": (4, POINTER, "a pointer"),
    "plan_kept_mode": (1, TVM_CALL, "TVM-FFI"),
    "plan_own_kernel": (1, TVM_CALL, "TVM-FFI"),
    "plan_open_shapes": (0.6, EAGER, "eager"),
    "plan_step_add": (5, POINTER, "a pointer"),
    "plan_step_neg": (5, POINTER, "a pointer"),
    "plan_step_matmul": (5, POINTER, "a pointer"),
}

OWN_CASES = [case for by, case, _ in CALLS if by == OPYARD and (by, case) != EAGER]

JOBS = [
    Job(OPYARD, "bench_plan", OWN_CASES, uses_c_api=False),
    Job(OPYARD, "bench_dispatch", [EAGER[1]]),
    Job(TVM_FFI, "bench_plan_tvm_ffi", ["plan_tvm_ffi"], uses_c_api=False),
    Job(TORCH, "bench_dispatch_torch", ["plan_torch"]),
]


def goal_cell(figures: Figures, case: str, time: float) -> str:
    if case not in GOALS:
        return ""
    most, other, name = GOALS[case]
    base = figures.best(*other)
    return verdict(f"{time / base:.2f}x {name}, of {most}x", time <= most * base) if base else ""


def report(figures: Figures) -> None:
    bare = figures.best(*POINTER)
    rows = []
    for library, case, title in CALLS:
        if time := figures.best(library, case):
            ratio = f"{time / bare:.1f}x" if bare else ""
            rows.append([title, case, duration(time), ratio, goal_cell(figures, case, time)])
    print_table(["On 4 floats", "Case", "Time", "Ratio", "Goal"], rows)
