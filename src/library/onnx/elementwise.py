# Elementwise operators and activations.


def Abs(X: Tensor) -> Tensor:
    return prim.abs(X)


def Acos(X: Tensor) -> Tensor:
    return acos(X)


def Acosh(X: Tensor) -> Tensor:
    return acosh(X)


def Asin(X: Tensor) -> Tensor:
    return asin(X)


def Asinh(X: Tensor) -> Tensor:
    return asinh(X)


def Atan(X: Tensor) -> Tensor:
    return atan(X)


def Atanh(X: Tensor) -> Tensor:
    return atanh(X)


def BitwiseNot(X: Tensor) -> Tensor:
    return prim.bit_not(X)


def Ceil(X: Tensor) -> Tensor:
    return ceil(X)


def Cos(X: Tensor) -> Tensor:
    return prim.cos(X)


def Cosh(X: Tensor) -> Tensor:
    return cosh(X)


def Exp(X: Tensor) -> Tensor:
    return prim.exp(X)


@since(29)
def Expm1(X: Tensor) -> Tensor:
    return expm1(X)


def Floor(X: Tensor) -> Tensor:
    return floor(X)


def HardSwish(X: Tensor) -> Tensor:
    return cast_like(upcast_half(X) * HardSigmoid(upcast_half(X), alpha=1 / 6), X)


def Log(X: Tensor) -> Tensor:
    return prim.log(X)


@since(29)
def Log1p(X: Tensor) -> Tensor:
    return log1p(X)


def Mish(X: Tensor) -> Tensor:
    return mish(X)


def Neg(X: Tensor) -> Tensor:
    return prim.neg(X)


def Not(X: Tensor) -> Tensor:
    return prim.bit_not(X)


def Reciprocal(X: Tensor) -> Tensor:
    return reciprocal(X)


def Relu(X: Tensor) -> Tensor:
    return relu(X)


def Round(X: Tensor) -> Tensor:
    return torch.round(X)


def Sigmoid(X: Tensor) -> Tensor:
    return sigmoid(X)


def Sin(X: Tensor) -> Tensor:
    return prim.sin(X)


def Sinh(X: Tensor) -> Tensor:
    return sinh(X)


def Softplus(X: Tensor) -> Tensor:
    return softplus(X)


def Sqrt(X: Tensor) -> Tensor:
    return prim.sqrt(X)


def Tan(X: Tensor) -> Tensor:
    return tan(X)


def Tanh(X: Tensor) -> Tensor:
    return prim.tanh(X)


def Add(A: Tensor, B: Tensor) -> Tensor:
    return prim.add(A, B)


def Sub(A: Tensor, B: Tensor) -> Tensor:
    return prim.sub(A, B)


def Mul(A: Tensor, B: Tensor) -> Tensor:
    return prim.mul(A, B)


def And(A: Tensor, B: Tensor) -> Tensor:
    return prim.bit_and(A, B)


def Or(A: Tensor, B: Tensor) -> Tensor:
    return prim.bit_or(A, B)


def Xor(A: Tensor, B: Tensor) -> Tensor:
    return prim.bit_xor(A, B)


def BitwiseAnd(A: Tensor, B: Tensor) -> Tensor:
    return prim.bit_and(A, B)


def BitwiseOr(A: Tensor, B: Tensor) -> Tensor:
    return prim.bit_or(A, B)


def BitwiseXor(A: Tensor, B: Tensor) -> Tensor:
    return prim.bit_xor(A, B)


def Less(A: Tensor, B: Tensor) -> Tensor:
    return prim.lt(A, B)


def LessOrEqual(A: Tensor, B: Tensor) -> Tensor:
    return prim.le(A, B)


def Greater(A: Tensor, B: Tensor) -> Tensor:
    return prim.lt(B, A)


def GreaterOrEqual(A: Tensor, B: Tensor) -> Tensor:
    return prim.le(B, A)


def Equal(A: Tensor, B: Tensor) -> Tensor:
    return prim.eq(A, B)


def Div(A: Tensor, B: Tensor) -> Tensor:
    if prim.is_float(prim.dtype(A)):
        return prim.div(A, B)
    return div(A, B, rounding_mode="trunc")


def Mod(A: Tensor, B: Tensor, *, fmod: int = 0) -> Tensor:
    if fmod:
        return torch.fmod(A, B)
    return copysign(remainder(A, B), B) if prim.is_float(A.dtype) else remainder(A, B)


def Pow(X: Tensor, Y: Tensor) -> Tensor:
    is_real = prim.is_float(X.dtype)
    if is_real and prim.provably(Y.numel() == 1) and Y.dim() <= X.dim() and prim.is_constant(Y):
        exponent = prim.item(Y)
        if abs(exponent) == 0.5:
            # PyTorch takes a square root, which differs from the power at -inf and at -0.
            return prim.abs(torch.pow(prim.select(X == -math.inf, math.inf, X), exponent))
        if Y.dtype == X.dtype or abs(exponent) <= 256:
            return torch.pow(X, exponent)
    if Y.dtype != X.dtype and (is_real or prim.is_float(Y.dtype)):
        return cast_like(prim.pow(X.double(), Y.double()), X)
    if prim.provably(Y.numel() == 1) and Y.dim() <= X.dim() and prim.is_constant(Y):
        if prim.item(Y) >= 0:
            return torch.pow(X, prim.item(Y))
    return torch.pow(X, cast_like(Y, X))


