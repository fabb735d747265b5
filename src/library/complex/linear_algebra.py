# Products and linear systems of complex tensors. A matrix a + ib acts as [[a, -b], [b, a]] does.


def matmul(self: Complex, other: Complex) -> Complex:
    return bilinear_product(torch.matmul, self, other)


def mm(self: Complex, mat2: Complex) -> Complex:
    return bilinear_product(torch.mm, self, mat2)


def bmm(self: Complex, mat2: Complex) -> Complex:
    return bilinear_product(torch.bmm, self, mat2)


def mv(self: Complex, vec: Complex) -> Complex:
    return bilinear_product(torch.mv, self, vec)


def dot(self: Complex, tensor: Complex) -> Complex:
    return bilinear_product(torch.dot, self, tensor)


def vdot(self: Complex, other: Complex) -> Complex:
    return dot(conj(self), other)


def outer(self, vec2) -> Complex:
    return bilinear_product(torch.outer, self, vec2)


def kron(self, other) -> Complex:
    return bilinear_product(torch.kron, self, other)


def tensordot(a: Complex, b: Complex, dims=2) -> Complex:
    return bilinear_product(lambda x, y: torch.tensordot(x, y, dims), a, b)


def linear(input: Complex, weight: Complex, bias: Complex | None = None) -> Complex:
    product = bilinear_product(F.linear, input, weight)
    return product if bias is None else product + bias


@helper
def multilinear_product(product, operands: list) -> Tensor | Complex:
    """Takes the first complex operand apart."""
    for place, operand in enumerate(operands):
        if isinstance(operand, Complex):
            first, second = [
                multilinear_product(product, operands[:place] + [part] + operands[place + 1 :])
                for part in parts_of(operand)
            ]
            if isinstance(first, Complex):
                return Complex(first.real - second.imag, first.imag + second.real)
            return Complex(first, second)
    return product(operands)


def einsum(equation: str, *operands) -> Complex:
    given = operands if isinstance(operands[0], (Tensor, Complex)) else operands[0]
    return multilinear_product(lambda reals: torch.einsum(equation, reals), list(given))


@helper
def as_real_matrix(a: Complex) -> Tensor:
    return cat([cat([a.real, -a.imag], -1), cat([a.imag, a.real], -1)], -2)


@helper
def from_real_matrix(a: Tensor) -> Complex:
    height, width = a.size(-2) // 2, a.size(-1) // 2
    return complex_of(a[..., :height, :width], a[..., height:, :width])


def linalg_solve(A: Complex, B: Complex) -> Complex:
    axis = -1 if B.dim() == 1 or B.real.shape == A.real.shape[:-1] else -2
    x = torch.linalg.solve(as_real_matrix(A), cat([B.real, B.imag], axis))
    return complex_of(*chunk(x, 2, axis))


def linalg_inv(A: Complex) -> Complex:
    return from_real_matrix(torch.linalg.inv(as_real_matrix(A)))


def inverse(self: Complex) -> Complex:
    return linalg_inv(self)


def linalg_pinv(self: Complex) -> Complex:
    return from_real_matrix(torch.linalg.pinv(as_real_matrix(self)))


def linalg_matrix_exp(self: Complex) -> Complex:
    return from_real_matrix(torch.matrix_exp(as_real_matrix(self)))


def matrix_exp(self: Complex) -> Complex:
    return linalg_matrix_exp(self)


def linalg_matrix_power(self: Complex, n: int) -> Complex:
    return from_real_matrix(torch.matrix_power(as_real_matrix(self), n))


def matrix_power(self: Complex, n: int) -> Complex:
    return linalg_matrix_power(self, n)


@helper
def once_each(values: Tensor) -> Tensor:
    """The real matrix has each eigenvalue and each singular value of the complex one twice."""
    return (values[..., 0::2] + values[..., 1::2]) / 2


def linalg_eigvalsh(self: Complex) -> Tensor:
    strict = tril(self, -1)
    whole = strict + strict.mH + diag_embed(linalg_diagonal(self.real))
    return once_each(torch.linalg.eigvalsh(as_real_matrix(whole)))


def linalg_svdvals(A: Complex) -> Tensor:
    return once_each(torch.linalg.svdvals(as_real_matrix(A)))


def linalg_vector_norm(self: Complex, ord: Scalar = 2, dim=None, keepdim: bool = False) -> Tensor:
    return torch.linalg.vector_norm(torch.abs(self), ord, dim, keepdim)


def linalg_norm(self: Complex, ord=None, dim=None, keepdim: bool = False) -> Tensor:
    is_vector = self.dim() == 1 or isinstance(dim, int)
    assert is_vector or ord not in ["nuc", 2, -2], "this norm does not take complex matrices"
    return torch.linalg.norm(torch.abs(self), ord, dim, keepdim)


def norm(self: Complex, p=2, dim=None, keepdim: bool = False) -> Tensor:
    assert p != "nuc", "this norm does not take complex matrices"
    return torch.norm(torch.abs(self), p, dim, keepdim)


def _linalg_solve_ex(A: Complex, B: Complex, *, left: bool = True, check_errors: bool = False):
    """There are no complex LU factors here, so a graph that reads them is refused."""
    assert left, "a complex solve needs left=True"
    return linalg_solve(A, B), None, None, filled(A.shape[:-2], 0, torch.int32)
