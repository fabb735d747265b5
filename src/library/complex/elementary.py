# Elementary functions of complex tensors, on their principal branches.


def exp(self: Complex) -> Complex:
    length = torch.exp(self.real)
    return Complex(length * torch.cos(self.imag), length * torch.sin(self.imag))


def log(self: Complex) -> Complex:
    return Complex(torch.log(torch.abs(self)), angle(self))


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


def sqrt(self: Complex) -> Complex:
    """The larger part has no cancellation, and gives the smaller one."""
    larger = torch.sqrt((torch.abs(self) + torch.abs(self.real)) / 2)
    smaller = self.imag / (2 * torch.where(larger == 0, 1.0, larger))
    side = 1 - 2 * signbit(self.imag).to(larger.dtype)
    is_right = self.real >= 0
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
