# Gathering and scattering. An index may count from the end, and one out of range is an error.

SCATTER_COMBINES = {"none": "replace", "add": "sum", "mul": "product", "max": "max", "min": "min"}


@helper
def onnx_scatter(data: Tensor, updates: Tensor, places: List[Tensor], reduction: str) -> Tensor:
    if reduction != "mean":
        combine = onnx_choice("reduction", reduction, SCATTER_COMBINES)
        return scattered(data, updates, places, combine)
    assert data.dtype != torch.bool, "booleans have no mean"
    counts = prim.scatter(
        ones_like(data, dtype=torch.int64), ones_like(updates, dtype=torch.int64), places, "sum"
    )
    if prim.is_float(data.dtype):
        totals = prim.scatter(data.double(), updates.double(), places, "sum")
        return cast_like(totals / counts, data)
    # Quotients and remainders are summed apart, since the integers' own sum could overflow.
    wide = torch.uint64 if data.dtype == torch.uint64 else torch.int64
    old, new, counts = prim.cast(data, wide), prim.cast(updates, wide), prim.cast(counts, wide)
    shares = prim.gather(counts, places)
    quotients = prim.scatter(old // counts, new // shares, places, "sum")
    remainders = prim.scatter(old % counts, new % shares, places, "sum")
    return cast_like(quotients + remainders // counts, data)


@linear_in_first
def Gather(data: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    along = wrap_dim(axis, data.dim())
    if prim.provably(indices.numel() == 1) and prim.is_constant(indices):
        shape = prim.shape(data)
        picked = select(data, along, prim.item(indices))
        return prim.reshape(picked, shape[:along] + prim.shape(indices) + shape[along + 1 :])
    return gathered_at(data, along, wrapped_indices(indices, data.shape[along]))


@helper
def element_places(data: Tensor, indices: Tensor, axis: int) -> List[Tensor]:
    along = wrap_dim(axis, data.dim())
    require_inside(indices, data, along)
    return coordinates_along(wrapped_indices(indices, data.shape[along]), along)


@linear_in_first
def GatherElements(data: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return prim.gather(data, element_places(data, indices, axis))


def ScatterElements(
    data: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: str = "none"
) -> Tensor:
    places = element_places(data, indices, axis)
    return onnx_scatter(data, prim.conform(updates, indices.shape), places, reduction)


def Scatter(data: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0) -> Tensor:
    return ScatterElements(data, indices, updates, axis=axis)


@helper
def tuple_places(data: Tensor, indices: Tensor, batch_dims: int) -> List[Tensor]:
    """An index for each axis of `data`, from the tuples along the last axis of `indices`."""
    shape = prim.shape(data)
    outer = prim.shape(indices)[:-1]
    depth = prim.known(indices.shape[-1])
    trailing = len(shape) - batch_dims - depth
    assert trailing >= 0, f"{depth} indices are too many for {prim.describe(data)}"
    rank = len(outer) + trailing
    places = [axis_positions(shape[i], i, rank) for i in range(batch_dims)]
    for i in range(depth):
        index = wrapped_indices(select(indices, -1, i), shape[batch_dims + i])
        places.append(prim.reshape(index, outer + [1] * trailing))
    places = places + [axis_positions(shape[i - rank], i, rank) for i in range(len(outer), rank)]
    if depth > 0:
        return places
    return [prim.expand(place, outer + shape[batch_dims:]) for place in places]


@linear_in_first
def GatherND(data: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    return prim.gather(data, tuple_places(data, indices, batch_dims))


def ScatterND(data: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    places = tuple_places(data, indices, 0)
    shape = prim.shape(indices)[:-1] + prim.shape(data)[prim.known(indices.size(-1)) :]
    return onnx_scatter(data, prim.conform(updates, shape), places, reduction)


def TensorScatter(
    past_cache: Tensor,
    update: Tensor,
    write_indices: Optional[Tensor] = None,
    *,
    axis: int = -2,
    mode: str = "linear",
) -> Tensor:
    along = wrap_dim(axis, past_cache.dim())
    positions = prim.iota(update.shape, along)
    if write_indices is not None:
        positions = positions + along_axis(write_indices, 0, update.dim())
    if onnx_choice("mode", mode, ["linear", "circular"]) == "circular":
        positions = positions % past_cache.shape[along]
    return ScatterElements(past_cache, positions, update, axis=along)


def NonZero(X: Tensor) -> Tensor:
    return prim.permute(nonzero(X), [1, 0])


@linear_in_first
def Compress(input: Tensor, condition: Tensor, *, axis: Optional[int] = None) -> Tensor:
    kept = select(nonzero(condition), 1, 0)
    return Gather(flatten(input), kept) if axis is None else Gather(input, kept, axis=axis)


def OneHot(indices: Tensor, depth: Tensor, values: Tensor, *, axis: int = -1) -> Tensor:
    rank = indices.dim() + 1
    along = wrap_dim(axis, rank)
    count = onnx_sizes([onnx_number(depth.long())])[0]
    index = unsqueeze(indices.long(), along)
    is_hot = prim.select(index < 0, index + count, index) == axis_positions(count, along, rank)
    return prim.select(is_hot, values[1], values[0])


@linear_in_first
def ReverseSequence(
    input: Tensor, sequence_lens: Tensor, *, batch_axis: int = 1, time_axis: int = 0
) -> Tensor:
    assert [batch_axis, time_axis] in [[0, 1], [1, 0]], "batch_axis and time_axis must be 0 and 1"
    lengths = checked_lengths(sequence_lens, input.size(time_axis))
    lengths = along_axis(lengths, batch_axis, input.dim())
    time = prim.iota(input.shape, time_axis)
    return GatherElements(
        input, prim.select(time < lengths, lengths - 1 - time, time), axis=time_axis
    )


@helper
def count_ngrams(rows: Tensor, grams: Tensor, distance: int) -> Tensor:
    """How often each row of `grams` occurs in each row, with its items `distance` apart."""
    length = grams.shape[1]
    count = max(rows.shape[1] - (length - 1) * distance, 0)
    found = prim.window(rows, 1, count, length, 1, distance)
    return (unsqueeze(found, 2) == grams).all(3).sum(1)


def TfIdfVectorizer(
    X: Tensor,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: str,
    ngram_counts: List[int],
    ngram_indexes: List[int],
    pool_int64s: Optional[List[int]] = None,
    pool_strings=None,
    weights: Optional[List[float]] = None,
) -> Tensor:
    assert pool_int64s is not None and pool_strings is None, "string tensors are out of scope"
    rows = atleast_2d(X.long())
    bounds = ngram_counts + [len(pool_int64s)]
    parts = []
    for length in range(1, len(bounds)):
        pool = pool_int64s[bounds[length - 1] : bounds[length]]
        grams = reshape(prim.tensor(pool, torch.int64), [len(pool) // length, length])
        counts = zeros([rows.shape[0], grams.shape[0]])
        if min_gram_length <= length and length <= max_gram_length:
            for skip in range(max_skip_count + 1 if length > 1 else 1):
                counts = counts + count_ngrams(rows, grams, skip + 1)
        parts.append(counts)
    scores = cat(parts, 1)
    if onnx_choice("mode", mode, ["TF", "IDF", "TFIDF"]) == "IDF":
        scores = prim.min(scores, 1.0)
    if mode != "TF" and weights is not None:
        scores = scores * prim.tensor(weights, torch.float32)
    places = prim.tensor(ngram_indexes, torch.int64)
    result = index_add(zeros([rows.shape[0], max(ngram_indexes) + 1]), 1, places, scores)
    return result if X.dim() == 2 else result[0]
