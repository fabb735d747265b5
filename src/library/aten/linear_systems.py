# Triangular, Cholesky and LU solvers, inverses and determinants, of real and complex matrices. The
# loops are in procedures/elimination.py. Here are the checks and the derivatives.

SMALL_SIDE = 8
SMALL_SIDE_IN_BATCHES = 16
FEW_COLUMNS = 3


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
def require_matrices(x, name: str):
    assert x.dim() >= 2 and (x.real.dtype == torch.float32 or x.real.dtype == torch.float64), (
        f"{name} needs matrices of f32 or f64, not {prim.describe(x)}"
    )


@helper
def square_matrices(x, name: str):
    require_matrices(x, name)
    assert x.size(-1) == x.size(-2), f"{name} needs square matrices, not {prim.describe(x)}"
    return on_parts(lambda part: prim.conform(part, x.shape[:-1] + [x.size(-2)]), x)


@helper
def expanded(x, shape: List[int]):
    return on_parts(lambda part: prim.expand(part, shape), x)


@helper
def of_kind(x: Tensor, model):
    return as_complex(x) if isinstance(model, Complex) else x


@helper
def identity_like(x):
    return of_kind(prim.expand(eye(x.size(-2), x.size(-1), dtype=x.real.dtype), x.shape), x)


@helper
def nothing_like(x):
    return of_kind(filled([0], 0, x.real.dtype), x)


@helper
def divided_by(x, divisor: Tensor):
    return on_parts(lambda part: part / divisor, x)


@helper
def scaled_by(x, factor: Tensor | float):
    return on_parts(lambda part: part * factor, x)


@helper
def hermitian_from_lower(x):
    """The diagonal of a complex matrix becomes real."""
    real = where(diagonals_of(x.real) > 0, x.real.mT, x.real)
    if not isinstance(x, Complex):
        return real
    return Complex(real, where(diagonals_of(real) > 0, -x.imag.mT, tril(x.imag, -1)))


@helper
def is_small(
    shape: List[int], alone: int = SMALL_SIDE, in_batches: int = SMALL_SIDE_IN_BATCHES
) -> bool:
    """Whether vectors do better across the batch than along the rows."""
    limit = alone if prim.provably(count_of(shape[:-2]) < 4) else in_batches
    return prim.provably(shape[-1] <= limit) and prim.provably(shape[-2] <= limit)


@helper
def rows_in_order(x, order: Tensor):
    """`order` is a batch of columns."""
    return on_parts(lambda part: gathered(part, x.dim() - 2, prim.expand(order, x.shape)), x)


@helper
def inverse_order(order: Tensor) -> Tensor:
    axis = order.dim() - 2
    places = prim.iota(order.shape, axis)
    return prim.scatter(places, places, coordinates_along(order, axis), "replace")


@helper
def right_hand_sides(a, b, name: str):
    assert a.dtype == b.dtype and b.dim() >= 2 and b.size(-2) == a.size(-2), (
        f"{name} cannot solve {prim.describe(a)} for {prim.describe(b)}"
    )
    batch = prim.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    sizes = [a.size(-2), b.size(-1)]
    return expanded(
        on_parts(lambda part: prim.conform(part, b.shape[:-2] + sizes), b), batch + sizes
    )


@helper
def triangle_of(x, upper: bool, strict: bool):
    return triu(x, int(strict)) if upper else tril(x, -int(strict))


@helper
def aligned_with(a, b):
    """`a` with each size of its batch either the constant 1 or that of `b`, which has the whole
    batch. A derivative rule has no guards, and could not tell which of the two a symbol is."""
    pairs = zip(a.shape[:-2], b.shape[b.dim() - a.dim() : -2])
    batch = [1 if prim.provably(own == 1) else whole for own, whole in pairs]
    return expanded(a, batch + a.shape[-2:])


