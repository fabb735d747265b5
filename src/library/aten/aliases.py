# Second names for operators that are defined elsewhere: those of torch.special, and the copying
# forms of views, which exported models use.


def special_erf(self: Tensor) -> Tensor:
    return erf(self)


def special_erfc(self: Tensor) -> Tensor:
    return erfc(self)


def special_erfinv(self: Tensor) -> Tensor:
    return erfinv(self)


def special_exp2(self: Tensor) -> Tensor:
    return exp2(self)


def special_expm1(self: Tensor) -> Tensor:
    return expm1(self)


def special_log1p(self: Tensor) -> Tensor:
    return log1p(self)


def special_sinc(self: Tensor) -> Tensor:
    return sinc(self)


def special_digamma(self: Tensor) -> Tensor:
    return digamma(self)


def special_i0(self: Tensor) -> Tensor:
    return i0(self)


def special_expit(self: Tensor) -> Tensor:
    return sigmoid(self)


def special_gammaln(self: Tensor) -> Tensor:
    return lgamma(self)


def special_psi(self: Tensor) -> Tensor:
    return digamma(self)


def special_modified_bessel_i0(self: Tensor) -> Tensor:
    return i0(self)


def special_modified_bessel_i1(self: Tensor) -> Tensor:
    return special_i1(self)


def special_round(self: Tensor, *, decimals: int = 0) -> Tensor:
    return torch.round(self, decimals=decimals)


def special_logit(self: Tensor, eps: float | None = None) -> Tensor:
    return logit(self, eps)


def special_xlogy(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return xlogy(self, other)


@strides("elementwise")
def special_polygamma(n: int, self: Tensor) -> Tensor:
    return polygamma(n, self)


def special_multigammaln(self: Tensor, p: int) -> Tensor:
    return mvlgamma(self, p)


@strides("elementwise")
def special_gammainc(self: Tensor, other: Tensor) -> Tensor:
    return igamma(self, other)


@strides("elementwise")
def special_gammaincc(self: Tensor, other: Tensor) -> Tensor:
    return igammac(self, other)


def special_logsumexp(self: Tensor, dim: int | List[int], keepdim: bool = False) -> Tensor:
    return logsumexp(self, dim, keepdim)


def special_softmax(self: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    return softmax(self, dim, dtype)


def special_log_softmax(self: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    return log_softmax(self, dim, dtype)


@strides("contiguous")
@linear_in_first
def alias_copy(self: Tensor) -> Tensor:
    return prim.copy(alias(self))


@strides("contiguous")
@linear_in_first
def detach_copy(self: Tensor) -> Tensor:
    return prim.copy(detach(self))


@linear_in_first
def t_copy(self: Tensor) -> Tensor:
    return prim.copy(t(self))


@linear_in_first
def view_copy(self: Tensor, size: List[int]) -> Tensor:
    return prim.copy(view(self, size))


def view_copy(self: Tensor, dtype: torch.dtype) -> Tensor:
    return prim.copy(view(prim.copy(self), dtype))


@linear_in_first
def permute_copy(self: Tensor, dims: List[int]) -> Tensor:
    return prim.copy(permute(self, dims))


@linear_in_first
def transpose_copy(self: Tensor, dim0: int, dim1: int) -> Tensor:
    return prim.copy(transpose(self, dim0, dim1))


@linear_in_first
def squeeze_copy(self: Tensor, dim: int | List[int] | None = None) -> Tensor:
    return prim.copy(squeeze(self, dim))


@linear_in_first
def unsqueeze_copy(self: Tensor, dim: int) -> Tensor:
    return prim.copy(unsqueeze(self, dim))


@linear_in_first
def select_copy(self: Tensor, dim: int, index: int) -> Tensor:
    return prim.copy(select(self, dim, index))


@linear_in_first
def narrow_copy(self: Tensor, dim: int, start: int, length: int) -> Tensor:
    return prim.copy(narrow(self, dim, start, length))


@linear_in_first
def slice_copy(
    self: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    return prim.copy(torch.slice(self, dim, start, end, step))


@linear_in_first
def diagonal_copy(self: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    return prim.copy(diagonal(self, offset, dim1, dim2))


@linear_in_first
def unfold_copy(self: Tensor, dimension: int, size: int, step: int) -> Tensor:
    return prim.copy(unfold(self, dimension, size, step))


@strides("contiguous")
@linear_in_first
def expand_copy(self: Tensor, size: List[int], *, implicit: bool = False) -> Tensor:
    return prim.copy(expand(self, size))


def as_strided_copy(
    self: Tensor, size: List[int], stride: List[int], storage_offset: int | None = None
) -> Tensor:
    return prim.copy(as_strided(self, size, stride, storage_offset))


@linear_in_first
def unbind_copy(self: Tensor, dim: int = 0) -> List[Tensor]:
    return [prim.copy(part) for part in unbind(self, dim)]


@linear_in_first
def split_copy(self: Tensor, split_size: int, dim: int = 0) -> List[Tensor]:
    return [prim.copy(part) for part in split(self, split_size, dim)]


@linear_in_first
def split_with_sizes_copy(self: Tensor, split_sizes: List[int], dim: int = 0) -> List[Tensor]:
    return [prim.copy(part) for part in split_with_sizes(self, split_sizes, dim)]
