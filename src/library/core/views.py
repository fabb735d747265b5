# Unchecked views, and the shapes that they take.


def without_axes(x: Tensor, axes: List[int]) -> Tensor:
    """Drops axes of size 1."""
    return prim.reshape(x, [size for axis, size in enumerate(prim.shape(x)) if axis not in axes])


def with_rank(x: Tensor, rank: int) -> Tensor:
    """Adds leading axes of size 1, if there are fewer than `rank`."""
    sizes = prim.shape(x)
    return x if len(sizes) >= rank else prim.reshape(x, [1] * (rank - len(sizes)) + sizes)


def sliced(x: Tensor, axis: int, start: int, count: int, step: int = 1) -> Tensor:
    """Unchecked."""
    sizes = prim.shape(x)
    starts = [0] * len(sizes)
    steps = [1] * len(sizes)
    starts[axis] = start
    steps[axis] = step
    return prim.slice(x, starts, steps, with_entry(sizes, axis, count))


def selected(x: Tensor, axis: int, position: int) -> Tensor:
    """Unchecked."""
    sizes = prim.shape(x)
    return prim.reshape(sliced(x, axis, position, 1), sizes[:axis] + sizes[axis + 1 :])


def resized_for(out: Tensor, result: Tensor) -> Tensor:
    resize_as_(out, result)
    if prim.knows_strides(result) and not prim.is_surely_contiguous(result):
        prim.rebind(out, prim.restrided(out, prim.strides(result), 0))
    return out
