"""Holds the operator library against PyTorch's OpInfo samples: values, gradients and errors.

A sample matches, is refused with a message, or is wrong. An operator that is refused by name is not
one of ours, and is not counted. The check fails on any other sample that does not match, unless
differences.txt lists it, and on a listed one that does.
"""

import argparse
import importlib
import multiprocessing
import os
import pickle
import platform
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from binding import Engine, Refusal

# By the width of the float. The absolute part is relative to the result's largest element, and
# twice the error that PyTorch's own float32 result has is added to it.
TOLERANCES = {2: (1e-2, 1e-2), 4: (1e-4, 1e-5), 8: (1e-9, 1e-11)}
ABSENT = re.compile(r"there is no operator|is not available in scripts|has no (attribute|method)")
# PyTorch's answers must not depend on whether the CPU has AVX-512.
PEER_SETTINGS = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}
SECONDS_FOR_A_SAMPLE = 60
# They are imported late, since a run from a cache needs no PyTorch.
SUITES = {
    "plain": ("samples", "plain_records"),
    "edges": ("samples", "edge_records"),
    "dispatched": ("dispatched", "records"),
    "derivatives": ("derivatives", "records"),
    "positional": ("positional", "records"),
    "expressions": ("expressions", "records"),
}


def difference(got, want, peer_error):
    """`peer_error` is None if only the type can be compared."""
    if got is None or want is None:
        return None if got is want else f"{got} is not {want}"
    got, want = np.asarray(got), np.asarray(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{got.dtype}{list(got.shape)} is not {want.dtype}{list(want.shape)}"
    if peer_error is None:
        return None
    wrong = got != want
    if want.dtype.kind == "f":
        relative, absolute = TOLERANCES[want.itemsize]
        scale = np.abs(want[np.isfinite(want)]).max(initial=1)
        wrong = ~np.isclose(got, want, relative, absolute * scale + 2 * peer_error, equal_nan=True)
    if wrong.any():
        return f"{wrong.sum()} of {wrong.size} differ, first {got[wrong][0]} for {want[wrong][0]}"
    return None


def judge(engine, record):
    is_promised = record["kind"] == "core" or record["op"].startswith("expressions")
    try:
        results = engine.run(record["text"], record["inputs"])
    except Refusal as refusal:
        message = str(refusal)
        if is_promised and record["kind"] != "error":
            return "wrong", message
        if ABSENT.search(message):
            return "absent", message
        if "internal" in message:
            return "wrong", message
        return "rightly refused" if record["kind"] == "error" else "refused", message
    if record["kind"] == "error":
        return "wrong" if is_promised else "accepted", "PyTorch refuses this"
    if len(results) != len(record["outputs"]):
        return "wrong", f"{len(results)} results for {len(record['outputs'])}"
    errors = record.get("errors", [None] * len(results))
    for number, (got, want, peer_error) in enumerate(zip(results, record["outputs"], errors)):
        if problem := difference(got, want, peer_error):
            return "wrong", f"result {number}: {problem}"
    return "matched", ""


def listed_differences():
    """The heading that each sample of differences.txt stands under."""
    headings = {}
    for line in Path(__file__).with_name("differences.txt").read_text().splitlines():
        if line.startswith("["):
            heading = line.strip("[]")
        elif line and not line.startswith("#"):
            suite, operator, kind, *numbers = line.split()
            headings |= {f"{suite} {operator} {kind} {number}": heading for number in numbers}
    return headings


def label(record):
    return f"{record['suite']} {record['op']} {record['kind']} {record.get('sample', '')}"


def judge_listed(engine, record, heading):
    verdict, message = judge(engine, record)
    if verdict == "matched":
        return "wrong", "this matches now, so take it out of differences.txt"
    if heading == "rounding":
        precise = importlib.import_module("samples").precise_outputs(
            record["text"], record["inputs"]
        )
        with np.errstate(over="ignore"):
            outputs = [x.astype(like.dtype) for x, like in zip(precise, record["outputs"])]
        verdict, message = judge(engine, record | {"outputs": outputs})
        return ("listed", "") if verdict == "matched" else ("wrong", f"in float64 too: {message}")
    is_as_listed = verdict == ("refused" if heading == "refused" else "wrong")
    return ("listed", "") if is_as_listed else ("wrong", message)


def verdicts(records, listed, options):
    """From a child process, which is replaced if a sample ends it."""

    def work(start, pipe):
        engine = Engine(options.library, options.interpret, options.symbolic)
        for record in records[start:]:
            heading = listed.get(label(record))
            pipe.send(judge_listed(engine, record, heading) if heading else judge(engine, record))

    done = 0
    while done < len(records):
        reader, writer = multiprocessing.Pipe(False)
        child = multiprocessing.get_context("fork").Process(target=work, args=(done, writer))
        child.start()
        writer.close()
        try:
            while done < len(records):
                if not reader.poll(SECONDS_FOR_A_SAMPLE):
                    raise EOFError
                yield reader.recv()
                done += 1
        except EOFError:
            yield "wrong", "crashed or hung"
            done += 1
        child.kill()
        child.join()


def load(options):
    if options.cache and options.cache.exists():
        return pickle.loads(options.cache.read_bytes())
    records = []
    for suite in options.suites:
        module, function = SUITES[suite]
        found = getattr(importlib.import_module(module), function)(options.most, options.seed)
        records += [record | {"suite": suite} for record in found]
    if options.cache:
        options.cache.write_bytes(pickle.dumps(records))
    return records


def report(faults, shown):
    for (_, verdict), found in faults.items():
        for record, message in found[:shown]:
            call = re.search(r"(r = |return )(.*)", record["text"])[2]
            types = " ".join(f"{x.dtype}{list(x.shape)}" for x in record["inputs"][:4])
            print(f"{label(record)} {verdict} x{len(found)}: {call[:160]} | {types}")
            print("    " + message.splitlines()[0][:300], flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the shared library")
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=["plain"])
    parser.add_argument("--interpret", action="store_true")
    parser.add_argument(
        "--symbolic", choices=["guarded", "ahead"], help="'ahead' also specializes without guards"
    )
    parser.add_argument("--most", type=int, default=0, help="dtypes an operator, samples a dtype")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="keeps the samples and PyTorch's answers")
    parser.add_argument("--only", default="", help="a pattern for 'operator kind'")
    parser.add_argument("--every", type=int, default=1, help="run each n-th sample")
    parser.add_argument("--shown", type=int, default=1, help="faults to show of each kind")
    parser.add_argument(
        "--all-listed", action="store_true", help="each listed sample of the suites must be drawn"
    )
    options = parser.parse_args()
    if platform.machine() == "x86_64":
        os.environ.update(PEER_SETTINGS)
    os.environ.update(IRJIT_CACHE_DIR="", TORCH_CPP_LOG_LEVEL="ERROR")
    records = [r for r in load(options) if re.search(options.only, f"{r['op']} {r['kind']}")]
    records = records[:: options.every]
    listed = listed_differences() if options.seed == 0 else {}
    by_operator = defaultdict(list)
    for record, (verdict, message) in zip(records, verdicts(records, listed, options)):
        by_operator[record["op"]].append((record, verdict, message))

    totals = Counter()
    absent = []
    for name, results in by_operator.items():
        if all(verdict == "absent" for _, verdict, _ in results):
            absent.append(name)
            continue
        faults = defaultdict(list)
        for record, verdict, message in results:
            is_error = record["kind"] == "error"
            if verdict == "absent":
                verdict = "rightly refused" if is_error else "refused"
            totals[verdict] += 1
            if verdict not in ("matched", "rightly refused", "listed"):
                faults[record["kind"], verdict].append((record, message))
        report(faults, options.shown)
    print("absent:", *absent)
    expected = {name for name in listed if options.all_listed and name.split()[0] in options.suites}
    missing = expected - {label(record) for record in records}
    for name in sorted(missing):
        print(f"{name} is listed, but there is no such sample")
    print(f"{len(by_operator) - len(absent)} of {len(by_operator)} operators; {dict(totals)}")
    return bool(totals["wrong"] or totals["refused"] or missing or not totals["matched"])


if __name__ == "__main__":
    sys.exit(main())
