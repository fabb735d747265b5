"""The records of a .pt, and what its code means."""

import enum
import math
from typing import List

import torch
from saving import ArchiveTest, edited, load, needs_torchscript, scripted, traced
from torch import nn


class Pool(enum.Enum):
    SUM = "sum"
    MEAN = "mean"


class Side(enum.Enum):
    LEFT = 1
    RIGHT = 2


class Level(enum.Enum):
    LOW = 1
    HIGH = 3


class Labelled(nn.Module):
    def __init__(self):
        super().__init__()
        self.name, self.value = "inner", 0.5


class Enumerated(nn.Module):
    sides: List[Side]

    def __init__(self):
        super().__init__()
        self.pool, self.side, self.level = Pool.SUM, Side.LEFT, Level.LOW
        self.sides = [Side.RIGHT, Side.LEFT]
        self.inner = Labelled()

    def forward(self, x):
        names = self.pool.name, self.side.name, self.level.name, self.sides[0].name, self.inner.name
        values = self.pool.value, self.side.value, self.inner.value
        self.side = Side.RIGHT if self.side == Side.LEFT else Side.LEFT
        return x.sum() if self.pool.value == "sum" else x.mean(), names, values, str(self.level)

    @torch.jit.export
    def ambiguous(self):
        return self.sides[1].name


class Divides(nn.Module):
    def forward(self, x, n: int):
        halved = x / 2, x / x.flip(0), x / 2.0, n / 2, torch.div(x, 2, rounding_mode="floor")
        return halved, x.float().div_(2), torch.full([2], n), torch.full([2], n, dtype=torch.int32)


class Holds(nn.Module):
    def __init__(self, first, second):
        super().__init__()
        self.first, self.second = first, second

    def forward(self, x):
        return x + self.first, x * self.second


class Threshold:
    def __init__(self, level: float):
        self.level = level

    def __call__(self, x: torch.Tensor):
        return x > self.level


class CallsAnObject(nn.Module):
    def forward(self, x):
        return Threshold(0.5)(x)


def of_version(archive, version):
    return edited(archive, {"/version": lambda _: f"{version}\n"})


@needs_torchscript
class Records(ArchiveTest):
    def assert_as_torchscript(self, module, calls):
        """As an archive, and as IR text."""
        module = torch.jit.script(module)
        self.assert_calls(scripted(module), module, calls)
        text = load(str(module.inlined_graph).encode())
        for call in calls:
            self.assert_same(text(*call), module(*call))

    def test_members_of_enumerations(self):
        archive = scripted(Enumerated())
        self.assert_as_loaded(archive, [(torch.arange(3.0),)] * 2)
        with self.refuses("several enumerations have that value"):
            load(archive).function("ambiguous")()

    def test_operators_mean_what_they_did_in_the_archives_version(self):
        for version in (3, 4, 5, 10):
            self.assert_as_loaded(
                of_version(scripted(Divides()), version), [(torch.tensor([3, -5]), 3)]
            )

    def test_an_object_of_a_plain_class_is_called(self):
        self.assert_scripted(CallsAnObject(), [(torch.arange(3.0),)])

    def test_a_newer_version_is_refused(self):
        with self.refuses("version 11"):
            load(of_version(scripted(Divides()), 11))

    def test_the_negative_bit(self):
        z = torch.randn(2, dtype=torch.complex64)
        module = Holds(z.conj().imag, z.real)
        self.assert_calls(scripted(module), module, [(torch.ones(2),)])
        self.assert_calls(traced(module, torch.ones(2)), module, [(torch.ones(2),)])
        with self.refuses("negative bit shares its storage"):
            load(scripted(Holds(z.conj().imag, z.imag)))

    def test_unknown_metadata_is_refused(self):
        archive = scripted(Holds(torch.randn(2, dtype=torch.complex64).conj().imag, 1))
        with self.refuses("the metadata 'new'"):
            load(edited(archive, {"data.pkl": lambda pickle: pickle.replace(b"neg", b"new")}))

    def test_a_string_goes_on_after_a_nul(self):
        class Compares(Holds):
            def forward(self):
                return self.first == self.second, len(self.first)

        self.assert_scripted(Compares("a\0b", "a\0c"), [()])

    def test_some_functions_of_ints_give_floats(self):
        class Numbers(nn.Module):
            def forward(self, x, n: int):
                numbers = n**2, math.fmod(-7, n), max(n, 0.5), min(n, 9.5), max([n, 1]), int(n**2)
                return x * numbers[0], x * numbers[1], x * numbers[2], x * numbers[3], numbers[4:]

        self.assert_as_torchscript(Numbers(), [(torch.arange(3), 3), (torch.arange(3), 4)])

    def test_an_int_after_view_is_a_dtype(self):
        class Bits(nn.Module):
            def forward(self, x):
                return x.view(torch.int32), x.view(3, 1)

        self.assert_as_torchscript(Bits(), [(torch.randn(3),)])

    def test_a_scope_of_the_profiler_does_nothing(self):
        class Profiled(nn.Module):
            def forward(self, x):
                with torch.autograd.profiler.record_function("step"):
                    return x + 1

        calls = [(torch.ones(2),)]
        self.assert_scripted(Profiled(), calls)
        self.assert_calls(traced(Profiled(), *calls[0]), Profiled(), calls)

    def test_properties_of_tensors_and_devices(self):
        class Describes(nn.Module):
            def forward(self, x):
                leaf = x.detach().requires_grad_()
                leaves = x.is_leaf, leaf.is_leaf, leaf[0].is_leaf, (leaf * 2).is_leaf
                return x.H, x.device.index is None, x.nbytes, x.itemsize, x.is_mps, leaves

        self.assert_scripted(Describes(), [(torch.randn(2, 3),)])

    def test_modules_are_chosen_by_a_computed_index(self):
        @torch.jit.interface
        class Layer(nn.Module):
            def forward(self, input: torch.Tensor) -> torch.Tensor:
                pass

        class Chooses(nn.Module):
            def __init__(self):
                super().__init__()
                self.layers = nn.ModuleList([nn.Linear(3, 3), nn.Tanh()])
                self.heads = nn.ModuleDict({"flat": nn.Linear(3, 2), "deep": nn.ReLU()})

            def forward(self, x):
                layer: Layer = self.layers[int(x.argmax()) % 2]
                head: Layer = self.heads["flat" if x.dim() == 2 else "deep"]
                return head.forward(layer.forward(x))

        self.assert_scripted(Chooses(), [(torch.eye(3)[:2],), (torch.eye(3)[1],)])

    def test_a_complex_tensor_has_the_properties_of_any_other(self):
        class Asks(nn.Module):
            def forward(self, x):
                z = torch.fft.fft(x)
                ramp = torch.arange(z.shape[0], device=z.device)
                return (z.data * ramp).to(z.dtype), z.is_cuda, z.is_sparse, z.requires_grad

        self.assert_scripted(Asks(), [(torch.randn(4),)])
