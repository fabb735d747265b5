"""@irjit.script: a Python function, and what it mentions, becomes the text of a script.

Each definition keeps its line number where it can, so that errors point into the user's file."""

import ast
import builtins
import functools
import inspect
import math
import re
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, overload

from ._capi import Error
from ._model import Engine, Function, default_engine, untraced

_LIBRARIES = ("torch", "math", "typing", "builtins", "collections", "dataclasses", "enum")
_PREDEFINED = {"torch", "F", "math", "Tensor", *vars(builtins)}
# The methods by which a list or a dict changes.
_CHANGERS = (
    set(dir(list) + dir(dict)) - set(dir(tuple) + dir(types.MappingProxyType)) - {"fromkeys"}
)
_UNBOUND = object()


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
    for path in ("torch", "torch.nn.functional", "math", "typing", "dataclasses", "enum"):
        module = sys.modules.get(path)
        for member, found in vars(module).items() if module else ():
            if found is value and not member.startswith("_"):
                return f"from {path} import {member} as {name}"
    return None


def _is_foreign(module_name: object) -> bool:
    return str(module_name).split(".")[0] in _LIBRARIES


def _content(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNBOUND


def _reader(definition: Any, name: str) -> Callable[[], object]:
    """Gives what a name that is not local means to a function or a class, now or later."""
    if isinstance(definition, type):
        return functools.partial(vars(inspect.getmodule(definition)).get, name, _UNBOUND)
    cells = dict(zip(definition.__code__.co_freevars, definition.__closure__ or ()))
    if name in cells:
        return functools.partial(_content, cells[name])
    return functools.partial(definition.__globals__.get, name, _UNBOUND)


def _is_script_decorator(decorator: ast.expr, definition: Any) -> bool:
    first, *members = ast.unparse(getattr(decorator, "func", decorator)).split(".")
    value = _reader(definition, first)()
    for member in members:
        value = getattr(value, member, None)
    return value is script


def _changed_name(node: ast.AST) -> str | None:
    """The variable that a node assigns outside its function, or whose content it changes."""
    if isinstance(node, (ast.Global, ast.Nonlocal)):
        return node.names[0]
    if not isinstance(node, (ast.Subscript, ast.Attribute)):
        return None
    if isinstance(node.ctx, ast.Load) and getattr(node, "attr", None) not in _CHANGERS:
        return None
    while isinstance(node, (ast.Subscript, ast.Attribute)):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _can_change(node: ast.AST, value: object) -> bool:
    return isinstance(node, ast.Nonlocal) or isinstance(value, (list, tuple, dict, type))


def _default(function: object, table: str, key: int | str) -> object:
    return getattr(function, table)[key]


def _fixed_values(tree: ast.AST, definition: Any) -> Iterator[tuple[ast.expr, Callable[[], Any]]]:
    """Python evaluated defaults and a class's attributes when it ran the definition, so their
    expressions may mean something else by now."""
    if isinstance(tree, ast.FunctionDef) and isinstance(definition, types.FunctionType):
        for index, default in enumerate(reversed(tree.args.defaults), 1):
            yield default, functools.partial(_default, definition, "__defaults__", -index)
        for parameter, value in zip(tree.args.kwonlyargs, tree.args.kw_defaults):
            if value:
                yield (
                    value,
                    functools.partial(_default, definition, "__kwdefaults__", parameter.arg),
                )
    for statement in tree.body if isinstance(tree, ast.ClassDef) else ():
        if isinstance(statement, ast.FunctionDef):
            method = vars(definition).get(statement.name)
            yield from _fixed_values(statement, getattr(method, "__func__", method))
        elif isinstance(statement, (ast.Assign, ast.AnnAssign)) and statement.value:
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            members = getattr(definition, "_field_defaults", vars(definition))
            if isinstance(target, ast.Name):
                yield statement.value, functools.partial(members.get, target.id, _UNBOUND)


def _replace(lines: list[str], node: ast.expr, text: str) -> None:
    """Keeps the number of lines. The offsets of a node count bytes."""
    first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
    before = lines[first].encode()[: node.col_offset].decode()
    after = lines[last].encode()[node.end_col_offset :].decode()
    breaks = "\n" * (last - first)
    lines[first : last + 1] = f"{before}({text}{breaks}){after}".split("\n")


class _Script:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declarations: list[str] = []
        self.values: dict[str, object] = {}
        self._read: list[tuple[Callable[[], object], object]] = []
        self._contents: list[tuple[object, str]] = []

    def text(self) -> str:
        return "\n".join(self.lines + self.declarations) + "\n"

    def is_current(self) -> bool:
        """Whether all that the text was made from is still the same."""
        for read, value in self._read:
            if read() is not value:
                return False
        for container, content in self._contents:
            if repr(container) != content:
                return False
        return True

    def _watch(self, read: Callable[[], object]) -> object:
        value = read()
        self._read.append((read, value))
        if re.search(r"[\[{]", _literal(value) or "") and not isinstance(value, str):
            self._contents.append((value, repr(value)))
        return value

    def add(self, name: str, value: Any) -> None:
        """A value that a script cannot have is left out, and the compiler then names it."""
        value = value.__wrapped__ if isinstance(value, ScriptFunction) else value
        if name in self.values:
            if self.values[name] is not value:
                raise NameError(f"'{name}' means two things in the functions of this script")
            return
        self.values[name] = value
        is_foreign = _is_foreign(getattr(value, "__module__", ""))
        if literal := _literal(value):
            self.declarations.append(f"{name} = {literal}")
        elif isinstance(value, (types.FunctionType, type)) and not is_foreign:
            self._define(name, value)
        elif statement := _import(name, value):
            self.declarations.insert(0, statement)
        elif name in _PREDEFINED and value is not getattr(builtins, name, None):
            self.declarations.insert(0, f"from __main__ import {name}")

    def _define(self, name: str, definition: Any) -> None:
        """A wrapper of the user's is a function like any other, which mentions what it wraps. For
        PyTorch's wrappers and for classes, the script applies the decorators itself."""
        is_class = isinstance(definition, type)
        is_wrapped = not is_class and _is_foreign(definition.__globals__.get("__name__"))
        definition = inspect.unwrap(definition) if is_wrapped else definition
        lines, first = inspect.getsourcelines(definition if is_class else definition.__code__)
        margin = len(lines[0]) - len(lines[0].lstrip())
        lines = [(line[margin:] if line[:margin].isspace() else line) for line in lines]
        tree = ast.parse("".join(lines)).body[0]
        if not isinstance(tree, (ast.FunctionDef, ast.ClassDef)):
            raise TypeError(f"'{name}' must be defined with def or class to be scripted")
        lines = [line.rstrip("\r\n") for line in lines]
        for node, read in reversed([*_fixed_values(tree, definition)]):
            if literal := _literal(self._watch(read)):
                _replace(lines, node, literal)
        tree.decorator_list = [
            decorator
            for decorator in tree.decorator_list
            if (is_class or is_wrapped) and not _is_script_decorator(decorator, definition)
        ]
        if is_wrapped and not tree.decorator_list:
            raise TypeError(f"'{name}' must get its wrapper from a decorator to be scripted")
        lines[: tree.lineno - 1] = [f"@{ast.unparse(each)}" for each in tree.decorator_list]
        header = len(tree.decorator_list)
        lines[header] = lines[header].replace(f" {tree.name}", f" {name}", 1)
        self._place(lines, max(first, 1) + tree.lineno - 2 - header)
        self._add_mentions(tree, definition)

    def _add_mentions(self, tree: ast.AST, definition: Any) -> None:
        code = getattr(definition, "__code__", None)
        local = (*code.co_varnames, *code.co_cellvars) if code else ()
        names = {node.id: None for node in ast.walk(tree) if isinstance(node, ast.Name)}
        readers = {name: _reader(definition, name) for name in names if name not in local}
        outer = {name: read for name, read in readers.items() if read() is not _UNBOUND}
        for node in ast.walk(tree):
            changed = _changed_name(node)
            if isinstance(node, ast.Global) or (
                changed in outer and _can_change(node, outer[changed]())
            ):
                raise Error(
                    f"a script cannot change '{changed}', which is outside it; "
                    "pass that as an argument",
                    "unsupported",
                )
        for name, read in readers.items():
            if (value := self._watch(read)) is not _UNBOUND:
                self.add(name, value)

    def _place(self, lines: list[str], start: int) -> None:
        if any(self.lines[start : start + len(lines)]):
            start = len(self.lines)
        self.lines += [""] * (start + len(lines) - len(self.lines))
        self.lines[start : start + len(lines)] = [line or " " for line in lines]


class ScriptFunction:
    """Read at its first call, so that it may mention functions that are defined after it, and again
    whenever something that it mentions has changed."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], engine: Engine | None) -> None:
        functools.update_wrapper(self, function)
        self._engine = engine
        self._latest: tuple[_Script, Function] | None = None

    @untraced
    def _read(self) -> tuple[_Script, Function]:
        name = self.__wrapped__.__name__
        source = _Script()
        source.add(name, self.__wrapped__)
        if self._latest and self._latest[0].text() == source.text():
            return source, self._latest[1]
        path = inspect.getsourcefile(inspect.unwrap(self.__wrapped__)) or "<script>"
        return source, (self._engine or default_engine()).parse(source.text(), path).function(name)

    @property
    def function(self) -> Function:
        latest = self._latest
        if latest is None or not latest[0].is_current():
            latest = self._latest = self._read()
        return latest[1]

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.function.call(arguments, keywords)

    def value_and_grad(self, *names: str) -> Callable[..., tuple[Any, dict[str, Any]]]:
        self.function.value_and_grad(*names)  # A wrong name fails now.
        return lambda *arguments, **keywords: self.function.value_and_grad(*names)(
            *arguments, **keywords
        )


@overload
def script(function: Callable[..., Any], /) -> ScriptFunction: ...
@overload
def script(*, engine: Engine) -> Callable[[Callable[..., Any]], ScriptFunction]: ...
def script(function: Callable[..., Any] | None = None, /, *, engine: Engine | None = None) -> Any:
    """Compiles a function, with the functions, named tuples and constants that it mentions."""
    if function is None:
        return functools.partial(ScriptFunction, engine=engine)
    return ScriptFunction(function, engine)
