# What an operator means when one of its arguments is complex. Operators that only move or add up
# elements are not here: the evaluator applies them to each part.


@helper
def parts_of(x):
    """The second part of what is real is None."""
    return (x.real, x.imag) if isinstance(x, Complex) else (x, None)


@helper
def bilinear_product(product, a, b) -> Complex:
    p, q = parts_of(a)
    r, s = parts_of(b)
    if q is None:
        return Complex(product(p, r), product(p, s))
    if s is None:
        return Complex(product(p, r), product(q, r))
    return Complex(product(p, r) - product(q, s), product(p, s) + product(q, r))


def add(self, other, alpha: Scalar = 1) -> Complex:
    p, q = parts_of(self)
    r, s = parts_of(other)
    return complex_of(
        torch.add(p, r, alpha), q if s is None else (0 if q is None else q) + s * alpha
    )


def sub(self, other, alpha: Scalar = 1) -> Complex:
    return add(self, other, -alpha)


def mul(self, other) -> Complex:
    return bilinear_product(torch.mul, self, other)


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


def einsum(equation: str, *operands) -> Complex:
    pair = operands[0] if len(operands) == 1 else operands
    assert len(pair) == 2, "a complex einsum takes two operands"
    return bilinear_product(lambda a, b: torch.einsum(equation, a, b), pair[0], pair[1])


def reciprocal(self: Complex) -> Complex:
    length = abs(self)
    return Complex(self.real / length / length, -self.imag / length / length)


def div(self, other) -> Complex:
    if isinstance(other, Complex):
        return mul(self, reciprocal(other))
    return Complex(self.real / other, self.imag / other)


def square(self: Complex) -> Complex:
    return mul(self, self)


def pow(self: Complex, exponent: Scalar) -> Complex:
    if prim.provably(exponent == 2):
        return square(self)
    return polar(abs(self) ** exponent, angle(self) * exponent)


@helper
def modulus_gradient(grad, result, a, b):
    share = torch.where(result == 0, 0.0, grad / torch.where(result == 0, 1.0, result))
    return share * a, share * b


@helper
@derivative(modulus_gradient)
def modulus(a: Tensor, b: Tensor) -> Tensor:
    return hypot(a, b)


def abs(self: Complex) -> Tensor:
    return modulus(self.real, self.imag)


def angle(self: Complex) -> Tensor:
    return atan2(self.imag, self.real)


def conj(self: Complex) -> Complex:
    return Complex(prim.copy(self.real), -self.imag)


def conj_physical(self: Complex) -> Complex:
    return conj(self)


def mH(self: Complex) -> Complex:
    return Complex(self.real.mT, -self.imag.mT)


def exp(self: Complex) -> Complex:
    return polar(torch.exp(self.real), self.imag)


def log(self: Complex) -> Complex:
    return Complex(torch.log(abs(self)), angle(self))


def sqrt(self: Complex) -> Complex:
    return pow(self, 0.5)


def eq(self, other) -> Tensor:
    a, b = as_complex(self), as_complex(other)
    return (a.real == b.real) & (a.imag == b.imag)


def ne(self, other) -> Tensor:
    return ~eq(self, other)


def where(condition: Tensor, self, other) -> Complex:
    p, q = parts_of(self)
    r, s = parts_of(other)
    second = torch.where(condition, 0.0 if q is None else q, 0.0 if s is None else s)
    return complex_of(torch.where(condition, p, r), second)


def __getitem__(self: Complex, subscript) -> Complex:
    return Complex(self.real[subscript], self.imag[subscript])


def _set_item(self: Complex, subscript, value) -> Complex:
    first, second = parts_of(value)
    self.real[subscript] = first
    self.imag[subscript] = 0 if second is None else second
    return self


def copy_(self: Complex, src) -> Complex:
    return _set_item(self, ..., src)


def to(self: Complex, dtype: int) -> Tensor | Complex:
    if not is_complex_dtype(dtype):
        return self.real.to(dtype)
    return Complex(self.real.to(part_dtype(dtype)), self.imag.to(part_dtype(dtype)))


def dtype(self: Complex) -> int:
    return torch.complex64 if self.real.dtype == torch.float32 else torch.complex128


def shape(self: Complex) -> List[int]:
    return self.real.shape


def size(self: Complex, dim: int | None = None):
    return self.real.size(dim)


def sym_size(self: Complex, dim: int | None = None):
    return self.real.size(dim)


def dim(self: Complex) -> int:
    return self.real.dim()


def ndim(self: Complex) -> int:
    return self.real.dim()


def numel(self: Complex) -> int:
    return self.real.numel()


def len(self: Complex) -> int:
    return self.real.size(0)


def device(self: Complex) -> str:
    return "cpu"
