# Rows of a table chosen by index, alone or pooled into bags.


@helper
def with_scaled_gradient_gradient(grad, result, x, factor):
    return (where(factor == 0, 0.0, grad * factor),)


@helper
@derivative(with_scaled_gradient_gradient)
def with_scaled_gradient(x: Tensor, factor: Tensor) -> Tensor:
    return prim.copy(x)


@helper
def gradient_shares(rows: Tensor, count: int, padding: int, by_frequency: bool, dtype: torch.dtype):
    shares = prim.cast(rows != padding, dtype)
    if by_frequency:
        uses = prim.scatter(filled([count], 0, torch.int64), ones_like(rows), [rows], "sum")
        shares = shares / prim.gather(uses, [rows])
    return shares.unsqueeze(1)


def embedding(
    weight: Tensor,
    indices: Tensor,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    require_rank(weight, 2, "the table of an embedding")
    rows = flatten(checked_indices(indices, len(weight)))
    result = taken_along(weight, 0, rows)
    if prim.requires_grad(weight) and (scale_grad_by_freq or padding_idx >= 0):
        shares = gradient_shares(rows, len(weight), padding_idx, scale_grad_by_freq, weight.dtype)
        result = with_scaled_gradient(result, shares)
    return prim.reshape(result, indices.shape + weight.shape[1:])


def embedding_dense_backward(
    grad_output: Tensor,
    indices: Tensor,
    num_weights: int,
    padding_idx: int,
    scale_grad_by_freq: bool,
) -> Tensor:
    rows = flatten(as_indices(indices))
    width = grad_output.size(-1)
    shares = gradient_shares(rows, num_weights, padding_idx, scale_grad_by_freq, grad_output.dtype)
    updates = where(shares == 0, 0.0, reshape(grad_output, [len(rows), width]) * shares)
    return index_add(filled([num_weights, width], 0, updates.dtype), 0, rows, updates)


def embedding_renorm(self: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    rows = flatten(indices)
    return index_copy(self, 0, rows, renorm(index_select(self, 0, rows), norm_type, 0, max_norm))


@helper
def bag_totals(values: Tensor, bags: Tensor, count: int, start: Scalar, combine: str) -> Tensor:
    """A value whose bag is out of range is dropped."""
    totals = filled(with_entry(values.shape, 0, count), start, values.dtype)
    places = coordinates_along(spread_along(bags, 0, values.shape), 0)
    return scattered(totals, values, places, combine)


@helper
def first_peak_rows(rows: Tensor, bags: Tensor, count: int) -> Tensor:
    peaks = taken_along(bag_totals(rows, bags, count, -math.inf, "max"), 0, bags)
    candidates = where((rows == peaks) | isnan(rows), positions_along(rows, 0), len(rows))
    return bag_totals(candidates, bags, count, len(rows), "min")


@helper
def require_settled_frequencies(rows: Tensor, count: int, mode: int):
    """On the CPU, PyTorch divides the gradient of the n-th distinct row by the frequency of the
    n-th index in sorted order. Where that is not the row's own, neither answer would be safe."""
    assert mode != 2, "scale_grad_by_freq does not apply to the mode 'max'"
    uses = prim.scatter(filled([count], 0, torch.int64), ones_like(rows), [rows], "sum")
    taken = prim.gather(sort(rows).values, [cumsum(uses > 0, 0) - 1])
    assert torch.all((uses == 0) | (prim.gather(uses, [taken]) == uses)), (
        "for these indices, PyTorch's scale_grad_by_freq is not what it documents; use embedding"
    )


def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
):
    """`mode` is 0 for the sum, 1 for the mean and 2 for the maximum."""
    require_rank(indices, 1, "the indices of embedding_bag")
    require_rank(offsets, 1, "the offsets of embedding_bag")
    starts = checked_indices(offsets, len(indices) + 1)
    assert torch.all(starts[:1] == 0), "the first offset of embedding_bag must be 0"
    assert torch.all(starts[:-1] <= starts[1:]), "the offsets of embedding_bag cannot fall"
    count = len(starts) - int(include_last_offset)
    # Only PyTorch's fast sum stops at the last offset. Its other kernels go on to the last index.
    is_fast = weight.dtype != torch.float64 and mode != 2 and padding_idx is None
    if include_last_offset and (not is_fast or (mode == 1 and prim.requires_grad(weight))):
        assert torch.all(starts[-1:] == len(indices)), (
            "with include_last_offset, the last offset must be the number of indices"
        )
    opened = prim.scatter(filled(indices.shape, 0, torch.int64), ones_like(starts), [starts], "sum")
    owners = cumsum(opened, 0) - 1
    bags = owners
    if padding_idx is not None:
        bags = where(indices == wrap_position(padding_idx, len(weight)), -1, owners)
    rows = embedding(weight, indices, -1, scale_grad_by_freq)
    if scale_grad_by_freq and prim.requires_grad(weight):
        require_settled_frequencies(as_indices(indices), len(weight), mode)
    if per_sample_weights is not None:
        assert mode == 0, "per_sample_weights needs the mode 'sum'"
        rows = rows * prim.conform(per_sample_weights, indices.shape).unsqueeze(1)
    sizes = bag_totals(ones_like(bags), bags, count, 0, "sum")
    if mode == 2:
        chosen = first_peak_rows(prim.detach(rows), bags, count)
        peaks = where(sizes.unsqueeze(1) > 0, gathered(rows, 0, chosen), 0.0)
        return peaks, owners, sizes, prim.gather(indices, [chosen])
    totals = bag_totals(rows, bags, count, 0, "sum")
    if mode == 1:
        totals = totals / prim.max(sizes, 1).unsqueeze(1)
    return totals, owners, sizes, zeros_like(sizes)


def _embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
):
    options = (scale_grad_by_freq, mode, sparse, per_sample_weights, include_last_offset)
    padding = None if padding_idx < 0 else padding_idx
    return embedding_bag(weight, indices, offsets, *options, padding)


