"""The ATen calls that OpInfo's samples and their gradients lead to, each as a script.

These are the overloads, with arguments in ATen's order, that exported and compiled models hold.
"""

import contextlib
from collections import Counter

import samples
import torch
from torch.utils._python_dispatch import TorchDispatchMode

CALLS_FOR_AN_OVERLOAD = 12
# Their results are scratch memory, or are settled only up to a sign or an order.
UNSETTLED = ("empty", "resize", "_linalg_eigh", "_linalg_svd", "linalg_eig")
WITH_NOTES = ("_embedding_bag", "_embedding_bag_forward_only", "_ctc_loss")


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        tensors = []
        with contextlib.suppress(samples.Inexpressible):
            written = [samples.literal(value, tensors) for value in args]
            written += [f"{k}={samples.literal(v, tensors)}" for k, v in (kwargs or {}).items()]
            self.calls.append((func, ", ".join(written), tensors))
        return func(*args, **(kwargs or {}))


def calls_of(op, sample):
    if torch.is_tensor(sample.input) and op.supports_autograd:
        sample.input = sample.input.detach().requires_grad_()
    with Recorder() as recorder, contextlib.suppress(Exception):
        result = samples.flatten(op(sample.input, *sample.args, **sample.kwargs))[0]
        result.backward(torch.randn_like(result))
    return recorder.calls


def records(most, seed):
    chosen = samples.chosen_samples([torch.float64], samples.plain_samples, most, seed)
    # torch.masked only calls other operators, and ignores the indices that nanmedian leaves open.
    own = (entry for entry in chosen if not entry[0].name.startswith("masked."))
    return records_of_calls(((calls_of(op, sample), turn) for op, sample, _, turn in own), most)


def records_of_calls(calls_by_sample, most):
    counts = Counter()
    for calls, turn in calls_by_sample:
        for func, arguments, tensors in calls:
            name = str(func)
            if counts[name] >= CALLS_FOR_AN_OVERLOAD * (most or 10):
                continue
            # The other results of these are notes for their own backward operators.
            kept = "[0]" if name.split(".")[1] in WITH_NOTES else ""
            text = samples.script(tensors, [f"return torch.ops.{name}({arguments}){kept}"])
            try:
                outputs = samples.arrays(samples.run_eagerly(text, tensors))
            except Exception:
                continue
            counts[name] += 1
            is_random = torch.Tag.nondeterministic_seeded in func.tags
            is_random |= any(word in name for word in UNSETTLED)
            expected = {"outputs": outputs, "is_random": is_random}
            kind = "core" if torch.Tag.core in func.tags else "value"
            found = samples.record(name, kind, text, tensors, expected)
            yield found | {"sample": f"float64:{turn}"}
