"""Runs any compiled model: writes a C host from its header, and links by `cc host.c net.o -lm`."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from toolchains import TOOLCHAINS, Toolchain

Array = NDArray[Any]

DTYPES = {"bool": "bool", "bf16": "uint16", "c64": "complex64", "c128": "complex128"} | {
    f"{kind[0]}{bits}": f"{kind}{bits}"
    for kind in ("float", "int", "uint")
    for bits in (8, 16, 32, 64)
}
DTYPE_NAMES = {numpy_name: name for name, numpy_name in DTYPES.items()}

PRELUDE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include "net.h"

/* Windows has no aligned_alloc. */
static void *dirty_in(void **block, size_t bytes) {
    if (!(*block = malloc(bytes + 64)))
        exit(2);
    return memset((char *)*block + (0 - (uintptr_t)*block) % 64, 0xff, bytes);
}

static void *dirty(size_t bytes) {
    void *block;
    return dirty_in(&block, bytes);
}

void *allocate(void *allocator, int64_t slot, size_t bytes) {
    void **slots = allocator;
    free(slots[slot]);
    return dirty_in(&slots[slot], bytes);
}

static void *load(const char *path, size_t bytes) {
    void *data = dirty(bytes);
    FILE *file = fopen(path, "rb");
    if (fread(data, 1, bytes, file) != bytes)
        exit(1);
    fclose(file);
    return data;
}

static size_t count(int rank, const int64_t *shape) {
    return rank ? shape[0] * count(rank - 1, shape + 1) : 1;
}

static void save(const char *path, const void *data, size_t size, int rank, const int64_t *shape) {
    FILE *file = fopen(path, "wb");
    fwrite(shape, sizeof *shape, 16, file);
    fwrite(data, size, count(rank, shape), file);
    fclose(file);
}

static double now(void) {
#if defined(__linux__) || defined(__wasi__)
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
#else
    return (double)clock() / CLOCKS_PER_SEC;
#endif
}
"""

# Prints the seconds of one call for each batch of calls, until argv[1] seconds have passed.
TIMING = r"""
    double end = now() + (argc > 1 ? atof(argv[1]) : 0);
    for (double calls = 1, start; (start = now()) < end;) {
        for (int i = 0; i < calls; i++)
            CALL;
        double taken = now() - start;
        if (taken < 2e-4)
            calls *= 2;
        else
            printf("%g\n", taken / calls);
    }
"""


class Failure(Exception):
    pass


def execute(command: list[Any], folder: Path) -> str:
    done = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
    )
    if done.returncode:
        said = (done.stderr or done.stdout).strip()
        raise Failure(f"{Path(command[0]).name} exits {done.returncode}: {said[:400]}")
    return done.stdout


def type_text(array: Array, symbols: dict[int, str] | None = None) -> str:
    """As --shape takes it. `symbols` names some axes."""
    sizes = [(symbols or {}).get(axis, str(size)) for axis, size in enumerate(array.shape)]
    return f"{DTYPE_NAMES[array.dtype.name]}[{','.join(sizes)}]"


def without_brackets(text: str) -> str:
    shorter = re.sub(r"\([^()]*\)", "", text)
    return text if shorter == text else without_brackets(shorter)


@dataclass
class Field:
    name: str
    original: str
    dtype: str
    sizes: list[str]


