# QR, Hermitian eigenvalues and singular values, of real and complex matrices. QR has LAPACK's
# signs. That of an eigenvector or a singular vector is arbitrary, and may differ from PyTorch's.
#
# The loops are in procedures/, where a column is held as a row. So `packed` is the transpose of
# what `geqrf` gives, `scales` is one row, and so is each vector.

# The sides up to which Jacobi's methods are the fastest, alone and in batches.
JACOBI_EIGH_SIDES = (6, 10)
JACOBI_SVD_SIDES = (8, 16)
MERGE_TABLE_ROWS = 11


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


@helper
def binary_unit(magnitude: Tensor) -> Tensor:
    """A power of two near the magnitude, by which to divide numbers before they are squared. That
    changes no digit, and their squares then neither overflow nor vanish."""
    normal = where(isfinite(magnitude), prim.max(magnitude, finfo(magnitude.dtype).tiny), 1.0)
    is_wide = magnitude.dtype == torch.float64
    bits = prim.bitcast(prim.detach(normal), torch.int64 if is_wide else torch.int32)
    return prim.bitcast(bits & -(2 ** (52 if is_wide else 23)), magnitude.dtype)


@helper
def matrix_unit(x) -> Tensor:
    sizes = prim.max(abs(x.real), abs(x.imag)) if isinstance(x, Complex) else abs(x)
    return binary_unit(reduced(sizes, [x.dim() - 2, x.dim() - 1], "max"))


@helper
def all_finite(x) -> Tensor:
    return torch.all(isfinite(x.real) & isfinite(x.imag) if isinstance(x, Complex) else isfinite(x))


@helper
def needs_gradient(x) -> bool:
    return any([prim.requires_grad(part) for part in parts_of(x) if part is not None])


@helper
def require_no_gradient(grad, name: str):
    assert torch.all(grad == 0), f"{name} has no derivative"


@helper
def padded_size(size: int) -> int:
    return (size + 7) // 8 * 8


@helper
def reflection_work(count: int, rows: int, length: int) -> List[int]:
    return [1, min(count, 32) * (2 * length + min(count, 32) + rows)]


@helper
def reflections_of(a):
    height, width = a.shape[-2:]
    count = min(height, width)
    work = [0, 0] if is_small(a.shape) else reflection_work(count, width, height)
    cycles = height * width * (count + 16) // 4
    return run_procedure(
        "qr", [a.mT], [[width, height], [1, count]], [work], cycles, is_small(a.shape)
    )


@helper
def reflected(packed, scales, rows, shape: List[int], adjoint: bool = False, shifted: bool = False):
    """Q, or its adjoint, times each of the rows, which are first continued to `shape` as in an
    identity."""
    count, cycles = scales.size(-1), shape[0] * shape[1] * (scales.size(-1) + 4) // 4
    small = is_small(rows.shape[:-2] + shape)
    work = [1, shape[1]] if small else reflection_work(count, *shape)
    inputs, options = [packed, scales, rows], [adjoint, shifted]
    return run_procedure("apply_reflections", inputs, [shape], [work], cycles, small, options)[0]


@helper
def leading_columns(packed, scales, count: int):
    """Of Q."""
    return reflected(packed, scales, packed[..., :0, :0], [count, packed.size(-1)]).mT


@helper
def reflected_by_formula(input, tau, x, adjoint: bool):
    """Q is `1 - v @ t @ v.mH`, with a triangle whose inverse is known. This has derivatives."""
    v = tril(input[..., : tau.size(-1)], -1)
    v, scales = v + identity_like(v), tau.unsqueeze(-1)
    inverse = scales * (v.mH @ v)
    if adjoint:
        return x - v @ (conj(scales) * substituted(inverse.mH, v.mH @ x, False, True))
    return x - v @ substituted(inverse, scales * (v.mH @ x), True, True)


@helper
def geqrf_gradient(grad, result, self):
    for part in grad:
        require_no_gradient(part, "geqrf")
    return (zeros_like(self),)


@strides("column major")
@derivative(geqrf_gradient)
def geqrf(self: Tensor | Complex):
    require_matrices(self, "qr")
    packed, scales = reflections_of(self)
    return packed.mT, scales[..., 0, :]


