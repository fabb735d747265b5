# The prim:: nodes of PyTorch's IR text and archives that are plain functions.


def TupleIndex(items: tuple, index: int):
    return items[index]


def TupleSlice(items: tuple, beg: int, end: int):
    return items[beg:end]


def ConstantChunk(self: Tensor, chunks: int, dim: int):
    return tuple(chunk(self, chunks, dim))


def unchecked_cast(value):
    return value


def unchecked_unwrap_optional(value):
    return value


def NumToTensor(a: Scalar) -> Tensor:
    if isinstance(a, bool):
        return prim.tensor(a, torch.bool)
    return prim.tensor(a, torch.int64 if isinstance(a, int) else torch.float64)


def ImplicitTensorToNum(a: Tensor) -> Scalar:
    return a.item()


def tolist(a: Tensor | Complex, rank: int, element_type: int):
    assert a.dim() == rank, f"the list's type needs rank {rank}, not {prim.describe(a)}"
    return a.tolist()


def device(a: Tensor | Complex) -> str:
    return "cpu"


def type(device: str) -> str:
    return device


def index(device: str) -> None:
    return None


def itemsize(a: Tensor | Complex) -> int:
    return a.itemsize


def nbytes(a: Tensor | Complex) -> int:
    return a.nbytes


def layout(a: Tensor | Complex) -> int:
    return 0


def is_cpu(a: Tensor | Complex) -> bool:
    return True


def is_cuda(a: Tensor | Complex) -> bool:
    return False


def is_meta(a: Tensor | Complex) -> bool:
    return False


def is_mkldnn(a: Tensor | Complex) -> bool:
    return False


def is_nested(a: Tensor | Complex) -> bool:
    return False


def is_quantized(a: Tensor | Complex) -> bool:
    return False


def is_sparse(a: Tensor | Complex) -> bool:
    return False


def is_ipu(a: Tensor | Complex) -> bool:
    return False


def is_maia(a: Tensor | Complex) -> bool:
    return False


def is_mps(a: Tensor | Complex) -> bool:
    return False


def is_mtia(a: Tensor | Complex) -> bool:
    return False


def is_sparse_csr(a: Tensor | Complex) -> bool:
    return False


def is_vulkan(a: Tensor | Complex) -> bool:
    return False


def is_xla(a: Tensor | Complex) -> bool:
    return False


def is_xpu(a: Tensor | Complex) -> bool:
    return False


# The evaluator has these for a real tensor.


def dtype(a: Complex):
    return a.dtype


def shape(a: Complex):
    return a.shape


def data(a: Complex):
    return a.data


def requires_grad(a: Complex):
    return a.requires_grad


def grad(a: Complex):
    return a.grad