@helper
def batch_summed(grad, a):
    """The gradient of an aligned `a`, from that of `a` repeated over the whole batch."""
    sizes = [1] * (grad.dim() - a.dim()) + a.shape
    axes = [axis for axis in range(grad.dim() - 2) if prim.provably(sizes[axis] == 1)]
    return on_parts(lambda part: prim.reshape(summed_along(part, axes), a.shape), grad)


@helper
def shares_matrix(a, b) -> bool:
    is_single = prim.provably(count_of(a.shape[:-2]) == 1)
    return is_single and not prim.provably(count_of(b.shape[:-2]) == 1)


@helper
def side_by_side(b):
    """All the columns of a batch, as one matrix."""
    shape = [b.size(-2), count_of(b.shape[:-2]) * b.size(-1)]
    return on_parts(lambda part: prim.reshape(movedim(part, -2, 0), shape), b)


@helper
def outer_gradient(x, y, a):
    """`x @ y.mH`, summed over the batch that `a` lacks."""
    if shares_matrix(a, x):
        return on_parts(
            lambda part: prim.reshape(part, a.shape), side_by_side(x) @ side_by_side(y).mH
        )
    return batch_summed(x @ y.mH, a)


@helper
def substituted_gradient(grad, result, a, b, upper, unit):
    to_b = substituted(a.mH, grad, not upper, unit)
    return -triangle_of(outer_gradient(to_b, result, a), upper, unit), to_b


@helper
@derivative(substituted_gradient)
def substituted(a, b, upper: bool, unit: bool):
    """Solves a triangle of `a` for `b`, which has the whole batch."""
    side, width = b.shape[-2:]
    if shares_matrix(a, b) and not is_small(b.shape):
        matrix = on_parts(lambda part: prim.reshape(part, [side, side]), a)
        x = substituted(matrix, side_by_side(b), upper, unit)
        shape = [side] + b.shape[:-2] + [width]
        return on_parts(lambda part: movedim(prim.reshape(part, shape), 0, -2), x)
    cycles, options = side * side * (width + 2) // 8 + 8 * side, [upper, unit]
    if prim.provably(width <= FEW_COLUMNS) and not is_small(b.shape):
        name = "solve_triangle_for_rows"
        return run_procedure(name, [a, b.mT], [[width, side]], [], cycles, False, options)[0].mT
    return run_procedure(
        "solve_triangle", [a, b], [[side, width]], [], cycles, is_small(b.shape), options
    )[0]


