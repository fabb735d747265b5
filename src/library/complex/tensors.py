# Creating, selecting, converting and measuring complex tensors.


def where(condition: Tensor, self, other) -> Complex:
    p, q = parts_of(self)
    r, s = parts_of(other)
    second = torch.where(condition, 0.0 if q is None else q, 0.0 if s is None else s)
    return complex_of(torch.where(condition, p, r), second)


def __getitem__(self: Complex, subscript) -> Complex:
    return Complex(self.real[subscript], self.imag[subscript])


def _set_item(self: Complex, subscript, value) -> Complex:
    first, second = [prim.copy(x) if isinstance(x, Tensor) else x for x in parts_of(value)]
    self.real[subscript] = first
    self.imag[subscript] = 0 if second is None else second
    return self


def copy_(self: Complex, src) -> Complex:
    return _set_item(self, ..., src)


def fill(self: Complex, value: Tensor | Scalar | Complex) -> Complex:
    return linear_in_all(torch.fill, self, value)


def real(self: Complex) -> Tensor | float:
    return self.real if isinstance(self.real, Scalar) else in_real_elements(self.real, self.real, 0)


def imag(self: Complex) -> Tensor | float:
    return self.imag if isinstance(self.real, Scalar) else in_real_elements(self.imag, self.real, 1)


def _set_real(self: Complex, value: Tensor | Scalar):
    real(self)[...] = value


def _set_imag(self: Complex, value: Tensor | Scalar):
    imag(self)[...] = value


def view(self: Complex, *, dtype: torch.dtype) -> Tensor | Complex:
    if dtype == self.dtype:
        return self.detach()
    pairs = view_as_real(self)
    return pairs.view(pairs.shape[:-2] + [2 * pairs.size(-2)]).view(dtype)


def view(self: Complex, dtype) -> Tensor | Complex:
    if isinstance(dtype, torch.dtype):
        return view(self, dtype=dtype)
    return Complex(self.real.view(dtype), self.imag.view(dtype))


@helper
def converted_complex(z: Complex, dtype: torch.dtype | None, copy: bool) -> Tensor | Complex:
    if dtype is None or dtype == z.dtype:
        return z.clone() if copy else z
    if dtype == torch.bool:
        return z != 0
    if not is_complex_dtype(dtype):
        return prim.cast(z.real, dtype)
    return Complex(prim.cast(z.real, part_dtype(dtype)), prim.cast(z.imag, part_dtype(dtype)))


def to(self: Tensor | Complex, other: Tensor | Complex) -> Tensor | Complex:
    return self.to(other.dtype)


def to(
    self: Complex, dtype: torch.dtype | None = None, non_blocking: bool = False, copy: bool = False
):
    return converted_complex(self, dtype, copy)


def to(
    self: Complex,
    device: torch.device | None,
    dtype: torch.dtype | None = None,
    non_blocking: bool = False,
    copy: bool = False,
):
    require_cpu(device)
    return converted_complex(self, dtype, copy)


def type_as(self: Tensor | Complex, other: Tensor | Complex) -> Tensor | Complex:
    return self.to(other.dtype)


def float(self: Complex) -> Tensor:
    return converted_complex(self, torch.float32, False)


def double(self: Complex) -> Tensor:
    return converted_complex(self, torch.float64, False)


def dtype(self: Complex) -> torch.dtype:
    assert not is_half_dtype(self.real.dtype), "there is no complex dtype of halves"
    return torch.complex64 if self.real.dtype == torch.float32 else torch.complex128


def is_floating_point(self: Complex) -> bool:
    return False


def element_size(self: Complex) -> int:
    return 2 * self.real.element_size()


def stride(self: Complex, dim: int | None = None):
    return self.real.stride(dim)


def is_contiguous(
    self: Complex, memory_format: torch.memory_format = torch.contiguous_format
) -> bool:
    return self.real.is_contiguous(memory_format)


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


def tolist(self: Complex) -> list | Complex:
    return self.item() if self.dim() == 0 else [tolist(row) for row in self.unbind()]


def cfloat(self: Complex) -> Complex:
    return to(self, torch.complex64)


def cdouble(self: Complex) -> Complex:
    return to(self, torch.complex128)


def type(self: Complex, dtype: torch.dtype) -> Tensor | Complex:
    return to(self, dtype)


def full(
    size: List[int],
    fill_value: Complex,
    *,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
):
    value = complex_from_data(fill_value, dtype)
    return Complex(*[uniform_tensor(size, part, part.dtype) for part in parts_of(value)])


def full_like(self: Complex, fill_value, *, dtype: torch.dtype | None = None):
    return torch.full(self.shape, fill_value, dtype=self.dtype if dtype is None else dtype)


def new_full(self: Complex, size: List[int], fill_value, *, dtype: torch.dtype | None = None):
    return torch.full(size, fill_value, dtype=self.dtype if dtype is None else dtype)


def pad(input: Complex, pad: List[int], mode: str = "constant", value: float | None = None):
    return Complex(F.pad(input.real, pad, mode, value), F.pad(input.imag, pad, mode))


def as_tensor(data: Complex, dtype: torch.dtype | None = None, device: torch.device | None = None):
    return to(data, device, dtype) if is_tensor(data) else tensor(data, dtype=dtype, device=device)


def asarray(
    obj: Complex,
    *,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    copy: bool | None = None,
):
    return as_tensor(obj, dtype, device).to(copy=bool(copy))


def __contains__(self: Complex, element: Tensor | Scalar | Complex) -> bool:
    return bool(torch.any(self == element))


def constant_pad_nd(self: Complex, pad: List[int], value: Scalar = 0) -> Complex:
    return Complex(F.pad(self.real, pad, value=value), F.pad(self.imag, pad))


def copy(self: Complex, src, non_blocking: bool = False) -> Complex:
    return clone(self).copy_(src)


@helper
def with_part(whole: Complex, part_of, src) -> Complex:
    result = clone(whole)
    part_of(result).copy_(src)
    return result


def slice_scatter(self: Complex, src, dim: int = 0, start=None, end=None, step: int = 1) -> Complex:
    return with_part(self, lambda z: torch.slice(z, dim, start, end, step), src)


def select_scatter(self: Complex, src, dim: int, index: int) -> Complex:
    return with_part(self, lambda z: select(z, dim, index), src)


def diagonal_scatter(self: Complex, src, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Complex:
    return with_part(self, lambda z: diagonal(z, offset, dim1, dim2), src)


def new_empty_strided(
    self: Complex,
    size: List[int],
    stride: List[int],
    *,
    dtype=None,
    layout=None,
    device=None,
    pin_memory=None,
):
    if dtype is not None and not is_complex_dtype(dtype):
        return self.real.new_empty_strided(size, stride, dtype=dtype)
    own = self.real.dtype if dtype is None else part_dtype(dtype)
    return Complex(empty_strided(size, stride, dtype=own), empty_strided(size, stride, dtype=own))
