"""Streams of calls, each with a state of its own, in the JIT and in objects."""

import copy
from typing import List, Optional

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from objects import CompiledObject, Refused, Stream
from saving import ENGINES, ArchiveTest, exported, load, needs_torchscript, scripted
from torch import Tensor, nn


class Causal(nn.Module):
    """Each layer shifts its history in another way."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv1d(4, 4, 3, dilation=d) for d in (1, 5, 40, 3))
        for number, length in enumerate((2, 10, 80, 12)):
            self.register_buffer(f"past{number}", torch.randn(2, 4, length))
        self.requires_grad_(False)

    def forward(self, x):
        for layer, past in zip(self.layers, (self.past0, self.past1, self.past2)):
            window = torch.cat([past, x], 2)
            past.copy_(window[:, :, -past.size(2) :])
            x = layer(window).tanh()
        self.past3.copy_(self.past3.roll(-1, 2))
        self.past3[:, :, -1] = x[:, :, -1]
        return x + self.layers[3](self.past3)[:, :, -1:]


def blocks(*lengths):
    return [(torch.randn(2, 4, length),) for length in lengths]


class Detector(nn.Module):
    """Its state starts empty, and it starts again when the batch or the rate changes."""

    hidden: Optional[Tensor]

    def __init__(self):
        super().__init__()
        self.filter, self.cell = nn.Conv1d(4, 3, 3), nn.GRU(3, 3)
        self.tail, self.hidden = torch.zeros(0), None
        self.batch, self.calls = 0, 0
        self.requires_grad_(False)

    def forward(self, x):
        if self.batch != x.size(0):
            self.tail, self.hidden = torch.zeros(0), None
        if len(self.tail) == 0:
            self.tail = torch.zeros(x.size(0), 4, 2)
        window = torch.cat([self.tail, x], 2)
        y, hidden = self.cell(self.filter(window).permute(2, 0, 1), self.hidden)
        self.tail, self.hidden, self.batch = window[:, :, -2:], hidden, x.size(0)
        self.calls += 1
        return y * self.calls


class Growing(nn.Module):
    seen: Optional[Tensor]

    def __init__(self):
        super().__init__()
        self.seen, self.recent = None, torch.zeros(0, 16)

    def forward(self, x):
        before = self.seen
        seen = x if before is None else torch.cat([before, x])
        self.seen, self.recent = seen, torch.cat([self.recent, x])[-3:]
        return seen * 2, self.recent.sum(0)


class Listing(nn.Module):
    seen: List[Tensor]

    def __init__(self):
        super().__init__()
        self.seen = [torch.ones(2)]

    def forward(self, x):
        self.seen.append(x)
        return torch.stack(self.seen).sum(0)


CACHING = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 23]>
step (float[batch,2,n,16] x, float[batch,2,old,16] past_key, float[batch,2,old,16] past_value)
  => (float[batch,2,n,16] y, float[batch,2,all,16] present_key, float[batch,2,all,16] present_value)
{
    value = Tanh(x)
    y, present_key, present_value = Attention(x, x, value, , past_key, past_value)
}""").SerializeToString()

CELL = b"""
import torch
def main(x, memory=None, count: int = 0):
    h, c = (x * 0, x * 0 + 1) if memory is None else memory
    return {"y": h * count + c, "next": (torch.tanh(h + x), c * x), "count": count + 1}
"""


def attended(steps):
    keys = [torch.cat(steps[: end + 1], 2) for end in range(len(steps))]
    return [F.scaled_dot_product_attention(x, key, key.tanh()) for x, key in zip(steps, keys)]


def recurred(steps):
    h, c = torch.zeros(3), torch.ones(3)
    for count, x in enumerate(steps):
        yield h * count + c
        h, c = torch.tanh(h + x), c * x


