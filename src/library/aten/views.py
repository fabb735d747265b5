# Operators whose result shares its input's storage, so that a write to either shows in both.


@helper
def inferred_shape(x: Tensor, wanted: List[int]) -> List[int]:
    """`wanted` with its -1 worked out, and checked against the element count."""
    count = count_of(prim.shape(x))
    sizes = list(wanted)
    unknown = None
    for axis, extent in enumerate(wanted):
        if prim.assume(extent < 0, False):
            assert extent == -1 and unknown is None, f"{wanted} is not a valid shape"
            unknown = axis
            sizes[axis] = 1
    if unknown is not None:
        others = count_of(sizes)
        assert others > 0, f"the -1 in {wanted} could be any size"
        sizes[unknown] = count // others
    assert count_of(sizes) == count, f"cannot reshape {prim.describe(x)} to {wanted}"
    return sizes


@helper
def view_or_copy(x: Tensor, sizes: List[int]) -> Tensor:
    if prim.knows_strides(x) and prim.can_view(x, sizes):
        return prim.reshape(x, sizes)
    return prim.reshape(prim.instead_of_view(x, sizes), sizes)


@linear_in_first
def reshape(self: Tensor, shape: List[int]) -> Tensor:
    return view_or_copy(self, inferred_shape(self, shape))


@linear_in_first
def reshape(self: Tensor, *shape: int) -> Tensor:
    return view_or_copy(self, inferred_shape(self, shape))


@linear_in_first
def reshape_as(self: Tensor, other: Tensor) -> Tensor:
    return reshape(self, other.shape)


@linear_in_first
def view(self: Tensor, size: List[int]) -> Tensor:
    return prim.reshape(self, inferred_shape(self, size))


@linear_in_first
def view(self: Tensor, *size: int) -> Tensor:
    return prim.reshape(self, inferred_shape(self, size))


