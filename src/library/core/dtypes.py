# Choosing the dtype to compute in, and converting to it.


def tensor_of(value: Tensor | Scalar, dtype: torch.dtype) -> Tensor:
    if isinstance(value, Tensor):
        return prim.cast(value, dtype)
    return prim.tensor(value, dtype)


def is_integer_dtype(dtype: torch.dtype) -> bool:
    return not prim.is_float(dtype) and dtype != torch.bool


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


def holds_real(value: Tensor | float, dtype: torch.dtype):
    span = 2.0 ** (8 * prim.element_size(dtype))
    lowest = -span / 2 if prim.is_signed(dtype) else 0.0
    return (value >= lowest) & (value <= lowest + span - 1)


def fitted(value: Tensor | Scalar, dtype: torch.dtype) -> Tensor:
    require_fit(value, dtype)
    return tensor_of(value, dtype)


def filled(shape: List[int], value: Scalar, dtype: torch.dtype) -> Tensor:
    return prim.copy(prim.expand(prim.tensor(value, dtype), shape))


def is_half_dtype(dtype: torch.dtype) -> bool:
    return dtype == torch.float16 or dtype == torch.bfloat16


def integer_dtype(bits: int) -> torch.dtype:
    return {8: torch.int8, 16: torch.int16, 32: torch.int32, 64: torch.int64}[bits]


def real_dtype(dtype: torch.dtype) -> torch.dtype:
    """The result of a function that is defined on real numbers."""
    return dtype if prim.is_float(dtype) else prim.default_dtype()


def float_dtype_or(dtype: torch.dtype | None) -> torch.dtype:
    return prim.default_dtype() if dtype is None else dtype


def working_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if is_half_dtype(dtype) else dtype


def upcast_half(x: Tensor) -> Tensor:
    """f16 and bf16 work in f32, so that a compound operator rounds once."""
    return prim.cast(x, torch.float32) if is_half_dtype(prim.dtype(x)) else x


def working_real(x: Tensor) -> Tensor:
    return x if prim.dtype(x) == torch.float64 else prim.cast(x, torch.float32)


def real_result(value: Tensor, like: Tensor) -> Tensor:
    """Undoes working_real."""
    return prim.cast(value, real_dtype(prim.dtype(like)))


def require_float(x: Tensor, name: str):
    assert prim.is_float(prim.dtype(x)), (
        f"{name} needs a floating-point tensor, not {prim.describe(x)}"
    )


def require_rank(x: Tensor, rank: int, name: str):
    assert len(prim.shape(x)) == rank, (
        f"{name} needs a tensor of rank {rank}, not {prim.describe(x)}"
    )


def require_same_dtype(a: Tensor, b: Tensor, name: str):
    assert prim.dtype(a) == prim.dtype(b), (
        f"{name} needs tensors of one dtype, not {prim.describe(a)} and {prim.describe(b)}"
    )


def lowest_of(dtype: torch.dtype) -> Scalar:
    if prim.is_float(dtype):
        return -math.inf
    return False if dtype == torch.bool else iinfo(dtype).min


def highest_of(dtype: torch.dtype) -> Scalar:
    if prim.is_float(dtype):
        return math.inf
    return True if dtype == torch.bool else iinfo(dtype).max


def converted(
    x: Tensor,
    dtype: torch.dtype | None,
    copy: bool,
    memory_format: torch.memory_format | None = None,
) -> Tensor:
    """`x` itself if nothing changes, so that a write to the result reaches it."""
    if dtype is not None and dtype != prim.dtype(x):
        if is_complex_dtype(dtype):
            return as_complex(prim.cast(x, part_dtype(dtype)))
        return prim.cast(x, dtype)
    if copy:
        return prim.copy(x)
    if memory_format is None or memory_format == torch.preserve_format or x.dim() not in [4, 5]:
        return x
    if not prim.knows_strides(x):
        return prim.instead_of_view(x, x.shape)
    is_kept = prim.is_channels_last(x) == (memory_format != torch.contiguous_format)
    return x if is_kept else prim.copy(x)


def promoted_reals(a: Tensor | Scalar, b: Tensor | Scalar) -> List[Tensor]:
    """Both operands in one shape and one float dtype, as a derivative rule wants them."""
    dtype = real_dtype(prim.result_type(a, b))
    return broadcast_tensors([tensor_of(a, dtype), tensor_of(b, dtype)])
