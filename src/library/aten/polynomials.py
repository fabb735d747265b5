# Orthogonal polynomials. As in PyTorch, they have no gradients.


@helper
def by_recurrence(x: Tensor | Scalar, n: Tensor | Scalar, first, following) -> Tensor:
    """The polynomial of degree n, from that of degree 1 and the rule for the next."""
    place, degree = promoted_reals(x, n)
    place = prim.detach(place)
    degree = where(degree < 2.0**63, degree, -1.0).long()
    earlier, latest = ones_like(place), prim.copy(first(place))
    k = 1
    while torch.any((degree > k) & ~isnan(latest)):
        earlier, latest = latest, where(degree > k, following(place, k, latest, earlier), latest)
        k += 1
    return where(degree > 0, latest, prim.cast(degree == 0, place.dtype))


@strides("elementwise")
def special_chebyshev_polynomial_t(x: Tensor | Scalar, n: Tensor | Scalar) -> Tensor:
    return by_recurrence(x, n, lambda t: t, lambda t, k, p, q: 2 * t * p - q)


@strides("elementwise")
def special_chebyshev_polynomial_u(x: Tensor | Scalar, n: Tensor | Scalar) -> Tensor:
    return by_recurrence(x, n, lambda t: 2 * t, lambda t, k, p, q: 2 * t * p - q)


@strides("elementwise")
def special_chebyshev_polynomial_v(x: Tensor | Scalar, n: Tensor | Scalar) -> Tensor:
    return by_recurrence(x, n, lambda t: 2 * t - 1, lambda t, k, p, q: 2 * t * p - q)


@strides("elementwise")
def special_chebyshev_polynomial_w(x: Tensor | Scalar, n: Tensor | Scalar) -> Tensor:
    return by_recurrence(x, n, lambda t: 2 * t + 1, lambda t, k, p, q: 2 * t * p - q)


@strides("elementwise")
def special_shifted_chebyshev_polynomial_t(x: Tensor | Scalar, n: Tensor | Scalar) -> Tensor:
    return special_chebyshev_polynomial_t(2 * promoted_reals(x, n)[0] - 1, n)


@strides("elementwise")
def special_shifted_chebyshev_polynomial_u(x: Tensor | Scalar, n: Tensor | Scalar) -> Tensor:
    return special_chebyshev_polynomial_u(2 * promoted_reals(x, n)[0] - 1, n)


@strides("elementwise")
def special_shifted_chebyshev_polynomial_v(x: Tensor | Scalar, n: Tensor | Scalar) -> Tensor:
    return special_chebyshev_polynomial_v(2 * promoted_reals(x, n)[0] - 1, n)


@strides("elementwise")
def special_shifted_chebyshev_polynomial_w(x: Tensor | Scalar, n: Tensor | Scalar) -> Tensor:
    return special_chebyshev_polynomial_w(2 * promoted_reals(x, n)[0] - 1, n)


@strides("elementwise")
def special_hermite_polynomial_h(x: Tensor | Scalar, n: Tensor | Scalar) -> Tensor:
    return by_recurrence(x, n, lambda t: 2 * t, lambda t, k, p, q: 2 * t * p - 2 * k * q)


@strides("elementwise")
def special_hermite_polynomial_he(x: Tensor | Scalar, n: Tensor | Scalar) -> Tensor:
    return by_recurrence(x, n, lambda t: t, lambda t, k, p, q: t * p - k * q)


@strides("elementwise")
def special_laguerre_polynomial_l(x: Tensor | Scalar, n: Tensor | Scalar) -> Tensor:
    return by_recurrence(
        x, n, lambda t: 1 - t, lambda t, k, p, q: ((2 * k + (1 - t)) * p - k * q) / (k + 1)
    )


@strides("elementwise")
def special_legendre_polynomial_p(x: Tensor | Scalar, n: Tensor | Scalar) -> Tensor:
    return by_recurrence(
        x, n, lambda t: t, lambda t, k, p, q: ((2 * k + 1) * t * p - k * q) / (k + 1)
    )
