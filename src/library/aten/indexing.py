# Gathering and scattering by index tensors, and finding indices. The primitives clamp or drop an
# index that is out of range, so every operator checks the ones that its caller gave.


@helper
def is_unused_index(index: Tensor, x: Tensor, free_axis: int) -> bool:
    """Checks an index against x. An empty one may have any shape, and is unused where that is
    known, or where nothing else would be valid."""
    is_empty = numel(index) == 0
    if prim.provably(is_empty):
        return True
    positions = with_rank(index, 1)
    require_inside(positions, x, free_axis, is_empty)
    return positions.dim() != x.dim() or prim.provably(not fits_inside(positions, x, free_axis))


@linear_in_first
def gather(self: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    axis = wrap_dim(dim, self.dim())
    x = with_rank(self, 1)
    if is_unused_index(index, x, axis):
        return flat_in(self, filled(index.shape, 0, self.dtype))
    positions = checked_indices(with_rank(index, 1), x.size(axis))
    return prim.reshape(gathered(x, axis, positions), index.shape)


@helper
def index_vector(index: Tensor) -> Tensor:
    assert index.dim() <= 1, f"the index must be a vector, not {prim.describe(index)}"
    return with_rank(index, 1)


@linear_in_first
def index_select(self: Tensor, dim: int, index: Tensor) -> Tensor:
    axis = wrap_dim(dim, self.dim())
    x = with_rank(self, 1)
    result = taken_along(x, axis, checked_indices(index_vector(index), x.size(axis)))
    return reshape(result, []) if self.dim() == 0 else result


@linear_in_first
def take(self: Tensor, index: Tensor) -> Tensor:
    return prim.gather(flatten(self), [wrapped_indices(index, numel(self))])


@linear_in_first
def take_along_dim(self: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    if dim is None:
        return take(self, flatten(indices))
    assert indices.dim() == self.dim(), "take_along_dim needs indices of the tensor's rank"
    axis = wrap_dim(dim, self.dim())
    common = prim.broadcast_shapes(
        with_entry(self.shape, axis, 1), with_entry(indices.shape, axis, 1)
    )
    x = prim.expand(self, with_entry(common, axis, self.size(axis)))
    positions = wrapped_indices(indices, self.size(axis))
    return gathered(x, axis, prim.expand(positions, with_entry(common, axis, indices.size(axis))))


@helper
def leading_part(src: Tensor, index: Tensor) -> Tensor:
    if prim.provably(numel(index) > 0) or prim.provably(fits_inside(index, src, -1)):
        return prim.slice(src, [0] * src.dim(), [1] * src.dim(), index.shape)
    # An index that turns out to be empty may be larger than src, which a slice must not be.
    return prim.gather(src, [positions_along(index, axis) for axis in range(src.dim())])


@helper
def scattered_along(
    self: Tensor, dim: int, index: Tensor, src: Tensor | Scalar, combine: str
) -> Tensor:
    axis = wrap_dim(dim, self.dim())
    x = with_rank(self, 1)
    if isinstance(src, Tensor):
        require_same_dtype(self, src, "scatter")
        if is_unused_index(index, x, axis) or is_unused_index(index, with_rank(src, 1), -1):
            return flat_in(src, self)
    elif is_unused_index(index, x, axis):
        return prim.copy(self)
    positions = checked_indices(with_rank(index, 1), x.size(axis))
    if isinstance(src, Tensor):
        updates = leading_part(with_rank(src, 1), positions)
    else:
        updates = uniform_tensor(positions.shape, src, self.dtype)
    result = scattered(x, updates, coordinates_along(positions, axis), combine)
    return prim.reshape(result, self.shape)


def scatter(
    self: Tensor, dim: int, index: Tensor, src: Tensor | Scalar, *, reduce: str | None = None
) -> Tensor:
    if reduce is None:
        return scattered_along(self, dim, index, src, "replace")
    assert reduce in ["add", "multiply"], f"unknown reduction '{reduce}'"
    return scattered_along(self, dim, index, src, "sum" if reduce == "add" else "product")


def scatter(self: Tensor, dim: int, index: Tensor, value: Scalar, *, reduce: str | None = None):
    return scatter(self, dim, index, value, reduce=reduce)


def scatter_add(self: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return scattered_along(self, dim, index, src, "sum")


def scatter_reduce(
    self: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    if reduce == "sum" or reduce == "mean":
        combine, identity = "sum", 0
    elif reduce == "prod":
        combine, identity = "product", 1
    elif reduce == "amax":
        combine, identity = "max", lowest_of(self.dtype)
    else:
        assert reduce == "amin", f"unknown reduction '{reduce}'"
        combine, identity = "min", highest_of(self.dtype)
    start = self if include_self else scattered_along(self, dim, index, identity, "replace")
    result = scattered_along(start, dim, index, src, combine)
    if reduce != "mean":
        return result
    counts = scattered_along(
        filled(self.shape, int(include_self), torch.int64), dim, index, 1, "sum"
    )
    divisor = prim.cast(prim.max(counts, 1), self.dtype)
    return result / divisor if prim.is_float(self.dtype) else result // divisor


@helper
def slice_indices(self: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """The index of an index_* operator, in the form that the scatter operators take."""
    extent = with_rank(self, 1).shape
    spread = spread_along(index_vector(index), wrap_dim(dim, self.dim()), extent)
    assert spread.shape == with_rank(source, 1).shape, (
        f"the source must have the shape {spread.shape}, but is {prim.describe(source)}"
    )
    return spread


@helper
def scattered_slices(self: Tensor, dim: int, index: Tensor, source: Tensor, combine: str) -> Tensor:
    require_same_dtype(self, source, "an indexed update")
    x = with_rank(self, 1)
    axis = wrap_dim(dim, self.dim())
    spread = slice_indices(self, axis, checked_indices(index, x.size(axis)), source)
    result = scattered(x, with_rank(source, 1), coordinates_along(spread, axis), combine)
    return prim.reshape(result, self.shape)


def index_add(self: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Scalar = 1):
    return scattered_slices(self, dim, index, times_factor(source, alpha, source), "sum")


def index_copy(self: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return scattered_slices(self, dim, index, source, "replace")


def index_reduce(
    self: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    spread = slice_indices(self, dim, index, source)
    return scatter_reduce(self, dim, spread, source, reduce, include_self=include_self)


@strides("preserved")
def index_fill(self: Tensor, dim: int, index: Tensor, value: Tensor | Scalar) -> Tensor:
    axis = wrap_dim(dim, self.dim())
    x = with_rank(self, 1)
    positions = wrapped_indices(index_vector(index), x.size(axis))
    chosen = scatter(filled([x.size(axis)], False, torch.bool), 0, positions, True)
    return prim.reshape(masked_fill(x, along_axis(chosen, axis, x.dim()), value), self.shape)


@strides("preserved")
def put(self: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    result = index_put(flatten(self), [flatten(index)], flatten(source), accumulate)
    return prim.reshape(result, self.shape)


@strides("unknown if strided")
def select_scatter(self: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    result = prim.copy(self)
    prim.assign(select(result, dim, index), src)
    return result


@strides("unknown if strided")
def slice_scatter(
    self: Tensor,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    result = prim.copy(self)
    prim.assign(torch.slice(result, dim, start, end, step), src)
    return result


@strides("unknown if strided")
def diagonal_scatter(self: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1):
    result = prim.copy(self)
    prim.assign(diagonal(result, offset, dim1, dim2), src)
    return result


@helper
def unraveled(positions: Tensor, shape: List[int]) -> List[Tensor]:
    """For flat positions that lie inside the shape."""
    coordinates = []
    for axis in range(len(shape) - 1, 0, -1):
        coordinates.insert(0, prim.rem(positions, shape[axis]))
        positions = prim.div(positions, shape[axis])
    return [positions] + coordinates if len(shape) > 0 else []


@strides("unknown")
def unravel_index(indices: Tensor, shape: int | List[int]):
    sizes = checked_shape([shape] if isinstance(shape, int) else shape)
    return tuple(unraveled(as_indices(indices) % count_of(sizes), sizes))


@helper
def true_coordinates(mask: Tensor, count: int) -> List[Tensor]:
    return unraveled(true_positions(mask, count), mask.shape)


@strides("unknown")
def nonzero(self: Tensor, *, as_tuple: bool = False):
    mask = prim.cast(self, torch.bool)
    count = true_count(mask)
    if as_tuple:
        return tuple(true_coordinates(with_rank(mask, 1), count))
    if self.dim() == 0:
        return filled([count, 0], 0, torch.int64)
    return stack(true_coordinates(mask, count), 1)


def nonzero_numpy(self: Tensor) -> List[Tensor]:
    return list(nonzero(self, as_tuple=True))


@strides("unknown")
def argwhere(self: Tensor) -> Tensor:
    return nonzero(self)


def nonzero_static(self: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    if self.dim() == 0:
        return uniform_tensor([size, 0], 0, torch.int64)
    positions = true_positions(prim.cast(self, torch.bool), checked_shape([size])[0])
    found = stack(unraveled(positions, self.shape), 1)
    return where(positions.unsqueeze(1) < 0, fill_value, found)


@linear_in_first
def masked_select(self: Tensor, mask: Tensor) -> Tensor:
    assert mask.dtype == torch.bool, f"a mask must be a bool tensor, not {prim.describe(mask)}"
    x, chosen = broadcast_tensors([self, mask])
    return prim.gather(flatten(x), [true_positions(chosen, true_count(chosen))])


def masked_scatter(self: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    require_same_dtype(self, source, "masked_scatter")
    assert mask.dtype == torch.bool, f"a mask must be a bool tensor, not {prim.describe(mask)}"
    x, chosen = broadcast_tensors([self, mask])
    assert chosen.sum() <= numel(source), "the mask asks for more elements than the source has"
    rank = prim.reshape(cumsum(flatten(chosen), 0) - 1, x.shape)
    return prim.select(chosen, prim.gather(flatten(source), [prim.max(rank, 0)]), x)


def one_hot(self: Tensor, num_classes: int = -1) -> Tensor:
    count = max(int(self.max()) + 1, 0) if num_classes == -1 else num_classes
    labels = checked_indices(self, count).unsqueeze(-1)
    return prim.cast(labels == prim.iota([count], 0), torch.int64)


def bincount(self: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    require_rank(self, 1, "bincount")
    assert minlength >= 0, "minlength cannot be negative"
    bins = as_indices(self)
    # One reduction finds both the largest number and a negative one.
    largest = prim.max(whole_reduction(where(bins < 0, INT64_HIGHEST, bins), "max"), -1)
    assert largest < INT64_HIGHEST, "bincount cannot count negative numbers"
    count = max(int(largest) + 1, minlength)
    if weights is None:
        amounts = ones_like(bins)
    else:
        dtype = torch.float32 if weights.dtype == torch.float32 else torch.float64
        amounts = prim.conform(prim.cast(weights, dtype), bins.shape)
    return prim.scatter(filled([count], 0, amounts.dtype), amounts, [bins], "sum")
