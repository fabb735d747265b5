"""Runs a program in Python and in irjit, and says how the two compare."""

import builtins
import contextlib
import gc
import math
import operator
import re
import sys
import threading
import types
from dataclasses import dataclass

import irjit
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

FILE = "model.py"
MOST_LINES = 20_000
SECONDS_TO_HANG = 120


class Unusable(Exception):
    """Python cannot load the program, or does not come to its end."""


@dataclass(frozen=True)
class Verdict:
    kind: str  # "agrees", "refused" or "fails"
    cause: str = ""  # the same for programs that go wrong in the same way
    detail: str = ""


AGREES = Verdict("agrees")


def snapshot(value):
    return tree_map(lambda leaf: leaf.clone() if torch.is_tensor(leaf) else leaf, value)


def line_counter():
    count = 0

    def trace(frame, event, _):
        nonlocal count
        count += 1
        if count > MOST_LINES:
            raise Unusable
        return trace if frame.f_code.co_filename == FILE else None

    return trace


def run_in_python(program):
    """For each call, its result and its arguments afterwards. An exception ends the list."""
    outcomes, namespace = [], {"__name__": "model"}
    arguments = [call.arguments() for call in program.calls]
    sys.settrace(line_counter())
    try:
        exec(compile(program.text, FILE, "exec"), namespace)
        main = namespace["main"]
        for given in arguments:
            try:
                outcomes.append(snapshot({"result": main(*given), "arguments": given}))
            except (Unusable, RecursionError):
                raise
            except Exception as error:
                return [*outcomes, error]
    except Exception as error:
        raise Unusable from error
    finally:
        sys.settrace(None)
    return outcomes


def structure(namespace):
    """Everything that the globals reach, apart from the elements of tensors."""
    seen, pending, parts = {id(vars(builtins)): None}, [namespace], []
    while pending:
        value = pending.pop()
        if isinstance(value, (int, float, str, types.NoneType)):
            parts.append(repr(value))
            continue
        parts.append(id(value))
        is_foreign = getattr(value, "__module__", "model") not in ("model", "builtins")
        if torch.is_tensor(value):
            parts.append((value.data_ptr(), value.shape, value.stride()))
        elif id(value) not in seen and not is_foreign and not isinstance(value, types.ModuleType):
            parts.append(operator.length_hint(value))
            pending += gc.get_referents(value)
        seen[id(value)] = value
    return parts, seen


def changes_structure_of_globals(program):
    """Whether a call assigns to a global, or changes a container, object or iterator in one."""
    namespace = {"__name__": "model"}
    exec(compile(program.text, FILE, "exec"), namespace)
    # While the old objects live, no new one can have the id of one.
    before, _old_objects = structure(namespace)
    for call in program.calls:
        with contextlib.suppress(Exception):
            namespace["main"](*call.arguments())
        if structure(namespace)[0] != before:
            return True
    return False


class RoundingWatch(TorchDispatchMode):
    """Notes a float with so many digits that another order of operations might round it."""

    may_round = False

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **(keywords or {}))
        for tensor in tree_leaves(result):
            if torch.is_tensor(tensor) and tensor.is_floating_point():
                is_short = (tensor.abs() <= 2**14) & (tensor * 2**8 % 1 == 0)
                self.may_round |= not is_short.all().item()
        return result


def may_round(program):
    with RoundingWatch() as watch:
        run_in_python(program)
    return watch.may_round


def difference(found, expected, path=""):
    """The first one, as its kind and a description."""
    if type(found) is not type(expected):
        return "type", f"{path} is {found!r}, not {expected!r}"
    if isinstance(expected, (list, tuple, dict)):
        keys = [[*at] if isinstance(at, dict) else range(len(at)) for at in (found, expected)]
        if keys[0] != keys[1]:
            return "length or keys", f"{path} is {found!r}, not {expected!r}"
        each = (difference(found[key], expected[key], f"{path}[{key!r}]") for key in keys[0])
        return next(filter(None, each), None)
    if torch.is_tensor(expected):
        if (found.dtype, found.shape) != (expected.dtype, expected.shape):
            types = [f"{at.dtype}{[*at.shape]}" for at in (found, expected)]
            return "dtype or shape", f"{path} is {types[0]}, not {types[1]}"
        is_equal = torch.equal(found, expected)
    elif isinstance(expected, float):
        # Compiled code may fuse a product and a sum.
        is_equal = repr(found) == repr(expected) or math.isclose(found, expected, rel_tol=1e-14)
    else:
        is_equal = found == expected
    return None if is_equal else ("value", f"{path} is {found!r}, not {expected!r}")


def judge_error(error, is_expected):
    message = str(error)
    if error.kind in ("internal", "cancelled", "memory"):
        return Verdict("fails", f"{error.kind} error", message)
    if is_expected:
        return AGREES
    located = re.match(rf"{FILE}:\d+:\d+: error: (.*)", message)
    if not located:
        return Verdict("fails", "a refusal without a line", message)
    cause = re.sub(r"'[^' ]*\d'|\w+\[[^]]*\]|-?\d+", "_", located[1])
    return Verdict("refused", f"{error.kind}: {cause}", message)


def compare_calls(function, program, outcomes, cancellation):
    for number, (call, expected) in enumerate(zip(program.calls, outcomes), 1):
        arguments = call.arguments()
        try:
            result = function.call(arguments, cancellation=cancellation)
        except irjit.Error as error:
            return judge_error(error, isinstance(expected, Exception))
        if isinstance(expected, Exception):
            cause = f"no {type(expected).__name__}"
            return Verdict("fails", cause, f"call {number} does not raise {expected!r}")
        if found := difference({"result": result, "arguments": arguments}, expected):
            return Verdict("fails", f"wrong {found[0]}", f"call {number}: {found[1]}")
    return AGREES


def compare(engine, program, outcomes):
    try:
        function = engine.parse(program.text, FILE).function("main")
    except irjit.Error as error:
        return judge_error(error, is_expected=False)
    cancellation = irjit.Cancellation()
    watchdog = threading.Timer(SECONDS_TO_HANG, cancellation.cancel)
    watchdog.start()
    try:
        return compare_calls(function, program, outcomes, cancellation)
    finally:
        watchdog.cancel()
