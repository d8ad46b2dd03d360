"""Outside the checkout, programs build by FetchContent."""

import os
import unittest

from support import ROOT, run
from test_layering import LAYERS
from test_packages import LLVM_FLAGS, Outside

LIBRARY = {"CMakeLists.txt", "LICENSE", "cmake", "include", "targets", *LAYERS}


class Fetched(Outside):
    """Compiles the library once more, so it tests OPYARD_OPS too."""

    def test_with_the_kernels_of_a_few_ops(self):
        # The files as they are now, committed or not.
        repository = self.scratch / "opyard.git"
        run("git", "init", "--bare", "--initial-branch=main", repository)
        git = ["git", "-C", ROOT, f"--git-dir={repository}", "--work-tree=."]
        run(*git, "add", "--", *LIBRARY)
        author = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
        run(*git, *author, "commit", "--no-verify", "--message=Test")
        # Clang's linker cannot drop unused code from the archive, which is left to the program's.
        by_program = os.environ["CC_ID"] != "GNU"
        self.check_cmake(
            *(["-DCMAKE_EXE_LINKER_FLAGS=-Wl,--gc-sections"] if by_program else []),
            f"-DOPYARD_URL={repository.as_uri()}",
            "-DCMAKE_C_FLAGS=-O1",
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
            with self.assertRaisesRegex(AssertionError, "Sub has no kernel"):
                run(self.build / "compiler/expression_compiler", "x - x", "x=2x2")


if __name__ == "__main__":
    unittest.main()
