"""Turns PyTorch's OpInfo samples into scripts. Eager PyTorch runs the same text for the answer."""

import contextlib
import math
import random
import warnings

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db

IMPORTS = "import math\nimport torch\nimport torch.nn.functional as F\n"
SPELLINGS = {
    "__getitem__": "{0}[{1}]",
    "__radd__": "{1} + {0}",
    "__rsub__": "{1} - {0}",
    "__rmul__": "{1} * {0}",
    "__rdiv__": "{1} / {0}",
    "__rmod__": "{1} % {0}",
    "__rpow__": "{1} ** {0}",
    "__rmatmul__": "{1} @ {0}",
    "__rand__": "{1} & {0}",
    "__ror__": "{1} | {0}",
    "__rxor__": "{1} ^ {0}",
    "linalg.pinv.singular": "torch.linalg.pinv({0} @ {1}.mT)",
    "T": "{0}.T",
    "H": "{0}.H",
    "mT": "{0}.mT",
    "mH": "{0}.mH",
}
# A sample of these gives the first two arguments in the other order.
SWAPPED = ("einsum", "polygamma", "special.polygamma")
SWAPPED += ("nn.functional.embedding", "nn.functional.embedding_bag")
LARGEST_TENSOR = 100_000
# PyTorch promises no sign for these vectors, no order of eigenvalues, and no choice among equals.
SETTLED = {
    "linalg.eigvals": "torch.stack([r.real.sort().values, r.imag.sort().values])",
    "linalg.eig": "(r[1] * r[0][..., None, :]).abs().sum(-1)",
    "linalg.eigh": "(r[0], r[1].abs())",
    "linalg.svd": "(r[0][..., :r[1].size(-1)].abs(), r[1], r[2][..., :r[1].size(-1), :].abs())",
    "svd": "(r[0][..., :r[1].size(-1)].abs(), r[1], r[2][..., :r[1].size(-1)].abs())",
}
SETTLED_FOR_INTEGERS = {"topk": "r[0]", "mode": "r[0]"}
NOT_OURS = ("sparse.", "to_sparse")
DTYPES = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
DTYPES += (torch.float16, torch.float32, torch.float64)


class Inexpressible(Exception):
    pass


def literal(value, tensors):
    if isinstance(value, torch.Tensor):
        is_plain = value.layout == torch.strided and value.is_cpu and not value.is_complex()
        if not is_plain or value.dtype not in DTYPES or value.dim() > 32:
            raise Inexpressible
        if value.numel() > LARGEST_TENSOR:
            raise Inexpressible
        tensors.append(value.detach().clone(memory_format=torch.contiguous_format))
        return f"t{len(tensors) - 1}"
    if isinstance(value, (list, tuple)):
        items = "".join(literal(item, tensors) + ", " for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f"float('{value}')"
    if isinstance(value, (torch.dtype, torch.layout, torch.memory_format)):
        return str(value)
    if isinstance(value, torch.device):
        return repr(str(value))
    if value is None or value is ... or isinstance(value, (int, str, slice)):
        return repr(value)
    raise Inexpressible


def spellings(op, sample, turn):
    """Ways to write the call. Samples take turns at the function, method and in-place forms."""
    tensors = []
    arguments = [literal(value, tensors) for value in (sample.input, *sample.args)]
    keywords = [f"{name}={literal(value, tensors)}" for name, value in sample.kwargs.items()]
    if op.full_name in SPELLINGS:
        return [SPELLINGS[op.full_name].format(*arguments)], tensors
    if op.name in SWAPPED:
        arguments[:2] = arguments[1::-1]
    whole, rest = ", ".join(arguments + keywords), ", ".join(arguments[1:] + keywords)
    calls = [f"{op.name.removesuffix('.default')}({whole})"]
    if not op.name.startswith("torch."):
        calls = ["torch." + calls[0]]
    if "." not in op.name and isinstance(sample.input, torch.Tensor):
        calls += [f"t0.{op.name}({rest})", f"t0.clone().{op.name}_({rest})"]
        calls = calls[turn % 3 :] + calls[: turn % 3]
    return [*calls, f"torch.ops.aten.{op.name}({whole})"], tensors


def flatten(value):
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in flatten(item)]
    if isinstance(value, torch.Tensor) and value.is_complex():
        return [value.resolve_conj().real, value.resolve_conj().imag]
    return [value.real, value.imag] if isinstance(value, complex) else [value]


def script(tensors, lines):
    parameters = ", ".join(f"t{k}" for k in range(len(tensors)))
    return f"{IMPORTS}def main({parameters}):\n" + "".join(f"    {line}\n" for line in lines)


def run_eagerly(text, tensors, seed=0):
    scope = {}
    exec(text, scope)
    torch.manual_seed(seed)
    return scope["main"](*[tensor.clone() for tensor in tensors])


def arrays(value):
    return [x.detach().numpy().copy() if torch.is_tensor(x) else x for x in flatten(value)]


def precise_outputs(text, inputs):
    """What PyTorch gives when it works in float64."""
    tensors = [torch.from_numpy(x) for x in inputs]
    return arrays(run_eagerly(text, [x.double() if x.is_floating_point() else x for x in tensors]))


