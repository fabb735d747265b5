"""The package with NumPy alone."""

import dataclasses
import functools
import gc
import math
import tempfile
import threading
import unittest
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import irjit
import ml_dtypes
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

LEVELS = (1.0, -math.inf)
RATE = 0.25
STEPS = {"sizes": [1]}


class Span(NamedTuple):
    low: float
    high: float


def span_of(x):
    return Span(float(x.min()), float(x.max()))


def span_width(x):
    return x.max() - x.min()


@irjit.script
def spread(x, scale: float = 1.0):
    span = span_of(x)
    return (x - span.low) / (span.high - span.low) * scale * math.pi + max(LEVELS)


@irjit.script
def product(a, b):
    return a @ b


@irjit.script
def echo(value):
    return value


@dataclasses.dataclass
class Gain:
    factor: float = RATE * 4
    bias = 0


def doubled(function):
    @functools.wraps(function)
    def wrapper(x):
        return function(x) * 2

    return wrapper


@doubled
def incremented(x):
    return x + 1


@irjit.script
def advance(x, rate=RATE):
    return x * RATE + sum(STEPS["sizes"]) + rate * Gain().factor + Gain.bias + incremented(x)


class Mentions(unittest.TestCase):
    def test_a_script_follows_what_it_mentions(self):
        x = np.ones(2)
        changes = [
            mock.patch.dict(globals()),
            mock.patch.dict(globals(), RATE=0.5),
            mock.patch.dict(STEPS, sizes=[2, 3]),
            mock.patch.dict(globals(), incremented=span_width),
            mock.patch.object(Gain, "bias", 7),
        ]
        for change in changes:
            with change:
                assert_allclose(advance(x), advance.__wrapped__(x))

    def test_a_script_follows_its_closure(self):
        @irjit.script
        def shifted(x):
            return x + offset

        for offset in (1, 2):
            assert_array_equal(shifted(np.zeros(1)), [offset])

    def test_a_change_to_what_it_mentions_is_refused(self):
        @irjit.script
        def logged(x):
            STEPS["sizes"].append(len(x))

        with self.assertRaisesRegex(irjit.Error, "cannot change 'STEPS'"):
            logged(np.ones(2))

    def test_a_name_that_hides_a_built_in_is_not_taken_for_it(self):
        max = np.min

        @irjit.script
        def extreme(x):
            return max(x)

        with self.assertRaises(irjit.Error):
            extreme(np.arange(3))


class Writes(unittest.TestCase):
    def setUp(self):
        self.add = irjit.Engine().parse("def main(x, y):\n    x += 10\n    return y * 1\n")

    def test_a_write_reaches_an_array_that_had_to_be_copied(self):
        packed = np.ones(2, [("tag", "u1"), ("value", "f4")])
        for array in (np.ones(2, ">f4"), packed["value"]):
            assert_array_equal(self.add(array, array), [11, 11])
            assert_array_equal(array, [11, 11])

    def test_a_write_that_cannot_be_kept_is_refused(self):
        with self.assertRaisesRegex(irjit.Error, "read-only"):
            self.add(np.frombuffer(bytes(16)), 0)
        x = np.ones(2)
        with self.assertRaisesRegex(irjit.Error, "overlaps another"):
            self.add(x, np.broadcast_to(x, (2, 2)))

    def test_either_version_of_dlpack_is_taken(self):
        class Versioned:
            def __init__(self, array):
                self.__dlpack__ = array.__dlpack__

        class Unversioned:
            def __init__(self, array):
                self.__dlpack__ = lambda: array.__dlpack__()

        engine = irjit.Engine(interpret=True)
        bump = engine.parse("def main(x):\n    x.add_(1)\n")
        x = np.zeros(3)
        bump(Versioned(x[::2]))
        bump(Unversioned(x))
        assert_array_equal(x, [2, 1, 2])
        fixed = Versioned(np.broadcast_to(x, (2, 3)))
        assert_array_equal(engine.parse("def main(x):\n    return x.sum(0)\n")(fixed), [4, 2, 4])
        with self.assertRaisesRegex(irjit.Error, "read-only"):
            bump(fixed)
        assert_array_equal(x, [2, 1, 2])

    def test_a_view_of_an_argument_comes_back_as_one(self):
        x = np.zeros((2, 3))
        irjit.Engine().parse("def main(x):\n    return x.T[1:, 0]\n")(x)[:] = 1
        assert_array_equal(x, [[0, 1, 1], [0, 0, 0]])

    def test_lists_and_dicts_change(self):
        def record(state, x):
            state["count"] += 1
            state["seen"].append(x)
            state["seen"].reverse()
            state["mean"] = state.pop("mean") + x

        for interpret in (False, True):
            scripted = irjit.script(engine=irjit.Engine(interpret=interpret))(record)
            seen, inputs = [], [np.ones(2), np.full(2, 2.0)]
            state = {"mean": np.zeros(2), "count": 0, "seen": seen}
            for x in inputs:
                scripted(state, x)
            self.assertEqual([*state], ["count", "seen", "mean"])
            self.assertEqual(state["count"], 2)
            self.assertIs(state["seen"], seen)
            self.assertEqual([*map(id, seen)], [*map(id, reversed(inputs))])
            assert_array_equal(state["mean"], [3, 3])
            with self.assertRaisesRegex(irjit.Error, "passed twice"):
                scripted({**state, "again": seen}, inputs[0])


