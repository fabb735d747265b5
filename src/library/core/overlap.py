# Writes that overlap their source. PyTorch reads and writes in one pass, by rising address. It
# refuses an overlap of two dense tensors, and otherwise may read what it has just written, with a
# result that depends on its vector width. Both are errors here.

# These read elements other than the one they write: of every operand, or of all but the first.
READING_ALL_AT_LARGE = (
    "mm",
    "bmm",
    "mv",
    "matmul",
    "linalg_matmul",
    "outer",
    "kron",
    "cross",
    "linalg_cross",
    "cat",
    "concat",
    "concatenate",
    "stack",
    "gather",
    "index_select",
    "take",
    "take_along_dim",
    "masked_select",
)
READING_REST_AT_LARGE = (
    "addmm",
    "addmv",
    "addr",
    "baddbmm",
    "addbmm",
    "scatter",
    "scatter_add",
    "scatter_reduce",
    "masked_scatter",
    "put",
    "index_add",
    "index_copy",
    "index_put",
    "index_reduce",
)


# These take the number out of a tensor of rank 0 before they write.
FILLING = ("fill", "masked_fill", "index_fill")


class Footprint(NamedTuple):
    """Where in its storage eager PyTorch would have a tensor."""

    shape: List[int]
    strides: List[int]
    offset: int


def footprint(shape: List[int], strides: List[int], offset: int) -> Footprint:
    return Footprint(shape, strides, offset)


def span_within(x: Footprint, period: int | None) -> int:
    """From the first element to past the last, without the axes that step by whole periods."""
    span = 1
    for extent, stride in zip(x.shape, x.strides):
        if period is None or not is_multiple(stride, period):
            span += (extent - 1) * stride
    return span


def is_multiple(stride: int, period: int) -> bool:
    return prim.provably(stride == period) or prim.provably(stride % max(period, 1) == 0)


def lie_interleaved(a: Footprint, b: Footprint) -> bool:
    """Whether they keep to different parts of each row, as two columns of a matrix do."""
    is_apart = False
    for period in a.strides:
        if not prim.provably(period <= 1):
            distance = (b.offset - a.offset) % max(period, 1)
            room = min(
                distance - span_within(a, period), period - distance - span_within(b, period)
            )
            is_apart = is_apart | (room >= 0)
    return is_apart


def broadcast_footprint(x: Footprint, shape: List[int]) -> Footprint | None:
    added = len(shape) - len(x.shape)
    if added < 0:
        return None
    strides = [0] * added
    for extent, wanted, stride in zip(x.shape, shape[added:], x.strides):
        if prim.provably((extent != wanted) & (extent != 1)):
            return None
        strides.append(stride if prim.provably(extent == wanted) else stride * int(extent != 1))
    return Footprint(shape, strides, x.offset)


def addresses(x: Footprint) -> Tensor:
    found = filled(x.shape, x.offset, torch.int64)
    for axis, stride in enumerate(x.strides):
        found = found + prim.iota(x.shape, axis) * stride
    return found


def reads_what_was_written(target: Footprint, source: Footprint) -> Tensor:
    written, read = addresses(target) - target.offset, addresses(source) - target.offset
    nowhere = filled([max(span_within(target, None), 0)], False, torch.bool)
    is_written = prim.scatter(nowhere, tensor(True), [written], "replace")
    return torch.any((read >= 0) & (read < written) & prim.gather(is_written, [read]))


def require_no_overlap(name: str, is_first: bool, target: Footprint, source: Footprint):
    counts = [count_of(x.shape) for x in [target, source]]
    spans = [span_within(x, None) for x in [target, source]]
    distance = source.offset - target.offset
    is_apart = max(distance - spans[0], -distance - spans[1], -min(counts)) >= 0
    if prim.provably(is_apart) or (len(source.shape) == 0 and name in FILLING):
        return
    is_dense = (spans[0] == counts[0]) & (spans[1] == counts[1])
    message = "this write overlaps a tensor that it reads; clone that tensor first"
    spread = broadcast_footprint(source, target.shape)
    is_at_large = name in READING_ALL_AT_LARGE
    if spread is None or is_at_large or (not is_first and name in READING_REST_AT_LARGE):
        assert is_apart | (not is_dense), message
        return
    is_parallel = True
    for extent, stride, other in zip(target.shape, target.strides, spread.strides):
        is_parallel = is_parallel & ((stride == other) | (extent == 1))
    assert is_apart | (not is_dense) | (is_parallel & (distance == 0)), message
    if prim.provably(is_dense) or prim.provably(is_parallel & (distance >= 0)):
        return
    is_safe = is_apart | (is_parallel & (distance >= 0)) | lie_interleaved(target, source)
    long_axes = [extent for extent in target.shape if not prim.provably(extent == 1)]
    if len(long_axes) <= 1 and prim.provably(is_parallel):
        # For parallel lines nothing else is safe, so no code need look at each element.
        assert is_safe, message
    elif not is_safe:
        assert not reads_what_was_written(target, spread), message