def view(self: Tensor, dtype: torch.dtype) -> Tensor:
    if dtype == self.dtype:
        return prim.detach(self)
    if is_complex_dtype(dtype):
        parts = view(self, part_dtype(dtype))
        return view_as_complex(unflatten(parts, -1, [parts.size(-1) // 2, 2]))
    if torch.bool not in [dtype, self.dtype] and self.element_size() == prim.element_size(dtype):
        return prim.reinterpreted(self, dtype)
    return prim.shared(prim.copy(regrouped_bits(self, dtype)), self)


@helper
def regrouped_bits(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Narrow elements are pieces of a wide one, lowest first."""
    if dtype == torch.bool:
        return regrouped_bits(tensor, torch.uint8) != 0
    x = tensor.byte() if tensor.dtype == torch.bool else tensor
    before, after = 8 * x.element_size(), 8 * prim.element_size(dtype)
    if before == after:
        return prim.bitcast(x, dtype)
    assert x.dim() > 0 and x.size(-1) * before % after == 0, (
        f"cannot view {prim.describe(tensor)} as {prim.dtype_name(dtype)}"
    )
    bits = prim.bitcast(x, integer_dtype(before)).long()
    if before > after:
        words = flatten(bits.unsqueeze(-1) >> arange(0, before, after), -2)
    else:
        pieces = unflatten(bits, -1, [x.size(-1) * before // after, after // before])
        words = ((pieces & ((1 << before) - 1)) << arange(0, after, before)).sum(-1)
    return prim.bitcast(prim.cast(words, integer_dtype(after)), dtype)


@linear_in_first
def view_as(self: Tensor, other: Tensor) -> Tensor:
    return view(self, other.shape)


@linear_in_first
def _unsafe_view(self: Tensor, size: List[int]) -> Tensor:
    return view(self, size)


@linear_in_first
def alias(self: Tensor) -> Tensor:
    return prim.reshape(self, self.shape)


@linear_in_first
def flatten(self: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    sizes = prim.shape(self)
    first = wrap_dim(start_dim, len(sizes))
    last = wrap_dim(end_dim, len(sizes))
    assert first <= last, "start_dim cannot come after end_dim"
    if first == last and len(sizes) > 0:
        return self
    merged = count_of(sizes[first : last + 1])
    return view_or_copy(self, sizes[:first] + [merged] + sizes[last + 1 :])


@linear_in_first
def ravel(self: Tensor) -> Tensor:
    return flatten(contiguous(self))


@linear_in_first
def unflatten(self: Tensor, dim: int, sizes: List[int]) -> Tensor:
    axis = wrap_dim(dim, self.dim())
    parts = inferred_shape(prim.iota([self.size(axis)], 0), sizes)
    return prim.reshape(self, self.shape[:axis] + parts + self.shape[axis + 1 :])


@linear_in_first
def squeeze(self: Tensor, dim: int | List[int] | None = None) -> Tensor:
    sizes = prim.shape(self)
    named = dim is not None
    axes = wrap_dims(dim, len(sizes)) if named else range(len(sizes))
    if len(sizes) == 0:
        return alias(self)
    return without_axes(self, [axis for axis in axes if prim.assume(sizes[axis] == 1, named)])


@linear_in_first
def squeeze(self: Tensor, *dim: int) -> Tensor:
    return squeeze(self, list(dim))


def squeeze_(self: Tensor, dim: int | List[int] | None = None) -> Tensor:
    return prim.rebind(self, squeeze(self, dim))


@linear_in_first
def unsqueeze(self: Tensor, dim: int) -> Tensor:
    sizes = prim.shape(self)
    axis = wrap_dim(dim, len(sizes) + 1)
    return prim.reshape(self, sizes[:axis] + [1] + sizes[axis:])


def unsqueeze_(self: Tensor, dim: int) -> Tensor:
    return prim.rebind(self, unsqueeze(self, dim))


@linear_in_first
def atleast_1d(self: Tensor) -> Tensor:
    return with_rank(self, 1)


@linear_in_first
def atleast_2d(self: Tensor) -> Tensor:
    return with_rank(self, 2)


@linear_in_first
def atleast_3d(self: Tensor) -> Tensor:
    return self if self.dim() >= 3 else with_rank(self, 2).unsqueeze(2)


def atleast_1d(*tensors):
    return tuple(
        [atleast_1d(x) for x in listed_tensors(tensors[0] if len(tensors) == 1 else tensors)]
    )


def atleast_2d(*tensors):
    return tuple(
        [atleast_2d(x) for x in listed_tensors(tensors[0] if len(tensors) == 1 else tensors)]
    )


def atleast_3d(*tensors):
    return tuple(
        [atleast_3d(x) for x in listed_tensors(tensors[0] if len(tensors) == 1 else tensors)]
    )


@linear_in_first
def permute(self: Tensor, dims: List[int]) -> Tensor:
    assert len(dims) == self.dim(), f"{dims} is not an order of the axes of {prim.describe(self)}"
    return prim.permute(self, wrap_dims(dims, len(dims)))


@linear_in_first
def permute(self: Tensor, *dims: int) -> Tensor:
    return permute(self, list(dims))


@linear_in_first
def transpose(self: Tensor, dim0: int, dim1: int) -> Tensor:
    rank = len(prim.shape(self))
    first = wrap_dim(dim0, rank)
    second = wrap_dim(dim1, rank)
    order = list(range(rank))
    if first != second:
        order[first] = second
        order[second] = first
    return prim.permute(self, order)


def transpose_(self: Tensor, dim0: int, dim1: int) -> Tensor:
    return prim.rebind(self, transpose(self, dim0, dim1))


@linear_in_first
def swapaxes(self: Tensor, axis0: int, axis1: int) -> Tensor:
    return transpose(self, axis0, axis1)


@linear_in_first
def swapdims(self: Tensor, dim0: int, dim1: int) -> Tensor:
    return transpose(self, dim0, dim1)


@linear_in_first
def t(self: Tensor) -> Tensor:
    assert self.dim() <= 2, f"t needs at most two dimensions, not {prim.describe(self)}"
    return T(self)


def t_(self: Tensor) -> Tensor:
    return prim.rebind(self, t(self))


@property
@linear_in_first
def T(self: Tensor) -> Tensor:
    return prim.permute(self, list(range(self.dim() - 1, -1, -1)))


@linear_in_first
def numpy_T(self: Tensor) -> Tensor:
    return T(self)


@property
def H(self: Tensor) -> Tensor:
    return t(self)


@property
@linear_in_first
def mT(self: Tensor) -> Tensor:
    return self if self.dim() == 0 else transpose(self, -2, -1)


@property
def mH(self: Tensor) -> Tensor:
    return mT(self)


def adjoint(self: Tensor) -> Tensor:
    return mT(self)


@linear_in_first
def movedim(self: Tensor, source: int | List[int], destination: int | List[int]) -> Tensor:
    rank = self.dim()
    sources = wrap_dims(source, rank)
    destinations = wrap_dims(destination, rank)
    assert len(sources) == len(destinations), "movedim needs as many destinations as sources"
    order = [axis for axis in range(rank) if axis not in sources]
    for place in range(rank):
        for origin, target in zip(sources, destinations):
            if target == place:
                order.insert(place, origin)
    return prim.permute(self, order)


@linear_in_first
def moveaxis(self: Tensor, source: int | List[int], destination: int | List[int]) -> Tensor:
    return movedim(self, source, destination)


@linear_in_first
def expand(self: Tensor, size: List[int], *, implicit: bool = False) -> Tensor:
    sizes = prim.shape(self)
    added = len(size) - len(sizes)
    assert added >= 0, f"cannot expand {prim.describe(self)} to {size}"
    wanted = list(size)
    for axis, extent in enumerate(sizes):
        if prim.assume(wanted[added + axis] == -1, False):
            wanted[added + axis] = extent
    return prim.expand(self, checked_shape(wanted))


@linear_in_first
def expand(self: Tensor, *size: int) -> Tensor:
    return expand(self, list(size))


@linear_in_first
def expand_as(self: Tensor, other: Tensor) -> Tensor:
    return prim.expand(self, other.shape)


@linear_in_first
def broadcast_to(self: Tensor, size: List[int]) -> Tensor:
    return expand(self, size)


def broadcast_shapes(*shapes: int | List[int]) -> List[int]:
    common = []
    for sizes in shapes:
        common = prim.broadcast_shapes(common, [sizes] if isinstance(sizes, int) else sizes)
    return common


def broadcast_tensors(tensors: List[Tensor]) -> List[Tensor]:
    common = broadcast_shapes(*[prim.shape(x) for x in tensors])
    return [x if prim.provably(x.shape == common) else prim.expand(x, common) for x in tensors]


def broadcast_tensors(*tensors: Tensor) -> List[Tensor]:
    return broadcast_tensors(list(tensors))


@helper
def slice_bound(bound: Tensor | int, size: int) -> int:
    return min(max(wrap_position(int(bound), size), 0), size)


@linear_in_first
def slice(
    self: Tensor,
    dim: int = 0,
    start: Tensor | int | None = None,
    end: Tensor | int | None = None,
    step: int = 1,
) -> Tensor:
    extent = size(self, dim)
    assert step > 0, f"the step of a slice must be positive, but is {step}"
    first = 0 if start is None else slice_bound(start, extent)
    last = extent if end is None else slice_bound(end, extent)
    span = last - first if start is None or end is None else max(last - first, 0)
    return sliced(self, wrap_dim(dim, self.dim()), first, (span - 1) // step + 1, step)


@linear_in_first
def narrow(self: Tensor, dim: int, start: Tensor | int, length: int) -> Tensor:
    extent = size(self, dim)
    first = wrap_position(int(start), extent)
    assert min(first, length, extent - first - length) >= 0, (
        f"{length} elements from {int(start)} do not fit a dimension of size {extent}"
    )
    return sliced(self, wrap_dim(dim, self.dim()), first, length)


@linear_in_first
def select(self: Tensor, dim: int, index: int) -> Tensor:
    extent = size(self, dim)
    assert (index >= -extent) & (index < extent), (
        f"index {index} is out of range for a dimension of size {extent}"
    )
    return selected(self, wrap_dim(dim, self.dim()), wrap_position(index, extent))


@linear_in_first
def unfold(self: Tensor, dimension: int, size: int, step: int) -> Tensor:
    axis = wrap_dim(dimension, self.dim())
    extent = with_rank(self, 1).size(axis)
    assert step > 0, f"the step of unfold must be positive, but is {step}"
    assert (size >= 0) & (size <= extent), f"a window of {size} does not fit a size of {extent}"
    if self.dim() == 0:
        return sliced(with_rank(self, 1), 0, 0, size)
    return prim.window(self, axis, (extent - size) // step + 1, size, step, 1)


@linear_in_first
def diagonal(self: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    matrices = movedim(self, [dim1, dim2], [-2, -1])
    rows, columns = matrices.shape[-2:]
    count = max(min(rows + min(offset, 0), columns - max(offset, 0)), 0)
    start = (max(offset, 0) - min(offset, 0) * columns) * min(count, 1)
    flat = prim.reshape(matrices, matrices.shape[:-2] + [rows * columns])
    entries = sliced(flat, flat.dim() - 1, start, count, columns + 1)
    if not prim.knows_strides(self) or prim.is_surely_contiguous(matrices):
        return entries
    *outer, down, across = prim.strides(matrices)
    skipped = (max(offset, 0) * across - min(offset, 0) * down) * min(count, 1)
    return prim.restrided(entries, outer + [down + across], prim.storage_offset(self) + skipped)


@linear_in_first
def linalg_diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return diagonal(A, offset, dim1, dim2)


@helper
def in_memory_order(x: Tensor, name: str) -> Tensor:
    """A view with the outermost axis in memory first."""
    if prim.is_surely_contiguous(x):
        return x
    strides = prim.known(prim.strides(x))
    order = []
    for axis in range(len(strides)):
        order.insert(len([other for other in order if strides[other] >= strides[axis]]), axis)
    dense = prim.permute(x, order)
    assert prim.is_contiguous(dense), f"{name} needs a tensor without gaps or repeats"
    return dense


@linear_in_first
def as_strided(
    self: Tensor, size: List[int], stride: List[int], storage_offset: int | None = None
) -> Tensor:
    """It sees only the elements of `self`, which must be dense."""
    assert len(size) == len(stride), "as_strided needs one stride for each size"
    dense = in_memory_order(self, "as_strided")
    if prim.assume(count_of(checked_shape(size)) == 0, False):
        return filled(size, 0, self.dtype)
    start = 0 if storage_offset is None else storage_offset - prim.storage_offset(self)
    assert start >= 0, "as_strided cannot reach the elements before a view"
    span = 1
    for extent, step in zip(size, checked_shape(stride)):
        assert (extent - 1 <= numel(self) // max(step, 1)) | (step == 0), (
            f"as_strided reaches past the end of {prim.describe(self)}"
        )
        span += (extent - 1) * step
    result = narrow(prim.reshape(dense, [numel(self)]), 0, start, span)
    for extent, step in zip(size, stride):
        span -= (extent - 1) * step
        result = prim.window(result, 0, span, extent, 1, step)
    return selected(result, 0, 0)


def resize_(
    self: Tensor, size: List[int], *, memory_format: torch.memory_format | None = None
) -> Tensor:
    count = count_of(checked_shape(size))
    if memory_format is None and prim.provably(self.shape == list(size)):
        return self
    flat = flatten(in_memory_order(self, "resize_"))
    if count > numel(self):
        assert numel(self) == prim.storage_count(self) or numel(self) == 0, (
            "resize_ cannot reach the elements behind a view"
        )
        grown = constant_pad_nd(flat, [0, count - numel(self)])
        flat = grown if prim.storage_count(self) == 0 else prim.shared(grown, self)
    kept = sliced(flat, 0, 0, count)
    if memory_format is None or memory_format == torch.contiguous_format:
        return prim.rebind(self, prim.reshape(kept, size))
    rank = 5 if memory_format == torch.channels_last_3d else 4
    assert memory_format != torch.preserve_format and len(size) == rank, (
        f"resize_ cannot give {memory_format} to the size {size}"
    )
    moved = list(size[:1]) + list(size[2:]) + list(size[1:2])
    return prim.rebind(self, movedim(prim.reshape(kept, moved), -1, 1))


def resize_(self: Tensor, *size: int, memory_format: torch.memory_format | None = None) -> Tensor:
    return resize_(self, list(size), memory_format=memory_format)


@linear_in_first
def unbind(self: Tensor, dim: int = 0) -> List[Tensor]:
    axis = wrap_dim(dim, self.dim())
    if not prim.is_constant(size(self, axis)):
        rows = prim.unbound(self, movedim(self, axis, 0))
        if rows is not None:
            return rows
    count = prim.known(size(self, axis))
    # Making the list first refuses one that would be too long before any view is made.
    return [selected(self, axis, position) for position in range(len([None] * count))]


@linear_in_first
def split_with_sizes(self: Tensor, split_sizes: List[int], dim: int = 0) -> List[Tensor]:
    axis = wrap_dim(dim, self.dim())
    assert sum(checked_shape(split_sizes)) == size(self, axis), (
        f"cannot split dimension {axis} of {prim.describe(self)} into sizes {split_sizes}"
    )
    parts = []
    start = 0
    for extent in split_sizes:
        parts.append(sliced(self, axis, start, extent))
        start += extent
    return parts


@linear_in_first
def split(self: Tensor, split_size: int | List[int], dim: int = 0) -> List[Tensor]:
    if not isinstance(split_size, int):
        return split_with_sizes(self, split_size, dim)
    extent = size(self, dim)
    assert split_size >= min(extent, 1), f"cannot split into parts of size {split_size}"
    whole = prim.known(max(extent - 1, 0) // max(split_size, 1))
    return split_with_sizes(self, [split_size] * whole + [extent - whole * split_size], dim)


@linear_in_first
def split(tensor: Tensor, split_size_or_sections: int | List[int], dim: int = 0) -> List[Tensor]:
    return split(tensor, split_size_or_sections, dim)


@linear_in_first
def unsafe_split(self: Tensor, split_size: int, dim: int = 0) -> List[Tensor]:
    return split(self, split_size, dim)


@linear_in_first
def chunk(self: Tensor, chunks: int, dim: int = 0) -> List[Tensor]:
    count = prim.known(chunks)
    assert count > 0, f"cannot make {count} chunks"
    extent = size(self, dim)
    each = (extent + count - 1) // count
    last = extent - each * (count - 1)
    if prim.assume((last > 0) | (extent == 0), True):
        return split_with_sizes(self, [each] * (count - 1) + [last], dim)
    return split(self, each, dim)


@linear_in_first
def unsafe_chunk(self: Tensor, chunks: int, dim: int = 0) -> List[Tensor]:
    return chunk(self, chunks, dim)


@linear_in_first
def tensor_split(self: Tensor, indices_or_sections: Tensor | int | List[int], dim: int = 0):
    cuts = indices_or_sections
    if isinstance(cuts, Tensor):
        cuts = tolist(cuts)
    extent = size(self, dim)
    if isinstance(cuts, int):
        count = prim.known(cuts)
        assert count > 0, f"cannot make {count} sections"
        sizes = [(extent + count - 1 - part) // count for part in range(count)]
        return split_with_sizes(self, sizes, dim)
    bounds = [None] + list(cuts) + [None]
    return [torch.slice(self, dim, start, end) for start, end in zip(bounds[:-1], bounds[1:])]


@helper
def split_evenly(x: Tensor, cuts: int | List[int], axis: int) -> List[Tensor]:
    if isinstance(cuts, int):
        assert cuts > 0 and size(x, axis) % cuts == 0, (
            f"dimension {axis} of {prim.describe(x)} does not split into {cuts} equal parts"
        )
    return tensor_split(x, cuts, axis)


@linear_in_first
def vsplit(self: Tensor, sections: int | List[int]) -> List[Tensor]:
    assert self.dim() >= 2, "vsplit needs at least two dimensions"
    return split_evenly(self, sections, 0)


@linear_in_first
def hsplit(self: Tensor, sections: int | List[int]) -> List[Tensor]:
    return split_evenly(self, sections, 0 if self.dim() == 1 else 1)


@linear_in_first
def dsplit(self: Tensor, sections: int | List[int]) -> List[Tensor]:
    return split_evenly(self, sections, 2)


def meshgrid(tensors: List[Tensor], *, indexing: str | None = None) -> List[Tensor]:
    assert indexing is None or indexing in ["ij", "xy"], f"unknown indexing '{indexing}'"
    axes = list(range(len(tensors)))
    if indexing == "xy" and len(axes) > 1:
        axes = [1, 0] + axes[2:]
    for x in tensors:
        assert x.dim() <= 1, f"meshgrid needs vectors, not {prim.describe(x)}"
    extent = [numel(tensors[axis]) for axis in axes]
    return [
        prim.expand(along_axis(with_rank(x, 1), axis, len(axes)), extent)
        for x, axis in zip(tensors, axes)
    ]


def meshgrid(*tensors: Tensor, indexing: str | None = None) -> List[Tensor]:
    return meshgrid(list(tensors), indexing=indexing)


def resize_as_(
    self: Tensor, the_template: Tensor, *, memory_format: torch.memory_format | None = None
) -> Tensor:
    if memory_format == torch.preserve_format:
        memory_format = torch.contiguous_format
        if prim.is_channels_last(the_template):
            is_volume = the_template.dim() == 5
            memory_format = torch.channels_last_3d if is_volume else torch.channels_last
    return resize_(self, the_template.shape, memory_format=memory_format)


@strides("unknown if strided")
def as_strided_scatter(
    self: Tensor, src: Tensor, size: List[int], stride: List[int], storage_offset: int | None = None
) -> Tensor:
    positions = flat_positions(self.shape)
    if not prim.is_surely_contiguous(self):
        in_memory_order(self, "as_strided_scatter")
        positions = with_strides(positions, prim.strides(self))
    start = None if storage_offset is None else storage_offset - prim.storage_offset(self)
    places = as_strided(positions, size, stride, start)
    reason = "PyTorch's gradient for the first argument of as_strided_scatter is not its derivative"
    return put(with_refused_gradient(self, True, reason), places, prim.conform(src, size))


def set_(self: Tensor, source: Tensor) -> Tensor:
    if prim.requires_grad(source) and is_grad_enabled():
        return prim.rebind(self, source)
    return prim.set_data(self, source)
