"""Holds the operator library against PyTorch's OpInfo samples: values, gradients and errors.

A sample matches, is refused with a message, or is wrong. An operator that is refused by name is not
one of ours, and is not counted. The check fails on any wrong value, or if under 98% match. Core
ATen's overloads and the lines of expressions.txt must all match.
"""

import argparse
import importlib
import multiprocessing
import os
import pickle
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
# Samples whose answer from PyTorch 2.10 is itself wrong.
PEER_FAULTS = re.compile(
    r"as_strided_scatter gradient"  # fails PyTorch's own gradcheck
    r"|embedding_bag gradient.*scale_grad_by_freq=True"  # disagrees with its embedding
    r"|special.bessel_[jy][01](.default)? value float64",  # has only seven digits above 5
    re.DOTALL,
)
SECONDS_FOR_A_SAMPLE = 60
# They are imported late, since a run from a cache needs no PyTorch.
SUITES = {
    "plain": ("samples", "plain_records"),
    "edges": ("samples", "edge_records"),
    "dispatched": ("dispatched", "records"),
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
    dtype = record["inputs"][0].dtype if record["inputs"] else ""
    if PEER_FAULTS.search(f"{record['op']} {record['kind']} {dtype} {record['text']}"):
        return "left out", ""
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


def verdicts(records, options):
    """From a child process, which is replaced if a sample ends it."""

    def work(start, pipe):
        engine = Engine(options.library, options.interpret, options.symbolic)
        for record in records[start:]:
            pipe.send(judge(engine, record))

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
        records += getattr(importlib.import_module(module), function)(options.most, options.seed)
    if options.cache:
        options.cache.write_bytes(pickle.dumps(records))
    return records


def report(name, faults, shown):
    for (kind, verdict), found in faults.items():
        for record, message in found[:shown]:
            call = re.search(r"(r = |return )(.*)", record["text"])[2]
            types = " ".join(f"{x.dtype}{list(x.shape)}" for x in record["inputs"][:4])
            print(f"{name} {kind} {verdict} x{len(found)}: {call[:160]} | {types}")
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
    options = parser.parse_args()
    os.environ["IRJIT_CACHE_DIR"] = ""
    records = [r for r in load(options) if re.search(options.only, f"{r['op']} {r['kind']}")]
    records = records[:: options.every]
    by_operator = defaultdict(list)
    for record, (verdict, message) in zip(records, verdicts(records, options)):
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
            if verdict not in ("matched", "rightly refused", "left out"):
                faults[record["kind"], verdict].append((record, message))
        report(name, faults, options.shown)
    print("absent:", *absent)
    counted = totals["matched"] + totals["refused"] + totals["wrong"]
    print(f"{len(by_operator) - len(absent)} of {len(by_operator)} operators; {dict(totals)}")
    return totals["wrong"] > 0 or not counted or totals["matched"] < 0.98 * counted


if __name__ == "__main__":
    sys.exit(main())
