"""What the project tests share. CMakeLists.txt gives them tools and paths in the environment."""

import os
import re
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = ROOT / "include"
PUBLIC_HEADERS = sorted(str(path.relative_to(INCLUDE)) for path in INCLUDE.rglob("*.h"))
# What consumer/own_kernels.c prints.
OWN_KERNELS_OUTPUT = """shapes: [2,2] [3]
call: 8 10 20 22
branch: 66 75 150 171
Sum has no kernel
function: 2 4 6 8 10 12
placed: sums
compiled: AddV2
plan: 2 4 6 8 10 12
"""


def run(*command, stdin="", **environment):
    """Returns the command's output, or fails the test with it."""
    done = subprocess.run(
        command,
        input=stdin,
        env={**os.environ, "LC_ALL": "C", **environment},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        shown = shlex.join(map(str, command))
        raise AssertionError(f"{shown} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def including(headers):
    return "".join(f"#include <{header}>\n" for header in headers)


def declarations():
    """Maps each function that the library has to define to its result and parameters, as C."""
    code = run(
        os.environ["CC"], "-E", "-P", f"-I{INCLUDE}", "-xc", "-", stdin=including(PUBLIC_HEADERS)
    )
    code = re.sub(r"__attribute__\(\(format\(.*?\)\)\)", "", code)
    braces = re.compile(r"\{[^{}]*\}")
    while braces.search(code):
        code = braces.sub(";", code)
    functions = {}
    for statement in code.split(";"):
        # The second parenthesis rules out the return type of a function pointer.
        found = re.search(r"\b((?:TF|TFE|opyard)_\w+)\s*\((?!\s*\*)(.*)\)", statement, re.DOTALL)
        if found and not re.search(r"\b(static|typedef)\b", statement):
            functions[found[1]] = (statement[: found.start()].strip(), found[2])
    del functions["TF_InitKernel"], functions["TF_InitGraph"]  # plug-ins define them
    return functions


def declared_functions():
    return set(declarations())
