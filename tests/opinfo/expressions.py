"""The lines of expressions.txt as samples: the ways to call operators that OpInfo does not try."""

import math
import re
import warnings
from pathlib import Path

import samples
import torch


def named_tensors():
    torch.manual_seed(1)
    square = torch.randn(4, 4, dtype=torch.float64)
    return {
        "x": torch.randn(3, 4),
        "y": torch.randn(3, 4),
        "v": torch.randn(4),
        "w": torch.randn(4),
        "p": torch.rand(3, 4) * 0.9 + 0.05,
        "s": torch.tensor(1.5),
        "batch": torch.randn(2, 3, 4),
        "image": torch.randn(2, 3, 6, 5),
        "series": torch.randn(2, 3, 9),
        "d": torch.randn(3, 4, dtype=torch.float64),
        "A": torch.randn(4, 4, dtype=torch.float64),
        "B": torch.randn(4, 4, dtype=torch.float64),
        "S": square @ square.T + torch.eye(4),
        "h": torch.randn(4).half(),
        "e": torch.zeros(3, 0),
        "special": torch.tensor([math.nan, math.inf, -math.inf, 0, -0.0, 1, -2.5, 3e38, 1e-40]),
        "ties": torch.tensor([1.0, 3.0, 3.0, 0.0, 1.0, 0.0, -1.0]),
        "k": torch.tensor(2),
        "rows": torch.tensor([2, 0, 2]),
        "places": torch.randint(0, 3, (3, 4)),
        "n": torch.tensor([-7, -1, 0, 3, 8, 2]),
        "i32": torch.tensor([-7, 2, 9, 2**31 - 1], dtype=torch.int32),
        "u8": torch.tensor([0, 3, 130, 255], dtype=torch.uint8),
        "i8": torch.tensor([-128, -3, 100, 127], dtype=torch.int8),
        "m": torch.randn(3, 4) > 0,
        "b": torch.tensor([True, False, True, False]),
    }


def records(most, seed):
    warnings.simplefilter("ignore")
    known = named_tensors()
    text = Path(__file__).with_suffix(".txt").read_text()
    for number, line in enumerate(text.splitlines(), 1):
        if not line or line.startswith("#"):
            continue
        names = [name for name in known if re.search(rf"(?<![\w.]){name}\b", line)]
        tensors = [known[name] for name in names]
        *statements, result = re.sub("^(error|unsettled): ", "", line).split("; ")
        lines = [f"{name} = t{k}.clone()" for k, name in enumerate(names)]
        lines += [*statements, f"r = {result}"]
        script = samples.script(tensors, [*lines, "return r"])
        label = f"expressions.txt:{number}"
        if line.startswith("unsettled: "):
            samples.run_eagerly(script, tensors)
            yield samples.record(label, "error", script, tensors, {})
            continue
        try:
            outputs = samples.arrays(samples.run_eagerly(script, tensors))
        except Exception:
            if not line.startswith("error: "):
                raise
            yield samples.record(label, "error", script, tensors, {})
            continue
        assert not line.startswith("error: "), f"PyTorch accepts {label}"
        yield samples.record(
            label, "value", script, tensors, {"outputs": outputs, "is_random": False}
        )
        yield from samples.gradient_record(label, lines, tensors)