def BitShift(X: Tensor, Y: Tensor, *, direction: str) -> Tensor:
    if onnx_choice("direction", direction, ["LEFT", "RIGHT"]) == "LEFT":
        return prim.shift_left(X, Y)
    return prim.shift_right(X, Y)


def Erf(X: Tensor) -> Tensor:
    return cast_like(prim.erf(X), X)


def Sign(X: Tensor) -> Tensor:
    return prim.select(prim.ne(X, X), X, sign(X))


def IsNaN(X: Tensor) -> Tensor:
    wide = at_least_f32(X)
    return prim.ne(wide, wide)


def IsInf(X: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    wide = at_least_f32(X)
    is_negative = (wide == -math.inf) & bool(detect_negative)
    return is_negative | ((wide == math.inf) & bool(detect_positive))


def Where(condition: Tensor, X: Tensor, Y: Tensor) -> Tensor:
    return prim.select(condition, X, Y)


def Clip(
    input: Tensor, *, max: float = 3.4028234663852886e38, min: float = -3.4028234663852886e38
) -> Tensor:
    return Clip(input, prim.tensor(min, input.dtype), prim.tensor(max, input.dtype))


@since(11)
def Clip(
    input: Tensor, min: Optional[Tensor | float] = None, max: Optional[Tensor | float] = None
) -> Tensor:
    # An absent bound is the last finite number, so it still clips an infinity.
    if prim.is_float(input.dtype):
        min = finfo(input.dtype).min if min is None else min
        max = finfo(input.dtype).max if max is None else max
    raised = input if min is None else prim.max(input, min)
    return raised if max is None else prim.min(raised, max)


def Max(first: Tensor, *others: Tensor) -> Tensor:
    for other in others:
        first = prim.max(first, other)
    return first


def Min(first: Tensor, *others: Tensor) -> Tensor:
    for other in others:
        first = prim.min(first, other)
    return first


def Sum(first: Tensor, *others: Tensor) -> Tensor:
    total = upcast_half(first)
    for other in others:
        total = prim.add(total, upcast_half(other))
    return cast_like(total, first)


def Mean(*data: Tensor) -> Tensor:
    return cast_like(Sum(*[upcast_half(x) for x in data]) / len(data), data[0])


def Celu(X: Tensor, *, alpha: float = 1.0) -> Tensor:
    return celu(X, alpha)


def Elu(X: Tensor, *, alpha: float = 1.0) -> Tensor:
    return elu(X, alpha)


def Selu(X: Tensor, *, alpha: float = 1.6732, gamma: float = 1.0507) -> Tensor:
    return elu(X, alpha, gamma)


@since(6)
def Selu(
    X: Tensor, *, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805
) -> Tensor:
    return elu(X, alpha, gamma)


def Gelu(X: Tensor, *, approximate: str = "none") -> Tensor:
    return gelu(X, approximate=approximate)


def HardSigmoid(X: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return Clip(X * alpha + beta, 0.0, 1.0)


def LeakyRelu(X: Tensor, *, alpha: float = 0.01) -> Tensor:
    return leaky_relu(X, alpha)


# Before opset 7 nothing broadcasts, and a list of slopes has one for each channel.
def PRelu(X: Tensor, slope: Tensor) -> Tensor:
    is_per_channel = slope.dim() == 1 and X.dim() > 1 and len(slope) == X.size(1)
    return PRelu(X, along_axis(slope, 1, X.dim()) if is_per_channel else slope)


@since(7)
def PRelu(X: Tensor, slope: Tensor) -> Tensor:
    return prim.select(X < 0, X * slope, X)


def ThresholdedRelu(X: Tensor, *, alpha: float = 1.0) -> Tensor:
    return prim.select(X > alpha, X, 0.0)


def Shrink(input: Tensor, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
    x = as_real(input)
    return cast_like(
        prim.select(x < -lambd, x + bias, prim.select(x > lambd, x - bias, 0.0)), input
    )


def Softsign(input: Tensor) -> Tensor:
    return input / (prim.abs(input) + 1)


def Swish(X: Tensor, *, alpha: float = 1.0) -> Tensor:
    return X * sigmoid(X * alpha)


@since(28)
def SwiGLU(A: Tensor, B: Tensor, *, alpha: float = 1.0) -> Tensor:
    return cast_like(Swish(upcast_half(A), alpha=alpha) * prim.conform(B, A.shape), A)


@since(29)
def GeGLU(A: Tensor, B: Tensor, *, approximate: str = "none") -> Tensor:
    return cast_like(Gelu(upcast_half(A), approximate=approximate) * prim.conform(B, A.shape), A)
