# Matrix products and their relatives. All of them become one prim.matmul, or a product and a sum.

LONGEST_ORDERED_CHAIN = 16
GUESSED_SIDE = 256


def matmul(self: Tensor, other: Tensor) -> Tensor:
    return prim.cast(working_product(self, other), prim.dtype(self))


def linalg_matmul(self: Tensor, other: Tensor) -> Tensor:
    return matmul(self, other)


@helper
def product_of_ranks(a: Tensor, b: Tensor, left: int, right: int, name: str) -> Tensor:
    assert len(prim.shape(a)) == left and len(prim.shape(b)) == right, (
        f"{name} needs ranks {left} and {right}, not {prim.describe(a)} and {prim.describe(b)}"
    )
    assert left < 3 or len(a) == len(b), f"{name} needs equal batches, not {len(a)} and {len(b)}"
    return working_product(a, b)


def mm(self: Tensor, mat2: Tensor) -> Tensor:
    return prim.cast(product_of_ranks(self, mat2, 2, 2, "mm"), self.dtype)


def _int_mm(self: Tensor, mat2: Tensor) -> Tensor:
    assert self.dtype in [torch.int8, torch.uint8] and mat2.dtype == torch.int8, (
        f"_int_mm multiplies bytes by i8, not {prim.describe(self)} by {prim.describe(mat2)}"
    )
    return product_of_ranks(self.int(), mat2.int(), 2, 2, "_int_mm")


def _weight_int8pack_mm(self: Tensor, mat2: Tensor, scales: Tensor) -> Tensor:
    assert mat2.dtype == torch.int8, f"the weights must be i8, not {prim.describe(mat2)}"
    sums = product_of_ranks(self.float(), mat2.t().float(), 2, 2, "_weight_int8pack_mm")
    return prim.cast(sums * scales.float(), self.dtype)


def bmm(self: Tensor, mat2: Tensor) -> Tensor:
    return prim.cast(product_of_ranks(self, mat2, 3, 3, "bmm"), self.dtype)


def mv(self: Tensor, vec: Tensor) -> Tensor:
    return prim.cast(product_of_ranks(self, vec, 2, 1, "mv"), self.dtype)


def dot(self: Tensor, tensor: Tensor) -> Tensor:
    return prim.cast(product_of_ranks(self, tensor, 1, 1, "dot"), self.dtype)


def vdot(self: Tensor, other: Tensor) -> Tensor:
    return dot(self, other)


def linalg_vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    return (x * y).sum(dim)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product = working_product(input, t(weight))
    return prim.cast(product if bias is None else prim.add(product, bias), prim.dtype(input))


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result = einsum("...i,oij,...j->...o", [input1, weight, input2])
    return result if bias is None else result + bias


@helper
def weighted_term(x: Tensor, factor: Scalar) -> Tensor:
    """As in BLAS, a factor of zero also drops NaN and infinity."""
    if prim.provably(factor == 1):
        return x
    return masked_fill(x, tensor(factor == 0), 0) * fitted(factor, x.dtype)


@helper
def added_to_product(addend: Tensor, factor: Tensor, product: Tensor, beta: Scalar, alpha: Scalar):
    """`product` is in the working dtype of its `factor`, so that f16 and bf16 round once."""
    require_same_dtype(addend, factor, "adding to a product")
    result = weighted_term(product, alpha)
    if not prim.provably(beta == 0):
        result = result + prim.expand(weighted_term(upcast_half(addend), beta), product.shape)
    return prim.cast(result, addend.dtype)


def addmm(self: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1):
    return added_to_product(self, mat1, product_of_ranks(mat1, mat2, 2, 2, "addmm"), beta, alpha)


def addmv(self: Tensor, mat: Tensor, vec: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1):
    return added_to_product(self, mat, product_of_ranks(mat, vec, 2, 1, "addmv"), beta, alpha)


@strides("unknown if permuted")
def addr(self: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1):
    dtype = prim.result_type(with_rank(self, 1), vec1, vec2)
    addend, column, row = [prim.cast(x, dtype) for x in [self, vec1, vec2]]
    product = outer(upcast_half(column) * fitted(alpha, working_dtype(dtype)), upcast_half(row))
    return added_to_product(addend, column, product, beta, 1)


def baddbmm(self: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1):
    products = product_of_ranks(batch1, batch2, 3, 3, "baddbmm")
    return added_to_product(self, batch1, products, beta, alpha)


def addbmm(self: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1):
    products = product_of_ranks(batch1, batch2, 3, 3, "addbmm")
    return added_to_product(self, batch1, products.sum(0, dtype=products.dtype), beta, alpha)


