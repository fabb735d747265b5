# Facts about a tensor, and conversions between dtypes and to numbers. The only device is "cpu".


def float(self: Tensor, *, memory_format: torch.memory_format | None = None) -> Tensor:
    return converted(self, torch.float32, False, memory_format)


def double(self: Tensor, *, memory_format: torch.memory_format | None = None) -> Tensor:
    return converted(self, torch.float64, False, memory_format)


def half(self: Tensor, *, memory_format: torch.memory_format | None = None) -> Tensor:
    return converted(self, torch.float16, False, memory_format)


def bfloat16(self: Tensor, *, memory_format: torch.memory_format | None = None) -> Tensor:
    return converted(self, torch.bfloat16, False, memory_format)


def long(self: Tensor, *, memory_format: torch.memory_format | None = None) -> Tensor:
    return converted(self, torch.int64, False, memory_format)


def int(self: Tensor, *, memory_format: torch.memory_format | None = None) -> Tensor:
    return converted(self, torch.int32, False, memory_format)


def short(self: Tensor, *, memory_format: torch.memory_format | None = None) -> Tensor:
    return converted(self, torch.int16, False, memory_format)


def char(self: Tensor, *, memory_format: torch.memory_format | None = None) -> Tensor:
    return converted(self, torch.int8, False, memory_format)


def byte(self: Tensor, *, memory_format: torch.memory_format | None = None) -> Tensor:
    return converted(self, torch.uint8, False, memory_format)


def bool(self: Tensor, *, memory_format: torch.memory_format | None = None) -> Tensor:
    return converted(self, torch.bool, False, memory_format)


@strides("preserved")
def to(
    self: Tensor,
    dtype: torch.dtype | None = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: torch.memory_format | None = None,
) -> Tensor:
    return converted(self, dtype, copy, memory_format)


@strides("preserved")
def to(
    self: Tensor,
    other: Tensor,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: torch.memory_format | None = None,
) -> Tensor:
    return converted(self, other.dtype, copy, memory_format)


@strides("preserved")
def to(
    self: Tensor,
    device: torch.device | None,
    dtype: torch.dtype | None = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: torch.memory_format | None = None,
) -> Tensor:
    require_cpu(device)
    return converted(self, dtype, copy, memory_format)


@strides("preserved")
def to(
    self: Tensor,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: torch.memory_format | None = None,
) -> Tensor:
    require_cpu(device)
    return converted(self, dtype, copy, memory_format)


@strides("preserved")
def _to_copy(
    self: Tensor,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    non_blocking: bool = False,
    memory_format: torch.memory_format | None = None,
) -> Tensor:
    require_cpu(device)
    return converted(self, dtype, True)