class CompiledModel:
    """net.o and net.h in a folder."""

    def __init__(self, folder: Path, toolchain: Toolchain = TOOLCHAINS["native"]) -> None:
        self.folder, self.toolchain = folder, toolchain
        self.header = (folder / "net.h").read_text()

    def fields(self, title: str) -> list[Field]:
        section = re.search(rf"^ \* {title}:\n((?: \*   .*\n)*)", self.header, re.M)
        pattern = r' \*   (\w+) +(\w+)\[(.*?)\][^"\n]*(?:"(.*)")?'
        return [
            Field(name, original or name, dtype, re.findall(r"[^, ][^,]*", without_brackets(sizes)))
            for name, dtype, sizes, original in re.findall(pattern, section[1] if section else "")
        ]

    def call(self, function: str, values: dict[str, str]) -> str:
        declaration = re.search(rf"^\w+ net_{function}\(([^)]*)\)", self.header, re.M)
        assert declaration
        arguments = []
        for stars, name in re.findall(r"[ (](\**)(\w+)(?:,|$)", declaration[1]):
            arguments.append(f"(void *)&{values[name]}" if stars == "**" else values[name])
        return f"net_{function}({', '.join(arguments)})"

    def size_values(self, inputs: dict[str, Any]) -> dict[str, str]:
        found = {
            symbol: str(size)
            for field in self.fields("Inputs")
            for symbol, size in zip(field.sizes, np.shape(inputs[field.original]))
        }
        rows = re.findall(r' \*   (\w+) +at least \d+(?:, named "(.*)")?', self.header)
        return {name: found[original or name] for name, original in rows}

    def host(self, inputs: dict[str, Any]) -> str:
        values = self.size_values(inputs)
        values |= {"workspace": "workspace", "seed": "0", "allocate": "allocate"}
        values |= {"allocator": "slots", "parallel_for": "0", "pool": "0", "thread_count": "1"}
        before, after = [], []
        for i, field in enumerate(self.fields("Inputs")):
            value = inputs[field.original]
            if isinstance(value, np.ndarray):
                value.tofile(self.folder / f"in{i}")
                before.append(f'void *in{i} = load("in{i}", {value.nbytes});')
                values[field.name] = f"in{i}"
            else:
                values[field.name] = value.hex() if isinstance(value, float) else str(int(value))
        before.append(f"void *workspace = dirty({self.call('workspace_size', values)});")
        if "net_state_size(" in self.header:
            values["state"] = "state"
            before.append(f"void *state = dirty({self.call('state_size', values)});")
            before.append(f"{self.call('state_reset', values)};")
        is_static = "int net_run(" in self.header
        exact = "result_shape" if "int net_result_shape(" in self.header else "output_shape"
        for i, field in enumerate(self.fields("Outputs")):
            values |= {field.name: f"out{i}", "output_index": str(i), "shape": f"shape{i}"}
            values.setdefault(f"{field.name}_shape", f"shape{i}")
            size, rank = np.dtype(DTYPES[field.dtype]).itemsize, len(field.sizes)
            before.append(f"int64_t shape{i}[16] = {{0}}; {self.call('output_shape', values)};")
            before.append(f"void *out{i} = 0;")
            if is_static or f"**{field.name}," not in self.header:
                before.append(f"out{i} = dirty({size} * count({rank}, shape{i}));")
            after.append(f"{self.call(exact, values)};")
            after.append(f'save("out{i}", out{i}, {size}, {rank}, shape{i});')
        return "\n".join(
            [
                PRELUDE,
                f"#define CALL {self.call('run' if is_static else 'run_dynamic', values)}",
                "void *slots[4096];\nint main(int argc, char **argv) {",
                *before,
                "int status = CALL;",
                "if (status) return fputs(net_error(status), stderr), 1;",
                *after,
                TIMING,
                "}",
            ]
        )

    def run(self, inputs: dict[str, Any]) -> list[Array]:
        (self.folder / "host.c").write_text(self.host(inputs))
        execute([*self.toolchain.compiler, "host.c", "net.o", "-lm", "-o", "a.out"], self.folder)
        execute([*self.toolchain.runner, "./a.out"], self.folder)
        outputs = []
        for i, field in enumerate(self.fields("Outputs")):
            path = self.folder / f"out{i}"
            shape = np.fromfile(path, np.int64, 16)[: len(field.sizes)]
            outputs.append(np.fromfile(path, DTYPES[field.dtype], offset=128).reshape(shape))
        return outputs

    def median_seconds(self, seconds: float, wrapper: list[str]) -> float:
        """Of a call with the inputs of the last run."""
        printed = execute([*wrapper, *self.toolchain.runner, "./a.out", str(seconds)], self.folder)
        return float(np.median([float(line) for line in printed.split()]))

    def imports(self) -> list[str]:
        return execute(["nm", "-uj", "net.o"], self.folder).split()

    def code_bytes(self) -> int:
        """All that is loaded, but the weights."""
        sections = re.findall(
            r"^(\.\S+) +(\d+)", execute(["size", "-A", "net.o"], self.folder), re.M
        )
        return sum(int(size) for name, size in sections if name != ".rodata.weights")
