# Reading the dimensions and sizes that an operator is given.

INT64_HIGHEST = 9223372036854775807
INT64_LOWEST = -9223372036854775807 - 1


def wrap_dim(dim: int, rank: int) -> int:
    """A constant axis. A tensor of rank 0 counts as having one dimension."""
    assert not isinstance(dim, bool), "a dimension is an int, not a bool"
    limit = max(rank, 1)
    axis = prim.known(dim)
    assert -limit <= axis < limit, f"dimension {axis} is out of range for a tensor of rank {rank}"
    return axis % limit


def wrap_dims(dims: int | List[int], rank: int) -> List[int]:
    if isinstance(dims, int):
        return [wrap_dim(dims, rank)]
    axes = []
    for dim in dims:
        axis = wrap_dim(dim, rank)
        assert axis not in axes, f"dimension {axis} appears more than once"
        axes.append(axis)
    return axes


def wrap_position(position: int, size: int) -> int:
    """Counts a negative position from the end, without a branch."""
    return position + size * int(position < 0)


def count_of(shape: List[int]) -> int:
    count = 1
    for size in shape:
        count = count * size
    return count


def with_entry(items: List[int], position: int, value: int) -> List[int]:
    changed = list(items)
    changed[position] = value
    return changed


def checked_shape(size: List[int]) -> List[int]:
    for extent in size:
        assert extent >= 0, f"a size cannot be negative, but is {extent}"
    return list(size)


def per_axis(value: int | List[int], count: int, name: str) -> List[int]:
    """One entry for each spatial axis, from one number or from as many."""
    if isinstance(value, int):
        return [value] * count
    if len(value) == 1:
        return [value[0]] * count
    assert len(value) == count, f"{name} needs 1 or {count} entries, but has {len(value)}"
    return list(value)


def along_axis(vector: Tensor, axis: int, rank: int) -> Tensor:
    """A vector, shaped to broadcast along one axis."""
    return prim.reshape(vector, with_entry([1] * rank, axis, prim.shape(vector)[0]))


def positions_along(x: Tensor, axis: int) -> Tensor:
    return prim.iota(prim.shape(x), axis)


def label_axis(labels, label) -> int:
    return [axis for axis, other in enumerate(labels) if other == label][0]
