# A complex tensor is a pair of real ones, and a complex number a pair of floats. The operators here
# make and take apart such pairs; the arithmetic on them is in the namespace `complex`.


def complex(real: Tensor, imag: Tensor) -> Complex:
    require_float(real, "complex")
    require_same_dtype(real, imag, "complex")
    return complex_of(real, imag)


def complex(real: Scalar, imag: Scalar) -> Complex:
    return complex_of(real, imag)


@helper
def holds_complex(data) -> bool:
    if isinstance(data, (list, tuple)):
        for entry in data:
            if holds_complex(entry):
                return True
    return isinstance(data, Complex)


def polar(abs: Tensor, angle: Tensor) -> Complex:
    return torch.complex(abs * cos(angle), abs * sin(angle))


def view_as_complex(self: Tensor) -> Complex:
    require_float(self, "view_as_complex")
    assert self.size(-1) == 2, f"the last dimension of {prim.describe(self)} must have size 2"
    return complex_view(prim.conform(alias(self), self.shape[:-1] + [2]))


@strides("as made")
def view_as_real(self: Complex) -> Tensor:
    """Where it can, it moves the parts into the result, so that a write to either shows in both."""
    known = prim.pairs(self.real, self.imag)
    if known is not None:
        return alias(known)
    stacked = prim.shared(stack([self.real, self.imag], -1), self.real, self.imag)
    pairs = in_real_elements(stacked, self.real, 0)
    if not prim.knows_strides(self.real):
        prim.without_strides(pairs)
    has_history = prim.requires_grad(self.real) or prim.requires_grad(self.imag)
    if prim.can_relocate(self.real) and prim.can_relocate(self.imag):
        if is_grad_enabled() or not has_history:
            prim.relocate(self.real, in_complex_elements(pairs, 0))
            prim.relocate(self.imag, in_complex_elements(pairs, 1))
    return pairs


def cfloat(self: Tensor, *, memory_format: torch.memory_format | None = None) -> Complex:
    return converted(self, torch.complex64, False)


def cdouble(self: Tensor, *, memory_format: torch.memory_format | None = None) -> Complex:
    return converted(self, torch.complex128, False)


def is_complex(self: Tensor | Complex | torch.dtype) -> bool:
    return is_complex_dtype(self if isinstance(self, torch.dtype) else self.dtype)


@property
def real(self: Tensor | Scalar) -> Tensor | Scalar:
    return self + 0 if isinstance(self, bool) else self


@property
def imag(self: Scalar) -> Scalar:
    return 0.0 if isinstance(self, float) else 0


def angle(self: Tensor) -> Tensor:
    x = working_real(self)
    return real_result(flat_in(x, where(isnan(x), math.nan, (x < 0).to(x.dtype) * math.pi)), self)


def conj(self: Tensor) -> Tensor:
    return self


def is_conj(self: Tensor) -> bool:
    return False


def is_neg(self: Tensor) -> bool:
    return prim.is_negated(self)


def conj_physical(self: Tensor) -> Tensor:
    return self


def resolve_conj(self: Tensor) -> Tensor:
    return self


@linear_in_first
def resolve_neg(self: Tensor) -> Tensor:
    return prim.copy(self) if prim.is_negated(self) else self
