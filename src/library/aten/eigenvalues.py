# Eigenvalues of general matrices, which procedures/schur_form.py finds. They come in falling
# order of their real parts, which is not LAPACK's order.

LARGE_SIDE = 64
DEFLATION_WINDOW = 96


@helper
def squared_modulus(z) -> Tensor:
    return z.real * z.real + z.imag * z.imag if isinstance(z, Complex) else z * z


@helper
def schur_system(a, wants_vectors: bool):
    """A row of values in no order, and the vectors as rows, of any length."""
    side = a.size(-1)
    square, cycles = [side, side], side * side * (side + 64)
    results = [square, square, [1, side - 1], [2, side], [1, 1]]
    precise = a if prim.provably(side > LARGE_SIDE) else on_parts(lambda part: part.double(), a)
    hessenberg, packed, scales, changes, unit = run_procedure(
        "reduce_to_hessenberg", [precise], results, [[1, side]], cycles, False
    )
    start = packed[..., :0]
    if wants_vectors:
        start = reflected(packed, scales, packed[..., :0, :0], square, False, True)
    # Rows of an odd number of cache lines keep a column from crowding one set of the cache.
    results = [
        [side, side // 32 * 32 + (40 if precise.real.dtype == torch.float64 else 48)],
        start.shape[-2:],
        [2, side],
    ]
    deflates_early = not prim.provably(side <= LARGE_SIDE)
    window = min(side, DEFLATION_WINDOW) if deflates_early else 0
    work = [[2, window], [1, 3 * (window + 1) * (window + 1) + window * side]]
    form, basis, parts = run_procedure(
        "schur_form", [hessenberg, start], results, work, 4 * cycles, False, [deflates_early]
    )
    values = Complex(parts.real[..., :1, :], parts.real[..., 1:, :])
    assert all_finite(values), "eig did not converge"
    if not wants_vectors:
        return values, unit.real, None
    inputs, work = [form[..., :side], values], [square, [side, 2]]
    rows = run_procedure("schur_eigenvectors", inputs, [square], work, cycles, False)[0]
    rows = rows @ basis if isinstance(a, Complex) else on_parts(lambda part: part @ basis, rows)
    places = inverse_order(changes.real[..., :1, :].mT.long())
    rows = rows_in_order(scaled_by(rows, changes.real[..., 1:, :]).mT, places).mT
    return values, unit.real, rows


@helper
def sorted_values(values: Complex, unit: Tensor, dtype: torch.dtype):
    """And their order, as a column. Rounding does not part values with one real part."""
    order = argsort(values.real.double() + 1e-9 * values.imag, -1, True).mT
    values = rows_in_order(scaled_by(values, unit).mT, order)[..., 0]
    return on_parts(lambda part: prim.cast(part, dtype), values), order


@helper
def general_eigensystem_gradient(grad, result, a):
    to_values, to_vectors = grad
    values, vectors = result
    overlap = vectors.mH @ to_vectors
    overlap = overlap - vectors.mH @ scaled_by(vectors, linalg_diagonal(overlap.real).unsqueeze(-2))
    gaps = conj(values.unsqueeze(-2) - values.unsqueeze(-1))
    middle = where(gaps == 0, 0.0, overlap / where(gaps == 0, 1.0, gaps)) + diag_embed(to_values)
    to_a = linalg_solve(vectors.mH, middle @ vectors.mH)
    return (to_a if isinstance(a, Complex) else to_a.real,)


@helper
@derivative(general_eigensystem_gradient)
def general_eigensystem(a):
    """Each vector has a real largest component."""
    values, unit, rows = schur_system(a, True)
    values, order = sorted_values(values, unit, a.real.dtype)
    rows = divided_by(rows, matrix_unit(rows.unsqueeze(-2))[..., 0])
    squares = squared_modulus(rows)
    largest = gather(rows, -1, argmax(squares, -1, True))
    factors = divided_by(conj(largest), sqrt(squared_modulus(largest) * squares.sum(-1, True)))
    rows = rows_in_order(rows * factors, order)
    # What is left of rounding must not make the vector of a real value of a real matrix complex.
    if not isinstance(a, Complex):
        rows = Complex(rows.real, where(values.imag.unsqueeze(-1) == 0, 0.0, rows.imag))
    return values, on_parts(lambda part: prim.cast(part.mT, a.real.dtype), rows)


@helper
def checked_general(x):
    a = square_matrices(x, "eig")
    assert all_finite(a), "eig needs finite numbers"
    return a


@strides("column major")
def linalg_eig(self: Tensor | Complex) -> Eigensystem:
    a = checked_general(self)
    if prim.assume(numel(a) == 0, False):
        return Eigensystem(as_complex(linalg_diagonal(a.real)), as_complex(a.real))
    return Eigensystem(*general_eigensystem(a))


def linalg_eigvals(self: Tensor | Complex) -> Complex:
    if needs_gradient(self) or prim.assume(numel(self) == 0, False):
        return linalg_eig(self).eigenvalues
    values, unit, _ = schur_system(checked_general(self), False)
    return sorted_values(values, unit, self.real.dtype)[0]
