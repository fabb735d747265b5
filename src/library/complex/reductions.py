# Products, differences, spreads and counts along the axes of complex tensors.


def prod(self: Complex, dim: int | None = None, keepdim: bool = False) -> Complex:
    axes = reduced_axes(self.real, dim)
    return polar(abs(self).prod(axes, keepdim), angle(self).sum(axes, keepdim))


def cumprod(self: Complex, dim: int) -> Complex:
    return polar(abs(self).cumprod(dim), angle(self).cumsum(dim))


def logsumexp(self: Complex, dim, keepdim: bool = False) -> Complex:
    axes = reduced_axes(self.real, dim)
    peak = self.real.detach().amax(axes, True)
    peak = where(peak.isinf(), 0, peak)
    total = log(exp(self - peak).sum(axes, keepdim))
    return total + peak.reshape(total.shape)


def diff(self: Complex, n: int = 1, dim: int = -1, prepend=None, append=None) -> Complex:
    pieces = [self] if n == 0 else [prepend, self, append]
    whole = cat([piece for piece in pieces if piece is not None], dim)
    return Complex(torch.diff(whole.real, n, dim), torch.diff(whole.imag, n, dim))


def trapezoid(y: Complex, x: Tensor, *, dim: int = -1) -> Complex:
    return linear_in_all(lambda part: torch.trapezoid(part, x, dim=dim), y)


def trapezoid(y: Complex, *, dx: Scalar = 1, dim: int = -1) -> Complex:
    return linear_in_all(lambda part: torch.trapezoid(part, dx=dx, dim=dim), y)


def var_mean(self: Complex, dim=None, unbiased=None, keepdim: bool = False, *, correction=None):
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    lost = correction if unbiased is None else int(unbiased)
    (p, a), (q, b) = [
        torch.var_mean(part, dim, correction=lost, keepdim=keepdim) for part in parts_of(self)
    ]
    return p + q, Complex(a, b)


def std_mean(self: Complex, dim=None, unbiased=None, keepdim: bool = False, *, correction=None):
    variance, centre = var_mean(self, dim, unbiased, keepdim, correction=correction)
    return root_flat_at_zero(variance), centre


def var(self: Complex, dim=None, unbiased=None, keepdim: bool = False, *, correction=None):
    return var_mean(self, dim, unbiased, keepdim, correction=correction)[0]


def std(self: Complex, dim=None, unbiased=None, keepdim: bool = False, *, correction=None):
    return std_mean(self, dim, unbiased, keepdim, correction=correction)[0]


def dist(self, other, p: Scalar = 2) -> Tensor:
    return torch.linalg.vector_norm(self - other, p)


def l1_loss(self, target, reduction: int = 1) -> Tensor:
    return reduced_loss(torch.abs(self - target), reduction)


def any(self: Complex, dim: int | List[int] | None = None, keepdim: bool = False) -> Tensor:
    return torch.any(self != 0, dim, keepdim)


def all(self: Complex, dim: int | List[int] | None = None, keepdim: bool = False) -> Tensor:
    return torch.all(self != 0, dim, keepdim)


def count_nonzero(self: Complex, dim: int | List[int] | None = None) -> Tensor:
    return torch.count_nonzero(self != 0, dim)


def nonzero(self: Complex, *, as_tuple: bool = False):
    return torch.nonzero(self != 0, as_tuple=as_tuple)
