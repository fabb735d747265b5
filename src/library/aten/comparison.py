# Comparisons, selection, and operations on truth values and bits.


def eq(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.eq(self, other)


def ne(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.ne(self, other)


def not_equal(self: Tensor, other: Tensor | Scalar) -> Tensor:
    return prim.ne(self, other)


def lt(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.lt(self, other)


def less(self: Tensor, other: Tensor | Scalar) -> Tensor:
    return prim.lt(self, other)


def le(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.le(self, other)


def less_equal(self: Tensor, other: Tensor | Scalar) -> Tensor:
    return prim.le(self, other)


def gt(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.lt(other, self)


def greater(self: Tensor, other: Tensor | Scalar) -> Tensor:
    return prim.lt(other, self)


def ge(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.le(other, self)


def greater_equal(self: Tensor, other: Tensor | Scalar) -> Tensor:
    return prim.le(other, self)


def bitwise_and(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.bit_and(self, other)


def __and__(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.bit_and(self, other)


def bitwise_or(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.bit_or(self, other)


def __or__(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.bit_or(self, other)


def bitwise_xor(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.bit_xor(self, other)


def __xor__(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.bit_xor(self, other)


def bitwise_left_shift(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.shift_left(self, other)


def __lshift__(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.shift_left(self, other)


def bitwise_right_shift(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.shift_right(self, other)


def __rshift__(self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    return prim.shift_right(self, other)


def bitwise_not(self: Tensor) -> Tensor:
    return prim.bit_not(self)


def logical_not(self: Tensor) -> Tensor:
    return prim.bit_not(prim.cast(self, torch.bool))


def logical_and(self: Tensor, other: Tensor) -> Tensor:
    return prim.bit_and(prim.cast(self, torch.bool), prim.cast(other, torch.bool))


def logical_or(self: Tensor, other: Tensor) -> Tensor:
    return prim.bit_or(prim.cast(self, torch.bool), prim.cast(other, torch.bool))


def logical_xor(self: Tensor, other: Tensor) -> Tensor:
    return prim.bit_xor(prim.cast(self, torch.bool), prim.cast(other, torch.bool))


def isnan(self: Tensor) -> Tensor:
    return prim.ne(self, self)


def isposinf(self: Tensor) -> Tensor:
    return self == math.inf


def isneginf(self: Tensor) -> Tensor:
    return self == -math.inf


def isinf(self: Tensor) -> Tensor:
    return abs(working_real(self)) == math.inf


def isfinite(self: Tensor) -> Tensor:
    return abs(working_real(self)) < math.inf


def isreal(self: Tensor) -> Tensor:
    return filled(self.shape, True, torch.bool)


def where(condition: Tensor, self: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    if not isinstance(self, Tensor):
        require_fit(self, prim.result_type(self, other))
    if not isinstance(other, Tensor):
        require_fit(other, prim.result_type(self, other))
    are_numbers = isinstance(self, Scalar) and isinstance(other, Scalar)
    if are_numbers and (isinstance(self, float) or isinstance(other, float)):
        self = prim.tensor(self, prim.default_dtype())
    if prim.dtype(condition) == torch.bool:
        return prim.select(condition, self, other)
    assert prim.dtype(condition) == torch.uint8, (
        f"the condition of where must be a bool tensor, not {prim.describe(condition)}"
    )
    return prim.select(condition != 0, self, other)


def where(condition: Tensor) -> List[Tensor]:
    return nonzero(condition, as_tuple=True)


@strides("contiguous")
def masked_fill(self: Tensor, mask: Tensor, value: Tensor | Scalar) -> Tensor:
    assert mask.dtype == torch.bool, f"a mask must be a bool tensor, not {prim.describe(mask)}"
    assert not isinstance(value, Tensor) or value.dim() == 0, "masked_fill takes one value"
    if isinstance(value, Tensor) and value.dtype != self.dtype and is_integer_dtype(self.dtype):
        require_fit(prim.item(value), self.dtype)
    return prim.select(mask, fitted(value, self.dtype), self)


def maximum(self: Tensor, other: Tensor) -> Tensor:
    return prim.max(self, other)


def minimum(self: Tensor, other: Tensor) -> Tensor:
    return prim.min(self, other)


def fmax(self: Tensor, other: Tensor) -> Tensor:
    return prim.select((self >= other) | isnan(other), self, other)


def fmin(self: Tensor, other: Tensor) -> Tensor:
    return prim.select((self <= other) | isnan(other), self, other)


@helper
def raised_to_gradient(grad, result, x, bound):
    return (prim.select(x >= bound, grad, 0.0),)


@helper
@derivative(raised_to_gradient)
def raised_to(x: Tensor, bound: Scalar) -> Tensor:
    return prim.max(x, bound)


@helper
def lowered_to_gradient(grad, result, x, bound):
    return (prim.select(x <= bound, grad, 0.0),)


@helper
@derivative(lowered_to_gradient)
def lowered_to(x: Tensor, bound: Scalar) -> Tensor:
    return prim.min(x, bound)


@helper
def bound_or_self(is_outside: Tensor, bound: Tensor, is_inside: Tensor, x: Tensor) -> Tensor:
    """Where neither holds there is a NaN, and no gradient."""
    if not prim.is_float(prim.result_type(x, bound)):
        return prim.select(is_outside, bound, x)
    return where(is_outside | is_inside, prim.select(is_outside, bound, x), math.nan)


def clamp_min(self: Tensor, min: Tensor | Scalar) -> Tensor:
    if isinstance(min, Tensor):
        return bound_or_self(self < min, min, self >= min, self)
    require_fit(min, prim.result_type(self, min))
    return raised_to(self, min)


def clamp_max(self: Tensor, max: Tensor | Scalar) -> Tensor:
    if isinstance(max, Tensor):
        return bound_or_self(self > max, max, self <= max, self)
    require_fit(max, prim.result_type(self, max))
    return lowered_to(self, max)


def clamp(self: Tensor, min: Tensor | Scalar | None = None, max: Tensor | Scalar | None = None):
    assert min is not None or max is not None, "clamp needs min or max"
    if min is not None and max is not None:
        dtype = prim.result_type(self, min, max)
        self = self if dtype == self.dtype else prim.cast(self, dtype)
    raised = self if min is None else clamp_min(self, min)
    return raised if max is None else clamp_max(raised, max)


def clip(self: Tensor, min: Tensor | Scalar | None = None, max: Tensor | Scalar | None = None):
    return clamp(self, min, max)


def isclose(
    self: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    require_same_dtype(self, other, "isclose")
    assert min(rtol, atol) >= 0, "a tolerance cannot be negative"
    a = working_real(self)
    b = working_real(other)
    error = abs(a - b)
    is_near = isfinite(error) & (error <= atol + abs(rtol * b))
    # Unequal integers may be equal as floats.
    close = (self == other) | (is_near & ((rtol != 0) | (atol != 0)))
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def allclose(
    self: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return prim.item(torch.all(isclose(self, other, rtol, atol, equal_nan)))


def equal(self: Tensor, other: Tensor) -> bool:
    if not is_same_size(self, other):
        return False
    # Long tensors that differ mostly do so from the start.
    if prim.provably(numel(self) > 4096) and not torch.all(
        flatten(self)[:64] == flatten(other)[:64]
    ):
        return False
    return prim.item(torch.all(self == other))


def isin(
    elements: Tensor | Scalar,
    test_elements: Tensor | Scalar,
    *,
    assume_unique: bool = False,
    invert: bool = False,
) -> Tensor:
    dtype = prim.result_type(elements, test_elements)
    candidates = tensor_of(test_elements, dtype).flatten()
    values = tensor_of(elements, dtype)
    if prim.provably(min(len(candidates), numel(values)) <= 256):
        found = (values.unsqueeze(-1) == candidates).any(-1)
    else:
        # A search needs an order, so NaN goes to the end as infinity, which is looked for apart.
        top = highest_of(dtype)
        table = sort(masked_fill(candidates, isnan(candidates), top)).values
        found = searchsorted(table, values, right=True) > searchsorted(table, values)
        found = where(values == top, torch.any(candidates == top), found)
    return ~found if invert else found


def __contains__(self: Tensor, element: Tensor | Scalar) -> bool:
    return prim.item(torch.any(self == element))