def rounding_errors(text, tensors, outputs):
    """How far PyTorch's own float32 results lie from its float64 ones."""
    errors = [0.0] * len(outputs)
    if any(x.dtype == torch.float32 for x in tensors):
        doubled = [x.double() if x.dtype == torch.float32 else x for x in tensors]
        with contextlib.suppress(Exception):
            for k, (rounded, exact) in enumerate(zip(outputs, arrays(run_eagerly(text, doubled)))):
                gaps = np.abs(np.float64(rounded) - exact)
                errors[k] = float(gaps[np.isfinite(gaps)].max(initial=0))
    return errors


def record(name, kind, text, tensors, expected):
    if kind != "error" and not expected["is_random"]:
        expected = expected | {"errors": rounding_errors(text, tensors, expected["outputs"])}
    return {"op": name, "kind": kind, "text": text, "inputs": arrays(tensors)} | expected


def gradient_record(operator, lines, tensors):
    """The gradients of the results, each weighted by random numbers."""
    wanted = [f"t{k}" for k, tensor in enumerate(tensors) if tensor.is_floating_point()]
    for sources in (wanted, wanted[:1]):
        start = [f"{name}.requires_grad_()" for name in sources]
        try:
            result = run_eagerly(script(tensors, [*start, *lines, "return r"]), tensors)
            is_many = isinstance(result, (tuple, list))
            parts = {f"r[{k}]": x for k, x in enumerate(result)} if is_many else {"r": result}
            inputs, terms = list(tensors), []
            for name, part in parts.items():
                if torch.is_tensor(part) and part.requires_grad:
                    for suffix in (".real", ".imag") if part.is_complex() else ("",):
                        terms.append(f"({name}{suffix} * t{len(inputs)}).sum()")
                        inputs.append(torch.randn(part.shape, dtype=part.real.dtype))
            loss, leaves = " + ".join(terms), ", ".join(sources)
            last = f"return torch.autograd.grad({loss}, [{leaves}], materialize_grads=True)"
            text = script(inputs, [*start, *lines, last])
            expected = {"outputs": arrays(run_eagerly(text, inputs)), "is_random": False}
            return [record(operator, "gradient", text, inputs, expected)]
        except Exception:
            continue
    return []


def records_of_sample(op, sample, dtype, turn):
    calls, tensors = spellings(op, sample, turn)
    for call in calls:
        lines = [f"r = {call}"]
        settled = SETTLED if dtype.is_floating_point else SETTLED_FOR_INTEGERS
        lines += [f"r = {settled[op.name]}"] if op.name in settled else []
        text = script(tensors, [*lines, "return r"])
        try:
            outputs = arrays(run_eagerly(text, tensors))
        except Exception:
            continue
        drew = not torch.equal(torch.get_rng_state(), torch.manual_seed(0).get_state())
        is_random = drew or "empty" in op.name or op.name.startswith("resize")
        found = [
            record(
                op.full_name, "value", text, tensors, {"outputs": outputs, "is_random": is_random}
            )
        ]
        if sum(np.size(x) for x in outputs if x is not None) > LARGEST_TENSOR:
            return []
        if dtype.is_floating_point and op.supports_autograd and not is_random:
            found += gradient_record(op.full_name, lines, tensors)
        return found
    return []


def error_records(op):
    for error in op.error_inputs("cpu") if op.error_inputs_func else []:
        try:
            calls, tensors = spellings(op, error.sample_input, 0)
            text = script(tensors, [f"return {calls[0]}"])
        except (Inexpressible, IndexError):
            continue
        try:
            run_eagerly(text, tensors)
        except Exception:
            yield record(op.full_name, "error", text, tensors, {})


def chosen_samples(dtypes, draw, most, seed):
    """For each operator and dtype, all that `draw` gives, or `most` of them chosen at random."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    chooser = random.Random(seed)
    for op in op_db:
        if op.name.startswith(NOT_OURS):
            continue
        supported = [dtype for dtype in dtypes if dtype in op.supported_dtypes("cpu")]
        for dtype in chooser.sample(supported, min(len(supported), most or len(dtypes))):
            torch.manual_seed(seed)
            samples = list(enumerate(draw(op, dtype)))
            for turn, sample in chooser.sample(samples, min(len(samples), most or len(samples))):
                yield op, sample, dtype, turn


def plain_samples(op, dtype):
    return op.sample_inputs("cpu", dtype, set_seed=False)


def edge_samples(op, dtype):
    """Those that OpInfo holds against NumPy: extremes, broadcasts and mixed dtypes."""
    if dtype == torch.float32 and not op.reference_inputs_func:
        return []
    return op.reference_inputs("cpu", dtype, set_seed=False)


def sample_records(dtypes, draw, most, seed):
    for chosen in chosen_samples(dtypes, draw, most, seed):
        _, _, dtype, turn = chosen
        with contextlib.suppress(Inexpressible):
            for found in records_of_sample(*chosen):
                yield found | {"sample": f"{str(dtype).removeprefix('torch.')}:{turn}"}


def plain_records(most, seed):
    dtypes = [torch.float32, torch.float64, torch.int64]
    yield from sample_records(dtypes, plain_samples, most, seed)
    for op in [] if most else op_db:
        yield from error_records(op)


def edge_records(most, seed):
    dtypes = [torch.float32, torch.bool, torch.uint8, torch.int32, torch.float16]
    return sample_records(dtypes, edge_samples, most, seed)
