# New tensors. ATen's options come first, in its order, and then Python's `requires_grad`.


@helper
def dtype_or(dtype: torch.dtype | None, default: torch.dtype) -> torch.dtype:
    return default if dtype is None else dtype


@helper
def converted_data(data, dtype: torch.dtype) -> Tensor:
    if isinstance(data, Scalar):
        return fitted(data, dtype)
    is_empty = isinstance(data, list) and len(data) == 0
    if is_integer_dtype(dtype) and not holds_tensor(data) and not is_empty:
        if prim.is_float(dtype_of_data(data)):
            fits = holds_real(prim.tensor(data, torch.float64), dtype)
            assert torch.all(fits), f"a number overflows {prim.dtype_name(dtype)}"
        elif prim.element_size(dtype) < 8:
            numbers = prim.tensor(data, torch.int64)
            for combine in ["min", "max"]:
                require_fit(prim.item(whole_reduction(numbers, combine)), dtype)
    return tensor_from_data(data, dtype)


def tensor(
    data,
    *,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    if is_complex_dtype(dtype) if dtype is not None else holds_complex(data):
        return complex_from_data(data, dtype, requires_grad)
    if dtype is None:
        return created(tensor_from_data(data, dtype_of_data(data)), device, requires_grad)
    return created(converted_data(data, dtype), device, requires_grad)


def as_tensor(data, dtype: torch.dtype | None = None, device: torch.device | None = None) -> Tensor:
    if isinstance(data, Tensor):
        return to(data, device, dtype)
    return tensor(data, dtype=dtype, device=device)


def asarray(
    obj,
    *,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    copy: bool | None = None,
):
    result = as_tensor(obj, dtype, device)
    assert copy is None or copy or result is obj, "asarray cannot give this without a copy"
    return converted(result, None, bool(copy))


@strides("contiguous")
def new_tensor(
    self: Tensor,
    data,
    *,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(converted_data(data, dtype_or(dtype, self.dtype)), device, requires_grad)


@real_valued
def scalar_tensor(
    s: Scalar,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(fitted(s, float_dtype_or(dtype)), device, requires_grad)


@real_valued
def full(
    size: List[int],
    fill_value: Tensor | Scalar,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    # A tensor counts as the Python number that it holds.
    number = (
        prim.item(filled([], 0, fill_value.dtype)) if isinstance(fill_value, Tensor) else fill_value
    )
    chosen = dtype_or(dtype, dtype_of_data(number))
    return created(uniform_tensor(size, fill_value, chosen), device, requires_grad)


@strides("preserved")
def full_like(
    self: Tensor,
    fill_value: Tensor | Scalar,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    memory_format: torch.memory_format | None = None,
    requires_grad: bool = False,
) -> Tensor:
    chosen = dtype_or(dtype, self.dtype)
    return created(uniform_tensor(self.shape, fill_value, chosen), device, requires_grad)


@strides("contiguous")
def new_full(
    self: Tensor,
    size: List[int],
    fill_value: Tensor | Scalar,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(
        uniform_tensor(size, fill_value, dtype_or(dtype, self.dtype)), device, requires_grad
    )


@real_valued
def zeros(
    size: List[int],
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(uniform_tensor(size, 0, float_dtype_or(dtype)), device, requires_grad)


@real_valued
def zeros(
    *size: int,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(uniform_tensor(size, 0, float_dtype_or(dtype)), device, requires_grad)


@real_valued
@strides("preserved")
def zeros_like(
    self: Tensor,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    memory_format: torch.memory_format | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(filled(self.shape, 0, dtype_or(dtype, self.dtype)), device, requires_grad)


@real_valued
@strides("contiguous")
def new_zeros(
    self: Tensor,
    size: List[int],
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(uniform_tensor(size, 0, dtype_or(dtype, self.dtype)), device, requires_grad)


@real_valued
@strides("contiguous")
def new_zeros(
    self: Tensor,
    *size: int,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(uniform_tensor(size, 0, dtype_or(dtype, self.dtype)), device, requires_grad)


@real_valued
def ones(
    size: List[int],
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(uniform_tensor(size, 1, float_dtype_or(dtype)), device, requires_grad)


@real_valued
def ones(
    *size: int,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(uniform_tensor(size, 1, float_dtype_or(dtype)), device, requires_grad)


@real_valued
@strides("preserved")
def ones_like(
    self: Tensor,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    memory_format: torch.memory_format | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(filled(self.shape, 1, dtype_or(dtype, self.dtype)), device, requires_grad)


@real_valued
@strides("contiguous")
def new_ones(
    self: Tensor,
    size: List[int],
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(uniform_tensor(size, 1, dtype_or(dtype, self.dtype)), device, requires_grad)


@real_valued
@strides("contiguous")
def new_ones(
    self: Tensor,
    *size: int,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(uniform_tensor(size, 1, dtype_or(dtype, self.dtype)), device, requires_grad)


@real_valued
def empty(
    size: List[int],
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    memory_format: torch.memory_format | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(uniform_tensor(size, 0, float_dtype_or(dtype)), device, requires_grad)


@real_valued
def empty(
    *size: int,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    memory_format: torch.memory_format | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(uniform_tensor(size, 0, float_dtype_or(dtype)), device, requires_grad)


@real_valued
@strides("preserved")
def empty_like(
    self: Tensor,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    memory_format: torch.memory_format | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(filled(self.shape, 0, dtype_or(dtype, self.dtype)), device, requires_grad)


@real_valued
@strides("contiguous")
def new_empty(
    self: Tensor,
    size: List[int],
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(uniform_tensor(size, 0, dtype_or(dtype, self.dtype)), device, requires_grad)


@real_valued
@strides("contiguous")
def new_empty(
    self: Tensor,
    *size: int,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(uniform_tensor(size, 0, dtype_or(dtype, self.dtype)), device, requires_grad)


@helper
def with_strides(x: Tensor, strides: List[int]) -> Tensor:
    """Elements that overlap are one, which takes a view of a flat tensor."""
    assert len(strides) == x.dim(), "there must be one stride for each size"
    span = 1 + sum([(extent - 1) * stride for extent, stride in zip(x.shape, strides)])
    if prim.assume((span < numel(x)) & (numel(x) > 0), False):
        return as_strided(new_empty(x, [span]), x.shape, strides)
    return prim.restrided(x, checked_shape(strides), 0)


@strides("as made")
def empty_strided(
    size: List[int],
    stride: List[int],
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(with_strides(empty(size, dtype=dtype), stride), device, requires_grad)


@strides("as made")
def empty_permuted(
    size: List[int],
    physical_layout: List[int],
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    stored = empty([size[axis] for axis in physical_layout], dtype=dtype)
    order = [physical_layout.index(axis) for axis in range(len(size))]
    return created(permute(stored, order), device, requires_grad)


@strides("preserved")
def fill(self: Tensor, value: Tensor | Scalar) -> Tensor:
    return flat_in(self, uniform_tensor(self.shape, value, self.dtype))


@linear_in_first
@strides("preserved")
def zero(self: Tensor) -> Tensor:
    return fill(self, 0)


@strides("as made")
def new_empty_strided(
    self: Tensor,
    size: List[int],
    stride: List[int],
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    return with_strides(new_empty(self, size, dtype=dtype, device=device), stride)


@helper
def constructed(arguments, dtype: torch.dtype) -> Tensor:
    """The old constructors take either one list of elements, or sizes."""
    if len(arguments) == 1 and isinstance(arguments[0], Tensor):
        assert arguments[0].dtype == dtype, (
            f"{prim.describe(arguments[0])} is not a tensor of {prim.dtype_name(dtype)}"
        )
        return alias(arguments[0])
    if len(arguments) == 1 and isinstance(arguments[0], torch.Size):
        return uniform_tensor(arguments[0], 0, dtype)
    if len(arguments) == 1 and not isinstance(arguments[0], int):
        return converted_data(arguments[0], dtype)
    return uniform_tensor(arguments if len(arguments) > 0 else [0], 0, dtype)


def FloatTensor(*arguments) -> Tensor:
    return constructed(arguments, torch.float32)


def DoubleTensor(*arguments) -> Tensor:
    return constructed(arguments, torch.float64)


def LongTensor(*arguments) -> Tensor:
    return constructed(arguments, torch.int64)


def IntTensor(*arguments) -> Tensor:
    return constructed(arguments, torch.int32)


def BoolTensor(*arguments) -> Tensor:
    return constructed(arguments, torch.bool)


def ByteTensor(*arguments) -> Tensor:
    return constructed(arguments, torch.uint8)


@strides("contiguous")
def new(self: Tensor, *arguments) -> Tensor:
    return constructed(arguments, self.dtype)
