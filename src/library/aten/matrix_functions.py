# What follows from the factorizations: ranks, pseudo-inverses, least squares and powers.

MOST_SPARED_HALVINGS = 6
DELAYED_REFLECTIONS = 32


class LeastSquares(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


@helper
def zero_threshold(a, largest: Tensor, atol, rtol) -> Tensor:
    """Up to which a singular value counts as zero."""
    dtype = largest.dtype
    absolute = tensor_of(0 if atol is None else atol, dtype).unsqueeze(-1)
    relative = where(absolute > 0, 0.0, prim.tensor(finfo(dtype).eps, dtype)) * max(a.shape[-2:])
    if rtol is not None:
        relative = tensor_of(rtol, dtype).unsqueeze(-1)
    return maximum(absolute, relative * largest)


@helper
def significant(a, values: Tensor, atol, rtol) -> Tensor:
    return values > zero_threshold(a, reduced(values, [values.dim() - 1], "max"), atol, rtol)


def linalg_matrix_rank(self: Tensor | Complex, absolute, relative, hermitian: bool) -> Tensor:
    """IR text passes the keyword-only form by position."""
    return linalg_matrix_rank(self, hermitian=hermitian, atol=absolute, rtol=relative)


def linalg_matrix_rank(
    self: Tensor | Complex,
    tol: Tensor | float | None = None,
    hermitian: bool = False,
    *,
    atol: Tensor | float | None = None,
    rtol: Tensor | float | None = None,
) -> Tensor:
    a = on_parts(prim.detach, self)
    values = abs(linalg_eigvalsh(a)) if hermitian else linalg_svdvals(a)
    if tol is not None:
        return significant(self, values, tol, 0.0).sum(-1)
    return significant(self, values, atol, rtol).sum(-1)


@helper
def solved_by_svd(a, matrix, b, atol, rtol):
    """And the rank. `matrix` has the singular values of `a`. With no `b` it gives the inverse."""
    u, values, vh = linalg_svd(matrix, False)
    is_kept = significant(a, values, atol, rtol)
    scaled = scaled_by(vh.mH, where(is_kept, 1 / values, 0.0).unsqueeze(-2))
    return scaled @ (u.mH if b is None else u.mH @ b), is_kept.sum(-1)


@helper
def require_clear_rank(a, matrix, rcond: float):
    """The driver 'gelsy' drops columns, in an order that changes from one of PyTorch's calls to the
    next. That is the same as dropping singular values only if those are next to nothing."""
    values = linalg_svdvals(matrix)
    is_kept = significant(a, values, None, rcond)
    least = reduced(where(is_kept, values, math.inf), [values.dim() - 1], "min")
    matters = significant(a, values, None, None) & (values > least * finfo(values.dtype).eps ** 0.5)
    assert torch.all(is_kept | ~matters), (
        "PyTorch's default driver has no settled answer for this rcond; pass driver='gelsd'"
    )


@helper
def solved_for_least_norm(upper, b, is_kept: Tensor):
    """Of the equations that are kept. Those come first, and are independent."""
    packed, scales = reflections_of(where(is_kept, upper, 0.0).mH)
    lower = where(is_kept, triu(packed.mT).mH, identity_like(packed))
    x = substituted(lower, where(is_kept, b, 0.0), False, False)
    return reflected(packed, scales, x.mT, x.mT.shape[-2:]).mT


@helper
def solved_by_pivoting(a, matrix, b, atol: None, rtol: float | None):
    """As `solved_by_svd`, for a square matrix, by the method of LAPACK's `gelsy`."""
    if rtol is not None:
        require_clear_rank(a, matrix, rtol)
    side, unit = matrix.size(-1), matrix_unit(matrix)
    tolerance = zero_threshold(a, filled([1, 1], 1, unit.dtype), atol, rtol)
    inputs, cycles = [tolerance, divided_by(matrix, unit).mT], side * side * (side + 64) // 4
    results = [[side, side], [1, side], [1, side], [1, 1]]
    work = [[side, DELAYED_REFLECTIONS], [DELAYED_REFLECTIONS, side], [6, side]]
    packed, scales, order, ranks = run_procedure("pivoted_qr", inputs, results, work, cycles, False)
    sides = reflected(packed, scales, b.mT, [b.size(-1), side], True).mT
    if torch.all(ranks.real == side):
        x = substituted(packed.mT, sides, True, False)
    else:
        x = solved_for_least_norm(triu(packed.mT), sides, prim.iota([side, 1], 0) < ranks.real)
    x = rows_in_order(divided_by(x, unit), inverse_order(order.real.mT.long()))
    return x, ranks.real[..., 0, 0].long()


@helper
def solved_by_triangle(a, triangle, b, upper: bool, atol, rtol, solved_otherwise):
    """The same. It substitutes if the norms of the triangle and its inverse show a full rank."""
    unit = matrix_unit(triangle)
    scaled = divided_by(triangle, unit)
    inverse = lower_inverted(scaled.mT if upper else scaled, False)
    largest, inverse_of_least = [
        sqrt(squared_modulus(x).sum([-2, -1], True)) for x in [scaled, inverse]
    ]
    threshold = zero_threshold(a, (largest * unit)[..., 0], atol, rtol)
    if torch.all((unit / inverse_of_least)[..., 0] > 2 * threshold):
        ranks = filled(threshold.shape[:-1], triangle.size(-1), torch.int64)
        shape = prim.broadcast_shapes(ranks.shape, b.shape[:-2]) + b.shape[-2:]
        return substituted(triangle, expanded(b, shape), upper, False), ranks
    return solved_otherwise(a, triangle, b, atol, rtol)


@helper
def pseudo_inverse_gradient(grad, result, a, atol, rtol, hermitian):
    # Each product is of the smaller side squared, if that is known.
    if prim.provably(a.size(-2) < a.size(-1)):
        return (pseudo_inverse_gradient(grad.mH, result.mH, a.mH, atol, rtol, hermitian)[0].mH,)
    across = result @ grad.mH
    to_a = (grad.mH - a @ across) @ (result @ result.mH)
    return (to_a + result.mH @ (across - across @ (result @ a) - across.mH),)


@helper
@derivative(pseudo_inverse_gradient)
def pseudo_inverse(a, atol, rtol, hermitian: bool):
    if hermitian:
        values, vectors = linalg_eigh(a)
        reciprocals = where(significant(a, abs(values), atol, rtol), 1 / values, 0.0)
        return scaled_by(vectors, reciprocals.unsqueeze(-2)) @ vectors.mH
    if takes_jacobi(a):
        return solved_by_svd(a, a, None, atol, rtol)[0]
    require_finite_matrices(a, "svd")
    if a.size(-2) < a.size(-1):
        q, r = tall_qr(a.mT, a.size(-2))
        return solved_by_triangle(a, r, q.mH, True, atol, rtol, solved_by_svd)[0].mT
    q, r = tall_qr(a, a.size(-1))
    return solved_by_triangle(a, r, q.mH, True, atol, rtol, solved_by_svd)[0]


def linalg_pinv(self: Tensor | Complex, absolute, relative, hermitian: bool) -> Tensor | Complex:
    """IR text passes the keyword-only form by position."""
    return linalg_pinv(self, hermitian=hermitian, atol=absolute, rtol=relative)


def linalg_pinv(
    self: Tensor | Complex,
    rcond: Tensor | float | None = None,
    hermitian: bool = False,
    *,
    atol: Tensor | float | None = None,
    rtol: Tensor | float | None = None,
) -> Tensor | Complex:
    require_matrices(self, "pinv")
    return pseudo_inverse(self, atol, rtol if rcond is None else rcond, hermitian)


def pinverse(self: Tensor | Complex, rcond: float = 1e-15) -> Tensor | Complex:
    return linalg_pinv(self, rcond)


@helper
def least_squares_gradient(grad, result, a, b, rcond, driver):
    to_x, x = grad[0], result[0]
    inverse = pseudo_inverse(a, None, 0.0 if driver == "gels" else rcond, False)
    to_b = inverse.mH @ to_x
    left = cat([-to_b, b - a @ x, inverse.mH @ x], -1)
    return outer_gradient(left, cat([x, inverse @ to_b, to_x - a.mH @ to_b], -1), a), to_b


@helper
@derivative(least_squares_gradient)
def least_squares(a, b, rcond, driver: str):
    """And the rank. `b` has the whole batch."""
    if driver != "gels":
        require_finite_matrices(a, "svd")
        if takes_jacobi(a):
            if driver == "gelsy" and rcond is not None:
                require_clear_rank(a, a, rcond)
            return solved_by_svd(a, a, b, None, rcond)

    def solution(triangle, sides, upper):
        if driver != "gels":
            otherwise = solved_by_pivoting if driver == "gelsy" else solved_by_svd
            return solved_by_triangle(a, triangle, sides, upper, None, rcond, otherwise)
        assert torch.all(linalg_diagonal(triangle) != 0), (
            "the driver 'gels' needs a matrix of full rank"
        )
        return substituted(triangle, sides, upper, False), filled([0], 0, torch.int64)

    height, width = a.shape[-2:]
    if height < width:
        packed, scales = reflections_of(a.mH)
        x, ranks = solution(triu(packed.mT[..., :height, :]).mH, b, False)
        rows = constant_pad_nd(x.mT, [0, width - height])
        return reflected(packed, scales, rows, [b.size(-1), width]).mT, ranks
    packed, scales = reflections_of(a)
    sides = reflected(packed, scales, b.mT, [b.size(-1), height], True).mT[..., :width, :]
    return solution(triu(packed.mT[..., :width, :]), sides, True)


@strides("unknown")
def linalg_lstsq(
    self: Tensor | Complex,
    b: Tensor | Complex,
    rcond: float | None = None,
    *,
    driver: str | None = None,
):
    method = "gelsy" if driver is None else driver.lower()
    assert method in ["gels", "gelsy", "gelsd", "gelss"], f"unknown driver '{driver}'"
    require_matrices(self, "lstsq")
    is_vector = b.dim() == 1 or (b.dim() == self.dim() - 1 and b.shape == self.shape[:-1])
    sides = right_hand_sides(self, b.unsqueeze(-1) if is_vector else b, "lstsq")
    if rcond is not None and method != "gelsy" and rcond < 0:
        rcond = finfo(self.real.dtype).eps / 2
    a = aligned_with(self, sides)
    x, ranks = least_squares(a, sides, rcond, method)
    residuals, values = nothing_like(self.real), nothing_like(self.real)
    if method != "gels":
        ranks = prim.copy(prim.expand(ranks, sides.shape[:-2]))
    if method in ["gelsd", "gelss"]:
        values = linalg_svdvals(on_parts(prim.detach, a))
        values = prim.copy(prim.expand(values, sides.shape[:-2] + values.shape[-1:]))
    if method != "gelsy" and a.size(-2) > a.size(-1) and torch.all(ranks == a.size(-1)):
        residuals = squared_modulus(a @ x - sides).sum(-2)
    return LeastSquares(x[..., 0] if is_vector else x, residuals, ranks, values)


def svd_lowrank(
    A: Tensor | Complex, q: int | None = 6, niter: int | None = 2, M: Tensor | Complex | None = None
):
    """Halko, Martinsson and Tropp's method: power iterations find the range of a random sketch."""
    require_matrices(A, "svd_lowrank")
    a = A if M is None else A - expanded(M, A.shape)
    is_wide = a.size(-2) < a.size(-1)
    tall = a.mH if is_wide else a
    sketch = torch.randn([tall.size(-1), 6 if q is None else q], dtype=a.real.dtype)
    basis = linalg_qr(tall @ of_kind(sketch, a)).Q
    for _ in range(2 if niter is None else niter):
        basis = linalg_qr(tall @ linalg_qr(tall.mH @ basis).Q).Q
    u, values, vh = linalg_svd(basis.mH @ tall, False)
    left, right = basis @ u, conj_physical(vh.mT)
    return (right, values, left) if is_wide else (left, values, right)


def pca_lowrank(A: Tensor | Complex, q: int | None = None, center: bool = True, niter: int = 2):
    require_matrices(A, "pca_lowrank")
    side = min(A.shape[-2:])
    count = min(6, side) if q is None else q
    assert (count >= 0) & (count <= side), f"cannot find {count} components in {prim.describe(A)}"
    assert niter >= 0, "niter cannot be negative"
    return svd_lowrank(A - A.mean(-2, True) if center else A, count, niter)


def linalg_cond(self: Tensor | Complex, p: Scalar | str | None = None) -> Tensor:
    if p is not None and p != 2 and p != -2:
        product = linalg_matrix_norm(self, p) * linalg_matrix_norm(linalg_inv_ex(self).inverse, p)
        return where(isnan(product), math.inf, product)
    values = linalg_svdvals(self)
    return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]


