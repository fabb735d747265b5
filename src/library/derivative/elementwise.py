# The derivatives of the elementwise primitives, with PyTorch's choices at ties and kinks.

TWO_OVER_ROOT_PI = 1.1283791670955126


@helper
def zeros_for(x: Tensor) -> Tensor:
    return prim.expand(prim.tensor(0, prim.dtype(x)), prim.shape(x))


def neg(grad, result, x):
    return (prim.neg(grad),)


def abs(grad, result, x):
    rising = prim.cast(prim.lt(0.0, x), prim.dtype(x))
    falling = prim.cast(prim.lt(x, 0.0), prim.dtype(x))
    return (prim.mul(grad, prim.sub(rising, falling)),)


def sqrt(grad, result, x):
    return (prim.div(grad, prim.mul(result, 2.0)),)


def exp(grad, result, x):
    return (prim.mul(grad, result),)


def expm1(grad, result, x):
    return (prim.mul(grad, prim.add(result, 1.0)),)


def log(grad, result, x):
    return (prim.div(grad, x),)


def log1p(grad, result, x):
    return (prim.div(grad, prim.add(x, 1.0)),)


def tanh(grad, result, x):
    return (prim.mul(grad, prim.sub(1.0, prim.mul(result, result))),)


@helper
def bell_curve(x: Tensor, height: float) -> Tensor:
    return prim.mul(prim.exp(prim.neg(prim.mul(x, x))), height)


def erf(grad, result, x):
    return (prim.mul(grad, bell_curve(x, TWO_OVER_ROOT_PI)),)


def erfc(grad, result, x):
    return (prim.mul(grad, bell_curve(x, -TWO_OVER_ROOT_PI)),)


def sin(grad, result, x):
    return (prim.mul(grad, prim.cos(x)),)


def cos(grad, result, x):
    return (prim.neg(prim.mul(grad, prim.sin(x))),)


# The steps give zeros and not None: the result does depend on the input.
def floor(grad, result, x):
    return (zeros_for(x),)


def trunc(grad, result, x):
    return (zeros_for(x),)


def round(grad, result, x):
    return (zeros_for(x),)


def add(grad, result, a, b):
    return grad, grad


def sub(grad, result, a, b):
    return grad, prim.neg(grad)


def mul(grad, result, a, b):
    return prim.mul(grad, b), prim.mul(grad, a)


def div(grad, result, a, b):
    share = prim.div(grad, b)
    return share, prim.neg(prim.mul(share, result))


def rem(grad, result, a, b):
    return grad, prim.neg(prim.mul(grad, prim.trunc(prim.div(a, b))))


def pow(grad, result, a, b):
    slope = prim.mul(b, prim.pow(a, prim.sub(b, 1.0)))
    is_flat = prim.bit_and(prim.eq(a, 0.0), prim.le(0.0, b))
    growth = prim.select(is_flat, 0.0, prim.mul(result, prim.log(a)))
    return prim.select(prim.eq(b, 0.0), 0.0, prim.mul(grad, slope)), prim.mul(grad, growth)


def atan2(grad, result, a, b):
    square = prim.add(prim.mul(a, a), prim.mul(b, b))
    share = prim.mul(grad, prim.select(prim.eq(square, 0.0), 0.0, prim.div(1.0, square)))
    return prim.mul(share, b), prim.neg(prim.mul(share, a))


@helper
def split_between(grad: Tensor, a: Tensor, b: Tensor, a_loses: Tensor, b_loses: Tensor):
    share = prim.select(prim.eq(a, b), prim.mul(grad, 0.5), grad)
    return prim.select(a_loses, 0.0, share), prim.select(b_loses, 0.0, share)


def max(grad, result, a, b):
    return split_between(grad, a, b, prim.lt(a, b), prim.lt(b, a))


def min(grad, result, a, b):
    return split_between(grad, a, b, prim.lt(b, a), prim.lt(a, b))


def select(grad, result, condition, a, b):
    return None, prim.select(condition, grad, 0.0), prim.select(condition, 0.0, grad)


def cast(grad, result, x, dtype):
    return (prim.cast(grad, prim.dtype(x)),)


def dequantize(grad, result, codes, scale, zero, bits):
    centred = prim.dequantize(codes, ones_like(scale), zero, bits)
    return None, prim.reduce(grad * centred, [grad.dim() - 1], "sum")