@helper
def lower_inverted(a, unit: bool):
    """It has no derivative."""
    side = a.size(-1)
    return run_procedure("invert_lower", [a], [[side, side]], [], side**3 // 24, False, [unit])[0]


@strides("column major")
def linalg_solve_triangular(
    self: Tensor | Complex,
    B: Tensor | Complex,
    *,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
) -> Tensor | Complex:
    if not left:
        return linalg_solve_triangular(
            self.mT, B.mT, upper=not upper, unitriangular=unitriangular
        ).mT
    a = square_matrices(self, "solve_triangular")
    b = right_hand_sides(a, B, "solve_triangular")
    return substituted(aligned_with(a, b), b, upper, unitriangular)


@strides("column major")
def triangular_solve(
    self: Tensor | Complex,
    A: Tensor | Complex,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> TriangularSolution:
    a = A.mT if transpose else A
    x = linalg_solve_triangular(a, self, upper=upper != transpose, unitriangular=unitriangular)
    return TriangularSolution(x, on_parts(prim.copy, expanded(A, x.shape[:-2] + A.shape[-2:])))


@helper
def factor_pulled_back_gradient(grad, result, factor, to_factor):
    half_done = substituted(factor, 0.5 * (grad + grad.mT), False, False).mT
    whole = substituted(factor, half_done, False, False)
    lower = where(diagonals_of(whole) == 0, 0.5 * whole, tril(whole))
    return tril(tril(to_factor) @ lower.mT - 2 * (result @ half_done)), factor @ lower


@helper
@derivative(factor_pulled_back_gradient)
def factor_pulled_back(factor: Tensor, to_factor: Tensor) -> Tensor:
    """The gradient of a real matrix from that of its lower factor. A formula costs far more."""
    side = factor.size(-1)
    inputs, cycles = [factor.mT, 0.5 * to_factor.mT], side**3 // 16 + 32 * side
    return run_procedure(
        "cholesky_gradient", inputs, [[side, side]], [], cycles, is_small(factor.shape)
    )[0]


@helper
def lower_factor_gradient(grad, result, a):
    if not isinstance(a, Complex):
        return (factor_pulled_back(result, grad),)
    middle = scaled_by(hermitian_from_lower(result.mH @ grad), 0.5)
    half_done = substituted(result.mH, middle, True, False)
    return (substituted(result.mH, half_done.mH, True, False),)


@helper
@derivative(lower_factor_gradient)
def lower_factor(a):
    """As LAPACK does, it stops at a pivot that is not positive, and leaves that on the diagonal."""
    side = a.size(-1)
    cycles = side**3 // 32 + 32 * side
    return run_procedure("cholesky", [a.mT], [[side, side]], [], cycles, is_small(a.shape))[0].mT


@helper
def first_fault(is_faulty: Tensor) -> Tensor:
    """LAPACK's `info`: the first faulty place on the last axis, counted from 1, or else 0."""
    side = is_faulty.size(-1)
    first = reduce_last(where(is_faulty, arange(1, side + 1), side + 1), 1, "min")
    return prim.cast(where(first > side, 0, first), torch.int32)


@strides("column major")
def linalg_cholesky_ex(self: Tensor | Complex, *, upper: bool = False, check_errors: bool = False):
    a = square_matrices(self, "cholesky")
    factor = lower_factor(a.mH if upper else a)
    is_faulty = ~(linalg_diagonal(factor.real) > 0)
    if check_errors:
        assert not torch.any(is_faulty), "cholesky needs a positive-definite matrix"
    return FactorAndInfo(conj_physical(factor.mT) if upper else factor, first_fault(is_faulty))


@strides("column major")
@saves_result
def linalg_cholesky(self: Tensor | Complex, *, upper: bool = False) -> Tensor | Complex:
    return linalg_cholesky_ex(self, upper=upper, check_errors=True).L


@strides("column major")
@saves_result
def cholesky(self: Tensor | Complex, upper: bool = False) -> Tensor | Complex:
    return linalg_cholesky(self, upper=upper)


@helper
def factor_solved_gradient(grad, result, factor, b):
    # As in PyTorch, the whole of the factor gets a gradient, not only its triangle.
    to_b = factor_solved(factor, grad)
    if prim.provably(2 * b.size(-1) < b.size(-2)) and not shares_matrix(factor, b):
        pairs = cat([to_b, result], -1) @ (cat([result, to_b], -1).mH @ factor)
        return batch_summed(-pairs, factor), to_b
    product = outer_gradient(to_b, result, factor)
    return -(product + product.mH) @ factor, to_b


@helper
@derivative(factor_solved_gradient)
def factor_solved(factor, b):
    return substituted(factor.mH, substituted(factor, b, False, False), True, False)


@strides("column major")
def cholesky_solve(
    self: Tensor | Complex, input2: Tensor | Complex, upper: bool = False
) -> Tensor | Complex:
    factor = square_matrices(input2.mH if upper else input2, "cholesky_solve")
    b = right_hand_sides(factor, self, "cholesky_solve")
    return factor_solved(aligned_with(factor, b), b)


@helper
def factor_inverted_gradient(grad, result, factor):
    return (-(result @ (grad + grad.mH) @ result) @ factor,)


@helper
@derivative(factor_inverted_gradient)
def factor_inverted(factor):
    if isinstance(factor, Complex):
        return factor_solved(factor, identity_like(factor))
    # The inverse is the gradient of the logarithm of the determinant.
    return factor_pulled_back(factor, diag_embed(2 / linalg_diagonal(factor)))


@strides("column major")
def cholesky_inverse(self: Tensor | Complex, upper: bool = False) -> Tensor | Complex:
    factor = square_matrices(self.mH if upper else self, "cholesky_inverse")
    assert torch.all(linalg_diagonal(factor) != 0), "the matrix is singular"
    return factor_inverted(factor)


@helper
def eliminated_gradient(grad, result, a):
    packed, order, _ = result
    height, width = a.shape[-2:]
    depth = min(height, width)
    corner, to_corner = packed[..., :depth, :depth], grad[0][..., :depth, :depth]
    lower, upper = tril(corner, -1) + identity_like(corner), triu(corner)
    to_beside, to_below = grad[0][..., :depth, depth:], grad[0][..., depth:, :depth]
    if not prim.provably(width == depth):
        to_beside = substituted(corner.mH, to_beside, True, True)
        to_corner = to_corner - tril(to_beside @ packed[..., :depth, depth:].mH, -1)
    if not prim.provably(height == depth):
        to_below = substituted(corner, to_below.mH, True, False).mH
        to_corner = to_corner - triu(packed[..., depth:, :depth].mH @ to_below)
    middle = where(diagonals_of(corner.real) < 0, lower.mH @ to_corner, to_corner @ upper.mH)
    middle = substituted(corner, substituted(corner.mH, middle, True, True).mH, True, False).mH
    to_rest = constant_pad_nd(to_below, [0, width - depth])
    whole = cat([cat([middle, to_beside], -1), to_rest], -2)
    return (rows_in_order(whole, inverse_order(order)),)


@helper
@derivative(eliminated_gradient)
def eliminated(a):
    """Gaussian elimination with row pivoting: both triangles in one matrix, and as columns the
    order of the rows and the row that each step swapped in."""
    height, width = a.shape[-2:]
    depth = min(height, width)
    results = [[height, width], [1, depth], [1, height]]
    panel = [0, 0] if is_small(a.shape) else [min(depth, 16), height + 8]
    cycles = height * width * (depth + 32) // 16
    packed, swaps, order = run_procedure("lu", [a], results, [panel], cycles, is_small(a.shape))
    return packed, order.real.mT.long(), swaps.real.mT.long()


@helper
def first_zero_pivot(packed, check_errors: bool) -> Tensor:
    is_faulty = linalg_diagonal(packed) == 0
    if check_errors:
        assert not torch.any(is_faulty), "the matrix is singular"
    return first_fault(is_faulty)


@helper
def packed_solution(packed, order: Tensor, b, adjoint: bool):
    if not adjoint:
        partial = substituted(packed, rows_in_order(b, order), False, True)
        return substituted(packed, partial, True, False)
    x = substituted(packed.mH, substituted(packed.mH, b, False, False), True, True)
    return rows_in_order(x, inverse_order(order))


@helper
def solved_gradient(grad, result, a, b, packed, order, adjoint):
    to_b = solved(a, grad, packed, order, not adjoint)
    return -(outer_gradient(result, to_b, a) if adjoint else outer_gradient(to_b, result, a)), to_b


@helper
@derivative(solved_gradient)
def solved(a, b, packed, order: Tensor, adjoint: bool):
    """`a` is there for the gradient, which reuses its elimination."""
    return packed_solution(packed, order, b, adjoint)


@strides("unknown")
def linalg_solve_ex(
    A: Tensor | Complex, B: Tensor | Complex, *, left: bool = True, check_errors: bool = False
):
    a = square_matrices(A, "solve")
    is_vector = B.dim() == 1 or (B.dim() == a.dim() - 1 and B.shape == a.shape[:-1])
    assert left or not is_vector, "solve with left=False needs matrices on both sides"
    b = B.unsqueeze(-1) if is_vector else B
    packed, order, _ = eliminated(on_parts(prim.detach, a))
    info = first_zero_pivot(packed, check_errors)
    b = right_hand_sides(a, b if left else b.mH, "solve")
    x = solved(aligned_with(a, b), b, aligned_with(packed, b), aligned_with(order, b), not left)
    if is_vector:
        x = x[..., 0]
    return ResultAndInfo(x if left else conj_physical(x.mT), info)


@saves_operands_and_result
@strides("unknown")
def linalg_solve(
    A: Tensor | Complex, B: Tensor | Complex, *, left: bool = True
) -> Tensor | Complex:
    return linalg_solve_ex(A, B, left=left, check_errors=True).result


@helper
def inverted_gradient(grad, result, a, packed, order):
    return (-(result.mH @ grad @ result.mH),)


@helper
@derivative(inverted_gradient)
def inverted(a, packed, order: Tensor):
    if is_small(a.shape):
        return packed_solution(packed, order, identity_like(a), False)
    x = substituted(packed, lower_inverted(packed, True), True, False)
    places = prim.expand(inverse_order(order).mT, a.shape)
    return on_parts(lambda part: gathered(part, a.dim() - 1, places), x)


@strides("column major")
def linalg_inv_ex(A: Tensor | Complex, *, check_errors: bool = False) -> InverseAndInfo:
    a = square_matrices(A, "inv")
    packed, order, _ = eliminated(on_parts(prim.detach, a))
    info = first_zero_pivot(packed, check_errors)
    return InverseAndInfo(inverted(a, packed, order), info)


@strides("column major")
@saves_result
def linalg_inv(A: Tensor | Complex) -> Tensor | Complex:
    return linalg_inv_ex(A, check_errors=True).inverse


@strides("column major")
@saves_result
def inverse(self: Tensor | Complex) -> Tensor | Complex:
    return linalg_inv(self)


@strides("unknown")
def linalg_tensorinv(self: Tensor | Complex, ind: int = 2) -> Tensor | Complex:
    matrix = reshape(self, [count_of(self.shape[:ind]), count_of(self.shape[ind:])])
    return reshape(linalg_inv(matrix), self.shape[ind:] + self.shape[:ind])


def linalg_tensorsolve(
    self: Tensor | Complex, other: Tensor | Complex, dims: List[int] | None = None
) -> Tensor | Complex:
    a = self if dims is None else movedim(self, dims, list(range(-len(dims), 0)))
    x = linalg_solve(reshape(a, [numel(other), numel(other)]), flatten(other))
    return reshape(x, a.shape[other.dim() :])


@helper
def signed_pivots(packed, swaps: Tensor):
    """Their product is the determinant."""
    pivots = linalg_diagonal(packed)
    return where(swaps[..., 0] == arange(packed.size(-1)), pivots, -pivots)


@helper
def determinant_gradient(grad, result, a, packed, order, swaps):
    if prim.provably(a.size(-1) == 1):
        return (reshape(grad, a.shape),)
    is_zero = (packed == 0) & (diagonals_of(a.real) == 0)
    packed = where(is_zero, finfo(a.real.dtype).eps, packed)
    return (inverted(a, packed, order).mH * (grad * conj(result))[..., None, None],)


@helper
@derivative(determinant_gradient)
def determinant(a, packed, order: Tensor, swaps: Tensor):
    return signed_pivots(packed, swaps).prod(-1)


@helper
def log_determinant_gradient(grad, result, a, packed, order):
    return (inverted(a, packed, order).mH * grad[..., None, None],)


@helper
@derivative(log_determinant_gradient)
def log_determinant(a, packed, order: Tensor):
    """Of its modulus. The imaginary part is zero, but has the derivative of the angle."""
    return of_kind(log(abs(linalg_diagonal(packed))).sum(-1), a)


@saves_operands_and_result
def linalg_det(A: Tensor | Complex) -> Tensor | Complex:
    a = square_matrices(A, "det")
    return determinant(a, *eliminated(on_parts(prim.detach, a)))


@saves_operands_and_result
def det(self: Tensor | Complex) -> Tensor | Complex:
    return linalg_det(self)


def linalg_slogdet(A: Tensor | Complex) -> SignAndLogarithm:
    a = square_matrices(A, "slogdet")
    packed, order, swaps = eliminated(on_parts(prim.detach, a))
    signs, logarithm = sgn(signed_pivots(packed, swaps)).prod(-1), log_determinant(a, packed, order)
    if isinstance(a, Complex):
        signs = signs * Complex(cos(logarithm.imag), sin(logarithm.imag))
    return SignAndLogarithm(signs, logarithm.real)


def slogdet(self: Tensor | Complex) -> SignAndLogarithm:
    return linalg_slogdet(self)


def logdet(self: Tensor | Complex) -> Tensor | Complex:
    signs, logarithm = linalg_slogdet(self)
    if isinstance(signs, Complex):
        return complex_of(logarithm, angle(signs))
    return where(signs < 0, math.nan, logarithm)


@strides("column major")
def linalg_lu_factor(A: Tensor | Complex, *, pivot: bool = True) -> PackedLU:
    return PackedLU(*linalg_lu_factor_ex(A, pivot=pivot, check_errors=True)[:2])


@strides("column major")
def linalg_lu_factor_ex(A: Tensor | Complex, *, pivot: bool = True, check_errors: bool = False):
    require_matrices(A, "lu_factor")
    assert pivot, "LU without pivoting is not supported"
    packed, _, swaps = eliminated(A)
    return packed, prim.cast(swaps[..., 0] + 1, torch.int32), first_zero_pivot(packed, check_errors)


@helper
def order_after_swaps(pivots: Tensor, height: int) -> Tensor:
    swaps = checked_indices(pivots - 1, height).unsqueeze(-2).double()
    order = run_procedure("order_after_swaps", [swaps], [[1, height]], [], 8 * height, False)[0]
    return order.mT.long()


def lu_unpack(
    LU_data: Tensor | Complex,
    LU_pivots: Tensor,
    unpack_data: bool = True,
    unpack_pivots: bool = True,
) -> UnpackedLU:
    height = LU_data.size(-2)
    depth = min(height, LU_data.size(-1))
    nothing = nothing_like(LU_data)
    moves = order_after_swaps(LU_pivots, height).mT == prim.iota([height, 1], 0)
    lower = tril(LU_data[..., :depth], -1)
    return UnpackedLU(
        of_kind(prim.cast(moves, LU_data.real.dtype), LU_data) if unpack_pivots else nothing,
        lower + identity_like(lower) if unpack_data else nothing,
        triu(LU_data[..., :depth, :]) if unpack_data else nothing,
    )


def linalg_lu(A: Tensor | Complex, *, pivot: bool = True) -> UnpackedLU:
    return lu_unpack(*linalg_lu_factor_ex(A, pivot=pivot)[:2])


@strides("unknown")
def linalg_lu_solve(
    LU: Tensor | Complex,
    pivots: Tensor,
    B: Tensor | Complex,
    *,
    left: bool = True,
    adjoint: bool = False,
) -> Tensor | Complex:
    if not left:
        return conj_physical(linalg_lu_solve(LU, pivots, B.mH, adjoint=not adjoint).mT)
    packed = square_matrices(LU, "lu_solve")
    order = order_after_swaps(pivots, packed.size(-1))
    b = right_hand_sides(packed, B, "lu_solve")
    return packed_solution(aligned_with(packed, b), order, b, adjoint)


@strides("column major")
def lu_solve(
    self: Tensor | Complex, LU_data: Tensor | Complex, LU_pivots: Tensor
) -> Tensor | Complex:
    return linalg_lu_solve(LU_data, LU_pivots, self)


@strides("column major")
def lu(A: Tensor | Complex, pivot: bool = True, get_infos: bool = False):
    results = linalg_lu_factor_ex(A, pivot=pivot)
    return results if get_infos else results[:2]


def _linalg_check_errors(info: Tensor, api_name: str, *, is_matrix: bool):
    assert not torch.any(info), f"{api_name} failed: the matrix is singular or indefinite"
