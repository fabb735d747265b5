# The functions of torch.masked, on plain tensors. What the mask hides becomes a number that has no
# effect on the result.


@helper
def shown(x: Tensor, mask: Tensor | None, neutral: Scalar) -> Tensor:
    if mask is None:
        return x
    return where(prim.expand(mask.bool(), x.shape), x, prim.tensor(neutral, x.dtype))


@helper
def in_dtype(result: Tensor, x: Tensor, dtype: torch.dtype | None) -> Tensor:
    return prim.cast(result, x.dtype if dtype is None else dtype)


@helper
def shown_count(x: Tensor, dim, keepdim: bool | None, mask: Tensor | None) -> Tensor:
    return shown(ones_like(x, dtype=torch.int64), mask, 0).sum(dim, bool(keepdim))


@helper
def masked_variance(x: Tensor, dim, unbiased, correction, keepdim, dtype, mask) -> Tensor:
    assert unbiased is None or correction is None, "a variance takes unbiased or correction"
    lost = correction if correction is not None else int(unbiased is None or unbiased)
    kind = real_dtype(x.dtype) if dtype is None else dtype
    centre = shown(x, mask, 0).sum(dim, True, dtype=kind) / shown_count(x, dim, True, mask)
    total = shown(square(x - centre), mask, 0).sum(dim, bool(keepdim), dtype=real_dtype(kind))
    freedom = clamp_min(shown_count(x, dim, keepdim, mask).to(total.dtype) - lost, 0)
    return prim.cast(total / freedom, kind)


def sum(
    input: Tensor,
    dim: int | List[int] | None = None,
    *,
    keepdim: bool | None = False,
    dtype: torch.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    return shown(input, mask, 0).sum(dim, bool(keepdim), dtype=dtype)


def prod(
    input: Tensor,
    dim: int | List[int] | None = None,
    *,
    keepdim: bool | None = False,
    dtype: torch.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    factors = accumulator_for(shown(input, mask, 1), dtype)
    if input.dim() == 0:
        return shown(input, mask, 1).to(factors.dtype)
    product = upcast_half(factors)
    for axis in reduced_axes(input, dim)[::-1]:
        product = product.prod(axis, bool(keepdim))
    return prim.cast(product, factors.dtype)


def cumsum(
    input: Tensor, dim: int, *, dtype: torch.dtype | None = None, mask: Tensor | None = None
) -> Tensor:
    return shown(input, mask, 0).cumsum(dim, dtype=input.dtype if dtype is None else dtype)


def cumprod(
    input: Tensor, dim: int, *, dtype: torch.dtype | None = None, mask: Tensor | None = None
) -> Tensor:
    return shown(input, mask, 1).cumprod(dim, dtype=input.dtype if dtype is None else dtype)


def amax(
    input: Tensor,
    dim: int | List[int] | None = None,
    *,
    keepdim: bool | None = False,
    dtype: torch.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    x = shown(input, mask, lowest_of(input.dtype))
    return in_dtype(x.amax(reduced_axes(x, dim), bool(keepdim)), x, dtype)


def amin(
    input: Tensor,
    dim: int | List[int] | None = None,
    *,
    keepdim: bool | None = False,
    dtype: torch.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    x = shown(input, mask, highest_of(input.dtype))
    return in_dtype(x.amin(reduced_axes(x, dim), bool(keepdim)), x, dtype)


def argmax(
    input: Tensor,
    dim: int | None = None,
    *,
    keepdim: bool | None = False,
    dtype: torch.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    x = shown(input, mask, lowest_of(input.dtype))
    return in_dtype(x.argmax(dim, bool(keepdim)), x, dtype)


def argmin(
    input: Tensor,
    dim: int | None = None,
    *,
    keepdim: bool | None = False,
    dtype: torch.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    x = shown(input, mask, highest_of(input.dtype))
    return in_dtype(x.argmin(dim, bool(keepdim)), x, dtype)


def mean(
    input: Tensor,
    dim: int | List[int] | None = None,
    *,
    keepdim: bool | None = False,
    dtype: torch.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    assert prim.is_float(input.dtype if dtype is None else dtype), "a mean needs a float dtype"
    total = shown(input, mask, 0).sum(dim, bool(keepdim), dtype=dtype)
    return total / shown_count(input, dim, keepdim, mask)


def median(
    input: Tensor,
    dim: int = -1,
    *,
    keepdim: bool | None = False,
    dtype: torch.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    values = (
        shown(prim.cast(input, real_dtype(input.dtype)), mask, math.nan)
        .nanmedian(dim, bool(keepdim))
        .values
    )
    if prim.is_float(input.dtype):
        return values
    assert not torch.any(isnan(values)), "the median of integers needs an element in each row"
    return in_dtype(values, input, dtype)


def logsumexp(
    input: Tensor,
    dim: int | List[int] | None = None,
    *,
    keepdim: bool | None = False,
    dtype: torch.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    x = shown(input, mask, lowest_of(input.dtype))
    return in_dtype(x.logsumexp(reduced_axes(x, dim), bool(keepdim)), x, dtype)


@strides("unknown")
def logaddexp(
    input: Tensor,
    other: Tensor,
    *,
    dtype: torch.dtype | None = None,
    input_mask: Tensor | None = None,
    other_mask: Tensor | None = None,
) -> Tensor:
    first = shown(input, input_mask, lowest_of(input.dtype))
    return in_dtype(first.logaddexp(shown(other, other_mask, lowest_of(other.dtype))), input, dtype)


def norm(
    input: Tensor,
    ord: float = 2.0,
    dim: int | List[int] | None = None,
    *,
    keepdim: bool | None = False,
    dtype: torch.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    x = shown(input, mask, math.inf if ord == -math.inf else 0)
    return linalg_vector_norm(x, ord, dim, bool(keepdim), dtype=dtype)


def var(
    input: Tensor,
    dim: int | List[int] | None = None,
    unbiased: bool | None = None,
    *,
    correction: Scalar | None = None,
    keepdim: bool | None = False,
    dtype: torch.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    return masked_variance(input, dim, unbiased, correction, keepdim, dtype, mask)


def std(
    input: Tensor,
    dim: int | List[int] | None = None,
    unbiased: bool | None = None,
    *,
    correction: Scalar | None = None,
    keepdim: bool | None = False,
    dtype: torch.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    return sqrt(masked_variance(input, dim, unbiased, correction, keepdim, dtype, mask))


def softmax(
    input: Tensor, dim: int, *, dtype: torch.dtype | None = None, mask: Tensor | None = None
) -> Tensor:
    return shown(input, mask, lowest_of(input.dtype)).softmax(dim, dtype=dtype)


def log_softmax(
    input: Tensor, dim: int, *, dtype: torch.dtype | None = None, mask: Tensor | None = None
) -> Tensor:
    return shown(input, mask, lowest_of(input.dtype)).log_softmax(dim, dtype=dtype)


def softmin(
    input: Tensor, dim: int, *, dtype: torch.dtype | None = None, mask: Tensor | None = None
) -> Tensor:
    return (-shown(input, mask, highest_of(input.dtype))).softmax(dim, dtype=dtype)


@strides("unknown")
def normalize(
    input: Tensor,
    ord: float,
    dim: int,
    *,
    eps: float = 1e-12,
    dtype: torch.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    length = norm(input, ord, dim, keepdim=True, dtype=dtype, mask=mask)
    return shown(input, mask, 0) / maximum(length, length.new_full([], eps))
