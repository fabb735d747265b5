# Airy's function Ai, in f64. As in PyTorch, it has no gradient.
#
# Far from zero, with z = 2/3 |x|^1.5, it is a factor of 1 / sqrt(pi sqrt|x|) times D exp(-z) / 2 on
# the right, and times P cos(z - pi/4) + Q sin(z - pi/4) / z on the left. D, P and Q vary slowly.
# They are interpolated at Chebyshev's points, to 2e-16.

AIRY_AT_ZERO = 0.3550280538878172
AIRY_SLOPE_AT_ZERO = -0.2588194037928068
LAST_AIRY_PLACE = 103.892  # beyond which PyTorch gives zero
# fmt: off
# In powers of 2 (2 / x)^1.5 - 1, from x = 2 on.
AIRY_DECAY = (
    0.983679282828043, -0.01461345872402327, 0.00141320147169402, -0.00022785221368328,
    4.846334089631e-05, -1.235439096481e-05, 3.58782724554e-06, -1.15102197897e-06,
    3.9975507062e-07, -1.4815294398e-07, 5.780241168e-08, -2.367212296e-08, 1.062386924e-08,
    -4.76385424e-09, 1.21435666e-09, -4.805015e-10, 1.37675154e-09, -7.5426367e-10, -4.6872382e-10,
    2.7602939e-10, 2.1097184e-10, -1.1910602e-10,
)
# In powers of 2 (4 / |x|)^3 - 1, up to x = -4.
AIRY_COSINE = (
    0.999363720981151, -0.00062099414180195, 1.425870770441e-05, -9.0545297173e-07,
    1.0042141405e-07, -1.592513739e-08, 3.24158189e-09, -7.9379791e-10, 2.2403823e-10,
    -6.968222e-11, 2.391897e-11, -1.095142e-11, 4.63769e-12, 1.8673e-13, -2.6169e-13, -1.09e-12,
    5.6952e-13,
)
AIRY_SINE = (
    0.0688085741766544, -0.00060713168488624, 2.60111270799e-05, -2.32470076192e-06,
    3.2297392245e-07, -6.030124983e-08, 1.391786586e-08, -3.77127654e-09, 1.15745052e-09,
    -3.8321748e-10, 1.3936394e-10, -7.219574e-11, 3.243607e-11, 4.06571e-12, -3.34937e-12,
    -8.76704e-12, 4.73149e-12,
)
# fmt: on


@helper
def airy_series(x: Tensor, first: int) -> Tensor:
    """The solution of y'' = x y that starts with x^first, over that power."""
    coefficients = [1.0]
    for power in range(first + 3, 54, 3):
        coefficients.append(coefficients[-1] / (power * (power - 1)))
    return polynomial(x * x * x, coefficients)


@strides("elementwise")
def special_airy_ai(x: Tensor) -> Tensor:
    place = prim.detach(x).double()
    root = sqrt(abs(place))
    z = abs(place) * root * (2 / 3)
    inverse = 1 / z
    decay = polynomial(inverse * (8 * math.sqrt(2) / 3) - 1, AIRY_DECAY) * exp(-z) * 0.5
    t, phase = square(inverse) * (512 / 9) - 1, z - math.pi / 4
    wave = polynomial(t, AIRY_COSINE) * cos(phase) + polynomial(t, AIRY_SINE) * inverse * sin(phase)
    far = where(place > 0, decay, wave) / sqrt(math.pi * root)
    near = AIRY_AT_ZERO * airy_series(place, 0) + AIRY_SLOPE_AT_ZERO * place * airy_series(place, 1)
    value = where((place > -4) & (place < 2), near, where(place > LAST_AIRY_PLACE, 0.0, far))
    return real_result(where(isinf(place), math.nan, value), x)