@helper
def checked_scales(input, tau, name: str):
    require_matrices(input, name)
    assert min(input.shape[-2:]) >= tau.size(-1), "there are too many reflections"
    assert input.dtype == tau.dtype and input.shape[:-2] == tau.shape[:-1], (
        f"{name} cannot take {prim.describe(input)} with {prim.describe(tau)}"
    )
    return on_parts(lambda part: prim.conform(part, input.shape[:-2] + tau.shape[-1:]), tau)


@strides("column major")
def linalg_householder_product(input: Tensor | Complex, tau: Tensor | Complex) -> Tensor | Complex:
    scales = checked_scales(input, tau, "householder_product")
    assert input.size(-2) >= input.size(-1), "there are too many reflections"
    if needs_gradient(input) or needs_gradient(tau):
        return reflected_by_formula(input, scales, identity_like(input), False)
    return leading_columns(input.mT, scales.unsqueeze(-2), input.size(-1))


@strides("column major")
def orgqr(self: Tensor | Complex, input2: Tensor | Complex) -> Tensor | Complex:
    return linalg_householder_product(self, input2)


@strides("column major")
def ormqr(
    self: Tensor | Complex,
    input2: Tensor | Complex,
    input3: Tensor | Complex,
    left: bool = True,
    transpose: bool = False,
):
    if not left:
        return conj_physical(ormqr(self, input2, input3.mH, True, not transpose).mT)
    scales, x = checked_scales(self, input2, "ormqr"), right_hand_sides(self, input3, "ormqr")
    if any([needs_gradient(operand) for operand in [self, scales, x]]):
        return reflected_by_formula(self, scales, x, transpose)
    return reflected(self.mT, scales.unsqueeze(-2), x.mT, x.mT.shape[-2:], transpose).mT


@helper
def tall_qr_gradient(grad, result, a, width):
    side = a.size(-1)
    if not prim.provably(width == side):
        require_no_gradient(grad[0][..., side:], "the completion of Q")
    to_q, to_r = grad[0][..., :side], grad[1][..., :side, :]
    q, r = result[0][..., :side], result[1][..., :side, :]
    total = to_q + q @ hermitian_from_lower(r @ to_r.mH - to_q.mH @ q)
    return (substituted(r, total.mH, True, False).mH,)


@helper
@derivative(tall_qr_gradient)
def tall_qr(a, width: int):
    """Of a matrix that is not wide, with `width` columns of Q."""
    packed, scales = reflections_of(a)
    return leading_columns(packed, scales, width), triu(packed.mT[..., :width, :])


@strides("column major")
def linalg_qr(A: Tensor | Complex, mode: str = "reduced") -> QR:
    require_matrices(A, "qr")
    assert mode in ["reduced", "complete", "r"], f"unknown mode '{mode}'"
    height, width = A.shape[-2:]
    if height < width:
        q, square = tall_qr(A[..., :height], height)
        r = cat([square, q.mH @ A[..., height:]], -1)
    else:
        q, r = tall_qr(A, height if mode == "complete" else width)
    return QR(nothing_like(A) if mode == "r" else q, r)


@strides("column major")
def qr(self: Tensor | Complex, some: bool = True) -> QR:
    return linalg_qr(self, "reduced" if some else "complete")


@helper
def takes_jacobi(a, sides=JACOBI_SVD_SIDES) -> bool:
    return not isinstance(a, Complex) and is_small(a.shape, *sides)


@helper
def with_diagonal(x, values):
    return where(diagonals_of(x.real) == 0, values.unsqueeze(-2), x)


@helper
def eigensystem_gradient(grad, result, a):
    to_values, to_vectors = grad
    values, vectors = result
    overlap = vectors.mH @ to_vectors
    twist = overlap - overlap.mH
    gaps = 2 * (values.unsqueeze(-2) - values.unsqueeze(-1))
    middle = divided_by(twist, where((gaps == 0) & (twist == 0), 1.0, gaps))
    return (vectors @ with_diagonal(middle, to_values) @ vectors.mH,)


@helper
def tridiagonal_form(a):
    """Shifted reflections, their scales, the two bands and the unit of those."""
    side, whole = a.size(-1), hermitian_from_lower(a)
    unit, room = matrix_unit(whole), padded_size(side)
    results, cycles = (
        [[room, room], [2, side], [1, max(side - 1, 0)]],
        side * side * (side + 64) // 8,
    )
    scaled = conj(divided_by(whole, unit))
    packed, bands, scales = run_procedure(
        "tridiagonalize", [scaled], results, [[19, room]], cycles, False
    )
    return packed, scales, bands.real, unit


