# The steps of a reduction. They keep the reduced axes, and `finished` drops them at the end.


def reduced_axes(x: Tensor, dim: int | List[int] | None) -> List[int]:
    """In rising order. None and the empty list mean all."""
    rank = len(prim.shape(x))
    named = [] if dim is None else wrap_dims(dim, rank)
    return [axis for axis in range(rank) if len(named) == 0 or axis in named]


def reduced(x: Tensor, axes: List[int], combine: str) -> Tensor:
    return prim.copy(x) if len(axes) == 0 else prim.reduce(x, axes, combine)


def finished(x: Tensor, axes: List[int], keepdim: bool) -> Tensor:
    return x if keepdim else without_axes(x, axes)


def whole_reduction(x: Tensor, combine: str) -> Tensor:
    return prim.reshape(reduced(x, list(range(x.dim())), combine), [])


def count_over(x: Tensor, axes: List[int]) -> int:
    sizes = prim.shape(x)
    return count_of([sizes[axis] for axis in axes])


def averaged(x: Tensor, axes: List[int]) -> Tensor:
    return prim.div(reduced(x, axes, "sum"), count_over(x, axes))


def accumulator_for(x: Tensor, dtype: torch.dtype | None) -> Tensor:
    if dtype is None:
        return x if prim.is_float(prim.dtype(x)) else prim.cast(x, torch.int64)
    return prim.cast(x, dtype)


def square_root_gradient(grad, result, x):
    is_zero = result == 0
    return (where(is_zero, 0.0, grad / (2 * where(is_zero, 1.0, result))),)


@derivative(square_root_gradient)
def root_flat_at_zero(x: Tensor) -> Tensor:
    return prim.sqrt(x)


def floor_ignored_gradient(grad, result, x, bound):
    return (grad,)


@derivative(floor_ignored_gradient)
def raised_unseen(x: Tensor, bound: Scalar) -> Tensor:
    """A lower bound that gradients do not see."""
    return prim.max(x, bound)


def summed_along(x: Tensor, axes: List[int]) -> Tensor:
    return x if len(axes) == 0 else prim.reduce(x, axes, "sum")
