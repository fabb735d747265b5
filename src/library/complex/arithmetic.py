# What an operator means when one of its arguments is complex. Operators that only move or add up
# elements are not here: they are marked @linear_in_first.


@helper
def bilinear_product(product, a, b) -> Complex:
    p, q = parts_of(a)
    r, s = parts_of(b)
    if q is None:
        return Complex(product(p, r), product(p, s))
    if s is None:
        return Complex(product(p, r), product(q, r))
    return Complex(product(p, r) - product(q, s), product(p, s) + product(q, r))


@helper
def zero_signed_as(x: Tensor | Scalar) -> Tensor | float:
    return prim.detach(x) * 0.0 if is_tensor(x) else x * 0.0


def add(
    self: Tensor | Scalar | Complex, other: Tensor | Scalar | Complex, alpha: Scalar = 1
) -> Complex:
    p, q = parts_of(self)
    r, s = parts_of(other)
    first = torch.add(p, r, alpha) if is_tensor(p) or is_tensor(r) else p + r * alpha
    # The factor is complex in PyTorch, and its imaginary zero decides the sign of a zero sum.
    added = (0.0 if s is None else s) * alpha + zero_signed_as(r)
    first = first if s is None else first - zero_signed_as(s)
    return complex_of(first, (0.0 if q is None else q) + added)


def sub(
    self: Tensor | Scalar | Complex, other: Tensor | Scalar | Complex, alpha: Scalar = 1
) -> Complex:
    return add(self, other, -alpha)


def subtract(self, other, alpha: Scalar = 1) -> Complex:
    return sub(self, other, alpha)


def rsub(self, other, alpha: Scalar = 1) -> Complex:
    return sub(other, self, alpha)


def neg(self: Complex) -> Complex:
    return Complex(-self.real, -self.imag)


def positive(self: Complex) -> Complex:
    return self


def mul(self: Tensor | Scalar | Complex, other: Tensor | Scalar | Complex) -> Complex:
    """As in PyTorch, a real factor has an imaginary zero. That decides the sign of a zero in the
    product, and so its side of a branch cut."""
    if isinstance(self, Complex) and isinstance(other, Complex):
        return bilinear_product(torch.mul, self, other)
    z, factor = (self, other) if isinstance(self, Complex) else (other, self)
    return Complex(
        z.real * factor - zero_signed_as(z.imag), z.imag * factor + zero_signed_as(z.real)
    )


@helper
def quotient(dividend: Tensor | Scalar | Complex, divisor: Complex) -> Complex:
    """Smith's method, which PyTorch uses too. It squares nothing, so it overflows late."""
    a, b = parts_of(dividend) if isinstance(dividend, Complex) else (dividend, 0.0)
    c, d = parts_of(divisor)
    if is_tensor(a) or is_tensor(c):
        dtype = prim.result_type(a, b, c)
        a, b, c, d = [torch.as_tensor(part, dtype=dtype) for part in [a, b, c, d]]
    is_flat = prim.abs(c) >= prim.abs(d)
    larger, smaller = prim.select(is_flat, c, d), prim.select(is_flat, d, c)
    is_zero = (c == 0) & (d == 0)
    if not is_tensor(c):
        assert not is_zero, "complex division by zero"
    ratio = prim.select(is_zero, 0.0, prim.div(smaller, larger))
    scale = prim.div(1.0, prim.select(is_zero, prim.abs(larger), larger + smaller * ratio))
    first = prim.select(is_flat, a + b * ratio, a * ratio + b)
    second = prim.select(is_flat, b - a * ratio, b * ratio - a)
    return Complex(prim.select(is_zero, a, first) * scale, prim.select(is_zero, b, second) * scale)


def reciprocal(self: Complex) -> Complex:
    return quotient(1.0, self)