@strides("contiguous")
def linalg_matrix_power(self: Tensor, n: int) -> Tensor:
    assert self.dim() >= 2 and self.size(-1) == self.size(-2), (
        f"matrix_power needs square matrices, not {prim.describe(self)}"
    )
    power = prim.known(n)
    if power < 0:
        return linalg_matrix_power(linalg_inv(self), -power)
    if power < 2:
        return prim.copy(self) if power == 1 else flat_in(self, identity_like(self))
    root = linalg_matrix_power(self, power // 2)
    return root @ root @ self if power % 2 == 1 else root @ root


@strides("contiguous")
def matrix_power(self: Tensor, n: int) -> Tensor:
    return linalg_matrix_power(self, n)


@helper
def row_norm(a: Tensor) -> Tensor:
    return reduced(abs(a).sum(-1, True), [a.dim() - 2], "max")


@helper
def matrix_exponential_gradient(grad, result, a):
    # The corner of the exponential of [[a, g], [0, a]] is the derivative at a in the direction g.
    # It is linear in g, whose size must not add to the halvings.
    unit = matrix_unit(grad)
    blocks = cat([cat([a.mT, grad / unit], -1), cat([zeros_like(a), a.mT], -1)], -2)
    return (matrix_exponential(blocks)[..., : a.size(-1), a.size(-1) :] * unit,)


@helper
@derivative(matrix_exponential_gradient)
def matrix_exponential(a: Tensor) -> Tensor:
    """Taylor's series of a matrix halved until it is small, and then as many squarings. The series
    is one in the fourth power, as Paterson and Stockmeyer write it."""
    work = prim.cast(a, torch.float64) if is_small(a.shape, 16, 16) else a
    degree, reach = (16, 0.75) if work.dtype == torch.float64 else (12, 1.25)
    size = row_norm(work) / reach
    halvings = where(isfinite(size) & (size > 1), ceil(log2(size)), 0.0)
    first = work * exp2(-halvings)
    second = first @ first
    powers = [identity_like(work), first, second, second @ first, second @ second]
    units = [1.0] * 5
    if not is_small(a.shape):
        # The norms of its powers bound the series too, and often show that fewer halvings will do.
        growth = maximum(log2(row_norm(powers[3])) / 3, log2(row_norm(powers[4])) / 4)
        spared = clamp(nan_to_num(floor(math.log2(reach) - growth)), 0, MOST_SPARED_HALVINGS)
        spared = minimum(spared, halvings)
        halvings = halvings - spared
        units = [exp2(spared * order) for order in range(5)]
    terms = [
        powers[order % 4] * (units[order % 4] / math.factorial(order)) for order in range(degree)
    ]
    result = powers[4] * (units[4] / math.factorial(degree))
    for order in range(degree - 4, -1, -4):
        result = result + terms[order + 3] + terms[order + 2] + terms[order + 1] + terms[order]
        result = (powers[4] @ result) * units[4] if order > 0 else result
    while torch.any(halvings > 0):
        result = where(halvings > 0, result @ result, result)
        halvings = halvings - 1
    return prim.cast(result, a.dtype)


def linalg_matrix_exp(self: Tensor) -> Tensor:
    return prim.cast(
        matrix_exponential(square_matrices(upcast_half(self), "matrix_exp")), self.dtype
    )


def matrix_exp(self: Tensor) -> Tensor:
    return linalg_matrix_exp(self)


def linalg_vander(x: Tensor, *, N: int | None = None) -> Tensor:
    column = with_rank(x, 1).unsqueeze(-1)
    powers = prim.iota([column.size(-2) if N is None else N], 0)
    return cumprod(where(powers == 0, 1, column), -1)


def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    require_rank(x, 1, "vander")
    return linalg_vander(x, N=N) if increasing else flip(linalg_vander(x, N=N), [1])
