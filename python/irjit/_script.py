"""@irjit.script: a Python function, and what it mentions, becomes the text of a script.

Each definition keeps its line number where it can, so that errors point into the user's file."""

import ast
import functools
import inspect
import math
import sys
import types
from collections.abc import Callable
from typing import Any, overload

from ._model import Engine, Function, default_engine

_LIBRARIES = ("torch", "math", "typing", "builtins", "collections")


def _literal(value: object) -> str | None:
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else f"float('{value}')"
    if value is None or type(value) in (bool, int, str):
        return repr(value)
    if isinstance(value, (list, tuple)) and not hasattr(value, "_fields"):
        items = [_literal(item) for item in value]
        inner = "".join(f"{item}, " for item in items)
        return None if None in items else f"[{inner}]" if isinstance(value, list) else f"({inner})"
    if isinstance(value, dict):
        pairs = _literal([*value.items()])
        return pairs and f"{{key: item for key, item in {pairs}}}"
    return None


def _import(name: str, value: Any) -> str | None:
    if isinstance(value, types.ModuleType):
        return f"import {value.__name__} as {name}"
    for path in ("torch", "torch.nn.functional", "math", "typing"):
        module = sys.modules.get(path)
        for member, found in vars(module).items() if module else ():
            if found is value and not member.startswith("_"):
                return f"from {path} import {member} as {name}"
    return None


def _scope_of(definition: Any) -> dict[str, Any]:
    if isinstance(definition, type):
        return vars(inspect.getmodule(definition))
    return {**definition.__globals__, **inspect.getclosurevars(definition).nonlocals}


class _Script:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declarations: list[str] = []
        self.values: dict[str, object] = {}

    def text(self) -> str:
        return "\n".join(self.lines + self.declarations) + "\n"

    def add(self, name: str, value: Any) -> None:
        """A value that a script cannot have is left out, and the compiler then names it."""
        value = value.__wrapped__ if isinstance(value, ScriptFunction) else value
        if name in self.values:
            if self.values[name] is not value:
                raise NameError(f"'{name}' means two things in the functions of this script")
            return
        self.values[name] = value
        is_foreign = str(getattr(value, "__module__", "")).split(".")[0] in _LIBRARIES
        if literal := _literal(value):
            self.declarations.append(f"{name} = {literal}")
        elif isinstance(value, (types.FunctionType, type)) and not is_foreign:
            self._define(name, value)
        elif statement := _import(name, value):
            self.declarations.insert(0, statement)

    def _define(self, name: str, definition: Any) -> None:
        lines, first = inspect.getsourcelines(definition)
        margin = len(lines[0]) - len(lines[0].lstrip())
        lines = [line[margin:] if line[:margin].isspace() else line for line in lines]
        tree = ast.parse("".join(lines)).body[0]
        if not isinstance(tree, (ast.FunctionDef, ast.ClassDef)):
            raise TypeError(f"'{name}' must be defined with def or class to be scripted")
        lines = [line.rstrip("\r\n") for line in lines[tree.lineno - 1 :]]
        lines[0] = lines[0].replace(f" {tree.name}", f" {name}", 1)
        self._place(lines, max(first, 1) + tree.lineno - 2)
        tree.decorator_list = []
        scope = _scope_of(definition)
        local = getattr(getattr(definition, "__code__", None), "co_varnames", ())
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id in scope and node.id not in local:
                self.add(node.id, scope[node.id])

    def _place(self, lines: list[str], start: int) -> None:
        if any(self.lines[start : start + len(lines)]):
            start = len(self.lines)
        self.lines += [""] * (start + len(lines) - len(self.lines))
        self.lines[start : start + len(lines)] = [line or " " for line in lines]


class ScriptFunction:
    """Read at its first call, so that it may mention functions that are defined after it."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], engine: Engine | None) -> None:
        functools.update_wrapper(self, function)
        self._engine = engine

    @functools.cached_property
    def function(self) -> Function:
        name = self.__wrapped__.__name__
        source = _Script()
        source.add(name, self.__wrapped__)
        path = inspect.getsourcefile(self.__wrapped__) or "<script>"
        return (self._engine or default_engine()).parse(source.text(), path).function(name)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.function.call(arguments, keywords)

    def value_and_grad(self, *names: str) -> Callable[..., tuple[Any, dict[str, Any]]]:
        return self.function.value_and_grad(*names)


@overload
def script(function: Callable[..., Any], /) -> ScriptFunction: ...
@overload
def script(*, engine: Engine) -> Callable[[Callable[..., Any]], ScriptFunction]: ...
def script(function: Callable[..., Any] | None = None, /, *, engine: Engine | None = None) -> Any:
    """Compiles a function, with the functions, named tuples and constants that it mentions."""
    if function is None:
        return functools.partial(ScriptFunction, engine=engine)
    return ScriptFunction(function, engine)