def _embedding_bag_forward_only(weight: Tensor, indices: Tensor, offsets: Tensor, *options):
    return _embedding_bag(weight, indices, offsets, *options)


@helper
def rows_for_indices(grad: Tensor, indices: Tensor, owners: Tensor, padding_idx: int) -> Tensor:
    """The gradient of the bag that each index is in."""
    counts = (owners < len(grad)) & (indices != padding_idx)
    return where(counts.unsqueeze(1), taken_along(grad, 0, where(counts, owners, 0)), 0.0)


@helper
def bag_owners(indices: Tensor, offsets: Tensor) -> Tensor:
    return searchsorted(offsets.long(), arange(len(indices)), right=True) - 1


def _embedding_bag_dense_backward(
    grad: Tensor,
    indices: Tensor,
    offset2bag: Tensor,
    bag_size: Tensor,
    maximum_indices: Tensor,
    num_weights: int,
    scale_grad_by_freq: bool,
    mode: int,
    per_sample_weights: Tensor | None,
    padding_idx: int = -1,
) -> Tensor:
    sizes = bag_size[: len(grad)].unsqueeze(1)
    if mode == 2:
        table = filled([num_weights, grad.size(1)], 0, grad.dtype)
        rows = where(sizes > 0, maximum_indices.long(), 0)
        return scatter_add(table, 0, rows, where(sizes > 0, grad, 0.0))
    shares = grad / prim.max(sizes, 1) if mode == 1 else grad
    updates = rows_for_indices(shares, indices, offset2bag.long(), padding_idx)
    if per_sample_weights is not None:
        updates = updates * per_sample_weights.unsqueeze(1)
    if scale_grad_by_freq:
        require_settled_frequencies(as_indices(indices), num_weights, mode)
    return embedding_dense_backward(updates, indices, num_weights, padding_idx, scale_grad_by_freq)


def _embedding_bag_backward(
    grad: Tensor,
    indices: Tensor,
    offsets: Tensor,
    offset2bag: Tensor,
    bag_size: Tensor,
    maximum_indices: Tensor,
    num_weights: int,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    padding_idx: int = -1,
) -> Tensor:
    assert not sparse, "there are no sparse gradients: record the graph with sparse=False"
    notes = (bag_owners(indices, offsets), bag_size, maximum_indices)
    options = (num_weights, scale_grad_by_freq, mode, per_sample_weights, padding_idx)
    return _embedding_bag_dense_backward(grad, indices, *notes, *options)


def _embedding_bag_per_sample_weights_backward(
    grad: Tensor,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    offset2bag: Tensor,
    mode: int,
    padding_idx: int = -1,
) -> Tensor:
    rows = rows_for_indices(grad, indices, bag_owners(indices, offsets), padding_idx)
    return (rows * embedding(weight, indices)).sum(1)
