# Elementary functions of complex tensors, on their principal branches.


@helper
def side_of(x: Tensor) -> Tensor:
    return 1 - 2 * signbit(x).to(x.dtype)


@helper
def swapped_parts(z: Complex) -> Complex:
    return Complex(z.imag, z.real)


def exp(self: Complex) -> Complex:
    length = torch.exp(self.real)
    return Complex(length * torch.cos(self.imag), length * torch.sin(self.imag))


def exp2(self: Complex) -> Complex:
    return exp(self * math.log(2))


def expm1(self: Complex) -> Complex:
    first = self.real.expm1() * self.imag.cos() - 2 * (self.imag / 2).sin().square()
    return Complex(first, exp(self).imag)


def sigmoid(self: Complex) -> Complex:
    return reciprocal(1 + exp(-self))


def silu(self: Complex) -> Complex:
    return self * sigmoid(self)


def log(self: Complex) -> Complex:
    return Complex(torch.log(torch.abs(self)), angle(self))


def log1p(self: Complex) -> Complex:
    is_small = torch.abs(self) < 0.5
    x, y = parts_of(torch.where(is_small, self, 0))
    whole = log(Complex(1 + self.real, self.imag))
    return Complex(torch.where(is_small, (x * (2 + x) + y * y).log1p() / 2, whole.real), whole.imag)


def log2(self: Complex) -> Complex:
    return log(self) / math.log(2)


def log10(self: Complex) -> Complex:
    return log(self) / LOG_10


def pow(self, exponent) -> Complex:
    if isinstance(exponent, int) and prim.is_constant(exponent) and exponent != 0:
        half = pow(self, abs(exponent) // 2) if abs(exponent) > 1 else 1
        whole = half * half * self if exponent % 2 == 1 else half * half
        return whole if exponent > 0 else reciprocal(whole)
    if isinstance(exponent, Complex):
        return exp(exponent * log(as_complex(self)))
    length, turn = torch.abs(self) ** exponent, angle(self) * exponent
    return Complex(length * torch.cos(turn), length * torch.sin(turn))


def float_power(self, exponent) -> Complex:
    return pow(*[x.to(torch.complex128) if is_tensor(x) else x for x in [self, exponent]])


def sqrt(self: Complex) -> Complex:
    """The larger part has no cancellation, and gives the smaller one."""
    is_right = self.real >= 0
    larger = torch.sqrt((torch.abs(self) + torch.where(is_right, self.real, -self.real)) / 2)
    smaller = self.imag / (2 * torch.where(larger == 0, 1.0, larger))
    side = side_of(self.imag)
    return Complex(
        torch.where(is_right, larger, side * smaller), torch.where(is_right, smaller, side * larger)
    )


def rsqrt(self: Complex) -> Complex:
    return reciprocal(sqrt(self))


def sin(self: Complex) -> Complex:
    return Complex(self.real.sin() * self.imag.cosh(), self.real.cos() * self.imag.sinh())


def cos(self: Complex) -> Complex:
    return Complex(self.real.cos() * self.imag.cosh(), -self.real.sin() * self.imag.sinh())


def sinh(self: Complex) -> Complex:
    return Complex(self.real.sinh() * self.imag.cos(), self.real.cosh() * self.imag.sin())


def cosh(self: Complex) -> Complex:
    return Complex(self.real.cosh() * self.imag.cos(), self.real.sinh() * self.imag.sin())


def tanh(self: Complex) -> Complex:
    a, b = self.real.tanh(), self.imag.tan()
    return Complex(a, b) / Complex(ones_like(a), a * b)


def tan(self: Complex) -> Complex:
    turned = tanh(Complex(-self.imag, self.real))
    return Complex(turned.imag, -turned.real)


def sinc(self: Complex) -> Complex:
    turn = torch.where(self == 0, 1, self) * math.pi
    return torch.where(self == 0, 1, sin(turn) / turn)


# The inverse functions are Kahan's, from "Branch cuts for complex elementary functions".


def asin(self: Complex) -> Complex:
    x, y = parts_of(self)
    a, b = sqrt(Complex(1 - x, -y)), sqrt(Complex(1 + x, y))
    return Complex(
        atan2(x, a.real * b.real - a.imag * b.imag), torch.asinh(a.real * b.imag - a.imag * b.real)
    )


def acos(self: Complex) -> Complex:
    x, y = parts_of(self)
    a, b = sqrt(Complex(1 - x, -y)), sqrt(Complex(1 + x, y))
    return Complex(2 * atan2(a.real, b.real), torch.asinh(a.imag * b.real - a.real * b.imag))


def acosh(self: Complex) -> Complex:
    x, y = parts_of(self)
    a, b = sqrt(Complex(x - 1, y)), sqrt(Complex(x + 1, y))
    return Complex(torch.asinh(a.real * b.real + a.imag * b.imag), 2 * atan2(a.imag, b.real))


def atanh(self: Complex) -> Complex:
    side = side_of(self.real)
    x, y = side * self.real, self.imag
    first = (4 * x / ((1 - x).square() + y * y)).log1p() / 4
    return Complex(side * first, atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2)


def asinh(self: Complex) -> Complex:
    return swapped_parts(asin(swapped_parts(self)))


def atan(self: Complex) -> Complex:
    return swapped_parts(atanh(swapped_parts(self)))
