# Counts of numbers in bins. The last bin holds its right edge too. No gradient passes.


class Histogram(NamedTuple):
    hist: Tensor
    bin_edges: Tensor


@helper
def bin_totals(amounts: Tensor, slots: Tensor, is_inside: Tensor, count: int) -> Tensor:
    """What lies outside goes to a spare bin, since a scatter would branch on it."""
    totals = filled([count + 1], 0, amounts.dtype)
    totals = scattered(totals, amounts, [where(is_inside, slots, count)], "sum")
    return prim.copy(sliced(totals, 0, 0, count))


def histc(self: Tensor, bins: int = 100, min: Scalar = 0, max: Scalar = 0) -> Tensor:
    require_float(self, "histc")
    assert bins > 0 and min <= max, "histc needs at least one bin, and min no larger than max"
    x = flatten(prim.detach(self))
    low = where(tensor(min == max), whole_reduction(x, "min"), min)
    high = where(tensor(min == max), whole_reduction(x, "max"), max)
    assert len(x) == 0 or isfinite(low) & isfinite(high), "the range of histc is not finite"
    low, high = where(low == high, low - 1, low), where(low == high, high + 1, high)
    slots = prim.min(prim.cast((x - low) * bins / (high - low), torch.int64), bins - 1)
    return bin_totals(ones_like(x), slots, (x >= low) & (x <= high), bins)


@helper
def even_edges(x: Tensor, count: int, ends: List[float] | None) -> Tensor:
    assert count > 0, "a histogram needs at least one bin"
    if ends is None:
        low, high = aminmax(x) if len(x) > 0 else (tensor(0.0), tensor(1.0))
    else:
        low, high = [prim.tensor(end, torch.float64) for end in ends]
    assert isfinite(low) & isfinite(high) & (low <= high), (
        "the range of histogram must be finite and rising"
    )
    margin = 0.5 * (low == high)
    return linspace(low - margin, high + margin, count + 1, dtype=x.dtype)


@helper
def bin_numbers(x: Tensor, edges: Tensor, are_even: bool) -> Tensor:
    """Of those that lie inside. Among even edges, PyTorch looks only beside its first guess."""
    count = len(edges) - 1
    if not are_even:
        return prim.min(searchsorted(edges, x, right=True) - 1, count - 1)
    low, high = upcast_half(edges[0]), upcast_half(edges[-1])
    guess = prim.cast((upcast_half(x) - low) * count / (high - low), torch.int64)
    slots = clamp(guess, 0, count - 1)
    is_before, is_after = x < prim.gather(edges, [slots]), x >= prim.gather(edges, [slots + 1])
    return prim.min(slots + is_after.long() - is_before.long(), count - 1)


@helper
def histogram_of_columns(columns: List[Tensor], bins, ends, weight: Tensor | None, density: bool):
    """`bins` has a count or the edges for each column, and `ends` has two numbers for each."""
    assert len(bins) == len(columns), f"{len(columns)} coordinates need as many entries of bins"
    assert ends is None or len(ends) == 2 * len(columns), "a range has two ends for each coordinate"
    edges, slots, is_inside = [], 0, True
    for axis, x in enumerate(columns):
        is_even = not isinstance(bins[axis], Tensor)
        assert is_even or ends is None, "histogram takes edges or a range"
        own_ends = None if ends is None else list(ends[2 * axis : 2 * axis + 2])
        own = even_edges(x, bins[axis], own_ends) if is_even else prim.copy(prim.detach(bins[axis]))
        require_rank(own, 1, "the edges of a histogram")
        assert len(own) > 1, "a histogram needs at least one bin"
        slots = slots * (len(own) - 1) + bin_numbers(x, own, is_even)
        is_inside = (x >= own[0]) & (x <= own[-1]) & is_inside
        edges.append(own)
    amounts = ones_like(columns[0]) if weight is None else reshape(weight, columns[0].shape)
    shape = [len(own) - 1 for own in edges]
    totals = prim.reshape(bin_totals(amounts, slots, is_inside, count_of(shape)), shape)
    if density:
        totals = totals / totals.sum()
        for axis, own in enumerate(edges):
            totals = totals / along_axis(diff(own), axis, len(edges))
    return totals, edges


def histogram(
    self: Tensor,
    bins: Tensor | int = 100,
    *,
    range: List[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    require_float(self, "histogram")
    columns = [flatten(prim.detach(self))]
    totals, edges = histogram_of_columns(columns, [bins], range, weight, density)
    return Histogram(totals, edges[0])


def histogram(self: Tensor, bins: Tensor, weight: Tensor | None, density: bool) -> Histogram:
    return histogram(self, bins, weight=weight, density=density)


def histogramdd(
    self: Tensor,
    bins: int | List[int] | List[Tensor],
    range: List[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    require_float(self, "histogramdd")
    assert self.dim() >= 2 and self.size(-1) > 0, (
        f"histogramdd needs points with their coordinates on a last axis, not {prim.describe(self)}"
    )
    x = prim.detach(self)
    columns = [flatten(x[..., axis]) for axis, _ in enumerate([None] * prim.known(x.size(-1)))]
    counts = [bins] * len(columns) if isinstance(bins, int) else bins
    totals, edges = histogram_of_columns(columns, counts, range, weight, density)
    return Histogram(totals, tuple(edges))
