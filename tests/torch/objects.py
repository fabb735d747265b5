"""A compiled model that is called by its description alone, and streams through it."""

import ctypes
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

DTYPES = {"f32": "f4", "f64": "f8", "i64": "i8", "i32": "i4", "bool": "?", "c64": "c8"}


class Refused(Exception):
    pass


def dirty(size):
    memory = np.full(size + 64, 0xFF, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size]


class CompiledObject:
    def __init__(self, content, suffix, *options):
        with tempfile.TemporaryDirectory() as folder:
            model, library = Path(folder, f"model.{suffix}"), Path(folder, "net.so")
            model.write_bytes(content)
            command = [os.environ["IRC"], "compile", model, "-o", library, *options]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                raise Refused(done.stderr)
            self.warnings = done.stderr
            self.library = ctypes.CDLL(library)
        self.library.net_describe.restype = self.library.net_error.restype = ctypes.c_char_p
        self.library.net_call_by_name.restype = ctypes.c_int64
        self.description = json.loads(self.library.net_describe())

    def call(self, function, values):
        names = self.description["functions"][function]
        arrays = [np.asarray(values[name]) for name in names]
        pointers = (ctypes.c_void_p * len(names))(*(array.ctypes.data for array in arrays))
        result = self.library.net_call_by_name(function.encode(), pointers)
        if result < 0 or (result and function in ("run", "state_reset", "state_copy")):
            raise Refused(self.library.net_error(result).decode())
        return result

    def __call__(self, *inputs, **given):
        description, call = self.description, self.call
        arguments = {size["name"]: size["argument"] for size in description["sizes"]}
        values = dict(given, shape=np.zeros(16, np.int64))
        for field, value in zip(description["inputs"], inputs, strict=True):
            array = values[field["argument"]] = np.asarray(value, order="C")
            sizes = zip(field["shape"], array.shape)
            values |= {arguments[name]: size for name, size in sizes if name in arguments}
        values["workspace"] = dirty(call("workspace_size", values))

        def shape_of(function, index):
            rank = call(function, values | {"output_index": np.int32(index)})
            return tuple(values["shape"][:rank])

        for index, field in enumerate(description["outputs"]):
            shape = shape_of("output_shape", index)
            values[field["argument"]] = np.empty(shape, DTYPES[field["dtype"]])
        call("run", values)
        exact = "result_shape" if "result_shape" in description["functions"] else "output_shape"
        shapes = [shape_of(exact, index) for index in range(len(description["outputs"]))]
        return [
            values[field["argument"]].reshape(-1)[: np.prod(shape, dtype=int)].reshape(shape)
            for field, shape in zip(description["outputs"], shapes)
        ]


class Stream:
    """`sizes` are those that the state is made for."""

    def __init__(self, compiled, **sizes):
        self.compiled, self.values = compiled, sizes
        self.values["state"] = dirty(compiled.call("state_size", sizes))
        self.reset()

    def reset(self):
        self.compiled.call("state_reset", self.values)

    def copy(self):
        other = Stream(self.compiled, **self.values)
        places = {"destination": other.values["state"], "source": self.values["state"]}
        self.compiled.call("state_copy", places)
        return other

    def __getitem__(self, name):
        (field,) = (field for field in self.compiled.description["state"] if field["name"] == name)
        view = {key: np.zeros(16, np.int64) for key in ("data", "shape", "strides")}
        view |= {"state": self.values["state"], "state_index": np.int32(field["state_index"])}
        rank, dtype = self.compiled.call("state_view", view), np.dtype(DTYPES[field["dtype"]])
        offset = view["data"][0] - view["state"].ctypes.data
        strides = view["strides"][:rank] * dtype.itemsize
        return np.ndarray(view["shape"][:rank], dtype, view["state"], offset, strides)

    def __call__(self, *inputs):
        return self.compiled(*inputs, **self.values)
