# What all operators share: reading dimensions and sizes, and choosing the dtype to compute in.

INT64_HIGHEST = 9223372036854775807
INT64_LOWEST = -9223372036854775807 - 1


class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor


@helper
def wrap_dim(dim: int, rank: int) -> int:
    """A constant axis. A tensor of rank 0 counts as having one dimension."""
    assert not isinstance(dim, bool), "a dimension is an int, not a bool"
    limit = max(rank, 1)
    axis = prim.known(dim)
    assert -limit <= axis < limit, f"dimension {axis} is out of range for a tensor of rank {rank}"
    return axis % limit


@helper
def wrap_dims(dims: int | List[int], rank: int) -> List[int]:
    if isinstance(dims, int):
        return [wrap_dim(dims, rank)]
    axes = []
    for dim in dims:
        axis = wrap_dim(dim, rank)
        assert axis not in axes, f"dimension {axis} appears more than once"
        axes.append(axis)
    return axes


@helper
def wrap_position(position: int, size: int) -> int:
    """Counts a negative position from the end, without a branch."""
    return position + size * int(position < 0)


@helper
def count_of(shape: List[int]) -> int:
    count = 1
    for size in shape:
        count = count * size
    return count


@helper
def with_entry(items: List[int], position: int, value: int) -> List[int]:
    changed = list(items)
    changed[position] = value
    return changed


@helper
def checked_shape(size: List[int]) -> List[int]:
    for extent in size:
        assert extent >= 0, f"a size cannot be negative, but is {extent}"
    return list(size)


@helper
def per_axis(value: int | List[int], count: int, name: str) -> List[int]:
    """One entry for each spatial axis, from one number or from as many."""
    if isinstance(value, int):
        return [value] * count
    if len(value) == 1:
        return [value[0]] * count
    assert len(value) == count, f"{name} needs 1 or {count} entries, but has {len(value)}"
    return list(value)


@helper
def along_axis(vector: Tensor, axis: int, rank: int) -> Tensor:
    """A vector, shaped to broadcast along one axis."""
    return prim.reshape(vector, with_entry([1] * rank, axis, prim.shape(vector)[0]))


@helper
def positions_along(x: Tensor, axis: int) -> Tensor:
    return prim.iota(prim.shape(x), axis)


@helper
def tensor_of(value: Tensor | Scalar, dtype: torch.dtype) -> Tensor:
    if isinstance(value, Tensor):
        return prim.cast(value, dtype)
    return prim.tensor(value, dtype)


@helper
def is_integer_dtype(dtype: torch.dtype) -> bool:
    return not prim.is_float(dtype) and dtype != torch.bool


@helper
def require_fit(value: Tensor | Scalar, dtype: torch.dtype):
    """PyTorch wraps an integer operand, but refuses a fill value, bound or factor that the dtype
    cannot hold. For an unsigned dtype, it lets a negative int count down from the top."""
    if isinstance(value, (Tensor, bool)) or not is_integer_dtype(dtype):
        return
    bits = 8 * prim.element_size(dtype)
    if isinstance(value, float):
        fits = holds_real(value, dtype)
    elif bits < 64:
        top = (1 << (bits - int(prim.is_signed(dtype)))) - 1
        fits = (value <= top) & (value >= -top - int(prim.is_signed(dtype)))
    else:
        fits = True
    assert fits, f"{value} cannot be converted to {prim.dtype_name(dtype)} without overflow"


@helper
def holds_real(value: Tensor | float, dtype: torch.dtype):
    span = 2.0 ** (8 * prim.element_size(dtype))
    lowest = -span / 2 if prim.is_signed(dtype) else 0.0
    return (value >= lowest) & (value <= lowest + span - 1)


@helper
def fitted(value: Tensor | Scalar, dtype: torch.dtype) -> Tensor:
    require_fit(value, dtype)
    return tensor_of(value, dtype)


@helper
def filled(shape: List[int], value: Scalar, dtype: torch.dtype) -> Tensor:
    return prim.copy(prim.expand(prim.tensor(value, dtype), shape))


@helper
def is_half_dtype(dtype: torch.dtype) -> bool:
    return dtype == torch.float16 or dtype == torch.bfloat16


@helper
def integer_dtype(bits: int) -> torch.dtype:
    return {8: torch.int8, 16: torch.int16, 32: torch.int32, 64: torch.int64}[bits]


@helper
def real_dtype(dtype: torch.dtype) -> torch.dtype:
    """The result of a function that is defined on real numbers."""
    return dtype if prim.is_float(dtype) else prim.default_dtype()


@helper
def float_dtype_or(dtype: torch.dtype | None) -> torch.dtype:
    return prim.default_dtype() if dtype is None else dtype


@helper
def working_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if is_half_dtype(dtype) else dtype


@helper
def unhalved(x: Tensor) -> Tensor:
    """Halves work in f32, so that a compound operator rounds once."""
    return prim.cast(x, torch.float32) if is_half_dtype(prim.dtype(x)) else x


@helper
def working_real(x: Tensor) -> Tensor:
    return x if prim.dtype(x) == torch.float64 else prim.cast(x, torch.float32)


@helper
def real_result(value: Tensor, like: Tensor) -> Tensor:
    """Undoes working_real."""
    return prim.cast(value, real_dtype(prim.dtype(like)))


@helper
def require_float(x: Tensor, name: str):
    assert prim.is_float(prim.dtype(x)), (
        f"{name} needs a floating-point tensor, not {prim.describe(x)}"
    )


@helper
def require_rank(x: Tensor, rank: int, name: str):
    assert len(prim.shape(x)) == rank, (
        f"{name} needs a tensor of rank {rank}, not {prim.describe(x)}"
    )


@helper
def require_same_dtype(a: Tensor, b: Tensor, name: str):
    assert prim.dtype(a) == prim.dtype(b), (
        f"{name} needs tensors of one dtype, not {prim.describe(a)} and {prim.describe(b)}"
    )


@helper
def lowest_of(dtype: torch.dtype) -> Scalar:
    if prim.is_float(dtype):
        return -math.inf
    return False if dtype == torch.bool else iinfo(dtype).min


@helper
def highest_of(dtype: torch.dtype) -> Scalar:
    if prim.is_float(dtype):
        return math.inf
    return True if dtype == torch.bool else iinfo(dtype).max
