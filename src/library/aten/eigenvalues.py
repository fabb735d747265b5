# Eigenvalues of general matrices, from the complex Schur form, by shifted QR steps. They come in
# falling order of their real parts, which is not LAPACK's order.

MOST_QR_STEPS = 200
MOST_BALANCING_STEPS = 200


@helper
def squared_modulus(z: Complex) -> Tensor:
    return z.real * z.real + z.imag * z.imag


@helper
def unit_phase(z: Complex) -> Complex:
    return where(abs(z) == 0, 1.0, sgn(z))


@helper
def unitary_factor(m: Complex, count: int) -> Complex:
    """Q of the QR factorization of the leading block of `count` rows."""
    rows = prim.iota([m.size(-1), 1], 0)
    q = as_complex(prim.copy(identity_like(m.real)))
    for step in range(count - 1):
        column = where((rows >= step) & (rows < count), narrow(m, -1, step, 1), 0.0)
        length = sqrt(squared_modulus(column).sum(-2, True))
        mirror = column + unit_phase(narrow(column, -2, step, 1)) * length * (rows == step)
        size = squared_modulus(mirror).sum(-2, True)
        scaled = mirror * where(size == 0, 0.0, 2 / size)
        m = m - scaled * (mirror.mH @ m)
        q = q - (q @ scaled) * mirror.mH
    return q


@helper
def wilkinson_shift(t: Complex, last: int) -> Complex:
    """Of the corner of two rows that ends at `last`, the eigenvalue nearer to that entry."""
    corner = narrow(narrow(t, -1, last - 1, 2), -2, last - 1, 2)
    half = (corner[..., :1, :1] - corner[..., 1:, 1:]) / 2
    root = sqrt(half * half + corner[..., :1, 1:] * corner[..., 1:, :1])
    offset = where(abs(half + root) < abs(half - root), half + root, half - root)
    return corner[..., 1:, 1:] + offset


@helper
def balancing_units(magnitudes: Tensor) -> Tensor:
    """A column of powers of two `d`, such that each row of `a / d * d.mT` is about as large as its
    column. That matrix has the same eigenvalues, and large entries no longer drown them."""
    units = ones_like(magnitudes[..., :1])
    step = 0
    is_moving = prim.tensor(True, torch.bool)
    while step < MOST_BALANCING_STEPS and is_moving:
        balanced = magnitudes * (units.mT / units)
        excess = log2(balanced.sum(-1, True)) - log2(balanced.sum(-2, True).mT)
        # All rows move at once, so each goes half of its way.
        moves = where(isfinite(excess), trunc(excess / 4), 0.0)
        units = clamp(units * exp2(moves), 2.0**-500, 2.0**500)
        is_moving = torch.any(moves != 0)
        step += 1
    return units


@helper
def schur_form(a: Complex):
    """An upper triangle and a unitary basis, for a matrix whose largest entry is about 1."""
    side = a.size(-1)
    columns = prim.iota([side], 0)
    t, basis = clone(a), as_complex(prim.copy(identity_like(a.real)))
    for done in range(side - 1):
        last = side - 1 - done
        rest = where(columns < last, abs(narrow(t, -2, last, 1)), 0.0).sum(-1, True)
        step = 0
        while step < MOST_QR_STEPS and torch.any(rest > 1e-15 * side):
            # An odd shift now and then breaks the symmetry of a matrix such as a permutation.
            shift = wilkinson_shift(t, last) + rest * int(step % 8 == 7) * complex(0.6, 0.5)
            is_open = rest > 1e-15 * side
            q = unitary_factor(t - shift * identity_like(a.real), last + 1)
            q = where(is_open, q, identity_like(a.real))
            t, basis = q.mH @ t @ q, basis @ q
            rest = where(columns < last, abs(narrow(t, -2, last, 1)), 0.0).sum(-1, True)
            step += 1
        assert torch.all(rest <= 1e-15 * side), "eig did not converge"
    return triu(t), basis


@helper
def triangle_eigenvectors(t: Complex) -> Complex:
    side = t.size(-1)
    values = diagonal(t, 0, -2, -1).unsqueeze(-2)
    rows = prim.iota([side, 1], 0)
    x = as_complex(prim.copy(identity_like(t.real)))
    for done in range(side):
        row = side - 1 - done
        gaps = values - narrow(values, -1, row, 1)
        solved_row = narrow(t, -2, row, 1) @ x / where(abs(gaps) < 1e-16, 1e-16, gaps)
        x = where((rows == row) & (rows.mT > row), solved_row, x)
    return x


@helper
def general_eigensystem_gradient(grad, result, real, imag):
    to_values, to_vectors = Complex(*grad[:2]), Complex(*grad[2:])
    values, vectors = Complex(*result[:2]), Complex(*result[2:])
    overlap = vectors.mH @ to_vectors
    overlap = overlap - vectors.mH @ (vectors * linalg_diagonal(overlap.real).unsqueeze(-2))
    gaps = conj(values.unsqueeze(-2) - values.unsqueeze(-1))
    middle = where(gaps == 0, 0.0, overlap / where(gaps == 0, 1.0, gaps)) + diag_embed(to_values)
    return parts_of(linalg_solve(vectors.mH, middle @ vectors.mH))


@helper
@derivative(general_eigensystem_gradient)
def general_eigensystem(real: Tensor, imag: Tensor):
    """The parts of the values and of the vectors, each of which has a real largest component."""
    a = Complex(real.double(), imag.double())
    units = balancing_units(abs(a))
    a = a * (units.mT / units)
    scale = matrix_unit(abs(a))
    t, basis = schur_form(a / scale)
    vectors = basis @ triangle_eigenvectors(t) * units
    vectors = vectors / binary_unit(reduced(abs(vectors), [real.dim() - 2], "max"))
    largest = gather(vectors, -2, argmax(abs(vectors), -2, True))
    vectors = vectors / (unit_phase(largest) * sqrt(squared_modulus(vectors).sum(-2, True)))
    values = diagonal(t, 0, -2, -1)
    # What is left of rounding must neither part a conjugate pair nor make a real value complex.
    values = Complex(values.real, where(abs(values.imag) < 1e-14, 0.0, values.imag))
    order = argsort(values.real + 1e-9 * values.imag, -1, True)
    parts = [gather(part * scale[..., 0], -1, order) for part in parts_of(values)]
    parts += [columns_in_order(part, order) for part in parts_of(vectors)]
    return tuple([prim.cast(part, real.dtype) for part in parts])


@strides("column major")
def linalg_eig(self: Tensor | Complex) -> Eigensystem:
    given = parts_of(self) if isinstance(self, Complex) else (self, zeros_like(self))
    real, imag = [square_matrices(part, "eig") for part in given]
    assert torch.all(isfinite(real) & isfinite(imag)), "eig needs finite numbers"
    if prim.assume(numel(real) == 0, False):
        return Eigensystem(as_complex(linalg_diagonal(real)), as_complex(real))
    parts = general_eigensystem(real, imag)
    return Eigensystem(Complex(*parts[:2]), Complex(*parts[2:]))


def linalg_eigvals(self: Tensor | Complex) -> Complex:
    return linalg_eig(self).eigenvalues