class Calls(unittest.TestCase):
    def test_a_script_brings_what_it_mentions(self):
        x = np.array([2.0, 4.0, 6.0])
        assert_allclose(spread(x, scale=2), np.array([0, 1, 2]) * math.pi + 1)

    def test_a_nested_script_sees_its_closure(self):
        offset = 3

        @irjit.script(engine=irjit.Engine(interpret=True))
        def shifted(x):
            return x + offset

        assert_array_equal(shifted(np.arange(2)), [3, 4])

    def test_products_round_to_bf16_only_if_that_is_allowed(self):
        source = "def main(x):\n    return x @ (torch.eye(16) * (1 + 2.0**-10))\n"
        x = np.ones((3, 16), np.float32)
        assert_array_equal(irjit.Engine().parse(source)(x), x + 2.0**-10)
        assert_array_equal(irjit.Engine(precision="bf16").parse(source)(x), x)
        with self.assertRaisesRegex(irjit.Error, "the choices are f32 and bf16"):
            irjit.Engine(precision="f8")

    def test_errors_point_into_the_users_file(self):
        line = product.__wrapped__.__code__.co_firstlineno + 2
        with self.assertRaisesRegex(irjit.Error, f"test_calls.py:{line}:") as caught:
            product(np.ones((2, 3)), np.ones((4, 2)))
        self.assertEqual(caught.exception.kind, "invalid")
        with self.assertRaisesRegex(TypeError, "no input 'c'"):
            product(c=1)
        with self.assertRaisesRegex(TypeError, "no dtype"):
            echo(np.array(["text"]))

    def test_statistics_say_why_a_call_was_interpreted(self):
        engine = irjit.Engine(cache_folder="")
        module = engine.parse("def main():\n    print(7)\n", "loud.py")
        self.assertIsNone(engine.statistics.interpreted_reason)
        with mock.patch("builtins.print"):
            module()
        reason = engine.statistics.interpreted_reason
        self.assertIn("loud.py:2:5: print needs the interpreter\n    print(7)", reason)

    def test_values_come_back_as_they_went(self):
        value = {"a": [1, 2.5, True], "b": (None, "é")}
        self.assertEqual(repr(echo(value)), repr(value))

    def test_arrays_of_every_layout_and_dtype(self):
        x = np.arange(6).reshape(2, 3)
        arrays = [x.T, x[::-1], x.astype(">f4"), np.broadcast_to(x, (2, 2, 3)), x[:0], x > 2]
        arrays += [x.astype(t) for t in (np.float16, np.uint64, ml_dtypes.bfloat16, ml_dtypes.int4)]
        for array in arrays:
            result = echo(array)
            self.assertEqual(result.dtype.name, array.dtype.name)
            assert_array_equal(result, array)

    def test_nothing_is_copied_and_results_outlive_their_module(self):
        module = irjit.Engine().parse("def main(x):\n    x += 1\n    return x * 2\n")
        x = np.zeros(4, np.float32)
        result = module(x[::2])
        del module
        gc.collect()
        assert_array_equal(x, [1, 0, 1, 0])
        result += 1
        assert_array_equal(result, [3, 3])

    def test_weights_come_from_several_files(self):
        with tempfile.TemporaryDirectory() as name:
            script, first, second = (Path(name) / file for file in ("net.py", "a.npz", "b.npz"))
            script.write_text("def main(x, a, b):\n    return x * a + b\n")
            np.savez(first, a=np.array([2.0, 3.0]))
            np.savez(second, b=np.array([10.0, 20.0]))
            module = irjit.load(script, weights=[first, second])
            with self.assertRaisesRegex(irjit.Error, "already has a weight 'a'"):
                irjit.load(script, weights=[first, first])
        assert_array_equal(module(np.array([1.0, -1.0])), [12, 17])

    def test_files_weights_and_gradients(self):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "net.py").write_text("def main(x, w, unused):\n    return (x * w) ** 2\n")
            np.savez(folder / "w.npz", w=np.array([2.0, 3.0]))
            module = irjit.load(folder / "net.py", weights=folder / "w.npz")
        x = np.array([1.0, -1.0])
        self.assertEqual([port.name for port in module.entry.parameters], ["x", "unused"])
        differentiate = module.function(weights=["w"]).value_and_grad("x", "w", "unused")
        result, gradients = differentiate(x, x.copy(), w=module.weight("w"))
        assert_array_equal(result, [4, 9])
        assert_array_equal(gradients["x"], [8, -18])
        assert_array_equal(gradients["w"], [4, 6])
        assert_array_equal(gradients["unused"], [0, 0])

    def test_an_item_is_named_by_its_path(self):
        module = irjit.Engine().parse("def main(data):\n  return data['a.b'][1] * data['c']\n")
        function = module.function(shapes={"data.c": "f64[2]"})
        data = {"a.b": Span(0.0, np.array([1.0, 2.0])), "c": np.array([3.0, 4.0])}
        _, gradients = function.value_and_grad("data.a.b.high", "data.c")(data)
        assert_array_equal(gradients["data.a.b.high"], [3, 4])
        assert_array_equal(gradients["data.c"], [1, 2])
        with self.assertRaisesRegex(TypeError, "needs a value for data.d"):
            function.value_and_grad("data.d")(data)
        with self.assertRaisesRegex(irjit.Error, "input 'data.c' is missing"):
            function({"a.b": data["a.b"]})

    def test_another_thread_runs_during_a_call_and_cancels_it(self):
        module = irjit.Engine().parse("def main(x):\n  while x > 0:\n    x = x + 1\n  return x\n")
        cancellation = irjit.Cancellation()
        threading.Timer(0.2, cancellation.cancel).start()
        with self.assertRaises(irjit.Error) as caught:
            module.entry.call([np.array(1.0)], cancellation=cancellation)
        self.assertEqual(caught.exception.kind, "cancelled")
