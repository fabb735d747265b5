# `x[...]` and assignment to it, in two steps. Integers, slices, None and Ellipsis give a view.
# Index tensors, masks and lists then gather from that view, or scatter into it.


@helper
def is_mask(x) -> bool:
    return isinstance(x, Tensor) and (x.dtype == torch.bool or x.dtype == torch.uint8)


@helper
def subscript_entry(entry):
    """Lists and ranges become tensors, and integer tensors of rank 0 become integers."""
    if isinstance(entry, bool):
        return prim.tensor(entry, torch.bool)
    if isinstance(entry, Tensor) and entry.dim() == 0 and not is_mask(entry):
        return int(as_indices(entry))
    if entry is None or isinstance(entry, (Tensor, Scalar, slice, ellipsis, str)):
        return entry
    return tensor(entry, dtype=torch.int64 if len(entry) == 0 else None)


@helper
def axes_consumed(entry) -> int:
    if entry is None or isinstance(entry, ellipsis):
        return 0
    return entry.dim() if is_mask(entry) else 1


@helper
def subscript_entries(subscript):
    """PyTorch reads a short list as a tuple if it holds anything but numbers."""
    if isinstance(subscript, list) and not isinstance(subscript, List[int]) and len(subscript) < 32:
        for entry in subscript:
            if not isinstance(entry, Scalar):
                return subscript
    return subscript if isinstance(subscript, tuple) else (subscript,)


@helper
def subscript_view(x: Tensor, subscript):
    """The view, and the index tensors that remain for it, as aten::index takes them."""
    entries = [subscript_entry(entry) for entry in subscript_entries(subscript)]
    spare = x.dim() - sum([axes_consumed(entry) for entry in entries])
    assert spare >= 0, f"too many indices for {prim.describe(x)}"
    result = x
    indices = []
    axis = 0
    for entry in entries:
        if isinstance(entry, int):
            result = select(result, axis, entry)
        elif isinstance(entry, Tensor):
            indices.append(entry)
            axis += axes_consumed(entry)
        elif isinstance(entry, ellipsis):
            indices += [None] * spare
            axis += spare
            spare = 0
        else:
            result = sliced_or_widened(result, axis, entry)
            indices.append(None)
            axis += 1
    return result, indices


@helper
def sliced_or_widened(x: Tensor, axis: int, entry) -> Tensor:
    if entry is None:
        return unsqueeze(x, axis)
    assert isinstance(entry, slice), f"a tensor cannot be indexed by {prim.describe(entry)}"
    if entry.start is None and entry.stop is None and entry.step is None:
        return x
    return torch.slice(x, axis, entry.start, entry.stop, 1 if entry.step is None else entry.step)


@helper
def present_axes(indices) -> List[int]:
    return [axis for axis, entry in enumerate(indices) if entry is not None]


@strides("unknown if permuted")
def __getitem__(self: Tensor, subscript):
    if isinstance(subscript, int) and not isinstance(subscript, bool):
        return select(self, 0, subscript)
    base, indices = subscript_view(self, subscript)
    return index(base, indices) if len(present_axes(indices)) > 0 else alias(base)


@helper
def without_leading_ones(x: Tensor, rank: int) -> Tensor:
    extra = x.dim() - rank
    return (
        x
        if extra <= 0
        else prim.reshape(x, prim.conform(x, [1] * extra + x.shape[extra:]).shape[extra:])
    )


def _set_item(self: Tensor, subscript, value: Tensor | Scalar) -> Tensor:
    base, indices = subscript_view(self, subscript)
    values = fitted(value, self.dtype)
    is_indexed = len(present_axes(indices)) > 0
    if values.dim() > 0:
        source = value if is_indexed else without_leading_ones(value, base.dim())
        prim.require_apart("index_put" if is_indexed else "copy", base, source)
    if is_indexed:
        prim.assign(base, index_put(base, indices, values))
    else:
        prim.assign(base, without_leading_ones(values, base.dim()))
    return self


