"""Runs ONNX's own backend tests, from the onnx package, through `irc run`.

A test that fails must be in known_failures.txt, and one that is listed there must fail. Starting
irc takes most of the time, so --in-process calls the Python package instead.
"""

import argparse
import fnmatch
import functools
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
KNOWN_FAILURES = Path(__file__).with_name("known_failures.txt")
MESSAGES = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
}
# The tolerances of ONNX's own runner.
RELATIVE, ABSOLUTE = 1e-3, 1e-7


@dataclass
class Outcome:
    name: str
    is_plain: bool
    has_code: bool
    fault: str


def read_value(path, port):
    message, convert = MESSAGES[port.type.WhichOneof("value")]
    return convert(message.FromString(path.read_bytes()))


def flattened(value):
    if isinstance(value, (list, tuple)):
        return [array for item in value for array in flattened(item)]
    return [] if value is None else [value]


def is_plain(value):
    return value.dtype.isbuiltin == 1 and value.dtype != object


def embed(graph, port, value):
    """Turns an input into a constant. The command line has no other way to give a sequence."""
    arrays = flattened(value)
    names = [f"{port.name}/{index}" for index in range(len(arrays))]
    graph.initializer.extend(map(numpy_helper.from_array, arrays, names))
    op = "SequenceConstruct" if isinstance(value, list) else "Optional"
    graph.node.insert(0, helper.make_node(op, names, [port.name]))
    graph.input.remove(port)


def compare(actual, expected):
    if actual.shape != expected.shape:
        return f"shape {actual.shape}, expected {expected.shape}"
    if not is_plain(expected):
        # NumPy cannot compare these, and a .npy file holds them in a wider type.
        wide = (
            np.float32 if not is_plain(actual) and actual.dtype == expected.dtype else actual.dtype
        )
        actual, expected = actual.astype(wide), expected.astype(wide)
    if actual.dtype != expected.dtype:
        return f"dtype {actual.dtype}, expected {expected.dtype}"
    if expected.dtype.kind == "f":
        wrong = ~np.isclose(actual, expected, RELATIVE, ABSOLUTE, equal_nan=True)
    else:
        wrong = actual != expected
    if not wrong.any():
        return ""
    return f"{wrong.sum()} of {wrong.size} differ: {actual[wrong][:4]}, not {expected[wrong][:4]}"


class Failure(Exception):
    pass


def run_irc(options, model, files):
    """The outputs, and whether code was generated. `files` has a path for each input."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        onnx.save(model, scratch / "model.onnx")
        command = [options.irc, "run", scratch / "model.onnx", "--output-dir", scratch / "out"]
        command += ["--threads", "1", *(["--interpret"] if options.interpret else [])]
        for port, path in files.items():
            command += ["--input", f"{port}={path}"]
        environment = os.environ | {"IRJIT_CACHE_DIR": str(scratch / "cache")}
        try:
            process = subprocess.run(
                command, capture_output=True, text=True, timeout=120, env=environment
            )
        except subprocess.TimeoutExpired as timeout:
            raise Failure("timed out") from timeout
        if process.returncode:
            raise Failure(f"status {process.returncode}: {process.stderr.strip()}")
        count = len(list(scratch.glob("out/*.npy")))
        outputs = [np.load(scratch / "out" / f"output_{index}.npy") for index in range(count)]
        return outputs, any(file.is_file() for file in scratch.glob("cache/**/*"))


@functools.cache
def shared_engine(interpret):
    import irjit

    return irjit.Engine(threads=1, interpret=interpret, cache_folder="")


def run_in_process(options, model, files):
    import irjit

    engine = shared_engine(options.interpret)
    before = engine.statistics.compilations
    try:
        function = engine.parse(model.SerializeToString(), "model.onnx")
        inputs = {
            port: numpy_helper.to_array(onnx.load_tensor(path)) for port, path in files.items()
        }
        outputs = flattened(function(**inputs))
    except irjit.Error as error:
        raise Failure(str(error)) from error
    return outputs, engine.statistics.compilations > before


def find_fault(outputs, expected):
    if len(outputs) != len(expected):
        return f"expected {len(expected)} outputs"
    for index, pair in enumerate(zip(outputs, expected)):
        if fault := compare(*pair):
            return f"output {index}: {fault}"
    return ""


def check(options, folder):
    model, data = onnx.load(folder / "model.onnx"), folder / "test_data_set_0"
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    ports = [port for port in graph.input if port.name not in weights]
    inputs = [read_value(data / f"input_{i}.pb", port) for i, port in enumerate(ports)]
    expected = [read_value(data / f"output_{i}.pb", port) for i, port in enumerate(graph.output)]
    files = {}
    for index, (port, value) in enumerate(zip(ports, inputs)):
        if not port.type.HasField("tensor_type") or (options.constants and index > 0):
            embed(graph, port, value)
        else:
            files[port.name] = data / f"input_{index}.pb"
    try:
        outputs, has_code = (run_in_process if options.in_process else run_irc)(
            options, model, files
        )
        fault = find_fault(outputs, flattened(expected))
    except Failure as failure:
        fault, has_code = str(failure), False
    are_tensors = all(port.type.HasField("tensor_type") for port in [*ports, *graph.output])
    name = folder.name.removeprefix("test_")
    return Outcome(name, are_tensors and all(map(is_plain, inputs + expected)), has_code, fault)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("irc", type=Path)
    add("patterns", nargs="*", default=["*"], help="names of tests, such as 'resize_*'")
    add("--suite", default="node", choices=["node", "simple"])
    add("--interpret", action="store_true")
    add("--in-process", action="store_true")
    add("--constants", action="store_true", help="make weights of all inputs but the first")
    add("--every", type=int, default=1, metavar="N", help="run only every Nth test")
    add("--jobs", type=int, default=os.cpu_count())
    return parser.parse_intermixed_args()


def main():
    options = parse_options()
    folders = [
        folder
        for folder in sorted((DATA / options.suite).iterdir())
        if any(fnmatch.fnmatch(folder.name, f"test_{pattern}") for pattern in options.patterns)
    ]
    lines = KNOWN_FAILURES.read_text().splitlines()
    known = {line for line in lines if line and not line.startswith("#")}
    outcomes = []
    with ThreadPoolExecutor(1 if options.in_process else options.jobs) as pool:
        for outcome in pool.map(lambda folder: check(options, folder), folders[:: options.every]):
            outcomes.append(outcome)
            if not (outcome.fault or outcome.has_code or options.interpret):
                print(f"{outcome.name}: passes, but was interpreted", flush=True)
            if bool(outcome.fault) != (outcome.name in known):
                verdict = outcome.fault or f"passes, so remove it from {KNOWN_FAILURES.name}"
                print(f"{outcome.name}: {verdict}", flush=True)
    for title, group in [("plain", [o for o in outcomes if o.is_plain]), ("all", outcomes)]:
        passed = [outcome for outcome in group if not outcome.fault]
        native = sum(outcome.has_code for outcome in passed)
        print(f"{title}: {len(passed)} of {len(group)} pass, {native} of them as native code")
    as_listed = all(bool(outcome.fault) == (outcome.name in known) for outcome in outcomes)
    return 0 if outcomes and as_listed else 1


if __name__ == "__main__":
    sys.exit(main())
