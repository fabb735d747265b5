"""Runs ONNX's own node tests, from the onnx package, through `irc run`.

A test passes, or is refused with an error that refusals.txt lists. A wrong value always fails.
Starting irc takes most of the time, so --in-process calls the Python package instead.
"""

import argparse
import fnmatch
import functools
import os
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.reference import ReferenceEvaluator

REFUSALS = Path(__file__).with_name("refusals.txt")
# These expect the draws of NumPy's generator, so only their types and shapes are fixed.
RANDOM = ["bernoulli*", "training_dropout", "training_dropout_default*", "training_dropout_mask"]


@dataclass
class Outcome:
    name: str
    has_code: bool = False
    refusal: str = ""
    fault: str = ""


class Refusal(Exception):
    pass


class Crash(Exception):
    pass


def matches(name, patterns):
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)


def read_refusals():
    """From the pattern of a test's name to what its error must say."""
    refusals = {}
    for paragraph in REFUSALS.read_text().split("\n\n")[1:]:
        reason, *patterns = paragraph.splitlines()
        refusals |= dict.fromkeys(patterns, reason.removeprefix("error: "))
    return refusals


def as_arrays(value):
    if isinstance(value, list):
        return [as_arrays(item) for item in value]
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return None if value is None else np.asarray(value)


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


def compare(actual, expected, case):
    if actual.shape != expected.shape:
        return f"shape {actual.shape}, expected {expected.shape}"
    # As in ONNX's own runner, bfloat16 may be off in its last two bits.
    relative = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
    if not is_plain(expected):
        # NumPy cannot compare these, and a .npy file holds them in a wider type.
        wide = (
            np.float32 if not is_plain(actual) and actual.dtype == expected.dtype else actual.dtype
        )
        actual, expected = actual.astype(wide), expected.astype(wide)
    if actual.dtype != expected.dtype:
        return f"dtype {actual.dtype}, expected {expected.dtype}"
    if matches(case.name.removeprefix("test_"), RANDOM):
        return ""
    if expected.dtype.kind == "f":
        wrong = ~np.isclose(actual, expected, relative, case.atol, equal_nan=True)
    else:
        wrong = actual != expected
    if not wrong.any():
        return ""
    return f"{wrong.sum()} of {wrong.size} differ: {actual[wrong][:4]}, not {expected[wrong][:4]}"


def run_irc(options, model, inputs):
    """The outputs, and whether code was generated."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        onnx.save(model, scratch / "model.onnx")
        command = [options.irc, "run", scratch / "model.onnx", "--output-dir", scratch / "out"]
        command += ["--threads", "1", *(["--interpret"] if options.interpret else [])]
        for index, (port, value) in enumerate(inputs.items()):
            onnx.save_tensor(numpy_helper.from_array(value), scratch / f"{index}.pb")
            command += ["--input", f"{port}={scratch}/{index}.pb"]
        environment = os.environ | {"IRJIT_CACHE_DIR": str(scratch / "cache")}
        try:
            process = subprocess.run(
                command, capture_output=True, text=True, timeout=120, env=environment
            )
        except subprocess.TimeoutExpired as timeout:
            raise Crash("timed out") from timeout
        if process.returncode == 1:
            raise Refusal(process.stderr.strip())
        if process.returncode:
            raise Crash(f"status {process.returncode}: {process.stderr.strip()}")
        count = len(list(scratch.glob("out/*.npy")))
        outputs = [np.load(scratch / "out" / f"output_{index}.npy") for index in range(count)]
        return outputs, any(file.is_file() for file in scratch.glob("cache/**/*"))


@functools.cache
def shared_engine(interpret):
    import irjit

    return irjit.Engine(threads=1, interpret=interpret, cache_folder="")


def run_in_process(options, model, inputs):
    import irjit

    engine = shared_engine(options.interpret)
    before = engine.statistics.compilations
    try:
        function = engine.parse(model.SerializeToString(), "model.onnx")
        outputs = flattened(function(**inputs))
    except irjit.Error as error:
        raise Refusal(str(error)) from error
    return outputs, engine.statistics.compilations > before


def find_fault(outputs, expected, case):
    if len(outputs) != len(expected):
        return f"expected {len(expected)} outputs"
    for index, pair in enumerate(zip(outputs, expected)):
        if fault := compare(*pair, case):
            return f"output {index}: {fault}"
    return ""


def recomputed(name, model, inputs):
    """Other expected values, for a test whose own differ from its graph's by rounding."""
    if matches(name, ["logsoftmax_small_*_expanded", "logsoftmax_small_*_expanded_ver18"]):
        # It expects the operator's tiny logarithms, but the expansion takes log(1 + tiny).
        return ReferenceEvaluator(model).run(None, inputs)
    if matches(name, ["dft_inverse", "dft_inverse_opset19"]):
        # It expects the noise of NumPy's f32 transform, 2e-7, where the answer is 0.
        precise = inputs | {"x": inputs["x"].astype(np.float64)}
        return [ReferenceEvaluator(model).run(None, precise)[0].astype(np.float32)]
    if name == "attention_4d_causal_fp16_expanded":
        # It expects a softmax that rounds to f16 at each step, to within less than two such steps.
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    return None


