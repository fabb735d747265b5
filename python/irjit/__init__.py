"""Compiles tensor programs and calls them on NumPy arrays and torch tensors.

>>> model = irjit.load("model.onnx")
>>> logits = model(images)
"""

from ._capi import Error, library
from ._model import Cancellation, Engine, Function, Module, Port, State, Statistics, load
from ._script import ScriptFunction, script

__version__: str = library.irjit_version().decode()

__all__ = [
    "Cancellation",
    "Engine",
    "Error",
    "Function",
    "Module",
    "Port",
    "ScriptFunction",
    "State",
    "Statistics",
    "load",
    "script",
]