class InTheJit(ArchiveTest):
    def assert_streams(self, start, module, reference, calls):
        """`start` binds a state to a function of the calls' arguments."""
        states = [module.state, module.new_state()]
        references = [copy.deepcopy(reference) for _ in states]
        for number, call in enumerate(calls):
            if number == 3:
                states.append(states[1].copy())
                references.append(copy.deepcopy(references[1]))
            if number == 5:
                states[0].reset()
                references[0] = copy.deepcopy(reference)
            for scale, (state, wanted) in enumerate(zip(states, references), 1):
                x = call[0] * scale
                self.assert_same(start.call([x], state=state), wanted(x))
        return states, references

    def test_histories_slide_in_each_stream(self):
        reference = Causal()
        length = {"x": {2: torch.export.Dim.DYNAMIC}}
        module = load(exported(Causal(), *blocks(4)[0], dynamic_shapes=length), "compiled")
        reference.load_state_dict({k: torch.tensor(module.weight(k)) for k in module.weight_names})
        calls = blocks(*[3] * 70, 200, 2, 700, 5)
        states, references = self.assert_streams(module.entry, module, reference, calls)
        self.assert_same(states[2]["past2"], references[2].past2)

    def test_a_gradient_follows_calls_that_have_slid(self):
        reference = Causal()
        ours = load(exported(copy.deepcopy(reference), *blocks(2)[0]), "compiled")
        for (x,) in blocks(2, 2, 2):
            self.assert_same(ours(x), reference(x))
        x.requires_grad_()
        self.assert_same(*(torch.autograd.grad(model(x).sum(), x) for model in (ours, reference)))

    @needs_torchscript
    def test_attributes_belong_to_their_stream(self):
        for engine in ENGINES:
            reference = Detector()
            module = load(scripted(reference), engine)
            self.assert_streams(module.entry, module, reference, blocks(*[3] * 8))

    def test_globals_belong_to_their_stream(self):
        text = "import torch\nTOTAL = torch.ones(3)\ndef main(x):\n    return TOTAL.add_(x) * 2\n"

        class Total(nn.Module):
            total = torch.ones(3)

            def forward(self, x):
                self.total = self.total + x
                return self.total * 2

        engine = ENGINES["compiled"]
        module, before = engine.parse(text, "model.py"), engine.statistics.compilations
        self.assert_streams(module.entry, module, Total(), [(torch.randn(3),) for _ in range(8)])
        self.assertLessEqual(engine.statistics.compilations - before, 2)

    def test_a_tied_cache_starts_empty_and_grows(self):
        steps = [torch.randn(1, 2, n, 16) for n in (5, *[1] * 30, 9)]
        for engine in ENGINES.values():
            module = engine.parse(CACHING, "model.onnx")
            step = module.function(state={"past_*": "present_*"})
            for x, wanted in zip(steps, attended(steps)):
                y, *tied = step(x)
                self.assertEqual(tied, [None, None])
                self.assert_same(y, wanted)
            self.assert_same(module.state["past_key"], torch.cat(steps, 2))
            y, *_ = step(steps[1], steps[0], steps[0].tanh())
            self.assert_same([y, step(steps[2])[0]], attended(steps[:3])[1:])

    def test_a_tied_input_may_start_as_none_and_be_a_tuple_or_a_number(self):
        steps = list(torch.randn(5, 3))
        for engine in ENGINES.values():
            step = engine.parse(CELL, "model.py").function(state={"memory": "next", "c*": "c*"})
            self.assert_same([step(x)["y"] for x in steps], list(recurred(steps)))

    def test_wrong_ties_are_refused(self):
        module = ENGINES["compiled"].parse(CELL, "model.py")
        with self.refuses("there is no input 'h' to be state; the inputs are: x, memory"):
            module.function(state={"h": "next"})
        with self.refuses("as many '\\*' on both sides"):
            module.function(state={"mem*": "next"})
        with self.refuses("no output 'last' to be the next 'memory'; the outputs are: y, next.0"):
            module.function(state={"memory": "last"})(torch.ones(3))
        with self.refuses("give it a first value"):
            module.function(state={"x": "y"})()
        with self.refuses("belongs to another module"):
            module.entry.call([1.0], state=ENGINES["compiled"].parse(CELL, "other.py").state)