def check(options, case):
    model, name = case.model, case.name.removeprefix("test_")
    ((values, expected),) = case.data_sets
    ports = list(model.graph.input)
    inputs = {port.name: as_arrays(value) for port, value in zip(ports, values)}
    expected = recomputed(name, model, inputs) or expected
    for index, port in enumerate(ports):
        if not port.type.HasField("tensor_type") or (options.constants and index > 0):
            embed(model.graph, port, inputs.pop(port.name))
    run = run_in_process if options.in_process else run_irc
    try:
        outputs, has_code = run(options, model, inputs)
    except Refusal as refusal:
        return Outcome(name, refusal=str(refusal))
    except Crash as crash:
        return Outcome(name, fault=str(crash))
    fault = find_fault(outputs, flattened(as_arrays(list(expected))), case)
    return Outcome(name, has_code, fault=fault)


def objection(outcome, refusals):
    reasons = [reason for pattern, reason in refusals.items() if matches(outcome.name, [pattern])]
    if outcome.fault:
        return f"is wrong: {outcome.fault}"
    if outcome.refusal and not any(reason in outcome.refusal for reason in reasons):
        return f"is refused: {outcome.refusal}"
    if reasons and not outcome.refusal:
        return f"passes, so remove it from {REFUSALS.name}"
    return ""


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("irc", type=Path)
    add("patterns", nargs="*", default=["*"], help="names of tests, such as 'resize_*'")
    add("--interpret", action="store_true")
    add("--in-process", action="store_true")
    add("--constants", action="store_true", help="make weights of all inputs but the first")
    add("--every", type=int, default=1, metavar="N", help="run only every Nth test")
    add("--jobs", type=int, default=os.cpu_count())
    return parser.parse_intermixed_args()


def main():
    options = parse_options()
    # The package computes its tests on import, and some of them overflow on purpose.
    with warnings.catch_warnings(action="ignore"):
        cases = sorted(load_model_tests(kind="node"), key=lambda case: case.name)
    cases = [case for case in cases if matches(case.name.removeprefix("test_"), options.patterns)]
    onnxruntime.set_default_logger_severity(3)
    refusals = read_refusals()
    outcomes, objections = [], 0
    with ThreadPoolExecutor(1 if options.in_process else options.jobs) as pool:
        for outcome in pool.map(lambda case: check(options, case), cases[:: options.every]):
            outcomes.append(outcome)
            if text := objection(outcome, refusals):
                objections += 1
                print(f"{outcome.name}: {text}", flush=True)
            elif not (outcome.refusal or outcome.has_code or options.interpret):
                print(f"{outcome.name}: passes, but was interpreted", flush=True)
    refused = sum(bool(outcome.refusal) for outcome in outcomes)
    wrong = sum(bool(outcome.fault) for outcome in outcomes)
    native = sum(outcome.has_code and not outcome.fault for outcome in outcomes)
    passed = len(outcomes) - refused - wrong
    print(f"{passed} pass ({native} as native code), {refused} are refused, {wrong} are wrong")
    return 1 if objections or not outcomes else 0


if __name__ == "__main__":
    sys.exit(main())