def div(self: Tensor | Scalar | Complex, other: Tensor | Scalar | Complex) -> Complex:
    if is_tensor(other) and not is_tensor(self):
        return mul(torch.reciprocal(other), self)
    if isinstance(other, Complex):
        return quotient(self, other)
    if not is_tensor(self.real):
        return Complex(self.real / other, self.imag / other)
    # The divisor's imaginary zero takes part too, unless the whole divisor is zero.
    p, q = [
        torch.where(torch.as_tensor(other != 0), zero_signed_as(part) * (1 - 2 * (other < 0)), 0.0)
        for part in parts_of(self)
    ]
    divisor = other + 0  # never a negative zero
    return Complex((self.real + q) / divisor, (self.imag - p) / divisor)


def multiply(self, other) -> Complex:
    return mul(self, other)


def divide(self, other) -> Complex:
    return div(self, other)


def true_divide(self, other) -> Complex:
    return div(self, other)


def addcmul(self, tensor1, tensor2, *, value: Scalar | Complex = 1) -> Complex:
    return self + value * tensor1 * tensor2


def addcdiv(self, tensor1, tensor2, *, value: Scalar | Complex = 1) -> Complex:
    return self + value * tensor1 / tensor2


def lerp(self: Complex, end: Complex, weight) -> Complex:
    return self + weight * (end - self)


def square(self: Complex) -> Complex:
    return mul(self, self)


@helper
def modulus_gradient(grad, result, a, b):
    share = torch.where(result == 0, 0.0, grad / torch.where(result == 0, 1.0, result))
    return share * a, share * b


@helper
@derivative(modulus_gradient)
def modulus(a: Tensor, b: Tensor) -> Tensor:
    return hypot(a, b)


def abs(self: Complex) -> Tensor | float:
    if isinstance(self.real, Scalar):
        return math.hypot(self.real, self.imag)
    return modulus(self.real, self.imag)


def sgn(self: Complex) -> Complex:
    length = abs(self)
    return div(self, torch.where(length == 0, 1.0, length))


def angle(self: Complex) -> Tensor | float:
    return atan2(self.imag, self.real)


def conj(self: Complex) -> Complex:
    if isinstance(self.real, Scalar):
        return Complex(self.real, -self.imag)
    return Complex(alias(self.real), prim.negated(self.imag))


def is_conj(self: Complex) -> bool:
    return prim.is_negated(self.imag) != prim.is_negated(self.real)


def resolve_conj(self: Complex) -> Complex:
    return complex_of(self.real, self.imag) if is_conj(self) else self


def conjugate(self: Complex) -> Complex:
    return conj(self)


def conj_physical(self: Complex) -> Complex:
    return complex_of(self.real, -self.imag)


def mH(self: Complex) -> Complex:
    return conj(self.mT)


def eq(self: Tensor | Scalar | Complex, other: Tensor | Scalar | Complex) -> Tensor:
    a, b = as_complex(self), as_complex(other)
    return (a.real == b.real) & (a.imag == b.imag)


def ne(self: Tensor | Scalar | Complex, other: Tensor | Scalar | Complex) -> Tensor:
    a, b = as_complex(self), as_complex(other)
    return (a.real != b.real) | (a.imag != b.imag)


def H(self: Complex) -> Complex:
    return conj(self.t())


def adjoint(self: Complex) -> Complex:
    return mH(self)


def isnan(self: Complex) -> Tensor:
    return self.real.isnan() | self.imag.isnan()


def isfinite(self: Complex) -> Tensor:
    return self.real.isfinite() & self.imag.isfinite()


def equal(self: Complex, other: Complex) -> bool:
    return torch.equal(self.real, other.real) and torch.equal(self.imag, other.imag)


def isinf(self: Complex) -> Tensor:
    return self.real.isinf() | self.imag.isinf()


def isreal(self: Complex) -> Tensor:
    return self.imag == 0


def isclose(
    self: Complex, other: Complex, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    error = abs(sub(self, other))
    is_close = (self == other) | (error.isfinite() & (error <= atol + rtol * abs(other)))
    return is_close | (isnan(self) & isnan(other)) if equal_nan else is_close


def allclose(
    self: Complex, other: Complex, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(torch.all(isclose(self, other, rtol, atol, equal_nan)))
