# The methods of a tensor that are not the function of that name with the tensor first.


@strides("unknown if permuted")
def where(self: Tensor, condition: Tensor, other: Tensor | Scalar) -> Tensor:
    return torch.where(condition, self, other)


@strides("unknown")
def unique_consecutive(
    self: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
):
    results = distinct_slices(self, dim, True, return_inverse, return_counts)
    return asked_for(results, return_inverse, return_counts)


def random_(self: Tensor, *bounds: int | None, to: int | None = None, generator: None = None):
    given = ([0, None] if len(bounds) == 0 else list(bounds)) if to is None else [*bounds, to]
    low, end = given if len(given) == 2 else [0] + given
    return prim.assign(self, random(self, low, end, generator=None))


def __neg__(self: Tensor) -> Tensor:
    return -self


def __invert__(self: Tensor) -> Tensor:
    return ~self


def __add__(self: Tensor, other) -> Tensor:
    return self + other


def __sub__(self: Tensor, other) -> Tensor:
    return self - other


def __mul__(self: Tensor, other) -> Tensor:
    return self * other


def __truediv__(self: Tensor, other) -> Tensor:
    return self / other


def __pow__(self: Tensor, other) -> Tensor:
    return self**other


def __matmul__(self: Tensor, other) -> Tensor:
    return self @ other
