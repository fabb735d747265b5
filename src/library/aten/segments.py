# Reductions of consecutive segments along an axis. `bounds` has the start of each segment and the
# end of the last, along its last axis. Its other axes are those of the data before that one.

SEGMENT_IDENTITIES = {"sum": 0.0, "mean": 0.0, "prod": 1.0, "max": -math.inf, "min": math.inf}


@helper
def segment_bounds(data: Tensor, lengths: Tensor | None, offsets: Tensor | None, axis: int):
    along = wrap_dim(axis, data.dim())
    bounds = constant_pad_nd(cumsum(lengths, -1), [1, 0]) if offsets is None else offsets.long()
    assert bounds.dim() == along + 1, "the segments must lie along the last axis of their lengths"
    assert bounds.size(-1) > 0, "the offsets of segments cannot be empty"
    assert torch.all(diff(bounds) >= 0) & torch.all(bounds <= data.size(along)), (
        f"the segments do not fit {prim.describe(data)}"
    )
    return prim.conform(bounds, data.shape[:along] + bounds.shape[-1:])


@helper
def with_inner_axes(x: Tensor, data: Tensor) -> Tensor:
    return prim.reshape(x, x.shape + [1] * (data.dim() - x.dim()))


@helper
def segment_owners(data: Tensor, bounds: Tensor) -> Tensor:
    """The segment of each element. One that is in none gets -1, or the number of segments."""
    owners = segment_numbers(prim.max(bounds, 0), data.size(bounds.dim() - 1)) - 1
    return prim.expand(with_inner_axes(owners, data), data.shape)


@helper
def scattered_segments(data: Tensor, bounds: Tensor, reduce: str, start: Scalar) -> Tensor:
    along = bounds.dim() - 1
    totals = filled(with_entry(data.shape, along, bounds.size(-1) - 1), start, data.dtype)
    places = coordinates_along(segment_owners(data, bounds), along)
    return scattered(totals, data, places, "product" if reduce == "prod" else reduce)


@helper
def segment_totals_gradient(grad, result, data, bounds, reduce, start):
    if reduce == "prod":
        return (
            pulled_back(lambda x: scattered_segments(x, bounds, reduce, start), [data], grad)[0],
        )
    along, owners = bounds.dim() - 1, segment_owners(data, bounds)
    is_chosen = (owners >= 0) & (owners < grad.size(along))
    shares = grad
    if reduce != "sum":
        is_chosen = is_chosen & ((data == gathered(result, along, owners)) | isnan(data))
        ties = segment_totals(prim.cast(is_chosen, grad.dtype), bounds, "sum", 0.0)
        # PyTorch shares only a positive gradient among ties.
        shares = where(grad > 0, grad / clamp_min(ties, 1), grad)
    return (where(is_chosen, gathered(shares, along, owners), 0.0),)


@helper
@derivative(segment_totals_gradient)
def segment_totals(data: Tensor, bounds: Tensor, reduce: str, start: Scalar) -> Tensor:
    """Rows are scattered a vector at a time. Single numbers fill vectors along their segment."""
    along, count = bounds.dim() - 1, bounds.size(-1) - 1
    if not (prim.is_float(data.dtype) and prim.provably(count_of(data.shape[along + 1 :]) == 1)):
        return scattered_segments(data, bounds, reduce, start)
    rows = prim.reshape(upcast_half(data), data.shape[:along] + [1, data.size(along)])
    inputs = [filled([1, 1], start, rows.dtype), bounds.unsqueeze(-2), rows]
    cycles, options = rows.size(-1) // 4 + 16 * count, [reduce == k for k in ["sum", "max", "min"]]
    totals = run_procedure("reduce_segments", inputs, [[1, count]], [], cycles, False, options)[0]
    return prim.cast(prim.reshape(totals, with_entry(data.shape, along, count)), data.dtype)


@helper
def segment_start(reduce: str, initial: Scalar | None) -> Scalar:
    assert reduce in SEGMENT_IDENTITIES, f"unknown reduction '{reduce}'"
    return SEGMENT_IDENTITIES[reduce] if initial is None else initial


@helper
def segment_means(totals: Tensor, bounds: Tensor, initial: Scalar | None) -> Tensor:
    counts = with_inner_axes(diff(bounds), totals)
    return totals / (counts if initial is None else prim.max(counts, 1))


def segment_reduce(
    data: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    indices: None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: Scalar | None = None,
) -> Tensor:
    bounds, start = segment_bounds(data, lengths, offsets, axis), segment_start(reduce, initial)
    if reduce == "mean":
        return segment_means(segment_totals(data, bounds, "sum", start), bounds, initial)
    return segment_totals(data, bounds, reduce, start)


def _segment_reduce_backward(
    grad: Tensor,
    output: Tensor,
    data: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    initial: Scalar | None = None,
) -> Tensor:
    bounds, start = segment_bounds(data, lengths, offsets, axis), segment_start(reduce, initial)
    if reduce == "mean":
        grad, reduce = segment_means(grad, bounds, initial), "sum"
    return segment_totals_gradient(grad, output, data, bounds, reduce, start)[0]
