# A complex tensor is a pair of real ones, and a complex number a pair of floats.


def Complex(real: Tensor | Scalar, imag: Tensor | Scalar) -> Complex:
    """As an annotation, this name is the kind. Here `.real` and `.imag` are the parts themselves,
    whose strides count complex elements."""
    return prim.complex(real, imag)


def parts_of(x):
    """The second part of what is real is None."""
    return (x.real, x.imag) if isinstance(x, Complex) else (x, None)


def with_imaginary_zeros(x: Tensor) -> Complex:
    second = zeros_like(x, requires_grad=prim.requires_grad(x))
    return Complex(x, laid_out_like(second, x))


def laid_out_like(x: Tensor, model: Tensor) -> Tensor:
    if prim.requires_grad(x) or not prim.knows_strides(model) or prim.is_surely_contiguous(model):
        return x
    return prim.restrided(x, prim.strides(model), 0)


def as_complex(x) -> Complex:
    if isinstance(x, Complex):
        return x
    if isinstance(x, Tensor):
        return Complex(prim.copy(working_real(x)), zeros_like(working_real(x)))
    return Complex(float(x), 0.0)


def linear_in_all(function, *operands) -> Complex:
    """A function that is linear in all of its operands together."""
    pairs = [parts_of(as_complex(x)) for x in operands]
    return Complex(*[function(*[pair[part] for pair in pairs]) for part in [0, 1]])


def is_complex_dtype(dtype: torch.dtype) -> bool:
    return dtype == torch.complex64 or dtype == torch.complex128


def part_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype == torch.complex64 else torch.float64


def complex_of(first: Tensor | Scalar, second: Tensor | Scalar) -> Complex:
    """Each part gets storage of its own, so that either can be written."""
    if isinstance(first, Scalar) and isinstance(second, Scalar):
        return Complex(float(first), float(second))
    a, b = promoted_reals(first, second)
    return Complex(prim.copy(a), prim.copy(b))


def part_of_data(data, part: int):
    if isinstance(data, (list, tuple)):
        return [part_of_data(entry, part) for entry in data]
    return parts_of(as_complex(data))[part]


def complex_from_data(data, dtype: torch.dtype | None, requires_grad: bool = False) -> Complex:
    parts = [part_of_data(data, part) for part in [0, 1]]
    kind = dtype_of_data(parts[0]) if dtype is None else part_dtype(dtype)
    return Complex(*[created(tensor_from_data(part, kind), None, requires_grad) for part in parts])


def in_real_elements(numbers: Tensor, model: Tensor, part: int) -> Tensor:
    """A view with the strides of a part, as they are where its numbers alternate with the other's.
    It may have a last axis for the two."""
    if not prim.knows_strides(model):
        return alias(numbers)
    strides = [2 * stride for stride in prim.strides(model)] + [1] * (numbers.dim() - model.dim())
    return prim.restrided(numbers, strides, 2 * prim.storage_offset(model) + part)


def in_complex_elements(pairs: Tensor, part: int) -> Tensor:
    numbers = selected(pairs, pairs.dim() - 1, part)
    if not prim.knows_strides(pairs):
        return numbers
    strides = [stride // 2 for stride in prim.strides(numbers)]
    return prim.restrided(numbers, strides, prim.storage_offset(pairs) // 2)


def complex_view(pairs: Tensor) -> Complex:
    return Complex(in_complex_elements(pairs, 0), in_complex_elements(pairs, 1))


def follow_pairs(z: Complex, pairs: Tensor):
    """Makes `z` a view of its pairs again, after they have become a leaf or got other data."""
    with prim.grad_mode(True):
        for part, view in zip(parts_of(z), parts_of(complex_view(pairs))):
            prim.rebind(part, view)


def pairs_to_read(z: Complex) -> Tensor:
    """The parts along a last axis, in a tensor that may be a copy. A number gives f64."""
    if not isinstance(z.real, Tensor):
        return prim.tensor([z.real, z.imag], torch.float64)
    assert not is_half_dtype(z.real.dtype), "complex32 is not supported; take .real and .imag"
    known = prim.pairs(z.real, z.imag)
    return stack([z.real, z.imag], -1) if known is None else known


LOG_10 = 2.302585092994046
