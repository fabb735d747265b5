# Tensors whose elements follow from their positions: ranges, identities and triangles.


@helper
def number_in(value: Tensor | Scalar) -> Scalar:
    return item(value) if isinstance(value, Tensor) else value


@helper
def steps_between(start: Scalar, end: Scalar, step: Scalar) -> int:
    assert step != 0, "the step of arange cannot be zero"
    assert (end - start) * step >= 0, "the step of arange leads away from its end"
    if isinstance(start, float) or isinstance(end, float) or isinstance(step, float):
        return math.ceil((end - start) / step)
    return -((start - end) // step)


@helper
def progression(start: Scalar, end: Scalar, step: Scalar, dtype: torch.dtype | None) -> Tensor:
    """For an integer dtype the bounds are cut to ints, but only i64 counts the steps after that."""
    if dtype == torch.int64:
        start, end, step = int(start), int(end), int(step)
    is_real = isinstance(start, float) or isinstance(end, float) or isinstance(step, float)
    chosen = float_dtype_or(dtype) if is_real else dtype_or(dtype, torch.int64)
    values = prim.iota([steps_between(start, end, step)], 0)
    if not prim.is_float(chosen):
        start, step = int(start), int(step)
    elif is_real:
        values = prim.cast(values, torch.float64)
    if not prim.provably(step == 1):
        values = values * step
    if not prim.provably(start == 0):
        values = values + start
    return prim.cast(values, chosen)


@helper
def evenly_spaced(
    start: Tensor | Scalar, end: Tensor | Scalar, steps: int, dtype: torch.dtype
) -> Tensor:
    """In f64, with each half counted from its own end, so that both ends are exact. The ends and
    the step are rounded to `dtype` first, so that the points fall where PyTorch's do."""
    assert steps >= 0, f"the number of steps cannot be negative, but is {steps}"
    assert as_tensor(start).dim() + as_tensor(end).dim() == 0, "the ends must be single numbers"
    first, last = [prim.detach(fitted(bound, dtype)).double() for bound in [start, end]]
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


@real_valued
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


@real_valued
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


@linear_in_first
def tril(self: Tensor, diagonal: int = 0) -> Tensor:
    return masked_fill(self, diagonals_of(self) > diagonal, 0)


@linear_in_first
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


@helper
def places_in_rows(starts: Tensor, ends: Tensor, count: int) -> Tensor:
    """The rows and the columns of a range of columns in each row. The ranges add up to `count`."""
    totals = cumsum(ends - starts, 0)
    rows = segment_numbers(totals, count)
    return stack([rows, prim.iota([count], 0) + prim.gather(ends - totals, [rows])])


@helper
def diagonal_columns(rows: int, columns: int, offset: int) -> Tensor:
    """Where a diagonal crosses each row, or the edge beyond which it does."""
    sizes = checked_shape([rows, columns])
    return clamp(prim.iota(sizes[:1], 0) + offset, 0, columns)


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
    ends = diagonal_columns(row, col, offset + 1)
    found = places_in_rows(zeros_like(ends), ends, count_below(row, col, offset))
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
    starts = diagonal_columns(row, col, offset)
    found = places_in_rows(starts, full_like(starts, col), count_below(col, row, -offset))
    return created(prim.cast(found, dtype_or(dtype, torch.int64)), device, False)