def addbmm_(self: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1):
    result = addbmm(self, batch1, batch2, beta=beta, alpha=alpha)
    return prim.assign(self, result) if self.shape == result.shape else prim.rebind(self, result)


def outer(self: Tensor, vec2: Tensor) -> Tensor:
    require_rank(self, 1, "outer")
    require_rank(vec2, 1, "outer")
    return self.unsqueeze(1) * vec2


def ger(self: Tensor, vec2: Tensor) -> Tensor:
    return outer(self, vec2)


@strides("unknown if permuted")
def inner(self: Tensor, other: Tensor) -> Tensor:
    return (
        self * other if self.dim() == 0 or other.dim() == 0 else tensordot(self, other, [-1], [-1])
    )


@strides("unknown if permuted")
def kron(self: Tensor, other: Tensor) -> Tensor:
    rank = max(self.dim(), other.dim())
    coarse = []
    fine = []
    merged = []
    for blocks, extent in zip(with_rank(self, rank).shape, with_rank(other, rank).shape):
        coarse += [blocks, 1]
        fine += [1, extent]
        merged.append(blocks * extent)
    return prim.reshape(prim.reshape(self, coarse) * prim.reshape(other, fine), merged)


def linalg_cross(self: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    assert self.dim() == other.dim() and self.size(dim) == 3 and other.size(dim) == 3, (
        f"cross needs vectors of size 3, not {prim.describe(self)} and {prim.describe(other)}"
    )
    ax, ay, az = split_with_sizes(self, [1, 1, 1], dim)
    bx, by, bz = split_with_sizes(other, [1, 1, 1], dim)
    return cat([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], dim)


def cross(self: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    if dim is not None:
        return linalg_cross(self, other, dim=dim)
    for axis, extent in enumerate(self.shape):
        if prim.assume(extent == 3, False):
            return linalg_cross(self, other, dim=axis)
    raise RuntimeError(f"{prim.describe(self)} has no dimension of size 3")


@helper
def cheapest_splits(sides: List[int]) -> dict:
    """For each run of factors, the cost of its product and where it is best divided."""
    best = {(first, first + 1): (0, first) for first in range(len(sides) - 1)}
    for length in range(2, len(sides)):
        for first in range(len(sides) - length):
            last = first + length
            for middle in range(last - 1, first, -1):
                cost = best[first, middle][0] + best[middle, last][0]
                cost += sides[first] * sides[middle] * sides[last]
                if middle == last - 1 or cost < best[first, last][0]:
                    best[first, last] = (cost, middle)
    return best


@helper
def chained_product(factors: list, best: dict, first: int, last: int):
    if last == first + 1:
        return factors[first]
    middle = best[first, last][1]
    return chained_product(factors, best, first, middle) @ chained_product(
        factors, best, middle, last
    )


def linalg_multi_dot(tensors: List[Tensor | Complex]) -> Tensor | Complex:
    if len(tensors) > LONGEST_ORDERED_CHAIN:
        head = linalg_multi_dot(tensors[:LONGEST_ORDERED_CHAIN])
        return linalg_multi_dot([head, *tensors[LONGEST_ORDERED_CHAIN:]])
    sides = [1 if tensors[0].dim() == 1 else tensors[0].size(-2)]
    sides += [1 if x.dim() == 1 else x.size(-1) for x in tensors[1:]]
    sides.insert(1, tensors[0].size(-1))
    guesses = [side if prim.is_constant(side) else GUESSED_SIDE for side in sides]
    return chained_product(tensors, cheapest_splits(guesses), 0, len(tensors))


def chain_matmul(*matrices) -> Tensor:
    return linalg_multi_dot(listed_tensors(matrices[0]) if len(matrices) == 1 else list(matrices))


def tensordot(self: Tensor, other: Tensor, dims_self: List[int], dims_other: List[int]) -> Tensor:
    assert len(dims_self) == len(dims_other), "tensordot needs as many dimensions on each side"
    left = list(range(self.dim()))
    right = list(range(len(left), len(left) + other.dim()))
    summed = wrap_dims(dims_self, len(left))
    for label, axis in zip(summed, wrap_dims(dims_other, len(right))):
        right[axis] = label
    return contraction([self, other], [left, right], [x for x in left + right if x not in summed])


def tensordot(a: Tensor, b: Tensor, dims: int | List[List[int]] = 2) -> Tensor:
    if isinstance(dims, int):
        assert dims >= 0, "tensordot cannot contract a negative number of dimensions"
        return tensordot(a, b, list(range(-dims, 0)), list(range(dims)))
    return tensordot(a, b, dims[0], dims[1])
