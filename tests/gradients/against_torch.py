"""First and second derivatives through the tape, against eager PyTorch, in float64.

against_torch.py [--interpret] --random FIRST COUNT   generated programs, each at three sizes
against_torch.py [--interpret] CASE_OR_FOLDER...      the programs of tests/cases, for all inputs
"""

import argparse
import math
import random
import re
import sys
from pathlib import Path

import irjit
import torch

HEADER = """import torch
import torch.nn.functional as F
def main(a, b, w, k):
    c = a * 0.5
"""

# A, B and C are any of the [n, 3] tensors, and T is the one that is assigned.
STATEMENTS = """
T = torch.tanh(A * B + C)
T = torch.sin(A @ w) + B
T = A / (1 + B * B)
T, c = c, T
T = torch.where(A > B, A, C * 0.5)
T = (A - B.mean(0)).softmax(1) + C.amax(1, keepdim=True)
T = F.layer_norm(A, [3], w[0], w[1], 0.1)
T = A.cumsum(0).sin() * B.cos().cumprod(1)
T = A.flip(0) + B.roll(1, 1) * w[2]
T = torch.cat([A[1:], B[:1]]) - C[:, :1] * C[:, 2:]
T = torch.stack([A[:, 0] * B[:, 1], A[:, 2], B[:, 0].sin()], 1)
T = A[B[:, 0].argsort()] + B.sort(1)[0]
T = A + B[B > 0.1].sin().sum() * 0.2
T = A[(B[:, 1] > 0).long()].index_add(0, (C[:, 0] > 0).long(), B, alpha=0.3)
T = A * B.detach().sin()
T = F.conv1d(A.t()[None], w[:, :, None].expand(3, 3, 3), padding=1)[0].t().tanh()
T = F.conv2d(A[..., None, None] * w, B[:3, :, None, None] * w[:2]).tanh().amax((2, 3))
T = F.max_pool1d(A.t(), 3, 1, 1).t() + F.avg_pool1d(B, 3, 1, 1)
t = A.clone(); t[1:, ::2] = B[:-1, 1:].sin(); T = t
t = A.clone(); t.t()[1].add_(B[:, 0]); t[-1] *= 2; T = t
t = A.clone(); t[t < 0] = 0.25; T = t
t = A.clone(); t[I % t.size(0)] += B[(I + 1) % t.size(0)] * w[0]; T = t
T = A + B[I % 2].sin() * 0.3
with torch.no_grad(): T = A * 0.5
t = A.sin() + w[0]; T = torch.autograd.grad((t * t * B).sin().sum(), t, create_graph=True)[0].tanh()
""".strip().splitlines()


def generate_block(chance, depth, counter):
    lines = []
    for _ in range(chance.randint(1, 4 - depth)):
        kind = chance.random() if depth < 2 else 1
        inner = f"i{depth}"
        if kind < 0.2:
            lines.append(f"if {chance.choice('abc')}[0, {chance.randrange(3)}] > 0.1:")
            lines += indented(generate_block(chance, depth + 1, counter))
            if chance.random() < 0.5:
                lines += ["else:", *indented(generate_block(chance, depth + 1, counter))]
        elif kind < 0.45:
            lines.append(f"for {inner} in range({chance.choice(['int(k)', 'a.size(0)', '2'])}):")
            lines += indented(generate_block(chance, depth + 1, inner))
            if chance.random() < 0.4:
                leave = chance.choice(["break", "break", "return b, c"])
                lines += indented([f"if {chance.choice('abc')}[1, 1] > 0.3:", f"    {leave}"])
        else:
            names = {name: chance.choice("abc") for name in "ABCT"} | {"I": counter}
            statement = chance.choice(STATEMENTS)
            lines.append(re.sub(r"\b[ABCTI]\b", lambda found, to=names: to[found[0]], statement))
    return lines


def indented(lines):
    return [f"    {line}" for line in lines]


def random_program(number):
    lines = [*generate_block(random.Random(number), 0, "1"), "return a * b, c"]
    torch.manual_seed(number)
    inputs = [
        [torch.randn(n, 3), torch.randn(n, 3), torch.randn(3, 3) * 0.5, torch.tensor(trips)]
        for n, trips in [(4, 3), (5, 0), (6, 2)]
    ]
    return f"program {number}", HEADER + "\n".join(indented(lines)) + "\n", inputs


def case_program(path):
    text = path.read_text()
    torch.manual_seed(0)
    sources = re.findall(r"^# input \w+ = (.*)$", text, re.M)
    return path.name, text, [[eval(source, {"torch": torch, "math": math}) for source in sources]]


def tracked(value):
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in tracked(item)]
    return [value] if torch.is_tensor(value) and value.requires_grad else []


def derivatives(function, inputs):
    """Each order is the gradient of a sum over the one before, whose weights depend on no draw."""
    inputs = [
        x.to(torch.float64, copy=True).requires_grad_()
        if torch.is_tensor(x) and x.is_floating_point()
        else (x.clone() if torch.is_tensor(x) else x)
        for x in inputs
    ]
    leaves = tracked(inputs)
    values = function(*inputs)
    found = []
    for order in range(2):
        terms = [(x + torch.arange(x.numel()).view(x.shape)).sin().sum() for x in tracked(values)]
        values = [torch.zeros_like(x) for x in leaves]
        if terms:
            values = torch.autograd.grad(
                sum(terms), leaves, create_graph=order == 0, materialize_grads=True
            )
        found += values
    return found


def find_fault(engine, text, input_sets):
    """None if all agrees, and "" if PyTorch cannot differentiate the program."""
    scope = {}
    exec(text, scope)
    ours = engine.parse(text, "program.py").function("main")
    for inputs in input_sets:
        try:
            expected = derivatives(scope["main"], inputs)
        except (RuntimeError, AssertionError, TypeError, IndexError, NameError):
            return ""
        try:
            found = derivatives(ours, inputs)
        except RuntimeError as error:
            return str(error)
        for index, (got, want) in enumerate(zip(found, expected)):
            scale = 1 + want.nan_to_num(0, 0, 0).abs().max().item() if want.numel() else 1
            if not torch.allclose(got, want, rtol=1e-6, atol=1e-7 * scale, equal_nan=True):
                order, position = divmod(index, len(found) // 2)
                return f"order {order + 1}, input {position}:\n{got}\nis not\n{want}"
    return None


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--random", nargs=2, type=int, default=[0, 0])
    parser.add_argument("--interpret", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    engine = irjit.Engine(threads=1, interpret=options.interpret)
    first, count = options.random
    programs = [random_program(number) for number in range(first, first + count)]
    for path in options.paths:
        programs += map(case_program, sorted(path.rglob("*.py")) if path.is_dir() else [path])
    faults = []
    for name, text, input_sets in programs:
        faults.append("" if "# error" in text else find_fault(engine, text, input_sets))
        if faults[-1]:
            print(f"{name}: {faults[-1][:700]}\n{text if count else ''}", flush=True)
    passed = faults.count(None)
    print(f"{passed} passed, {faults.count('')} skipped, {len(list(filter(None, faults)))} failed")
    return any(faults) or not passed


if __name__ == "__main__":
    sys.exit(main())
