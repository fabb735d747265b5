# Products, powers and norms of complex tensors. A matrix a + ib acts as [[a, -b], [b, a]] does.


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


def linalg_vecdot(x: Complex, y: Complex, *, dim: int = -1) -> Complex:
    return (conj(x) * y).sum(dim)


def inner(self: Complex, other: Complex) -> Complex:
    return bilinear_product(torch.inner, self, other)


def cross(self: Complex, other: Complex, dim: int | None = None) -> Complex:
    return bilinear_product(lambda x, y: torch.cross(x, y, dim), self, other)


def linalg_cross(self: Complex, other: Complex, *, dim: int = -1) -> Complex:
    return bilinear_product(lambda x, y: torch.linalg.cross(x, y, dim=dim), self, other)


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


def linalg_matrix_exp(self: Complex) -> Complex:
    return from_real_matrix(torch.matrix_exp(as_real_matrix(self)))


def matrix_exp(self: Complex) -> Complex:
    return linalg_matrix_exp(self)


def linalg_matrix_power(self: Complex, n: int) -> Complex:
    return from_real_matrix(torch.matrix_power(as_real_matrix(self), n))


def matrix_power(self: Complex, n: int) -> Complex:
    return linalg_matrix_power(self, n)


def linalg_vector_norm(self: Complex, ord: Scalar = 2, dim=None, keepdim: bool = False) -> Tensor:
    return torch.linalg.vector_norm(torch.abs(self), ord, dim, keepdim)


@helper
def with_same_norm(x: Complex, ord, dim) -> Tensor:
    """A real tensor, of the singular values if the norm depends on those, or else of moduli."""
    axes = list(range(x.dim())) if dim is None else [dim] if isinstance(dim, int) else dim
    if len(axes) != 2 or ord not in ["nuc", 2, -2]:
        return torch.abs(x)
    values = torch.linalg.svdvals(movedim(x, axes, [-2, -1]))
    return movedim(torch.diag_embed(values), [-2, -1], axes)


def linalg_matrix_norm(self: Complex, ord="fro", dim=(-2, -1), keepdim: bool = False) -> Tensor:
    return torch.linalg.matrix_norm(with_same_norm(self, ord, dim), ord, dim, keepdim)


def linalg_norm(self: Complex, ord=None, dim=None, keepdim: bool = False) -> Tensor:
    return torch.linalg.norm(with_same_norm(self, ord, dim), ord, dim, keepdim)


def norm(self: Complex, p=2, dim=None, keepdim: bool = False) -> Tensor:
    return torch.norm(
        with_same_norm(self, p, dim) if p == "nuc" else torch.abs(self), p, dim, keepdim
    )