class InObjects(ArchiveTest):
    def assert_stream(self, stream, reference, calls):
        for number, call in enumerate(calls):
            with self.subTest(call=number):
                self.assert_same(stream(*call), reference(*call))

    def test_an_object_holds_its_first_state_and_slides_it(self):
        first, length = Causal(), {"x": {2: torch.export.Dim.DYNAMIC}}
        archive = exported(copy.deepcopy(first), *blocks(4)[0], dynamic_shapes=length)
        stream, reference = Stream(CompiledObject(archive, "pt2")), copy.deepcopy(first)
        self.assert_stream(stream, reference, blocks(*[60] * 30, 2000, 2))
        self.assert_same(stream["past2"], reference.past2)
        self.assert_stream(stream.copy(), copy.deepcopy(reference), blocks(2, 3))
        self.assert_stream(stream, reference, blocks(2, 3))
        stream.reset()
        stream["past1"][...] = 7
        first.past1.fill_(7)
        self.assert_stream(stream, first, blocks(2, 3))

    @needs_torchscript
    def test_state_may_start_empty_or_as_none(self):
        reference = Detector()
        compiled = CompiledObject(scripted(reference), "pt", "--shape=x=f32[batch,4,3]")
        stream = Stream(compiled, batch=2)
        self.assert_stream(stream, reference, blocks(*[3] * 5))
        with self.assertRaisesRegex(Refused, "not reset by this model for these sizes"):
            stream(torch.ones(1, 4, 3))

    @needs_torchscript
    def test_state_grows_up_to_a_capacity(self):
        stream = Stream(
            CompiledObject(scripted(Growing()), "pt", "--shape=x=f32[1,16]"), capacity=6
        )
        self.assert_stream(stream, Growing(), [(torch.randn(1, 16),) for _ in range(6)])
        with self.assertRaisesRegex(Refused, "outgrown its capacity"):
            stream(torch.ones(1, 16))

    @needs_torchscript
    def test_state_that_never_settles_serves_one_call(self):
        compiled = CompiledObject(scripted(Listing()), "pt", "--shape=x=f32[2]")
        self.assertIn("must be reset after each run", compiled.warnings)
        stream = Stream(compiled)
        self.assert_stream(stream, Listing(), [(torch.ones(2),)])
        with self.assertRaisesRegex(Refused, "cannot be kept"):
            stream(torch.ones(2))

    def test_tied_inputs_are_in_the_state(self):
        steps = [torch.randn(3, 2, n, 16) for n in (5, 1, 1, 2)]
        compiled = CompiledObject(CACHING, "onnx", "--state=past_*=present_*")
        stream = Stream(compiled, batch=3, capacity=20)
        self.assert_same([stream(x) for x in steps], attended(steps))
        self.assert_same(stream["past_key"], torch.cat(steps, 2))
        ties = ["--state=memory=next", "--state=count=count"]
        stream, steps = (
            Stream(CompiledObject(CELL, "py", "--shape=x=f32[3]", *ties)),
            torch.randn(5, 3),
        )
        self.assert_same([stream(x) for x in steps], list(recurred(steps)))

    def test_gradients_are_those_of_one_call(self):
        options = ["--shape=x=f32[3]", "--state=memory=output.1", "--grad=x"]
        text = b"def main(x, memory=None):\n    y = x * x if memory is None else x * memory\n"
        stream = Stream(CompiledObject(text + b"    return y, x + 1\n", "py", *options))
        x = np.arange(3, dtype="f4")
        self.assert_same([stream(x)[1], stream(x)[1]], [2 * x, x + 1])