@helper
@derivative(eigensystem_gradient)
def eigensystem(a):
    """Reads the lower triangle."""
    side = a.size(-1)
    square, cycles = [side, side], side * side * (side + 512) // 8
    if takes_jacobi(a, JACOBI_EIGH_SIDES):
        inputs, results = [hermitian_from_lower(a).double()], [[1, side], square]
        values, rows = run_procedure("jacobi_eigensystem", inputs, results, [square], cycles, True)
        return prim.cast(values[..., 0, :], a.dtype), prim.cast(rows.mT, a.dtype)
    packed, scales, bands, unit = tridiagonal_form(a)
    results, work = [[1, side], square], [[MERGE_TABLE_ROWS, side], square, square]
    values, rows = run_procedure("tridiagonal_eigensystem", [bands], results, work, cycles, False)
    return (values * unit)[..., 0, :], reflected(packed, scales, rows, square, False, True).mT


@helper
def values_of_gradient(grad, result, a, values, left, right):
    return (scaled_by(left, grad.unsqueeze(-2)) @ right.mH,)


@helper
@derivative(values_of_gradient)
def values_of(a, values: Tensor, left, right) -> Tensor:
    """The eigenvalues or singular values, with the cheap rule that holds if only they are used."""
    return prim.copy(values)


@helper
def eigenvalues(a) -> Tensor:
    if needs_gradient(a) or takes_jacobi(a, JACOBI_EIGH_SIDES):
        values, vectors = eigensystem(a)
        return values_of(a, prim.detach(values), vectors, vectors)
    side = a.size(-1)
    _, _, bands, unit = tridiagonal_form(a)
    table, cycles = [MERGE_TABLE_ROWS, side], 64 * side * side
    values = run_procedure("tridiagonal_values", [bands], [[1, side]], [table], cycles, False)[0]
    return (values * unit)[..., 0, :]


@helper
def checked_lower(x, triangle: str):
    assert triangle in ["L", "U", "l", "u"], f"unknown triangle '{triangle}'"
    a = square_matrices(x, "eigh")
    lower = a if triangle in ["L", "l"] else a.mH
    assert all_finite(tril(lower)), "eigh needs finite numbers"
    return lower


@strides("column major")
def linalg_eigh(self: Tensor | Complex, UPLO: str = "L") -> Eigensystem:
    return Eigensystem(*eigensystem(checked_lower(self, UPLO)))


def _linalg_eigh(A: Tensor | Complex, UPLO: str = "L", compute_v: bool = True):
    return tuple(linalg_eigh(A, UPLO)) if compute_v else (linalg_eigvalsh(A, UPLO), nothing_like(A))


def linalg_eigvalsh(self: Tensor | Complex, UPLO: str = "L") -> Tensor:
    return eigenvalues(checked_lower(self, UPLO))


@helper
def singular_system_gradient(grad, result, a, width):
    side = a.size(-1)
    to_u, to_values, to_v = grad[0][..., :side], grad[1], grad[2]
    u, values, v = result[0][..., :side], result[1], result[2]
    across, down = values.unsqueeze(-2), values.unsqueeze(-1)
    left, right = u.mH @ to_u, v.mH @ to_v
    # The difference of two squared values is taken as two factors, since a square may overflow.
    totals = where(across + down == 0, 1.0, across + down)
    twist = scaled_by(left - left.mH, across / totals) + scaled_by(right - right.mH, down / totals)
    gaps, divisors = across - down, where(values == 0, 1.0, values)
    if isinstance(a, Complex):
        to_values = Complex(to_values, linalg_diagonal(left.imag) / divisors)
    middle = with_diagonal(
        divided_by(twist, where((gaps == 0) & (twist == 0), 1.0, gaps)), to_values
    )
    total = u @ middle
    if not prim.provably(a.size(-2) == side):
        outside = divided_by(to_u - u @ left, divisors.unsqueeze(-2))
        total = total + outside if a.size(-2) > side else total
    return (total @ v.mH,)


@helper
def is_tall(a) -> bool:
    """Whether QR saves work, by leaving only a triangle to reduce."""
    is_little = prim.provably(a.size(-1) <= 16) and prim.provably(a.size(-2) <= 1024)
    return prim.provably(a.size(-2) >= 2 * a.size(-1)) and not is_little


