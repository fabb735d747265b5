"""Checks that script cases give the same bits in a host that traps, flushes and rounds upwards as
in one that does not: in the JIT and as objects, on one thread and on two.

It imports from tests/ahead, which must be on PYTHONPATH.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from check_cases import compile_case, header_lines, to_numpy
from generic_host import CompiledModel, Failure, execute, type_text


class ThreadedModel(CompiledModel):
    def call(self, function, values):
        parallel = {"run": "run_parallel", "workspace_size": "parallel_workspace_size"}
        threads = {"parallel_for": "run_on_two_threads", "thread_count": "thread_count"}
        return super().call(parallel.get(function, function), values | threads)

    def host(self, inputs):
        prelude = Path(__file__).resolve().parent / "programs/upset_object.h"
        return f'#include "{prelude}"\n{super().host(inputs)}'

    def build(self, inputs):
        (self.folder / "host.c").write_text(self.host(inputs))
        execute([*self.toolchain.compiler, "host.c", "net.o", "-lm"], self.folder)

    def outcome(self, **variables):
        """The bytes of each output, and the message of a check that failed."""
        done = subprocess.run(
            ["./a.out"], cwd=self.folder, env=os.environ | variables, capture_output=True
        )
        if done.returncode not in (0, 1):
            raise Failure(f"the object's host exits {done.returncode} with {variables}")
        return [path.read_bytes() for path in sorted(self.folder.glob("out*"))], done.stderr


def read_inputs(case):
    torch.manual_seed(0)
    pairs = [line.split(" = ", 1) for line in header_lines(case, "input")]
    return {name: to_numpy(eval(text, {"torch": torch, "math": math})) for name, text in pairs}


def check_jit(case, inputs, gradients, options, folder):
    command = [options.upset_call.resolve(), case]
    for name, value in inputs.items():
        if isinstance(value, np.ndarray):
            np.save(folder / f"{name}.npy", value)
            command.append(f"{'leaf' if name in gradients else 'tensor'}:{name}.npy")
        else:
            command.append(f"{type(value).__name__}:{value + 0}")
    error = execute(command, folder).strip()
    if error and not header_lines(case, "error"):
        raise Failure(error)


def check_object(case, inputs, gradients, options, folder):
    """Returns whether the case can be compiled ahead."""
    command = [options.irc.resolve(), "compile", case, "--function=main", "-o", "net.o"]
    for name, value in inputs.items():
        kind = type_text(value) if isinstance(value, np.ndarray) else type(value).__name__
        command.append(f"--shape={name}={kind}")
    command += [f"--grad={','.join(gradients)}"] if gradients else []
    try:
        compile_case(command, inputs, folder)
    except Failure as failure:
        if str(failure).startswith("irc exits 1:") and "internal" not in str(failure):
            return False
        raise
    model = ThreadedModel(folder)
    model.build(inputs)
    expected = model.outcome()
    for threads in (1, 2):
        if model.outcome(THREADS=str(threads)) != expected:
            raise Failure(f"with {threads} threads, the object's results differ")
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("irc", type=Path)
    parser.add_argument("upset_call", type=Path)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth case")
    options = parser.parse_args()
    found = [case for path in options.paths for case in sorted(path.rglob("*.py")) or [path]]
    cases = [case.resolve() for case in found if "\ndef main(" in "\n" + case.read_text()]
    cases = [case for case in cases if "__main__" not in case.read_text()][:: options.every]
    failed = objects = 0
    for case in cases:
        inputs = read_inputs(case)
        gradients = re.findall(r"\w+", " ".join(header_lines(case, "grad")))
        with tempfile.TemporaryDirectory() as name:
            # The second and third calls find their code there, unless they generate other code.
            os.environ["IRJIT_CACHE_DIR"] = name
            try:
                check_jit(case, inputs, gradients, options, Path(name))
                if not header_lines(case, "error"):
                    objects += check_object(case, inputs, gradients, options, Path(name))
            except Failure as failure:
                print(f"{case.name}: {failure}", flush=True)
                failed += 1
    print(f"{len(cases) - failed} of {len(cases)} give the same bits, {objects} also as objects")
    return bool(failed or not objects)


if __name__ == "__main__":
    sys.exit(main())
