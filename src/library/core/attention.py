# The steps of attention, for PyTorch's operators and for ONNX's. In the latter, heads are
# [batch, head, position, width].


def masked_scores(scores: Tensor, mask: Tensor | None) -> Tensor:
    """A bool mask says where attention is allowed. As in PyTorch, any mask is added, so it does not
    hide a NaN."""
    if mask is None:
        return scores
    assert not is_integer_dtype(mask.dtype), f"a mask of {prim.dtype_name(mask.dtype)} is ambiguous"
    return scores + (prim.select(mask, 0.0, -math.inf) if mask.dtype == torch.bool else mask)


def scaled_scores(query: Tensor, key: Tensor, mask, is_causal: bool, scale) -> Tensor:
    factor = 1 / math.sqrt(max(query.size(-1), 1)) if scale is None else scale
    scores = working_product(query, transpose(key, -2, -1)) * factor
    scores = masked_scores(scores, mask)
    return where(diagonals_of(scores) <= 0, scores, -math.inf) if is_causal else scores


def projected_heads(inputs: List[Tensor], weights, bias: Tensor | None, heads: int) -> List[Tensor]:
    """Query, key and value, from [batch, length, width] to [batch, heads, length, depth]."""
    biases = [None] * 3 if bias is None else chunk(bias, 3)
    return [
        transpose(unflatten(linear(x, weight, part), 2, [heads, -1]), 1, 2)
        for x, weight, part in zip(inputs, weights, biases)
    ]


def merged_heads(x: Tensor) -> Tensor:
    return flatten(transpose(x, 1, 2), 2)


def attention_shares(
    query: Tensor, key: Tensor, masks: List[Tensor], may_be_masked: bool
) -> Tensor:
    """Here, as in torch.nn, a bool mask says where attention is forbidden."""
    scores = scaled_scores(query, key, None, False, None)
    for mask in masks:
        scores = masked_scores(scores, ~mask if mask.dtype == torch.bool else mask)
    return prim.cast(softmax_along(scores, [3], may_be_masked and len(masks) > 0), query.dtype)


def split_heads(x: Tensor, heads: Optional[int]) -> Tensor:
    """From [batch, length, heads * width] to [batch, heads, length, width], unless it is so."""
    if x.dim() == 4:
        return x
    assert heads is not None and heads > 0, f"{prim.describe(x)} needs a number of heads"
    batch, length, hidden = x.shape
    return prim.permute(reshape(x, [batch, length, heads, hidden // heads]), [0, 2, 1, 3])


def merge_heads(x: Tensor) -> Tensor:
    batch, heads, length, width = x.shape
    return prim.reshape(prim.permute(x, [0, 2, 1, 3]), [batch, length, heads * width])


def after_past(past: Optional[Tensor], x: Tensor) -> Tensor:
    return x if past is None else cat([past, x], 2)


def grouped_matmul(a: Tensor, b: Tensor) -> Tensor:
    """The heads of `a` that share a head of `b` become more rows, so `b` is never repeated."""
    batch, heads, length, width = a.shape
    groups = b.shape[1]
    if prim.provably(heads == groups):
        return matmul(at_least_f32(a), at_least_f32(b))
    assert heads % groups == 0, f"{heads} query heads cannot share {groups} key heads"
    rows = reshape(a, [batch, groups, heads // groups * length, width])
    return reshape(matmul(at_least_f32(rows), at_least_f32(b)), [batch, heads, length, b.shape[3]])


def attention_scores(query: Tensor, key: Tensor, scale: Optional[float]) -> Tensor:
    factor = 1.0 / math.sqrt(query.shape[3]) if scale is None or scale == 0.0 else scale
    return grouped_matmul(query, prim.permute(key, [0, 1, 3, 2])) * factor


def soft_capped(scores: Tensor, cap: float) -> Tensor:
    return prim.tanh(scores / cap) * cap if cap > 0.0 else scores


def key_distances(scores: Tensor, past) -> Tensor:
    """How far each key lies before each query, when the first query is at position `past`."""
    return axis_positions(scores.shape[2], 2, 4) + past - axis_positions(scores.shape[3], 3, 4)


def rotate_pairs(x: Tensor, cosine: Tensor, sine: Tensor, interleaved: int) -> Tensor:
    """Turns the first elements of each head, by tables of the shape [batch, length, pairs]."""
    pairs = cosine.shape[-1]
    outer = prim.shape(x)[:-1]
    cosine, sine = unsqueeze(cosine, 1), unsqueeze(sine, 1)
    axis = 4 if interleaved else 3
    paired = reshape(
        narrow(x, 3, 0, 2 * pairs), outer + ([pairs, 2] if interleaved else [2, pairs])
    )
    first, second = select(paired, axis, 0), select(paired, axis, 1)
    turned = stack([first * cosine - second * sine, first * sine + second * cosine], axis)
    return cat([reshape(turned, outer + [2 * pairs]), x[..., 2 * pairs :]], 3)


def longest_of(lengths: Tensor, most: int) -> int:
    """How many keys any sequence has. Later ones need not be read."""
    longest = prim.min(prim.max(whole_reduction(lengths, "max"), 1), most)
    return prim.bounded(longest, 0, most)
