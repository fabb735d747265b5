# The LDL factorization of a symmetric or Hermitian matrix, whose loops are in
# procedures/indefinite.py. As in PyTorch, there is no derivative.

DELAYED_COLUMNS = 32


class PackedLDL(NamedTuple):
    LD: Tensor
    pivots: Tensor


class PackedLDLAndInfo(NamedTuple):
    LD: Tensor
    pivots: Tensor
    info: Tensor


@helper
def ldl_of_gradient(grad, result, a, hermitian):
    require_no_gradient(grad[0], "ldl_factor")
    return (zeros_like(a),)


@helper
@derivative(ldl_of_gradient)
def ldl_of(a, hermitian: bool):
    side = a.size(-1)
    results, work = [[side, side], [1, side]], [[DELAYED_COLUMNS, side]] * 2
    cycles = side * side * (side + 256) // 32
    packed, pivots = run_procedure("ldl", [a.mT], results, work, cycles, False, [hermitian])
    return packed.mT, prim.cast(pivots.real[..., 0, :], torch.int32)


@strides("column major")
def linalg_ldl_factor_ex(
    self: Tensor | Complex, *, hermitian: bool = False, check_errors: bool = False
) -> PackedLDLAndInfo:
    packed, pivots = ldl_of(square_matrices(self, "ldl_factor"), hermitian)
    diagonal = linalg_diagonal(packed)
    is_faulty = (pivots > 0) & ((diagonal == 0) | (diagonal != diagonal))
    if check_errors:
        assert not torch.any(is_faulty), "the matrix is singular"
    return PackedLDLAndInfo(packed, pivots, first_fault(is_faulty))


@strides("column major")
def linalg_ldl_factor(self: Tensor | Complex, *, hermitian: bool = False) -> PackedLDL:
    return PackedLDL(*linalg_ldl_factor_ex(self, hermitian=hermitian, check_errors=True)[:2])


@helper
def ldl_solved_gradient(grad, result, packed, pivots, b, hermitian):
    require_no_gradient(grad, "ldl_solve")
    return zeros_like(packed), None, zeros_like(b)


@helper
@derivative(ldl_solved_gradient)
def ldl_solved(packed, pivots: Tensor, b, hermitian: bool):
    side, width = b.shape[-2:]
    inputs = [packed.mT, prim.cast(pivots, b.real.dtype).unsqueeze(-2), b.mT]
    shapes, cycles = ([[width, side]], [[side, side]]), side * side * (width + 1) // 4
    return run_procedure("solve_ldl", inputs, *shapes, cycles, False, [hermitian])[0].mT


@strides("column major")
def linalg_ldl_solve(
    LD: Tensor | Complex, pivots: Tensor, B: Tensor | Complex, *, hermitian: bool = False
) -> Tensor | Complex:
    packed = square_matrices(LD, "ldl_solve")
    assert pivots.shape == packed.shape[:-1], (
        f"ldl_solve cannot take {prim.describe(LD)} with the pivots {prim.describe(pivots)}"
    )
    sizes = abs(as_indices(pivots))
    assert torch.all((sizes >= 1) & (sizes <= packed.size(-1))), "a pivot is out of range"
    b = right_hand_sides(packed, B, "ldl_solve")
    return ldl_solved(packed, prim.conform(pivots, packed.shape[:-1]), b, hermitian)
