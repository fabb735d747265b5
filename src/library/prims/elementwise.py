# The few operators of PyTorch's `prims` that reach derivative graphs and quantized ones.


def add(self, other):
    return torch.ops.aten.add(self, other)


def sub(self, other):
    return torch.ops.aten.sub(self, other)


def mul(self, other):
    return torch.ops.aten.mul(self, other)


def div(self, other):
    if isinstance(self, Tensor) and is_integer_dtype(self.dtype):
        return torch.ops.aten.div(self, other, rounding_mode="trunc")
    return torch.ops.aten.div(self, other)


def convert_element_type(a: Tensor | Complex, dtype: torch.dtype):
    return _to_copy(a, dtype=dtype)
