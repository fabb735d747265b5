# Triangular, Cholesky and LU solvers, inverses and determinants. Each step of an elimination works
# on whole rows and columns under a mask, so that shapes stay fixed and the loop can be native.


class SignAndLogarithm(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class FactorAndInfo(NamedTuple):
    L: Tensor
    info: Tensor


class InverseAndInfo(NamedTuple):
    inverse: Tensor
    info: Tensor


class ResultAndInfo(NamedTuple):
    result: Tensor
    info: Tensor


class PackedLU(NamedTuple):
    LU: Tensor
    pivots: Tensor


class UnpackedLU(NamedTuple):
    P: Tensor
    L: Tensor
    U: Tensor


class TriangularSolution(NamedTuple):
    solution: Tensor
    cloned_coefficient: Tensor


@helper
def require_matrices(x: Tensor, name: str):
    assert x.dim() >= 2 and (x.dtype == torch.float32 or x.dtype == torch.float64), (
        f"{name} needs matrices of f32 or f64, not {prim.describe(x)}"
    )


@helper
def square_matrices(x: Tensor, name: str) -> Tensor:
    require_matrices(x, name)
    assert x.size(-1) == x.size(-2), f"{name} needs square matrices, not {prim.describe(x)}"
    return prim.conform(x, x.shape[:-1] + [x.size(-2)])


@helper
def identity_like(x: Tensor) -> Tensor:
    return prim.expand(eye(x.size(-2), x.size(-1), dtype=x.dtype), x.shape)


@helper
def row_at(x: Tensor, position: int) -> Tensor:
    return sliced(x, x.dim() - 2, position, 1)


@helper
def column_at(x: Tensor, position: int) -> Tensor:
    return sliced(x, x.dim() - 1, position, 1)


@helper
def rows_in_order(x: Tensor, order: Tensor) -> Tensor:
    """`order` is a batch of columns."""
    return gathered(x, x.dim() - 2, prim.expand(order, x.shape))


@helper
def right_hand_sides(a: Tensor, b: Tensor, name: str) -> Tensor:
    require_same_dtype(a, b, name)
    assert b.dim() >= 2 and b.size(-2) == a.size(-2), (
        f"{name} cannot solve {prim.describe(a)} for {prim.describe(b)}"
    )
    batch = prim.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    sizes = [a.size(-2), b.size(-1)]
    return prim.expand(prim.conform(b, b.shape[:-2] + sizes), batch + sizes)


@helper
def triangle_of(x: Tensor, upper: bool, strict: bool) -> Tensor:
    return triu(x, int(strict)) if upper else tril(x, -int(strict))


@helper
def aligned_with(a: Tensor, b: Tensor) -> Tensor:
    """`a` with each size of its batch either the constant 1 or that of `b`, which has the whole
    batch. A derivative rule has no guards, and could not tell which of the two a symbol is."""
    pairs = zip(a.shape[:-2], b.shape[b.dim() - a.dim() : -2])
    batch = [1 if prim.provably(own == 1) else whole for own, whole in pairs]
    return prim.expand(a, batch + a.shape[-2:])


@helper
def batch_summed(grad: Tensor, a: Tensor) -> Tensor:
    """The gradient of an aligned `a`, from that of `a` repeated over the whole batch."""
    sizes = [1] * (grad.dim() - a.dim()) + a.shape
    axes = [axis for axis in range(grad.dim() - 2) if prim.provably(sizes[axis] == 1)]
    return prim.reshape(summed_along(grad, axes), a.shape)


@helper
def substituted_gradient(grad, result, a, b, upper, unit):
    to_b = substituted(a.mT, grad, not upper, unit)
    return batch_summed(-triangle_of(to_b @ result.mT, upper, unit), a), to_b


@helper
@derivative(substituted_gradient)
def substituted(a: Tensor, b: Tensor, upper: bool, unit: bool) -> Tensor:
    """Solves a triangle of `a` for `b`, which has the whole batch."""
    side = a.size(-1)
    others = triangle_of(a, upper, True)
    x = zeros_like(b)
    for step in range(side):
        position = side - 1 - step if upper else step
        rest = row_at(b, position) - row_at(others, position) @ x
        pivot = column_at(row_at(a, position), position)
        prim.assign(row_at(x, position), rest if unit else rest / pivot)
    return x


@strides("column major")
def linalg_solve_triangular(
    self: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    if not left:
        return linalg_solve_triangular(
            self.mT, B.mT, upper=not upper, unitriangular=unitriangular
        ).mT
    a = square_matrices(self, "solve_triangular")
    b = right_hand_sides(a, B, "solve_triangular")
    return substituted(aligned_with(a, b), b, upper, unitriangular)


@strides("column major")
def triangular_solve(
    self: Tensor,
    A: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> TriangularSolution:
    a = A.mT if transpose else A
    x = linalg_solve_triangular(a, self, upper=upper != transpose, unitriangular=unitriangular)
    return TriangularSolution(x, prim.copy(prim.expand(A, x.shape[:-2] + A.shape[-2:])))


@helper
def lower_factor_gradient(grad, result, a):
    inner_part = tril(result.mT @ grad)
    symmetric = 0.5 * (inner_part + tril(inner_part, -1).mT)
    half_done = substituted(result.mT, symmetric, True, False)
    return (substituted(result.mT, half_done.mT, True, False),)


@helper
@derivative(lower_factor_gradient)
def lower_factor(a: Tensor) -> Tensor:
    """As LAPACK does, it stops at a pivot that is not positive, and leaves that on the diagonal."""
    rows = prim.iota([a.size(-1), 1], 0)
    factor = zeros_like(a)
    is_sound = filled(a.shape[:-2] + [1, 1], True, torch.bool)
    for position in range(a.size(-1)):
        given = column_at(a, position)
        rest = given - factor @ row_at(factor, position).mT
        pivot = row_at(rest, position)
        unfinished = where(is_sound & (rows == position), pivot, given)
        is_sound = is_sound & (pivot > 0)
        column = where(rows == position, sqrt(pivot), rest / sqrt(pivot))
        column = where(is_sound, column, unfinished)
        prim.assign(column_at(factor, position), where(rows >= position, column, 0.0))
    return factor


@helper
def first_fault(is_faulty: Tensor) -> Tensor:
    """LAPACK's `info`: the first faulty place on the last axis, counted from 1, or else 0."""
    side = is_faulty.size(-1)
    first = reduce_last(where(is_faulty, arange(1, side + 1), side + 1), 1, "min")
    return prim.cast(where(first > side, 0, first), torch.int32)


@strides("column major")
def linalg_cholesky_ex(self: Tensor, *, upper: bool = False, check_errors: bool = False):
    a = square_matrices(self, "cholesky")
    factor = lower_factor(a.mT if upper else a)
    is_faulty = ~(linalg_diagonal(factor) > 0)
    if check_errors:
        assert not torch.any(is_faulty), "cholesky needs a positive-definite matrix"
    return FactorAndInfo(factor.mT if upper else factor, first_fault(is_faulty))


@strides("column major")
@saves_result
def linalg_cholesky(self: Tensor, *, upper: bool = False) -> Tensor:
    return linalg_cholesky_ex(self, upper=upper, check_errors=True).L


@strides("column major")
@saves_result
def cholesky(self: Tensor, upper: bool = False) -> Tensor:
    return linalg_cholesky(self, upper=upper)


@helper
def factor_solved_gradient(grad, result, factor, b):
    # As in PyTorch, the whole of the factor gets a gradient, not only its triangle.
    to_b = factor_solved(factor, grad)
    product = to_b @ result.mT
    return batch_summed(-(product + product.mT) @ factor, factor), to_b


@helper
@derivative(factor_solved_gradient)
def factor_solved(factor: Tensor, b: Tensor) -> Tensor:
    return substituted(factor.mT, substituted(factor, b, False, False), True, False)


@strides("column major")
def cholesky_solve(self: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    factor = square_matrices(input2.mT if upper else input2, "cholesky_solve")
    b = right_hand_sides(factor, self, "cholesky_solve")
    return factor_solved(aligned_with(factor, b), b)


@strides("column major")
def cholesky_inverse(self: Tensor, upper: bool = False) -> Tensor:
    assert torch.all(linalg_diagonal(self) != 0), "the matrix is singular"
    return cholesky_solve(identity_like(self), self, upper)


@helper
def eliminated(a: Tensor):
    """Gaussian elimination with row pivoting: both triangles in one matrix, and as columns the
    order of the rows and the row that each step swapped in."""
    height, width = a.shape[-2:]
    rows = prim.iota([height, 1], 0)
    columns = prim.iota([width], 0)
    packed = prim.copy(a)
    order = prim.copy(prim.expand(rows, a.shape[:-1] + [1]))
    swaps = filled(a.shape[:-2] + [min(height, width), 1], 0, torch.int64)
    for step in range(min(height, width)):
        chosen = argmax(where(rows >= step, abs(column_at(packed, step)), -1.0), -2, True)
        exchange = where(rows == step, chosen, where(rows == chosen, step, rows))
        order = rows_in_order(order, exchange)
        prim.assign(row_at(swaps, step), chosen)
        packed = rows_in_order(packed, exchange)
        pivot = row_at(column_at(packed, step), step)
        ratios = column_at(packed, step) / where(pivot == 0, 1.0, pivot)
        cleared = where(columns == step, ratios, packed - ratios * row_at(packed, step))
        packed = where((rows > step) & (columns >= step), cleared, packed)
    return packed, order, swaps


@helper
def packed_solution(packed: Tensor, order: Tensor, b: Tensor, transposed: bool) -> Tensor:
    if not transposed:
        partial = substituted(packed, rows_in_order(b, order), False, True)
        return substituted(packed, partial, True, False)
    x = substituted(packed.mT, substituted(packed.mT, b, False, False), True, True)
    return rows_in_order(x, argsort(order, -2))


@helper
def solved_gradient(grad, result, a, b, packed, order, transposed):
    to_b = solved(a, grad, packed, order, not transposed)
    to_a = result @ to_b.mT if transposed else to_b @ result.mT
    return batch_summed(-to_a, a), to_b


@helper
@derivative(solved_gradient)
def solved(a: Tensor, b: Tensor, packed: Tensor, order: Tensor, transposed: bool) -> Tensor:
    """`a` is there for the gradient, which reuses its elimination."""
    return packed_solution(packed, order, b, transposed)


@strides("unknown")
def linalg_solve_ex(A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False):
    a = square_matrices(A, "solve")
    is_vector = B.dim() == 1 or (B.dim() == a.dim() - 1 and B.shape == a.shape[:-1])
    assert left or not is_vector, "solve with left=False needs matrices on both sides"
    b = B.unsqueeze(-1) if is_vector else B
    packed, order, _ = eliminated(prim.detach(a))
    is_faulty = linalg_diagonal(packed) == 0
    if check_errors:
        assert not torch.any(is_faulty), "the matrix is singular"
    b = right_hand_sides(a, b if left else b.mT, "solve")
    x = solved(aligned_with(a, b), b, aligned_with(packed, b), aligned_with(order, b), not left)
    if is_vector:
        x = selected(x, x.dim() - 1, 0)
    return ResultAndInfo(x if left else x.mT, first_fault(is_faulty))


@saves_operands_and_result
@strides("unknown")
def linalg_solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    return linalg_solve_ex(A, B, left=left, check_errors=True).result


@strides("column major")
def linalg_inv_ex(A: Tensor, *, check_errors: bool = False) -> InverseAndInfo:
    a = square_matrices(A, "inv")
    return InverseAndInfo(*linalg_solve_ex(a, identity_like(a), check_errors=check_errors))


@strides("column major")
@saves_result
def linalg_inv(A: Tensor) -> Tensor:
    return linalg_inv_ex(A, check_errors=True).inverse


@strides("column major")
@saves_result
def inverse(self: Tensor) -> Tensor:
    return linalg_inv(self)


@strides("unknown")
def linalg_tensorinv(self: Tensor, ind: int = 2) -> Tensor:
    matrix = reshape(self, [count_of(self.shape[:ind]), count_of(self.shape[ind:])])
    return reshape(linalg_inv(matrix), self.shape[ind:] + self.shape[:ind])


def linalg_tensorsolve(self: Tensor, other: Tensor, dims: List[int] | None = None) -> Tensor:
    a = self if dims is None else movedim(self, dims, list(range(-len(dims), 0)))
    x = linalg_solve(reshape(a, [numel(other), numel(other)]), flatten(other))
    return reshape(x, a.shape[other.dim() :])


@helper
def signed_pivots(a: Tensor) -> Tensor:
    """Their product is the determinant."""
    packed, _, swaps = eliminated(a)
    pivots = linalg_diagonal(packed)
    return where(swaps[..., 0] == arange(a.size(-1)), pivots, -pivots)


@helper
def determinant_gradient(grad, result, a):
    if prim.provably(a.size(-1) == 1):
        return (reshape(grad, a.shape),)
    packed, order, _ = eliminated(prim.detach(a))
    packed = where((packed == 0) & (diagonals_of(a) == 0), finfo(a.dtype).eps, packed)
    return (solved(a, identity_like(a) * (grad * result)[..., None, None], packed, order, True),)


@helper
@derivative(determinant_gradient)
def determinant(a: Tensor) -> Tensor:
    return signed_pivots(a).prod(-1)


@helper
def log_determinant_gradient(grad, result, a, pivots):
    return (linalg_inv_ex(a).inverse.mT * grad[..., None, None],)


@helper
@derivative(log_determinant_gradient)
def log_determinant(a: Tensor, pivots: Tensor) -> Tensor:
    return log(abs(pivots)).sum(-1)


@saves_operands_and_result
def linalg_det(A: Tensor) -> Tensor:
    return determinant(square_matrices(A, "det"))


@saves_operands_and_result
def det(self: Tensor) -> Tensor:
    return linalg_det(self)


def linalg_slogdet(A: Tensor) -> SignAndLogarithm:
    a = square_matrices(A, "slogdet")
    pivots = signed_pivots(prim.detach(a))
    return SignAndLogarithm(sign(pivots).prod(-1), log_determinant(a, pivots))


def slogdet(self: Tensor) -> SignAndLogarithm:
    return linalg_slogdet(self)


def logdet(self: Tensor) -> Tensor:
    signs, logarithm = linalg_slogdet(self)
    return where(signs < 0, math.nan, logarithm)


@strides("column major")
def linalg_lu_factor(A: Tensor, *, pivot: bool = True) -> PackedLU:
    return PackedLU(*linalg_lu_factor_ex(A, pivot=pivot, check_errors=True)[:2])


@strides("column major")
def linalg_lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False):
    require_matrices(A, "lu_factor")
    assert pivot, "LU without pivoting is not supported"
    packed, _, swaps = eliminated(A)
    is_faulty = linalg_diagonal(packed) == 0
    if check_errors:
        assert not torch.any(is_faulty), "the matrix is singular"
    return packed, prim.cast(swaps[..., 0] + 1, torch.int32), first_fault(is_faulty)


@helper
def order_after_swaps(pivots: Tensor, height: int) -> Tensor:
    swaps = checked_indices(pivots - 1, height).unsqueeze(-1)
    rows = prim.iota([height, 1], 0)
    order = prim.copy(prim.expand(rows, pivots.shape[:-1] + [height, 1]))
    for step in range(pivots.size(-1)):
        chosen = row_at(swaps, step)
        order = rows_in_order(order, where(rows == step, chosen, where(rows == chosen, step, rows)))
    return order


def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> UnpackedLU:
    height = LU_data.size(-2)
    depth = min(height, LU_data.size(-1))
    nothing = filled([0], 0, LU_data.dtype)
    moves = order_after_swaps(LU_pivots, height).mT == prim.iota([height, 1], 0)
    lower = tril(LU_data[..., :depth], -1)
    return UnpackedLU(
        prim.cast(moves, LU_data.dtype) if unpack_pivots else nothing,
        lower + identity_like(lower) if unpack_data else nothing,
        triu(LU_data[..., :depth, :]) if unpack_data else nothing,
    )


def linalg_lu(A: Tensor, *, pivot: bool = True) -> UnpackedLU:
    return lu_unpack(*linalg_lu_factor_ex(A, pivot=pivot)[:2])


def linalg_lu_solve(
    LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    if not left:
        return linalg_lu_solve(LU, pivots, B.mT, adjoint=not adjoint).mT
    packed = square_matrices(LU, "lu_solve")
    order = order_after_swaps(pivots, packed.size(-1))
    b = right_hand_sides(packed, B, "lu_solve")
    return packed_solution(aligned_with(packed, b), order, b, adjoint)


@strides("column major")
def lu_solve(self: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    return linalg_lu_solve(LU_data, LU_pivots, self)


@strides("column major")
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False):
    results = linalg_lu_factor_ex(A, pivot=pivot)
    return results if get_infos else results[:2]


def _linalg_check_errors(info: Tensor, api_name: str, *, is_matrix: bool):
    assert not torch.any(info), f"{api_name} failed: the matrix is singular or indefinite"