@helper
def positional_indices(x: Tensor, indices):
    """`x`, and for each of its axes a checked i64 tensor or None. A mask of rank 0 adds an axis."""
    positions = []
    for entry in indices:
        axis = len(positions)
        if is_mask(entry):
            if entry.dim() == 0:
                x = unsqueeze(x, axis)
            mask = with_rank(entry, 1)
            assert mask.shape == x.shape[axis : axis + mask.dim()], (
                f"the mask {prim.describe(mask)} does not fit {prim.describe(x)} at axis {axis}"
            )
            positions += nonzero(mask, as_tuple=True)
        else:
            assert axis < x.dim(), f"too many indices for {prim.describe(x)}"
            positions.append(None if entry is None else wrapped_indices(entry, x.size(axis)))
    return x, positions + [None] * (x.dim() - len(positions))


@helper
def index_coordinates(x: Tensor, positions) -> List[Tensor]:
    """For each axis of `x`, where each element of the result comes from. The shape of the index
    tensors replaces their axes if those are adjacent, and otherwise goes first."""
    axes = present_axes(positions)
    assert len(axes) > 0, "indexing needs at least one index tensor"
    common = broadcast_shapes(*[positions[axis].shape for axis in axes])
    place = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    free = [extent for extent, entry in zip(x.shape, positions) if entry is None]
    extent = free[:place] + common + free[place:]
    trailing = [1] * (len(free) - place)
    coordinates = []
    passed = 0
    for entry in positions:
        if entry is None:
            coordinates.append(
                prim.iota(extent, passed if passed < place else passed + len(common))
            )
            passed += 1
        else:
            coordinates.append(prim.expand(prim.reshape(entry, entry.shape + trailing), extent))
    return coordinates


@linear_in_first
@strides("unknown if permuted")
def index(self: Tensor, indices: List[Tensor | None]) -> Tensor:
    x, positions = positional_indices(self, indices)
    return prim.gather(x, index_coordinates(x, positions))


@strides("unknown if permuted")
def _unsafe_index(self: Tensor, indices: List[Tensor | None]) -> Tensor:
    return index(self, indices)


@strides("preserved")
def index_put(
    self: Tensor, indices: List[Tensor | None], values: Tensor, accumulate: bool = False
) -> Tensor:
    require_same_dtype(self, values, "index_put")
    axes = present_axes(indices)
    if len(axes) == 1 and is_mask(indices[axes[0]]) and prim.provably(numel(values) == 1):
        # One value under one mask needs no size that depends on the data.
        mask = prim.cast(indices[axes[0]], torch.bool)
        end = axes[0] + mask.dim()
        assert mask.shape == self.shape[axes[0] : end], (
            f"the mask {prim.describe(mask)} does not fit {prim.describe(self)} at axis {axes[0]}"
        )
        value = prim.reshape(values, [])
        spread = prim.reshape(mask, mask.shape + [1] * (self.dim() - end))
        return prim.select(spread, self + value if accumulate else value, self)
    x, positions = positional_indices(self, indices)
    coordinates = index_coordinates(x, positions)
    extent = coordinates[0].shape
    updates = prim.expand(without_leading_ones(values, len(extent)), extent)
    result = scattered(x, updates, coordinates, "sum" if accumulate else "replace")
    return prim.reshape(result, self.shape)


@strides("preserved")
def _unsafe_index_put(
    self: Tensor, indices: List[Tensor | None], values: Tensor, accumulate: bool = False
) -> Tensor:
    return index_put(self, indices, values, accumulate)


@helper
def clamped_indices(x: Tensor, indices: List[Tensor | None]) -> List[Tensor | None]:
    return [None if i is None else clamp(i, -n, n - 1) for i, n in zip(indices, x.shape)]


def _unsafe_masked_index(self: Tensor, mask: Tensor, indices: List[Tensor | None], fill: Scalar):
    return masked_fill(index(self, clamped_indices(self, indices)), ~mask, fill)


@strides("preserved")
def _unsafe_masked_index_put_accumulate(
    self: Tensor, mask: Tensor, indices: List[Tensor | None], values: Tensor
) -> Tensor:
    return index_put(self, clamped_indices(self, indices), masked_fill(values, ~mask, 0), True)