@helper
def bidiagonal_form(a):
    """The left and the shifted right reflections, each with their scales, and the two bands."""
    height, side = a.shape[-2:]
    room = padded_size(height)
    results = [[padded_size(side), room], [side, side], [2, side], [1, side], [1, max(side - 1, 0)]]
    cycles = height * side * (side + 32) // 2
    left, right, bands, left_scales, right_scales = run_procedure(
        "bidiagonalize", [a.mT], results, [[21, room]], cycles, False
    )
    return (left, left_scales), (right, right_scales), bands.real


@helper
def singular_rows(a, width: int):
    """Of a matrix whose largest element is about 1."""
    height, side = a.shape[-2:]
    if is_tall(a):
        packed, scales = reflections_of(a)
        u, values, v = singular_rows(triu(packed.mT[..., :side, :]), side)
        return reflected(packed, scales, u, [width, height]), values, v
    left, right, bands = bidiagonal_form(a)
    square, cycles = [side, side], side * side * (side + 512) // 4
    results, work = [square, [1, side], square], [[MERGE_TABLE_ROWS, side], square, square]
    u, values, v = run_procedure(
        "bidiagonal_singular_system", [bands], results, work, cycles, False
    )
    return reflected(*left, u, [width, height]), values, reflected(*right, v, square, False, True)


@helper
@derivative(singular_system_gradient)
def singular_system(a, width: int):
    """Of a matrix that is not wide, with `width` left vectors."""
    height, side = a.shape[-2:]
    if takes_jacobi(a):
        results, work = [[width, height], [1, side], [side, side]], [[side, height], [1, side]]
        inputs, cycles = [a.double().mT], 64 * side * height
        parts = run_procedure("jacobi_singular_system", inputs, results, work, cycles, True)
        u, values, v = [prim.cast(part, a.dtype) for part in parts]
        return u.mT, values[..., 0, :], v.mT
    unit = matrix_unit(a)
    u, values, v = singular_rows(divided_by(a, unit), width)
    return u.mT, (values * unit)[..., 0, :], v.mT


@helper
def singular_values(a) -> Tensor:
    """Of a matrix that is not wide."""
    side = a.size(-1)
    if needs_gradient(a) or takes_jacobi(a):
        u, values, v = singular_system(a, side)
        return values_of(a, prim.detach(values), u, v)
    unit = matrix_unit(a)
    scaled = divided_by(a, unit)
    if is_tall(a):
        scaled = triu(reflections_of(scaled)[0].mT[..., :side, :])
    inputs, table, cycles = (
        [bidiagonal_form(scaled)[2]],
        [MERGE_TABLE_ROWS, side],
        128 * side * side,
    )
    values = run_procedure("bidiagonal_values", inputs, [[1, side]], [table], cycles, False)[0]
    return (values * unit)[..., 0, :]


@helper
def require_finite_matrices(x, name: str):
    require_matrices(x, name)
    assert all_finite(x), f"{name} needs finite numbers"


@strides("unknown")
def linalg_svd(A: Tensor | Complex, full_matrices: bool = True, *, driver: str | None = None):
    require_finite_matrices(A, "svd")
    if A.size(-2) < A.size(-1):
        v, values, u = singular_system(A.mH, A.size(-1 if full_matrices else -2))
    else:
        u, values, v = singular_system(A, A.size(-2 if full_matrices else -1))
    return SingularSystem(u, values, conj_physical(v.mT))


@strides("unknown")
def svd(self: Tensor | Complex, some: bool = True, compute_uv: bool = True) -> SingularColumns:
    u, values, vh = linalg_svd(self, not (some and compute_uv))
    if not compute_uv:
        return SingularColumns(zeros_like(u), values, zeros_like(vh))
    return SingularColumns(u, values, conj_physical(vh.mT))


def _linalg_svd(
    A: Tensor | Complex,
    full_matrices: bool = False,
    compute_uv: bool = True,
    *,
    driver: str | None = None,
):
    if compute_uv:
        return tuple(linalg_svd(A, full_matrices))
    return nothing_like(A), linalg_svdvals(A), nothing_like(A)


def linalg_svdvals(A: Tensor | Complex, *, driver: str | None = None) -> Tensor:
    require_finite_matrices(A, "svd")
    if A.size(-2) < A.size(-1):
        return singular_values(A.mT)
    return singular_values(A)
