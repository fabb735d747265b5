"""The few calls of the C API that run a script on NumPy arrays."""

import ctypes
from ctypes import byref, c_bool, c_char_p, c_double, c_int32, c_int64, c_size_t, c_void_p

import numpy as np

DTYPES = {0: "u1", 1: "i1", 2: "i2", 3: "i4", 4: "i8", 5: "f2", 6: "f4", 7: "f8", 11: "?"}
DTYPES |= {9: "c8", 10: "c16"}
CODES = {np.dtype(name): code for code, name in DTYPES.items()}
NONE, BOOL, INT, FLOAT, STRING, TENSOR = range(1, 7)


class Refusal(Exception):
    pass


class Handle(c_void_p):
    pass


class EngineOptions(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("threads", c_int32), ("interpret", c_bool)]


class FunctionOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("name", c_char_p),
        ("shapes", ctypes.POINTER(c_char_p)),
        ("shape_count", c_size_t),
    ]


class Engine:
    def __init__(self, path, interpret, symbolic=False):
        self.symbolic = symbolic
        self.library = ctypes.CDLL(path)
        options = EngineOptions(ctypes.sizeof(EngineOptions), 1, interpret)
        self.handle = self.create("engine_create", byref(options))

    def call(self, name, result_type, *arguments):
        function = getattr(self.library, f"irjit_{name}")
        function.restype = result_type
        return function(*arguments)

    def create(self, name, *arguments):
        made = Handle()
        if error := self.call(name, Handle, *arguments, byref(made)):
            message = self.call("error_message", c_char_p, error).decode(errors="replace")
            self.call("error_destroy", None, error)
            raise Refusal(message)
        return made

    def tensor(self, array):
        sizes = (c_int64 * array.ndim)(*array.shape)
        made = self.create("tensor_create", self.handle, CODES[array.dtype], array.ndim, sizes)
        ctypes.memmove(self.call("tensor_data", Handle, made), array.tobytes(), array.nbytes)
        return made

    def array(self, tensor):
        rank = self.call("tensor_rank", c_int32, tensor)
        shape = self.call("tensor_sizes", ctypes.POINTER(c_int64), tensor)[:rank]
        dtype = np.dtype(DTYPES[self.call("tensor_dtype", c_int32, tensor)])
        if 0 in shape:
            return np.empty(shape, dtype)
        steps = self.call("tensor_strides", ctypes.POINTER(c_int64), tensor)[:rank]
        address = self.call("tensor_data", c_void_p, tensor)
        start = np.frombuffer((ctypes.c_char * dtype.itemsize).from_address(address), dtype)
        return np.lib.stride_tricks.as_strided(start, shape, [n * dtype.itemsize for n in steps])

    def leaves(self, value):
        kind = self.call("value_kind", c_int32, value)
        if kind == TENSOR:
            array = self.array(value).copy()
            return [array.real, array.imag] if array.dtype.kind == "c" else [array]
        if kind in (BOOL, INT):
            return [(bool if kind == BOOL else int)(self.call("value_int", c_int64, value))]
        if kind == FLOAT:
            return [self.call("value_float", c_double, value)]
        if kind in (NONE, STRING):
            return [None]
        count = self.call("value_count", c_size_t, value)
        items = [self.call("value_item", Handle, value, c_size_t(k)) for k in range(count)]
        return [leaf for item in items for leaf in self.leaves(item)]

    def function_options(self, arrays):
        """If sizes are to be symbolic, each above 1 gets a name, which equal ones share."""
        shapes = []
        for number, array in enumerate(arrays if self.symbolic else []):
            dtype = self.call("dtype_name", c_char_p, CODES[array.dtype]).decode()
            sizes = ",".join(f"n{size}" if size > 1 else str(size) for size in array.shape)
            shapes.append(f"t{number}={dtype}[{sizes}]".encode())
        size = ctypes.sizeof(FunctionOptions)
        return FunctionOptions(size, None, (c_char_p * len(shapes))(*shapes), len(shapes))

    def run(self, text, arrays):
        """The leaves of what the script's only function returns."""
        source = text.encode()
        tensors = [self.tensor(array) for array in arrays]
        module = function = result = None
        try:
            size = c_size_t(len(source))
            module = self.create("module_parse", self.handle, b"sample.py", source, size)
            function = self.create("function_create", module, byref(self.function_options(arrays)))
            if self.symbolic == "ahead":
                stage = self.create(
                    "function_dump", function, None, c_size_t(0), None, b"primitives"
                )
                self.call("value_destroy", None, stage)
            arguments = (Handle * len(tensors))(*tensors)
            result = self.create("call", function, arguments, c_size_t(len(tensors)), None)
            return self.leaves(result)
        finally:
            for value in [result, *tensors]:
                self.call("value_destroy", None, value)
            self.call("function_destroy", None, function)
            self.call("module_destroy", None, module)
