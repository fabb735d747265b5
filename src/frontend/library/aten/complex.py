# A complex tensor is a pair of real ones, and a complex number a pair of floats. The operators here
# make and take apart such pairs; the arithmetic on them is in the namespace `complex`.


class Complex(NamedTuple):
    real: Tensor
    imag: Tensor


@helper
def as_complex(x) -> Complex:
    if isinstance(x, Complex):
        return x
    if isinstance(x, Tensor):
        return Complex(working_real(x), zeros_like(working_real(x)))
    return Complex(float(x), 0.0)


@helper
def paired(first, second):
    """The results of a linear operator on each part, as its result on the whole."""
    if isinstance(first, (list, tuple)):
        return [Complex(a, b) for a, b in zip(first, second)]
    return Complex(first, second)


@helper
def is_complex_dtype(dtype: torch.dtype) -> bool:
    return dtype == torch.complex64 or dtype == torch.complex128


@helper
def part_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype == torch.complex64 else torch.float64


@helper
def complex_of(first: Tensor | Scalar, second: Tensor | Scalar) -> Complex:
    """Each part gets storage of its own, so that either can be written."""
    if isinstance(first, Scalar) and isinstance(second, Scalar):
        return Complex(float(first), float(second))
    a, b = promoted_reals(first, second)
    return Complex(prim.copy(a), prim.copy(b))


def complex(real: Tensor, imag: Tensor) -> Complex:
    require_float(real, "complex")
    require_same_dtype(real, imag, "complex")
    return complex_of(real, imag)


def complex(real: Scalar, imag: Scalar) -> Complex:
    return complex_of(real, imag)


@helper
def holds_complex(data) -> bool:
    if isinstance(data, (list, tuple)) and not isinstance(data, Complex):
        return any([holds_complex(entry) for entry in data])
    return isinstance(data, Complex)


@helper
def part_of_data(data, part: int):
    if isinstance(data, (list, tuple)) and not isinstance(data, Complex):
        return [part_of_data(entry, part) for entry in data]
    return tuple(as_complex(data))[part]


@helper
def complex_from_data(data, dtype: torch.dtype | None) -> Complex:
    parts = [part_of_data(data, part) for part in [0, 1]]
    kind = dtype_of_data(parts[0]) if dtype is None else part_dtype(dtype)
    return Complex(tensor_from_data(parts[0], kind), tensor_from_data(parts[1], kind))


def polar(abs: Tensor, angle: Tensor) -> Complex:
    return torch.complex(abs * cos(angle), abs * sin(angle))


def view_as_complex(self: Tensor) -> Complex:
    require_float(self, "view_as_complex")
    assert self.size(-1) == 2, f"the last dimension of {prim.describe(self)} must have size 2"
    return Complex(self[..., 0], self[..., 1])


def view_as_real(self: Complex) -> Tensor:
    return stack([self.real, self.imag], -1)


def cfloat(self: Tensor, *, memory_format: torch.memory_format | None = None) -> Complex:
    return as_complex(self.float())


def cdouble(self: Tensor, *, memory_format: torch.memory_format | None = None) -> Complex:
    return as_complex(self.double())


def is_complex(self: Tensor | Complex | torch.dtype) -> bool:
    return is_complex_dtype(self if isinstance(self, torch.dtype) else self.dtype)


def real(self: Tensor | Complex) -> Tensor:
    return self.real if isinstance(self, Complex) else self


def imag(self: Complex) -> Tensor:
    return self.imag


def angle(self: Tensor) -> Tensor:
    x = working_real(self)
    return real_result(flat_in(x, where(isnan(x), math.nan, (x < 0).to(x.dtype) * math.pi)), self)


def conj(self: Tensor) -> Tensor:
    return self


def conj_physical(self: Tensor) -> Tensor:
    return self


def resolve_conj(self: Tensor) -> Tensor:
    return self


def resolve_neg(self: Tensor) -> Tensor:
    return self
