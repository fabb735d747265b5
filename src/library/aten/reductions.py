# Reductions and scans. The helpers that they build on are in core/reductions.py.
# An overload with only `dtype` comes first, because IR text passes that by position.


class Extremes(NamedTuple):
    min: Tensor
    max: Tensor


@helper
def accumulated(x: Tensor, dim, keepdim: bool, dtype: torch.dtype | None, combine: str) -> Tensor:
    axes = reduced_axes(x, dim)
    terms = accumulator_for(x, dtype)
    wide = prim.cast(terms, torch.int64) if terms.dtype == torch.bool else upcast_half(terms)
    return prim.cast(finished(reduced(wide, axes, combine), axes, keepdim), terms.dtype)


@linear_in_first
def sum(self: Tensor, *, dtype: torch.dtype | None = None) -> Tensor:
    return accumulated(self, None, False, dtype, "sum")


@linear_in_first
def sum(
    self: Tensor,
    dim: int | List[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    return accumulated(self, dim, keepdim, dtype, "sum")


def nansum(
    self: Tensor,
    dim: int | List[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    return accumulated(masked_fill(self, isnan(self), 0), dim, keepdim, dtype, "sum")


@helper
def as_factors(x: Tensor) -> Tensor:
    """Unless there is a zero, PyTorch's gradient divides the product by each factor. That gives NaN
    for one that is not finite."""
    if not prim.requires_grad(x):
        return x
    ones = ones_like(x)
    return with_scaled_gradient(x, where(isfinite(x) | torch.any(x == 0), ones, math.nan))


@saves_operands_and_result
def prod(self: Tensor, *, dtype: torch.dtype | None = None) -> Tensor:
    return accumulated(as_factors(self), None, False, dtype, "product")


@saves_operands_and_result
def prod(
    self: Tensor, dim: int | List[int], keepdim: bool = False, *, dtype: torch.dtype | None = None
):
    return accumulated(as_factors(self), dim, keepdim, dtype, "product")


@linear_in_first
def mean(self: Tensor, *, dtype: torch.dtype | None = None) -> Tensor:
    return mean(self, None, False, dtype=dtype)


@linear_in_first
def mean(
    self: Tensor,
    dim: int | List[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    x = converted(self, dtype, False)
    require_float(x, "mean")
    axes = reduced_axes(x, dim)
    return prim.cast(finished(averaged(upcast_half(x), axes), axes, keepdim), x.dtype)


def nanmean(
    self: Tensor,
    dim: int | List[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    require_float(self, "nanmean")
    return nansum(self, dim, keepdim, dtype=dtype) / (self == self).sum(dim, keepdim)


def count_nonzero(self: Tensor, dim: int | List[int] | None = None) -> Tensor:
    return (self != 0).sum(dim)


def sum_to_size(self: Tensor, size: List[int]) -> Tensor:
    added = self.dim() - len(size)
    assert added >= 0, f"{size} does not broadcast to {prim.describe(self)}"
    wanted = [1] * added + list(size)
    axes = [axis for axis in range(self.dim()) if prim.assume(wanted[axis] == 1, False)]
    if len(size) == 0:
        return self.sum()
    if prim.provably(self.shape == list(size)):
        return self
    total = self.sum(axes, True) if len(axes) > 0 else self
    return prim.reshape(prim.conform(total, wanted), size)


def sum_to_size(self: Tensor, *size: int) -> Tensor:
    return sum_to_size(self, list(size))


@helper
def truth_reduction(x: Tensor, dim, keepdim: bool, combine: str) -> Tensor:
    is_empty_list = isinstance(dim, (list, tuple)) and len(dim) == 0
    axes = [] if is_empty_list else reduced_axes(x, dim)
    result = finished(reduced(prim.cast(x, torch.bool), axes, combine), axes, keepdim)
    return prim.cast(result, torch.uint8) if x.dtype == torch.uint8 else result


def any(self: Tensor, dim: int | List[int] | None = None, keepdim: bool = False) -> Tensor:
    return truth_reduction(self, dim, keepdim, "max")


def all(self: Tensor, dim: int | List[int] | None = None, keepdim: bool = False) -> Tensor:
    return truth_reduction(self, dim, keepdim, "min")


@helper
def extreme_over(x: Tensor, axes: List[int], combine: str) -> Tensor:
    assert count_over(x, axes) > 0, f"the {combine} of no elements is not defined"
    return prim.cast(reduced(upcast_half(x), axes, combine), x.dtype)


@saves_operands_and_result
def amax(self: Tensor, dim: int | List[int] | None = None, keepdim: bool = False) -> Tensor:
    axes = reduced_axes(self, dim)
    return finished(extreme_over(self, axes, "max"), axes, keepdim)


@saves_operands_and_result
def amin(self: Tensor, dim: int | List[int] | None = None, keepdim: bool = False) -> Tensor:
    axes = reduced_axes(self, dim)
    return finished(extreme_over(self, axes, "min"), axes, keepdim)


def aminmax(self: Tensor, *, dim: int | None = None, keepdim: bool = False) -> Extremes:
    return Extremes(amin(self, dim, keepdim), amax(self, dim, keepdim))


@helper
def first_position_of(x: Tensor, extreme: Tensor, axis: int) -> Tensor:
    """Where along the axis `x` first has its extreme value, which is NaN if any element is."""
    found = (x == extreme) | isnan(x) if prim.is_float(x.dtype) else x == extreme
    return prim.reduce(where(found, positions_along(x, axis), x.size(axis)), [axis], "min")


@helper
def first_extreme_gradient(grad, result, x, axis, combine):
    return (where(positions_along(x, axis) == first_position_of(x, result, axis), grad, 0.0),)


@helper
@derivative(first_extreme_gradient)
def first_extreme(x: Tensor, axis: int, combine: str) -> Tensor:
    return extreme_over(x, [axis], combine)


@helper
def extreme_along(x: Tensor, dim: int, keepdim: bool, combine: str) -> ValuesAndIndices:
    axis = wrap_dim(dim, x.dim())
    if x.dim() == 0:
        return ValuesAndIndices(prim.copy(x), prim.tensor(0, torch.int64))
    values = first_extreme(x, axis, combine)
    indices = first_position_of(x, values, axis)
    return ValuesAndIndices(finished(values, [axis], keepdim), finished(indices, [axis], keepdim))


def max(self: Tensor) -> Tensor:
    return shared_among_equals(self, amax(self))


def max(self: Tensor, other: Tensor) -> Tensor:
    return prim.max(self, other)


def max(self: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices:
    return extreme_along(self, dim, keepdim, "max")


def min(self: Tensor) -> Tensor:
    return shared_among_equals(self, amin(self))


def min(self: Tensor, other: Tensor) -> Tensor:
    return prim.min(self, other)


def min(self: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices:
    return extreme_along(self, dim, keepdim, "min")


@helper
def position_of_extreme(x: Tensor, dim: int | None, keepdim: bool, combine: str) -> Tensor:
    if dim is not None:
        return extreme_along(prim.detach(x), dim, keepdim, combine).indices
    position = position_of_extreme(flatten(x), 0, False, combine)
    return with_rank(position, x.dim()) if keepdim else position


def argmax(self: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return position_of_extreme(self, dim, keepdim, "max")


def argmin(self: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return position_of_extreme(self, dim, keepdim, "min")


@helper
def log_sum_exp_gradient(grad, result, x, axes):
    return (grad * exp(x - result),)


@helper
@derivative(log_sum_exp_gradient)
def log_sum_exp(x: Tensor, axes: List[int]) -> Tensor:
    peak = reduced(x, axes, "max")
    shift = where(isinf(peak), 0.0, peak)
    return log(reduced(exp(x - shift), axes, "sum")) + shift


@saves_operands_and_result
def logsumexp(self: Tensor, dim: int | List[int], keepdim: bool = False) -> Tensor:
    axes = reduced_axes(self, dim)
    return real_result(finished(log_sum_exp(working_real(self), axes), axes, keepdim), self)


@helper
def scanned(x: Tensor, dim: int, combine: str) -> Tensor:
    axis = wrap_dim(dim, x.dim())
    if x.dim() == 0:
        return prim.copy(x)
    return prim.cast(prim.scan(upcast_half(x), axis, combine), x.dtype)


@linear_in_first
def cumsum(self: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    x = accumulator_for(self, dtype)
    # PyTorch starts from +0, so no total is -0.
    return scanned(x + 0.0 if x.is_floating_point() and x.dim() > 0 else x, dim, "sum")


@saves_operands_and_result
def cumprod(self: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    return scanned(accumulator_for(self, dtype), dim, "product")


@helper
def running_extreme(self: Tensor, dim: int, combine: str) -> ValuesAndIndices:
    axis = wrap_dim(dim, self.dim())
    x = with_rank(self, 1)
    is_record = (x == scanned(prim.detach(x), axis, combine)) | isnan(x)
    indices = prim.scan(where(is_record, positions_along(x, axis), 0), axis, "max")
    values = gathered(x, axis, indices)
    return ValuesAndIndices(prim.reshape(values, self.shape), prim.reshape(indices, self.shape))


def cummax(self: Tensor, dim: int) -> ValuesAndIndices:
    return running_extreme(self, dim, "max")


def cummin(self: Tensor, dim: int) -> ValuesAndIndices:
    return running_extreme(self, dim, "min")


@helper
def running_log_sum_gradient(grad, result, x, axis):
    # A sum over later elements, in logarithms, with the signs apart.
    total = 0.0
    for side in [1.0, -1.0]:
        terms = where(side * grad > 0, log(abs(grad)) - result, -math.inf)
        total = total + side * exp(x + flip(running_log_sum(flip(terms, [axis]), axis), [axis]))
    return (total,)


@helper
@derivative(running_log_sum_gradient)
def running_log_sum(x: Tensor, axis: int) -> Tensor:
    """Each round doubles how far back the sums reach."""
    position = positions_along(x, axis)
    result = prim.copy(x)
    for level in range(bits_to_count(x.size(axis))):
        earlier = position - (1 << level)
        result = where(earlier >= 0, logaddexp(result, gathered(result, axis, earlier)), result)
    return result


@saves_operands_and_result
def logcumsumexp(self: Tensor, dim: int) -> Tensor:
    result = running_log_sum(with_rank(working_real(self), 1), wrap_dim(dim, self.dim()))
    return real_result(prim.reshape(result, self.shape), self)


@strides("unknown if permuted")
def diff(
    self: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    assert n >= 0, "the order of diff cannot be negative"
    if n == 0:
        return prim.copy(self)
    x = cat([part for part in [prepend, self, append] if part is not None], dim)
    for _ in range(prim.known(n)):
        later = torch.slice(x, dim, 1, None)
        earlier = sliced(x, wrap_dim(dim, x.dim()), 0, later.size(dim))
        x = later != earlier if x.dtype == torch.bool else later - earlier
    return x


@helper
def trapezoid_areas(y: Tensor, x: Tensor | None, dx: Scalar, dim: int):
    """The areas, and their axis counted from the end."""
    axis = wrap_dim(dim, y.dim()) - y.dim()
    heights = torch.slice(y, axis, 1, None) + torch.slice(y, axis, None, -1)
    if x is None:
        return heights * dx / 2, axis
    places = along_axis(x, y.dim() + axis, y.dim()) if x.dim() == 1 else with_rank(x, y.dim())
    assert x.dim() != 1 or len(x) == y.size(axis), "trapezoid needs one x for each sample"
    return heights * diff(places, 1, axis) / 2, axis


def trapezoid(y: Tensor, x: Tensor, *, dim: int = -1) -> Tensor:
    areas, axis = trapezoid_areas(y, x, 1, dim)
    return areas.sum(axis)


def trapezoid(y: Tensor, *, dx: Scalar = 1, dim: int = -1) -> Tensor:
    ends = torch.slice(y, dim, None, 1) + torch.slice(y, dim, -1, None)
    return (y.sum(dim) - ends.sum(dim) * 0.5) * dx


def trapz(y: Tensor, x: Tensor, *, dim: int = -1) -> Tensor:
    return trapezoid(y, x, dim=dim)


def trapz(y: Tensor, *, dx: Scalar = 1, dim: int = -1) -> Tensor:
    return trapezoid(y, dx=dx, dim=dim)


def cumulative_trapezoid(y: Tensor, x: Tensor, *, dim: int = -1) -> Tensor:
    return cumsum(*trapezoid_areas(y, x, 1, dim))


def cumulative_trapezoid(y: Tensor, *, dx: Scalar = 1, dim: int = -1) -> Tensor:
    return cumsum(*trapezoid_areas(y, None, dx, dim))


@linear_in_first
def trace(self: Tensor) -> Tensor:
    require_rank(self, 2, "trace")
    return diagonal(self).sum()


@helper
def slopes_along(y: Tensor, spacing: Tensor | Scalar, axis: int, edge_order: int) -> Tensor:
    """Central differences, and one-sided ones at the ends."""
    extent = y.size(axis)
    assert extent > edge_order, f"gradient needs more than {edge_order} elements in a dimension"
    rises = diff(y, 1, axis)
    is_uneven = isinstance(spacing, Tensor) and spacing.dim() == 1
    if is_uneven:
        gaps = along_axis(diff(prim.conform(spacing, [extent])), axis, y.dim())
    else:
        gaps = spacing * filled(with_entry([1] * y.dim(), axis, extent - 1), 1, real_dtype(y.dtype))
    slopes = rises / gaps
    before, after = sliced(gaps, axis, 0, extent - 2), sliced(gaps, axis, 1, extent - 2)
    bends = diff(slopes, 1, axis) / (before + after)
    first, last = sliced(slopes, axis, 0, 1), sliced(slopes, axis, extent - 2, 1)
    if edge_order == 2:
        first = first - sliced(bends * before, axis, 0, 1)
        last = last + sliced(bends * after, axis, extent - 3, 1)
    if is_uneven:
        return cat([first, sliced(slopes, axis, 0, extent - 2) + bends * before, last], axis)
    # The middle element has no weight, so it must not be read: it may be NaN.
    spans = sliced(y, axis, 2, extent - 2) - sliced(y, axis, 0, extent - 2)
    return cat([first, spans / (before + after), last], axis)


@strides("unknown if channels last")
def gradient(self: Tensor, dim: List[int], edge_order: int):
    """As IR text gives it without a spacing."""
    return gradient(self, spacing=None, dim=dim, edge_order=edge_order)


@strides("unknown if channels last")
def gradient(
    self: Tensor, *, spacing=None, dim: int | List[int] | None = None, edge_order: int = 1
):
    assert edge_order == 1 or edge_order == 2, "the edge_order of gradient is 1 or 2"
    assert self.dtype != torch.uint8, "gradient cannot take differences of u8"
    axes = list(range(self.dim())) if dim is None else wrap_dims(dim, self.dim())
    steps = spacing
    if not isinstance(spacing, (list, tuple)):
        steps = [1 if spacing is None else spacing] * len(axes)
    assert len(steps) == len(axes), "gradient needs one spacing for each dimension"
    found = [
        slopes_along(upcast_half(self), step, axis, edge_order) for step, axis in zip(steps, axes)
    ]
    return [prim.cast(x, self.dtype) for x in found] if is_half_dtype(self.dtype) else found
