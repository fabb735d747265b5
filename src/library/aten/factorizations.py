# QR by Householder reflections, symmetric eigenvalues and singular values by Jacobi rotations, and
# the matrix functions that follow from them. QR has LAPACK's signs. The sign of an eigenvector or a
# singular vector is arbitrary, and may differ from PyTorch's.

MOST_SWEEPS = 40


class QR(NamedTuple):
    Q: Tensor
    R: Tensor


class Eigensystem(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SingularSystem(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class SingularColumns(NamedTuple):
    U: Tensor
    S: Tensor
    V: Tensor


class LeastSquares(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


@helper
def binary_unit(magnitude: Tensor) -> Tensor:
    """A power of two near the magnitude, by which to divide numbers before they are squared. That
    changes no digit, and their squares then neither overflow nor vanish."""
    normal = where(isfinite(magnitude), prim.max(magnitude, finfo(magnitude.dtype).tiny), 1.0)
    is_wide = magnitude.dtype == torch.float64
    bits = prim.bitcast(prim.detach(normal), torch.int64 if is_wide else torch.int32)
    return prim.bitcast(bits & -(2 ** (52 if is_wide else 23)), magnitude.dtype)


@helper
def matrix_unit(x: Tensor) -> Tensor:
    return binary_unit(reduced(abs(x), [x.dim() - 2, x.dim() - 1], "max"))


@helper
def column_lengths(x: Tensor) -> Tensor:
    units = binary_unit(reduced(abs(x), [x.dim() - 2], "max"))
    return (sqrt(square(x / units).sum(-2, True)) * units)[..., 0, :]


@strides("column major")
def geqrf(self: Tensor):
    require_matrices(self, "qr")
    height, width = self.shape[-2:]
    rows = prim.iota([height, 1], 0)
    columns = prim.iota([width], 0)
    packed = prim.copy(self)
    scales = filled(self.shape[:-2] + [1, min(height, width)], 0, self.dtype)
    for step in range(min(height, width)):
        column = column_at(packed, step)
        entry = row_at(column, step)
        below = where(rows > step, column, 0.0)
        largest = reduced(abs(prim.detach(below)), [self.dim() - 2], "max")
        is_done = largest == 0
        unit = binary_unit(prim.max(largest, abs(entry)))
        head, tail = entry / unit, below / unit
        squares = head * head + (tail * tail).sum(-2, True)
        length = -copysign(sqrt(where(is_done, 1.0, squares)), prim.detach(head))
        scale = where(is_done, 0.0, (length - head) / length)
        mirror = where(rows == step, 1.0, tail / (head - length))
        corner = where(is_done, entry, length * unit)
        stored = where(rows < step, column, where(rows > step, mirror, corner))
        reflected = packed - (scale * mirror) * (mirror.mT @ packed)
        packed = where(columns > step, reflected, where(columns == step, stored, packed))
        prim.assign(column_at(scales, step), scale)
    return packed, scales[..., 0, :]


@helper
def reflections_applied(packed: Tensor, scales: Tensor, x: Tensor) -> Tensor:
    rows = prim.iota([packed.size(-2), 1], 0)
    count = scales.size(-1)
    result = prim.copy(x)
    for done in range(count):
        step = count - 1 - done
        mirror = where(rows > step, column_at(packed, step), prim.cast(rows == step, x.dtype))
        result = result - (column_at(scales, step).unsqueeze(-1) * mirror) * (mirror.mT @ result)
    return result


@strides("column major")
def linalg_householder_product(input: Tensor, tau: Tensor) -> Tensor:
    require_matrices(input, "householder_product")
    assert input.size(-2) >= input.size(-1) >= tau.size(-1), "there are too many reflections"
    return reflections_applied(input, tau, flat_in(input, identity_like(input)))


@strides("column major")
def orgqr(self: Tensor, input2: Tensor) -> Tensor:
    return linalg_householder_product(self, input2)


@helper
def orthogonal_and_triangular(a: Tensor, width: int):
    packed, scales = geqrf(a)
    start = prim.expand(eye(a.size(-2), width, dtype=a.dtype), a.shape[:-1] + [width])
    return reflections_applied(packed, scales, start), triu(packed[..., :width, :])


@helper
def reduced_qr_gradient(grad, result, a):
    to_q, to_r = grad
    q, r = result
    inner_part = triu(to_r @ r.mT - q.mT @ to_q)
    total = to_q + q @ (inner_part + triu(inner_part, 1).mT)
    return (substituted(r, total.mT, True, False).mT,)


@helper
@derivative(reduced_qr_gradient)
def reduced_qr(a: Tensor):
    """Of a matrix that is not wide."""
    return orthogonal_and_triangular(a, a.size(-1))


@strides("column major")
def linalg_qr(A: Tensor, mode: str = "reduced") -> QR:
    require_matrices(A, "qr")
    assert mode in ["reduced", "complete", "r"], f"unknown mode '{mode}'"
    height, width = A.shape[-2:]
    if height < width:
        q = reduced_qr(A[..., :height])[0]
        r = triu(q.mT @ A)
    elif mode == "complete" and height > width:
        q, r = orthogonal_and_triangular(A, height)
    else:
        q, r = reduced_qr(A)
    return QR(filled([0], 0, A.dtype) if mode == "r" else q, r)


@strides("column major")
def qr(self: Tensor, some: bool = True) -> QR:
    return linalg_qr(self, "reduced" if some else "complete")


@helper
def partners_in_round(side: int, turn: int) -> Tensor:
    """A round-robin tournament, which pairs all indices at once. One that sits out has itself."""
    last = max(side - 1 + side % 2, 1)
    own = prim.iota([side], 0)
    partner = where(own == last, turn, where(own == turn, last, (2 * turn - own) % last))
    return where(partner < side, partner, own)


@helper
def jacobi_rotation(diagonal_part: Tensor, coupling: Tensor, partner: Tensor):
    """For each index, as rows: the cosine and sine that remove its coupling to its partner."""
    own = positions_along(partner, 0)
    gap = diagonal_part - taken_along(diagonal_part, diagonal_part.dim() - 1, partner)
    is_ahead = (gap > 0) | ((gap == 0) & (own < partner))
    slope = 2 * coupling / (abs(gap) + hypot(gap, 2 * coupling))
    slope = where((coupling == 0) | (own == partner), 0.0, where(is_ahead, slope, -slope))
    cosine = rsqrt(1 + slope * slope)
    return cosine.unsqueeze(-2), (slope * cosine).unsqueeze(-2)


@helper
def rotated_columns(x: Tensor, rotation, partner: Tensor) -> Tensor:
    return x * rotation[0] + taken_along(x, x.dim() - 1, partner) * rotation[1]


@helper
def columns_in_order(x: Tensor, order: Tensor) -> Tensor:
    return gathered(x, x.dim() - 1, prim.expand(order.unsqueeze(-2), x.shape))


@helper
def eigensystem_gradient(grad, result, a):
    to_values, to_vectors = grad
    values, vectors = result
    overlap = vectors.mT @ to_vectors
    twist = 0.5 * (overlap - overlap.mT)
    gaps = values.unsqueeze(-2) - values.unsqueeze(-1)
    middle = twist / where((gaps == 0) & (twist == 0), 1.0, gaps) + diag_embed(to_values)
    return (vectors @ middle @ vectors.mT,)


@helper
@derivative(eigensystem_gradient)
def eigensystem(a: Tensor):
    """Reads the lower triangle."""
    side = a.size(-1)
    rounds = side - 1 + side % 2
    work = prim.cast(where(diagonals_of(a) > 0, a.mT, a), torch.float64)
    unit = matrix_unit(work)
    work = work / unit
    vectors = prim.copy(identity_like(work))
    negligible = 1e-18 * reduced(abs(work), [a.dim() - 2, a.dim() - 1], "max")
    step = 0
    while step < MOST_SWEEPS * rounds and torch.any(abs(tril(work, -1)) > negligible):
        partner = partners_in_round(side, step % max(rounds, 1))
        is_pair = partner.unsqueeze(-1) == arange(side)
        lower = where(diagonals_of(a) > 0, work.mT, work)
        rotation = jacobi_rotation(
            linalg_diagonal(work), where(is_pair, lower, 0.0).sum(-1), partner
        )
        work = rotated_columns(rotated_columns(lower, rotation, partner).mT, rotation, partner)
        work = where(is_pair & (diagonals_of(a) != 0), 0.0, work)
        vectors = rotated_columns(vectors, rotation, partner)
        step += 1
    values, order = sort(linalg_diagonal(work * unit))
    return prim.cast(values, a.dtype), prim.cast(columns_in_order(vectors, order), a.dtype)


@strides("column major")
def linalg_eigh(self: Tensor, UPLO: str = "L") -> Eigensystem:
    assert UPLO in ["L", "U", "l", "u"], f"unknown triangle '{UPLO}'"
    a = square_matrices(self, "eigh")
    lower = a if UPLO in ["L", "l"] else a.mT
    assert torch.all(isfinite(tril(lower))), "eigh needs finite numbers"
    return Eigensystem(*eigensystem(lower))


def _linalg_eigh(A: Tensor, UPLO: str = "L", compute_v: bool = True):
    values, vectors = linalg_eigh(A, UPLO)
    return values, vectors if compute_v else filled([0], 0, A.dtype)


def linalg_eigvalsh(self: Tensor, UPLO: str = "L") -> Tensor:
    return linalg_eigh(self, UPLO).eigenvalues


@helper
def with_orthogonal_columns(a: Tensor):
    """One-sided Jacobi: `a @ v` with orthogonal columns, and `v`."""
    side = a.size(-1)
    rounds = side - 1 + side % 2
    work = prim.copy(a)
    vectors = prim.copy(prim.expand(eye(side, dtype=a.dtype), a.shape[:-2] + [side, side]))
    negligible = 1e-32 * (a * a).sum([-2, -1]).unsqueeze(-1)
    step = 0
    quiet = prim.tensor(0, torch.int64)
    while step < MOST_SWEEPS * rounds and quiet < rounds:
        partner = partners_in_round(side, step % max(rounds, 1))
        squares = (work * work).sum(-2)
        coupling = (work * taken_along(work, a.dim() - 1, partner)).sum(-2)
        limit = 1e-15 * sqrt(squares * taken_along(squares, a.dim() - 2, partner)) + negligible
        is_coupled = (abs(coupling) > limit) & (partner != arange(side))
        quiet = where(torch.any(is_coupled), 0, quiet + 1)
        rotation = jacobi_rotation(squares, coupling, partner)
        work = rotated_columns(work, rotation, partner)
        vectors = rotated_columns(vectors, rotation, partner)
        step += 1
    return work, vectors


@helper
def singular_system_gradient(grad, result, a, width):
    side = a.size(-1)
    to_u, to_values, to_v = grad[0][..., :side], grad[1], grad[2]
    u, values, v = result[0][..., :side], result[1], result[2]
    across, down = values.unsqueeze(-2), values.unsqueeze(-1)
    left, right = u.mT @ to_u, v.mT @ to_v
    # The difference of two squared values is taken as two factors, since a square may overflow.
    totals = where(across + down == 0, 1.0, across + down)
    twist = (left - left.mT) * (across / totals) + (down / totals) * (right - right.mT)
    gaps = across - down
    middle = twist / where((gaps == 0) & (twist == 0), 1.0, gaps) + diag_embed(to_values)
    outside = (to_u - u @ left) / where(across == 0, 1.0, across)
    return ((u @ middle + outside if a.size(-2) > side else u @ middle) @ v.mT,)


@helper
@derivative(singular_system_gradient)
def singular_system(a: Tensor, width: int):
    """Of a matrix that is not wide, with `width` left vectors."""
    wide = prim.cast(a, torch.float64)
    unit = matrix_unit(wide)
    work, vectors = with_orthogonal_columns(wide / unit)
    values, order = sort(column_lengths(work), -1, True)
    # QR normalizes the columns, and completes those of singular value zero.
    q, r = orthogonal_and_triangular(columns_in_order(work, order), width)
    is_flipped = constant_pad_nd(linalg_diagonal(r) < 0, [0, width - a.size(-1)]).unsqueeze(-2)
    parts = (where(is_flipped, -q, q), values * unit[..., 0], columns_in_order(vectors, order))
    return tuple([prim.cast(part, a.dtype) for part in parts])


@strides("unknown")
def linalg_svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None):
    require_matrices(A, "svd")
    assert torch.all(isfinite(A)), "svd needs finite numbers"
    if A.size(-2) < A.size(-1):
        v, values, u = singular_system(A.mT, A.size(-1 if full_matrices else -2))
        return SingularSystem(u, values, v.mT)
    u, values, v = singular_system(A, A.size(-2 if full_matrices else -1))
    return SingularSystem(u, values, v.mT)


@strides("unknown")
def svd(self: Tensor, some: bool = True, compute_uv: bool = True) -> SingularColumns:
    u, values, vh = linalg_svd(self, not (some and compute_uv))
    if not compute_uv:
        return SingularColumns(zeros_like(u), values, zeros_like(vh))
    return SingularColumns(u, values, vh.mT)


def _linalg_svd(
    A: Tensor, full_matrices: bool = False, compute_uv: bool = True, *, driver: str | None = None
):
    u, values, vh = linalg_svd(A, full_matrices)
    nothing = filled([0], 0, A.dtype)
    return (u, values, vh) if compute_uv else (nothing, values, nothing)


def linalg_svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    return linalg_svd(A, False).S


@helper
def significant(a: Tensor, values: Tensor, atol, rtol) -> Tensor:
    """Which singular values count as more than zero."""
    absolute = tensor_of(0 if atol is None else atol, a.dtype).unsqueeze(-1)
    relative = where(absolute > 0, 0.0, prim.tensor(finfo(a.dtype).eps, a.dtype)) * max(
        a.shape[-2:]
    )
    if rtol is not None:
        relative = tensor_of(rtol, a.dtype).unsqueeze(-1)
    return values > maximum(absolute, relative * reduced(values, [values.dim() - 1], "max"))


@helper
def symmetric_if(a: Tensor, hermitian: bool) -> Tensor:
    return where(diagonals_of(a) > 0, a.mT, a) if hermitian else a


def linalg_matrix_rank(self: Tensor, absolute, relative, hermitian: bool) -> Tensor:
    """IR text passes the keyword-only form by position."""
    return linalg_matrix_rank(self, hermitian=hermitian, atol=absolute, rtol=relative)


def linalg_matrix_rank(
    self: Tensor,
    tol: Tensor | float | None = None,
    hermitian: bool = False,
    *,
    atol: Tensor | float | None = None,
    rtol: Tensor | float | None = None,
) -> Tensor:
    values = linalg_svdvals(symmetric_if(prim.detach(self), hermitian))
    if tol is not None:
        return significant(self, values, tol, 0.0).sum(-1)
    return significant(self, values, atol, rtol).sum(-1)


@helper
def pseudo_inverse_gradient(grad, result, a, atol, rtol, hermitian):
    to_a = -result.mT @ grad @ result.mT
    to_a = to_a + (grad.mT - a @ (result @ grad.mT)) @ result @ result.mT
    return (to_a + result.mT @ (result @ (grad.mT - (grad.mT @ result) @ a)),)


@helper
@derivative(pseudo_inverse_gradient)
def pseudo_inverse(a: Tensor, atol, rtol, hermitian: bool) -> Tensor:
    u, values, vh = linalg_svd(symmetric_if(a, hermitian), False)
    inverted = where(significant(a, values, atol, rtol), 1 / values, 0.0)
    return (vh.mT * inverted.unsqueeze(-2)) @ u.mT


def linalg_pinv(self: Tensor, absolute, relative, hermitian: bool) -> Tensor:
    """IR text passes the keyword-only form by position."""
    return linalg_pinv(self, hermitian=hermitian, atol=absolute, rtol=relative)


def linalg_pinv(
    self: Tensor,
    rcond: Tensor | float | None = None,
    hermitian: bool = False,
    *,
    atol: Tensor | float | None = None,
    rtol: Tensor | float | None = None,
) -> Tensor:
    require_matrices(self, "pinv")
    return pseudo_inverse(self, atol, rtol if rcond is None else rcond, hermitian)


def pinverse(self: Tensor, rcond: float = 1e-15) -> Tensor:
    return linalg_pinv(self, rcond)


@helper
def solved_by_qr(a: Tensor, b: Tensor) -> Tensor:
    is_wide = a.size(-2) < a.size(-1)
    q, r = reduced_qr(a.mT if is_wide else a)
    assert torch.all(linalg_diagonal(r) != 0), "the driver 'gels' needs a matrix of full rank"
    if is_wide:
        return q @ linalg_solve_triangular(r.mT, b, upper=False)
    return linalg_solve_triangular(r, q.mT @ b, upper=True)


@helper
def require_clear_rank(a: Tensor, values: Tensor, rcond: float):
    """The driver 'gelsy' drops columns, in an order that changes from one of PyTorch's calls to the
    next. That is the same as dropping singular values only if those are next to nothing."""
    is_kept = significant(a, values, None, rcond)
    least = reduced(where(is_kept, values, math.inf), [values.dim() - 1], "min")
    matters = significant(a, values, None, None) & (values > least * finfo(a.dtype).eps ** 0.5)
    assert torch.all(is_kept | ~matters), (
        "PyTorch's default driver has no settled answer for this rcond; pass driver='gelsd'"
    )


@strides("unknown")
def linalg_lstsq(self: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None):
    method = "gelsy" if driver is None else driver.lower()
    assert method in ["gels", "gelsy", "gelsd", "gelss"], f"unknown driver '{driver}'"
    require_matrices(self, "lstsq")
    is_vector = b.dim() == 1 or (b.dim() == self.dim() - 1 and b.shape == self.shape[:-1])
    sides = right_hand_sides(self, b.unsqueeze(-1) if is_vector else b, "lstsq")
    nothing = filled([0], 0, self.dtype)
    a = prim.expand(prim.detach(self), sides.shape[:-2] + self.shape[-2:])
    if method == "gels":
        x, ranks, values = solved_by_qr(self, sides), nothing.long(), nothing
    else:
        if rcond is not None and method != "gelsy" and rcond < 0:
            rcond = finfo(a.dtype).eps / 2
        x, values = linalg_pinv(self, rcond) @ sides, linalg_svdvals(a)
        ranks = significant(a, values, None, rcond).sum(-1)
    residuals = nothing
    if method == "gelsy":
        if rcond is not None:
            require_clear_rank(a, values, rcond)
        values = nothing
    elif a.size(-2) > a.size(-1) and torch.all(ranks == a.size(-1)):
        residuals = square(self @ x - sides).sum(-2)
    return LeastSquares(x[..., 0] if is_vector else x, residuals, ranks, values)


def linalg_cond(self: Tensor, p: Scalar | str | None = None) -> Tensor:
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
def matrix_exponential_gradient(grad, result, a):
    # The corner of the exponential of [[a, g], [0, a]] is the derivative at a in the direction g.
    # It is linear in g, whose size must not add to the halvings.
    unit = matrix_unit(grad)
    blocks = cat([cat([a.mT, grad / unit], -1), cat([zeros_like(a), a.mT], -1)], -2)
    return (matrix_exponential(blocks)[..., : a.size(-1), a.size(-1) :] * unit,)


@helper
@derivative(matrix_exponential_gradient)
def matrix_exponential(a: Tensor) -> Tensor:
    """Taylor's series of a matrix halved until it is small, and then as many squarings."""
    work = prim.cast(a, torch.float64)
    largest = reduced(abs(work).sum(-1, True), [a.dim() - 2], "max")
    halvings = where(isfinite(largest) & (largest > 0.5), ceil(log2(largest)) + 1, 0.0)
    small = work * exp2(-halvings)
    result = prim.copy(identity_like(work))
    for order in range(14, 0, -1):
        result = identity_like(work) + small @ result / order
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


@strides("column major")
def ormqr(self: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False):
    side = self.size(-2)
    start = prim.expand(eye(side, dtype=self.dtype), self.shape[:-1] + [side])
    q = reflections_applied(self, input2, start)
    q = q.mT if transpose else q
    return q @ input3 if left else input3 @ q
