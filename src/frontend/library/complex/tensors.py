# Creating, selecting, converting and measuring complex tensors.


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


def to(self, other: Complex) -> Complex:
    return to(as_complex(self), other.dtype)


def to(self: Complex, dtype: torch.dtype) -> Tensor | Complex:
    if not is_complex_dtype(dtype):
        return self.real.to(dtype)
    return Complex(self.real.to(part_dtype(dtype)), self.imag.to(part_dtype(dtype)))


def dtype(self: Complex) -> torch.dtype:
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


def device(self: Complex) -> torch.device:
    return self.real.device


def item(self: Complex) -> Complex:
    return Complex(self.real.item(), self.imag.item())


def cfloat(self: Complex) -> Complex:
    return to(self, torch.complex64)


def cdouble(self: Complex) -> Complex:
    return to(self, torch.complex128)


def type(self: Complex, dtype: torch.dtype) -> Tensor | Complex:
    return to(self, dtype)


def full(
    size: List[int],
    fill_value,
    *,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
):
    value = complex_from_data(fill_value, dtype)
    return Complex(*[uniform_tensor(size, part, part.dtype) for part in tuple(value)])


def masked_fill(self: Complex, mask: Tensor, value) -> Complex:
    return Complex(*[x.masked_fill(mask, v) for x, v in zip(tuple(self), tuple(as_complex(value)))])


def index_add(self: Complex, dim: int, index: Tensor, source: Complex) -> Complex:
    return Complex(*[x.index_add(dim, index, v) for x, v in zip(tuple(self), tuple(source))])


def pad(input: Complex, pad: List[int], mode: str = "constant", value: float | None = None):
    return Complex(F.pad(input.real, pad, mode, value), F.pad(input.imag, pad, mode))
