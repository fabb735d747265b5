"""ATen's overloads with every argument given by position, as IR text gives them.

Each OpInfo sample is tried on each overload of its operator. What the sample leaves out takes the
schema's default, so a parameter that the library has in another place gets a value that is not its
own.
"""

import contextlib
import itertools
from collections import Counter

import samples
import torch
from dispatched import UNSETTLED
from torch.testing._internal.opinfo.core import SampleInput

CALLS_FOR_AN_OVERLOAD = 4


def is_on_tensors(overload):
    """The others are TorchScript's, for numbers and lists."""
    return torch._C._dispatch_has_kernel(overload.name())


def overloads(name):
    packet = getattr(torch.ops.aten, name, None)
    found = [getattr(packet, overload) for overload in packet.overloads()] if packet else []
    return [f for f in found if is_on_tensors(f) and not any(a.is_out for a in f._schema.arguments)]


def in_schema_order(overload, given, keywords):
    rest = overload._schema.arguments[len(given) :]
    return [*given, *[keywords.get(argument.name, argument.default_value) for argument in rest]]


def record_of(overload, sample):
    given = [sample.input, *sample.args]
    for value, argument in zip(given, overload._schema.arguments):
        if isinstance(value, bool) and argument.name == "dim":
            raise samples.Inexpressible
    tensors = []
    written = [samples.literal(x, tensors) for x in in_schema_order(overload, given, sample.kwargs)]
    state = torch.get_rng_state()
    outputs = samples.arrays(overload(*given, **sample.kwargs))
    is_random = not torch.equal(state, torch.get_rng_state())
    is_random |= any(word in str(overload) for word in (*UNSETTLED, "svd"))
    text = samples.script(tensors, [f"return torch.ops.{overload}({', '.join(written)})"])
    expected = {"outputs": outputs, "is_random": is_random}
    return samples.record(str(overload), "value", text, tensors, expected)


def own_samples():
    """For overloads that OpInfo does not reach."""
    windows = ["hann", "hamming", "blackman", "bartlett", "kaiser"]
    for name, count in itertools.product(windows, range(4)):
        parameters = (False, 0.6, 0.3)[:count]
        yield f"{name}_window", SampleInput(5, *parameters, dtype=torch.float64), count
    ints = torch.zeros(3, dtype=torch.int32)
    samplers = [("rand", [3]), ("randn", [3]), ("randint", 5, [3]), ("randint", 2, 5, [3])]
    samplers += [("randperm", 3), ("normal", 0.0, 1.0, [3]), ("rand_like", ints)]
    samplers += [("randn_like", ints), ("randint_like", ints, 5), ("randint_like", ints, 2, 5)]
    for (name, *given), keywords in itertools.product(samplers, [{}, {"generator": None}]):
        yield name, SampleInput(*given, dtype=torch.float64, **keywords), 0
    yield "gradient", SampleInput(torch.arange(12.0).view(3, 4) ** 2, dim=[1], edge_order=2), 0


def named_samples(most, seed):
    chosen = samples.chosen_samples([torch.float64], samples.plain_samples, most and 8 * most, seed)
    yield from own_samples()
    for op, sample, _, turn in chosen:
        if op.full_name not in samples.SPELLINGS:
            yield (
                op.aten_name or op.name.removeprefix("nn.functional.").replace(".", "_"),
                sample,
                turn,
            )


def records(most, seed):
    counts = Counter()
    for name, sample, turn in named_samples(most, seed):
        for overload in overloads(name):
            if most and counts[overload] >= CALLS_FOR_AN_OVERLOAD * most:
                continue
            # Most overloads do not take the sample.
            with contextlib.suppress(Exception):
                found = record_of(overload, sample)
                counts[overload] += 1
                yield found | {"sample": f"float64:{turn}"}
