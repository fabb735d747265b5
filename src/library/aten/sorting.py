# Order: everything here is one stable argsort and a gather, a quickselect or a binary search.

LONGEST_SORTED_FOR_A_RANK = 16


class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor


@helper
def sorted_prefix(self: Tensor, dim: int, descending: bool, count: int | None) -> ValuesAndIndices:
    axis = wrap_dim(dim, self.dim())
    if self.dim() == 0:
        return ValuesAndIndices(prim.copy(self), prim.tensor(0, torch.int64))
    order = prim.argsort(upcast_half(self), axis, descending)
    if count is not None:
        order = prim.copy(sliced(order, axis, 0, count))
    return ValuesAndIndices(gathered(self, axis, order), order)


@strides("preserved")
def sort(self: Tensor, stable: bool | None, dim: int, descending: bool):
    """In the order of IR text. It comes first, since a bool also passes for a `dim`."""
    return sorted_prefix(self, dim, descending, None)


@strides("preserved")
def sort(self: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False):
    return sorted_prefix(self, dim, descending, None)


@strides("preserved")
def argsort(self: Tensor, stable: bool, dim: int, descending: bool) -> Tensor:
    return sorted_prefix(self, dim, descending, None).indices


@strides("preserved")
def argsort(self: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    return sorted_prefix(self, dim, descending, None).indices


@strides("preserved")
def msort(self: Tensor) -> Tensor:
    return sort(self, 0).values


def topk(self: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True):
    extent = with_rank(self, 1).size(dim)
    assert (k >= 0) & (k <= extent), f"cannot take the top {k} of {extent} elements"
    if largest and prim.provably(k == 1):
        return extreme_along(self, dim, True, "max")
    return sorted_prefix(self, dim, largest, k)


@helper
def position_of_rank(x: Tensor, axis: int, ranks: Tensor, is_stable: bool) -> Tensor:
    extent = x.size(axis)
    if is_stable and prim.provably(extent <= LONGEST_SORTED_FOR_A_RANK):
        return gathered(argsort(x, axis), axis, ranks)
    keys = x.long() ^ INT64_LOWEST if x.dtype == torch.uint64 else upcast_half(x)
    inputs = [movedim(part, axis, -1).unsqueeze(-2) for part in [ranks, keys]]
    work = [[1, extent], [1, 0 if is_stable else extent]]
    dtypes, cycles = [torch.int64, keys.dtype, torch.int64], 12 * extent
    found = run_procedure("select_rank", inputs, [[1, 1]], work, cycles, False, [is_stable], dtypes)
    return movedim(found[0][..., 0], -1, axis)


@helper
def order_statistic(
    self: Tensor, dim: int, keepdim: bool, rank: Tensor | int, is_stable: bool = True
) -> ValuesAndIndices:
    """The element at `rank` in sorted order. A tensor of ranks has the axis, with size 1."""
    axis = wrap_dim(dim, self.dim())
    if self.dim() == 0:
        return sort(self)
    assert self.size(axis) > 0, "cannot choose among no elements"
    ranks = prim.expand(tensor_of(rank, torch.int64), with_entry(self.shape, axis, 1))
    indices = prim.copy(position_of_rank(self, axis, ranks, is_stable))
    values = gathered(self, axis, indices)
    return ValuesAndIndices(finished(values, [axis], keepdim), finished(indices, [axis], keepdim))


def kthvalue(self: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    extent = with_rank(self, 1).size(dim)
    assert (k >= 1) & (k <= extent), f"there is no element number {k} among {extent}"
    return order_statistic(self, dim, keepdim, k - 1, False)


@helper
def shared_among_equals_gradient(grad, result, x, value):
    equal_ones = (x == result) | (isnan(x) & isnan(result))
    return (where(equal_ones, grad / equal_ones.sum(), 0.0),)


@helper
@derivative(shared_among_equals_gradient)
def shared_among_equals(x: Tensor, value: Tensor) -> Tensor:
    """`value`, whose gradient all the elements of `x` that equal it share."""
    return prim.copy(value)


@helper
def whole_median(x: Tensor, median_along) -> Tensor:
    if prim.is_float(x.dtype) and prim.assume(numel(x) == 0, False):
        return x.sum() + math.nan
    return shared_among_equals(x, median_along(flatten(prim.detach(x)), 0).values)


def median(self: Tensor) -> Tensor:
    return whole_median(self, median)


def median(self: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices:
    extent = with_rank(self, 1).size(dim)
    numbers = (self == self).sum(dim, True)
    return order_statistic(self, dim, keepdim, where(numbers < extent, numbers, (extent - 1) // 2))


def nanmedian(self: Tensor) -> Tensor:
    return whole_median(self, nanmedian)


def nanmedian(self: Tensor, dim: int, keepdim: bool = False) -> ValuesAndIndices:
    return order_statistic(self, dim, keepdim, prim.div((self == self).sum(dim, True) - 1, 2))


def mode(self: Tensor, dim: int = -1, keepdim: bool = False) -> ValuesAndIndices:
    if self.dim() == 0:
        return sort(self, dim)
    axis = wrap_dim(dim, self.dim())
    ordered = sort(prim.detach(self), axis).values
    position = positions_along(ordered, axis)
    starts_run = ordered != gathered(ordered, axis, position - 1)
    run_length = position - prim.scan(where(starts_run, position, 0), axis, "max")
    return order_statistic(self, axis, keepdim, argmax(run_length, axis, True))


@helper
def quantiles(self: Tensor, q, dim: int | None, keepdim: bool, interpolation: str, skip_nan: bool):
    require_float(self, "quantile")
    shares = tensor_of(q, self.dtype)
    assert shares.dim() <= 1 and torch.all((shares >= 0) & (shares <= 1)), (
        "q must be a number or a vector of numbers between 0 and 1"
    )
    axes = reduced_axes(self, dim)
    rows = flatten(self) if dim is None else movedim(with_rank(self, 1), dim, -1)
    ordered = sort(rows).values
    axis = rows.dim() - 1
    extent = rows.size(axis)
    assert extent > 0, "cannot choose among no elements"
    numbers = (rows == rows).sum(axis, True)
    rank = flatten(shares) * prim.max(numbers - 1, 0)
    if not skip_nan:
        rank = where(numbers < extent, extent - 1, rank)
    if interpolation == "linear" or interpolation == "midpoint":
        below = gathered(ordered, axis, floor(rank).long())
        above = gathered(ordered, axis, ceil(rank).long())
        result = lerp(below, above, frac(rank) if interpolation == "linear" else 0.5)
    elif interpolation == "nearest":
        result = gathered(ordered, axis, torch.round(rank).long())
    else:
        assert interpolation in ["lower", "higher"], f"unknown interpolation '{interpolation}'"
        result = gathered(
            ordered, axis, (floor(rank) if interpolation == "lower" else ceil(rank)).long()
        )
    kept = [1 if other in axes else size for other, size in enumerate(self.shape)]
    return prim.reshape(
        movedim(result, -1, 0), shares.shape + (kept if keepdim else rows.shape[:-1])
    )


@strides("unknown")
def quantile(
    self: Tensor,
    q: Tensor | float,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    return quantiles(self, q, dim, keepdim, interpolation, False)


@strides("unknown")
def nanquantile(
    self: Tensor,
    q: Tensor | float,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    return quantiles(self, q, dim, keepdim, interpolation, True)


@helper
def bits_to_count(count: int) -> int:
    """The bits that the numbers up to `count` need, without a branch on it."""
    return sum([int(count >= 1 << bit) for bit in range(41)])


def searchsorted(
    sorted_sequence: Tensor,
    self: Tensor | Scalar,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    assert side is None or side in ["left", "right"], f"unknown side '{side}'"
    assert not (right and side == "left"), "the side of searchsorted is both left and right"
    dtype = prim.result_type(sorted_sequence, self)
    values = tensor_of(self, dtype)
    table = sorted_sequence if sorter is None else gather(sorted_sequence, -1, sorter)
    extent = table.size(-1)
    assert table.dim() == 1 or table.shape[:-1] == values.shape[:-1], (
        f"cannot search {prim.describe(table)} for {prim.describe(values)}"
    )
    rows = [positions_along(values, axis) for axis in range(table.dim() - 1)]
    found = filled(values.shape, 0, torch.int64)
    end = filled(values.shape, extent, torch.int64)
    # A NaN in the table breaks its order, so the probes must be the ones that PyTorch makes.
    for _ in range(bits_to_count(extent)):
        middle = (found + end) >> 1
        probe = prim.cast(prim.gather(table, rows + [middle]), dtype)
        too_far = probe > values if right or side == "right" else probe >= values
        found, end = where(too_far, found, prim.min(middle + 1, end)), where(too_far, middle, end)
    return prim.cast(found, torch.int32) if out_int32 else found


def bucketize(
    self: Tensor | Scalar, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    require_rank(boundaries, 1, "bucketize")
    return searchsorted(boundaries, self, out_int32=out_int32, right=right)


@helper
def emptied_unless_asked(results, return_inverse: bool, return_counts: bool):
    values, inverse, counts = results
    nothing = filled([0], 0, torch.int64)
    return values, inverse if return_inverse else nothing, counts if return_counts else nothing


def unique(
    self: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
):
    results = distinct_slices(self, dim, False, return_inverse, return_counts)
    return asked_for(results, return_inverse, return_counts)


def unique_consecutive(
    self: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
):
    if dim is not None:
        return distinct_slices(self, dim, True)
    results = distinct_slices(self, None, True, return_inverse, return_counts)
    return emptied_unless_asked(results, return_inverse, return_counts)


def _unique2(
    self: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
):
    results = distinct_slices(self, None, False, return_inverse, return_counts)
    return emptied_unless_asked(results, return_inverse, return_counts)


@strides("unknown")
def unique_dim(
    self: Tensor,
    dim: int,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
):
    return distinct_slices(self, dim, False)