def _to_copy(
    self: Scalar,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    """make_fx records a number where PyTorch has wrapped one in a tensor."""
    return converted(torch.ops.prim.NumToTensor(self), dtype, False)


def type(self: Tensor, dtype: torch.dtype, non_blocking: bool = False) -> Tensor:
    return converted(self, dtype, False)


@strides("preserved")
def type_as(self: Tensor, other: Tensor) -> Tensor:
    return converted(self, other.dtype, False)


@linear_in_first
def cpu(self: Tensor) -> Tensor:
    return self


@linear_in_first
def clone(self: Tensor, *, memory_format: torch.memory_format | None = None) -> Tensor:
    if memory_format is None or memory_format == torch.preserve_format:
        return prim.copy(self)
    if memory_format == torch.contiguous_format:
        return alias(prim.copy(self))
    return movedim(prim.copy(movedim(self, 1, -1)), -1, 1)


@strides("as made")
@linear_in_first
def contiguous(
    self: Tensor, *, memory_format: torch.memory_format = torch.contiguous_format
) -> Tensor:
    if memory_format == torch.contiguous_format or memory_format == torch.preserve_format:
        return self if prim.is_surely_contiguous(self) else prim.instead_of_view(self)
    moved = movedim(self, 1, -1)
    return self if prim.is_surely_contiguous(moved) else movedim(prim.instead_of_view(moved), -1, 1)


@strides("preserved")
def copy(self: Tensor, src: Tensor | Scalar, non_blocking: bool = False) -> Tensor:
    return prim.copy(prim.expand(tensor_of(src, self.dtype), self.shape))


def copy_(self: Tensor, src: Tensor | Scalar, non_blocking: bool = False) -> Tensor:
    prim.require_apart("copy", self, src)
    return prim.assign(self, src)


def lift_fresh(self: Tensor) -> Tensor:
    return self


def lift_fresh_copy(self: Tensor) -> Tensor:
    return prim.copy(self)


@property
def shape(self: Tensor) -> List[int]:
    return prim.shape(self)


def size(self: Tensor, dim: int | None = None):
    sizes = prim.shape(self)
    if dim is None:
        return sizes
    assert len(sizes) > 0, "a tensor of rank 0 has no dimensions"
    return sizes[wrap_dim(dim, len(sizes))]


def stride(self: Tensor, dim: int | None = None):
    strides = prim.strides(self)
    return strides if dim is None else strides[wrap_dim(dim, len(strides))]


def dim(self: Tensor) -> int:
    return len(prim.shape(self))


@property
def ndim(self: Tensor) -> int:
    return len(prim.shape(self))


def ndimension(self: Tensor) -> int:
    return len(prim.shape(self))


def numel(self: Tensor) -> int:
    return count_of(prim.shape(self))


def numel(self: List[int]) -> int:
    return count_of(self)


def nelement(self: Tensor) -> int:
    return numel(self)


def len(self: Tensor) -> int:
    return size(self, 0)


def sym_size(self: Tensor, dim: int | None = None):
    return size(self, dim)


def sym_stride(self: Tensor, dim: int | None = None):
    return stride(self, dim)


def storage_offset(self: Tensor) -> int:
    return prim.storage_offset(self)


def sym_storage_offset(self: Tensor) -> int:
    return prim.storage_offset(self)


def sym_numel(self: Tensor) -> int:
    return numel(self)


def is_contiguous(
    self: Tensor, memory_format: torch.memory_format = torch.contiguous_format
) -> bool:
    if memory_format == torch.contiguous_format:
        return prim.is_contiguous(self)
    rank = 4 if memory_format == torch.channels_last else 5
    return self.dim() == rank and prim.is_contiguous(movedim(self, 1, -1))


def sym_is_contiguous(
    self: Tensor, memory_format: torch.memory_format = torch.contiguous_format
) -> bool:
    return is_contiguous(self, memory_format)


def is_same_size(self: Tensor, other: Tensor) -> bool:
    return self.shape == other.shape


def _infer_size(a: List[int], b: List[int]) -> List[int]:
    return prim.broadcast_shapes(a, b)


@property
def dtype(self: Tensor) -> torch.dtype:
    return prim.dtype(self)


@property
def device(self: Tensor) -> torch.device:
    return prim.named_device("cpu")


def device(type: torch.device | int, index: int | None = None) -> torch.device:
    name = f"cuda:{prim.known(type)}" if isinstance(type, int) else str(type)
    return prim.named_device(name if index is None else f"{name}:{prim.known(index)}")


def type(self: torch.device) -> str:
    return str(self).split(":")[0]


def index(self: torch.device) -> int | None:
    parts = str(self).split(":")
    return int(parts[1]) if len(parts) > 1 else None


def get_default_device() -> torch.device:
    return prim.named_device("cpu")


@property
def layout(self: Tensor) -> torch.layout:
    return torch.strided


@property
def is_cuda(self: Tensor) -> bool:
    return False


@property
def is_sparse(self: Tensor) -> bool:
    return False


@property
def is_cpu(self: Tensor) -> bool:
    return True


def get_device(self: Tensor) -> int:
    return -1


def is_tensor(obj) -> bool:
    return isinstance(obj.real if isinstance(obj, Complex) else obj, Tensor)


def is_floating_point(self: Tensor | torch.dtype) -> bool:
    dtype = self.dtype if isinstance(self, Tensor) else self
    return not is_complex_dtype(dtype) and prim.is_float(dtype)


def is_signed(self: Tensor | torch.dtype) -> bool:
    dtype = self.dtype if isinstance(self, Tensor) else self
    return is_complex_dtype(dtype) or prim.is_signed(dtype)


def element_size(self: Tensor) -> int:
    return prim.element_size(self.dtype)


def result_type(tensor: Tensor | Scalar, other: Tensor | Scalar) -> torch.dtype:
    return prim.result_type(tensor, other)


def promote_types(type1: torch.dtype, type2: torch.dtype) -> torch.dtype:
    return prim.promote_types(type1, type2)


def can_cast(from_: torch.dtype, to: torch.dtype) -> bool:
    return prim.is_float(to) or not (prim.is_float(from_) or (to == torch.bool and from_ != to))


def get_default_dtype() -> torch.dtype:
    return prim.default_dtype()


def item(self: Tensor) -> Scalar:
    assert numel(self) == 1, f"{prim.describe(self)} is not a single number"
    return prim.item(self)


def _local_scalar_dense(self: Tensor) -> Scalar:
    return item(self)


def ScalarImplicit(self: Tensor) -> Scalar:
    return item(self)


def Bool(self: Tensor) -> bool:
    return item(prim.cast(self, torch.bool))


def Int(self: Tensor) -> int:
    if prim.is_float(self.dtype):
        return int(item(self))
    return item(prim.cast(self, torch.int64))


def IntImplicit(self: Tensor) -> int:
    return Int(self)


def Float(self: Tensor) -> float:
    return item(prim.cast(self, torch.float64))


def FloatImplicit(self: Tensor) -> float:
    return Float(self)


def tolist(self: Tensor) -> list | Scalar:
    if self.dim() == 0:
        return prim.item(self)
    rows = prim.listed(self)
    if rows is not None:
        return rows
    return prim.items(self) if self.dim() == 1 else [tolist(row) for row in unbind(self)]


class FloatLimits(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    tiny: float
    smallest_normal: float
    resolution: float


class IntegerLimits(NamedTuple):
    bits: int
    max: int
    min: int


@helper
def float_limits(bits: int, fraction_bits: int) -> FloatLimits:
    eps = 2.0**-fraction_bits
    bias = 2 ** (bits - fraction_bits - 2) - 1
    largest = (2 - eps) * 2.0**bias
    tiny = 2.0 ** (1 - bias)
    return FloatLimits(bits, eps, largest, -largest, tiny, tiny, 10.0 ** -(fraction_bits * 3 // 10))


def finfo(type: torch.dtype = torch.float32) -> FloatLimits:
    if type == torch.float32:
        return float_limits(32, 23)
    if type == torch.float64:
        return float_limits(64, 52)
    assert is_half_dtype(type), f"finfo does not describe {prim.dtype_name(type)}"
    return float_limits(16, 10 if type == torch.float16 else 7)


def iinfo(type: torch.dtype) -> IntegerLimits:
    assert not prim.is_float(type) and type != torch.bool and type != torch.uint64, (
        f"iinfo does not describe {prim.dtype_name(type)}"
    )
    bits = 8 * prim.element_size(type)
    if not prim.is_signed(type):
        return IntegerLimits(bits, (1 << bits) - 1, 0)
    quarter = 1 << (bits - 2)
    return IntegerLimits(bits, quarter - 1 + quarter, -quarter - quarter)


def is_nonzero(self: Tensor) -> bool:
    return Bool(self)


@property
def itemsize(self: Tensor | torch.dtype) -> int:
    dtype = self.dtype if isinstance(self, Tensor) else self
    if is_complex_dtype(dtype):
        return 2 * prim.element_size(part_dtype(dtype))
    return prim.element_size(dtype)


@property
def nbytes(self: Tensor) -> int:
    return numel(self) * element_size(self)
