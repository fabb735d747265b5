# Tensors whose elements follow from their positions: ranges, identities and windows.


@helper
def number_in(value: Tensor | Scalar) -> Scalar:
    return item(value) if isinstance(value, Tensor) else value


@helper
def progression(start: Scalar, end: Scalar, step: Scalar, dtype: torch.dtype | None) -> Tensor:
    if dtype == torch.int64:
        start, end, step = int(start), int(end), int(step)
    assert step != 0, "the step of arange cannot be zero"
    is_real = isinstance(start, float) or isinstance(end, float) or isinstance(step, float)
    count = math.ceil((end - start) / step) if is_real else -((start - end) // step)
    assert (end - start) * step >= 0, "the step of arange leads away from its end"
    values = prim.iota([count], 0)
    if is_real:
        values = prim.cast(values, torch.float64)
    if not prim.provably(step == 1):
        values = values * step
    if not prim.provably(start == 0):
        values = values + start
    return prim.cast(values, float_dtype_or(dtype) if is_real else dtype_or(dtype, torch.int64))


@helper
def evenly_spaced(
    start: Tensor | Scalar, end: Tensor | Scalar, steps: int, dtype: torch.dtype
) -> Tensor:
    """In f64, with each half counted from its own end, so that both ends are exact. The ends and
    the step are rounded to `dtype` first, so that the points fall where PyTorch's do."""
    assert steps >= 0, f"the number of steps cannot be negative, but is {steps}"
    assert as_tensor(start).dim() + as_tensor(end).dim() == 0, "the ends must be single numbers"
    first, last = [prim.detach(tensor_of(bound, dtype)).double() for bound in [start, end]]
    span = (last - first).float() if dtype == torch.float32 else last - first
    step = (span / max(steps - 1, 1)).double()
    position = prim.iota([steps], 0)
    from_first = first + step * position
    return where(position < max(steps // 2, 1), from_first, last - step * (steps - 1 - position))


def arange(
    end: Tensor | Scalar,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(progression(0, number_in(end), 1, dtype), device, requires_grad)


def arange(
    start: Tensor | Scalar,
    end: Tensor | Scalar,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(progression(number_in(start), number_in(end), 1, dtype), device, requires_grad)


def arange(
    start: Tensor | Scalar,
    end: Tensor | Scalar,
    step: Tensor | Scalar,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    values = progression(number_in(start), number_in(end), number_in(step), dtype)
    return created(values, device, requires_grad)


def linspace(
    start: Tensor | Scalar,
    end: Tensor | Scalar,
    steps: int,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    values = evenly_spaced(start, end, steps, float_dtype_or(dtype))
    return created(prim.cast(values, float_dtype_or(dtype)), device, requires_grad)


def logspace(
    start: Tensor | Scalar,
    end: Tensor | Scalar,
    steps: int,
    base: float = 10.0,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    kind = torch.float64 if dtype is None or prim.is_float(dtype) else dtype
    values = prim.pow(base, evenly_spaced(start, end, steps, kind))
    return created(prim.cast(values, float_dtype_or(dtype)), device, requires_grad)


@helper
def diagonal_numbers(rows: int, columns: int) -> Tensor:
    """Which diagonal each element of a matrix lies on; those above the main one are positive."""
    extent = checked_shape([rows, columns])
    return prim.iota(extent, 1) - prim.iota(extent, 0)


def eye(
    n: int,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return eye(n, n, dtype=dtype, device=device, requires_grad=requires_grad)


def eye(
    n: int,
    m: int,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    identity = prim.cast(diagonal_numbers(n, m) == 0, float_dtype_or(dtype))
    return created(identity, device, requires_grad)


@helper
def diagonals_of(x: Tensor) -> Tensor:
    assert x.dim() >= 2, f"{prim.describe(x)} is not a matrix or a batch of them"
    return diagonal_numbers(x.size(-2), x.size(-1))


def tril(self: Tensor, diagonal: int = 0) -> Tensor:
    return masked_fill(self, diagonals_of(self) > diagonal, 0)


def triu(self: Tensor, diagonal: int = 0) -> Tensor:
    return masked_fill(self, diagonals_of(self) < diagonal, 0)


@helper
def count_below(rows: int, columns: int, offset: int) -> int:
    """How many elements lie on or below a diagonal: a triangle, less what sticks out."""
    count = 0
    for width, weight in [(rows, 1), (0, -1), (rows - columns, -1), (-columns, 1)]:
        side = max(width + offset, 0)
        count += weight * (side * (side + 1) // 2)
    return count


def tril_indices(
    row: int,
    col: int,
    offset: int = 0,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    inside = diagonal_numbers(row, col) <= offset
    found = stack(true_coordinates(inside, count_below(row, col, offset)))
    return created(prim.cast(found, dtype_or(dtype, torch.int64)), device, False)


def triu_indices(
    row: int,
    col: int,
    offset: int = 0,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    inside = diagonal_numbers(row, col) >= offset
    found = stack(true_coordinates(inside, count_below(col, row, -offset)))
    return created(prim.cast(found, dtype_or(dtype, torch.int64)), device, False)


@helper
def window_phase(length: int, periodic: bool) -> Tensor:
    """From 0 to 1 over a period. A window of one sample is its own middle."""
    position = prim.cast(prim.iota(checked_shape([length]), 0), torch.float64)
    return (position + 0.5 * int(length == 1)) / max(length - int(not periodic), 1)


@helper
def cosine_window(
    length: int, periodic: bool, weights: List[float], dtype: torch.dtype | None
) -> Tensor:
    angle = 2 * math.pi * window_phase(length, periodic)
    total = weights[0]
    for order in range(1, len(weights)):
        total = total + weights[order] * cos(order * angle)
    return prim.cast(total, float_dtype_or(dtype))


def hann_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    return cosine_window(window_length, periodic, [0.5, -0.5], dtype)


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    return cosine_window(window_length, periodic, [alpha, -beta], dtype)


def blackman_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    return cosine_window(window_length, periodic, [0.42, -0.5, 0.08], dtype)


def bartlett_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    triangle = 1 - abs(2 * window_phase(window_length, periodic) - 1)
    return prim.cast(triangle, float_dtype_or(dtype))


def hann_window(
    window_length: int,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    return hann_window(window_length, True, dtype=dtype)


def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    offset = 2 * window_phase(window_length, periodic) - 1
    values = i0(beta * sqrt(1 - offset * offset)) / i0(prim.tensor(beta, torch.float64))
    return prim.cast(values, float_dtype_or(dtype))
