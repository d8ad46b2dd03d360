"""Outside the checkout, programs build by FetchContent."""

import json
import os
import re
import unittest

from support import ROOT, run
from test_layering import LAYERS
from test_packages import LLVM_FLAGS, Outside

LIBRARY = {"CMakeLists.txt", "LICENSE", "cmake", "include", "targets", *LAYERS}


class Fetched(Outside):
    """Compiles the library twice more, so it tests OPYARD_OPS too."""

    def setUp(self):
        super().setUp()
        # The files as they are now, committed or not.
        repository = self.scratch / "opyard.git"
        run("git", "init", "--bare", "--initial-branch=main", repository)
        git = ["git", "-C", ROOT, f"--git-dir={repository}", "--work-tree=."]
        run(*git, "add", "--", *LIBRARY)
        author = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
        run(*git, *author, "commit", "--no-verify", "--message=Test")
        self.options = [f"-DOPYARD_URL={repository.as_uri()}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]

    def optimization_levels(self):
        """The -O flags that count for a file of the host, a kernel, the hot path and a cold one."""
        entries = json.loads((self.build / "compile_commands.json").read_text())
        files = ["project/main.c", "ops/array/pad.c", "eager/execute.c", "registry/audit.c"]
        commands = [next(e["command"] for e in entries if e["file"].endswith(f)) for f in files]
        return [["", *re.findall(r" (-O\w*)", command)][-1] for command in commands]

    def test_the_hosts_choice_of_optimization_counts(self):
        for build_type, flags, levels in [
            ("", "", ["", "-O3", "-O2", "-Os"]),
            ("", "-g -O1", ["-O1"] * 4),
            ("Debug", "", [""] * 4),
            ("MinSizeRel", "", ["-Os"] * 4),
            ("Release", "", ["-O3", "-O3", "-O2", "-Os"]),
        ]:
            with self.subTest(build_type=build_type, flags=flags):
                choice = [f"-DCMAKE_BUILD_TYPE={build_type}", f"-DCMAKE_C_FLAGS={flags}"]
                self.run_cmake("-S", self.project, "-B", self.build, *self.options, *choice)
                self.assertEqual(self.optimization_levels(), levels)
                cache = (self.build / "CMakeCache.txt").read_text()
                self.assertIn(f"\nCMAKE_BUILD_TYPE:STRING={build_type}\n", cache)
                self.assertIn(f"\nCMAKE_C_FLAGS:STRING={flags}\n", cache)

    def test_a_debug_build(self):
        self.check_cmake(*self.options, "-DCMAKE_BUILD_TYPE=Debug", "-DOPYARD_CUDA_KERNELS=OFF")

    def test_with_the_kernels_of_a_few_ops_and_no_build_type(self):
        # Clang's linker cannot drop unused code from the archive, which is left to the program's.
        by_program = os.environ["CC_ID"] != "GNU"
        self.check_cmake(
            *(["-DCMAKE_EXE_LINKER_FLAGS=-Wl,--gc-sections"] if by_program else []),
            *self.options,
            "-DOPYARD_OPS=AddV2,MatMul,Mul,Relu",
        )

        for linked in (
            self.build / "on_static",
            self.build / "_deps/opyard-build/lib/libopyard.so",
        ):
            symbols = run("nm", linked)
            self.assertRegex(symbols, r"\bRelu_float\b")
            self.assertNotRegex(symbols, r"\bcpu_(scatter|(image|math|signal)_engines)\b")
            self.assertNotRegex(symbols, r"\b(Relu6_float|Sub_float|cpu_reduce|target_cpu_start)\b")
        if LLVM_FLAGS:
            model = self.project / "model.pbtxt"
            model.write_text(model.read_text().replace("AddV2", "Sub"))
            with self.assertRaisesRegex(AssertionError, "Sub has no kernel"):
                run(self.build / "compiler/llvm_compare", model)


if __name__ == "__main__":
    unittest.main()
