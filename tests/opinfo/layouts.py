"""Compares the strides of every operator's results, and what they alias, with eager PyTorch's.

These decide which tensors a later write changes. Each OpInfo sample runs with its tensors laid out
in several ways. Strides that irjit says it does not know are counted, and are no fault.
"""

import argparse
import collections
import itertools
import pickle
import random
import sys
import warnings
from pathlib import Path

import samples
import torch
from torch.testing._internal.opinfo.core import SampleInput

import irjit

MARK = 77
PROBE = f"""
def tensors_in(value):
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in tensors_in(item)]
    return [value] if torch.is_tensor(value) and value.numel() > 0 else []

def strides(result):
    return [[s for s, n in zip(r.stride(), r.shape) if n > 1] for r in tensors_in(result)]

def aliases(result, given):
    found = [[r is x for x in given] for r in tensors_in(result)]
    for r in tensors_in(result):
        r[(0,) * r.dim()] = {MARK}
    return found, [bool((x == {MARK}).any()) for x in given]
"""
PROBE_SCOPE = {}
exec(samples.IMPORTS + PROBE, PROBE_SCOPE)
LAYOUTS = {
    "contiguous": lambda rank: list(range(rank)),
    "reversed": lambda rank: list(range(rank))[::-1],
    "transposed": lambda rank: [*range(rank - 2), rank - 1, rank - 2],
    "heads": lambda rank: [0, 2, 1, *range(3, rank)] if rank > 2 else [0, 1],
    "channels last": lambda rank: [0, *range(2, rank), 1],
    "gaps": None,
}


def laid_out(name, tensor, layout):
    rank = tensor.dim()
    if layout == "gaps" and rank:
        return f"torch.stack([{name}, {name}], -1)[..., 0]"
    if rank < 2:
        return f"{name}.clone()"
    order = LAYOUTS[layout](rank)
    inverse = [order.index(axis) for axis in range(rank)]
    copy = f"{name}.permute({order}).clone(memory_format=torch.contiguous_format)"
    return f"{copy}.permute({inverse})"


def record(operator, call, tensors, layouts):
    names = [f"t{k}" for k in range(len(tensors))]
    lines = [f"{t} = {laid_out(t, x, how)}" for t, x, how in zip(names, tensors, layouts)]
    text = ""
    for function, probe in (
        ("layout", "strides(r)"),
        ("sharing", f"aliases(r, [{', '.join(names)}])"),
    ):
        body = "".join(f"    {line}\n" for line in [*lines, f"r = {call}", f"return {probe}"])
        text += f"def {function}({', '.join(names)}):\n{body}"
    scope = dict(PROBE_SCOPE)
    exec(text, scope)
    expected = {name: scope[name](*tensors) for name in ("layout", "sharing")}
    return {
        "op": operator,
        "call": call,
        "layouts": layouts,
        "text": samples.IMPORTS + PROBE + text,
        "inputs": tensors,
        "expected": expected,
    }


def image_samples(dtype):
    """Many operators have only small samples, but also take these."""
    x, y = [torch.rand(2, 3, 4, 4).mul(3).add(0.1).to(dtype) for _ in range(2)]
    return [SampleInput(x), SampleInput(x, y), SampleInput(x, 1), SampleInput([x, y], 1)]


def records(most, seed, is_brief):
    chooser = random.Random(seed)
    for op in samples.op_db:
        dtype = next((d for d in (torch.float32, torch.int64) if op.supports_dtype(d, "cpu")), None)
        if dtype is None or op.name.startswith(samples.NOT_OURS):
            continue
        torch.manual_seed(seed)
        drawn = list(itertools.islice(op.sample_inputs("cpu", dtype), 4 if is_brief else None))
        chooser.shuffle(drawn)
        # Only axes longer than 1 show an order.
        drawn.sort(key=lambda s: -min(sum(n > 1 for n in getattr(s.input, "shape", (2, 2))), 2))
        images = image_samples(dtype)
        for sample in drawn[:most] + ([chooser.choice(images)] if is_brief else images):
            try:
                calls, tensors = samples.spellings(op, sample, 0)
            except (samples.Inexpressible, IndexError):
                continue
            choices = [[layout] * len(tensors) for layout in LAYOUTS]
            if len(tensors) > 1:
                choices.append([chooser.choice(list(LAYOUTS)) for _ in tensors])
            if is_brief:
                choices = [chooser.choice(choices[1:])]
            for layouts in choices if tensors else choices[:1]:
                for call in calls:
                    try:
                        yield record(op.full_name, call, tensors, layouts)
                        break
                    except Exception:  # PyTorch does not take this spelling, or these tensors
                        continue


def verdict(module, name, record):
    try:
        got = module.function(name)(*record["inputs"])
    except irjit.Error as error:
        is_unknown = "strides" in str(error) or "share memory" in str(error)
        return "not known" if is_unknown else "refused"
    wanted = record["expected"][name]
    return "matched" if got == wanted else f"{name} is {got}, not {wanted}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most", type=int, default=1, help="samples of each operator")
    parser.add_argument("--brief", action="store_true", help="one layout for each sample")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="keeps PyTorch's answers")
    parser.add_argument("--only", nargs="*", default=[], help="operators")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.cache and options.cache.exists():
        cases = pickle.loads(options.cache.read_bytes())
    else:
        cases = list(records(options.most, options.seed, options.brief))
        if options.cache:
            options.cache.write_bytes(pickle.dumps(cases))
    engine = irjit.Engine(threads=1, interpret=True)
    counts, faults = collections.Counter(), {}
    for case in cases:
        if options.only and case["op"] not in options.only:
            continue
        module = engine.parse(case["text"], name="layout.py")
        for name in case["expected"]:
            said = verdict(module, name, case)
            is_fault = said.startswith(name)
            counts["wrong" if is_fault else said] += 1
            if is_fault:
                shapes = [list(x.shape) for x in case["inputs"]]
                faults.setdefault(
                    (case["op"], name), f"{case['call']} {shapes} {case['layouts']}: {said}"
                )
    for fault in faults.values():
        print(fault)
    print(dict(counts))
    return bool(faults or not counts["matched"])


if __name__ == "__main__":
    sys.exit(main())
