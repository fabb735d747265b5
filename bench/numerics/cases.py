"""The inputs of each program, and its twin in JAX if it has one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, randint, randn

doubles = partial(torch.randn, dtype=torch.float64)


@dataclass(frozen=True)
class Case:
    inputs: Callable[[], list[Tensor]]
    gradients: tuple[str, ...] = ()
    in_jax: Callable[..., Any] | None = None  # takes the module jax, and then the inputs
    is_uncompiled: bool = False  # torch.compile fails on it, or unrolls its loop for minutes


def perceptron(jax: Any, *weights: Any) -> Callable[[Any], Any]:
    a, b, c = weights
    return lambda v: jax.numpy.tanh(jax.numpy.tanh(v @ a) @ b) @ c


def poisson_in_jax(jax: Any, points: Any, *weights: Any) -> Any:
    def loss(weights: Any) -> Any:
        curvature = jax.vmap(jax.hessian(perceptron(jax, *weights)))(points)
        source = jax.numpy.sin(points).prod(1)
        return ((curvature.trace(axis1=1, axis2=2) - source) ** 2).mean()

    return jax.value_and_grad(loss)(weights)


def fits_in_jax(jax: Any, guesses: Any, times: Any, measured: Any) -> Any:
    numpy = jax.numpy

    def decay(p: Any) -> Any:
        return p[0] * numpy.exp(-p[1] * times) * numpy.cos(p[2] * times + p[3]) + p[4]

    for _ in range(5):
        slopes = jax.vmap(jax.jacfwd(decay))(guesses)
        misfit = (measured - jax.vmap(decay)(guesses))[:, :, None]
        guesses += numpy.linalg.solve(slopes.mT @ slopes + numpy.eye(5), slopes.mT @ misfit)[..., 0]
    return guesses


def ode_in_jax(jax: Any, start: Any, *weights: Any) -> Any:
    def loss(weights: Any) -> Any:
        def slope(y: Any) -> Any:
            return jax.numpy.tanh(y @ weights[0]) @ weights[1]

        def step(y: Any, _: None) -> tuple[Any, None]:
            k1 = slope(y)
            k2 = slope(y + 0.01 * k1)
            k3 = slope(y + 0.01 * k2)
            return y + 0.02 / 6 * (k1 + 2 * k2 + 2 * k3 + slope(y + 0.02 * k3)), None

        return (jax.lax.scan(step, start, length=50)[0] ** 2).mean()

    return jax.value_and_grad(loss)(weights)


TUNED = {
    "adjoint_of_a_time_series": Case(lambda: [randn(1000, 256)], ("forcing",), is_uncompiled=True),
    "attention_training": Case(lambda: [randn(1, 8, 2048, 64) for _ in range(3)], ("q", "k", "v")),
    "fourier_layer": Case(
        lambda: [randn(2, 32, 128, 128), randn(32, 32, 16, 16, 2) / 32, randn(32, 32, 1, 1) / 6]
    ),
    "gaussian_process": Case(
        lambda: [torch.ones(4).double(), doubles(1000, 4), doubles(1000, 1)], ("scales",)
    ),
    "graph_forces": Case(
        lambda: [
            torch.rand(2000, 3) * 4,
            randint(1000, (60000,)) * 2,
            randint(1000, (60000,)).sort()[0] * 2 + 1,
            *(randn(2000, 64), randn(3, 16, 64) / 4, randn(3, 64, 64) / 64),
        ],
        ("positions",),
    ),
    "horizon_hessians": Case(
        lambda: [doubles(50, 16), doubles(16, 128) / 4, doubles(128, 128) / 11, doubles(128) / 11],
        in_jax=lambda jax, z, *weights: jax.vmap(jax.hessian(perceptron(jax, *weights)))(z),
    ),
    "lstm_training": Case(
        lambda: [randn(100, 16, 64), randn(512, 64) / 8, randn(512, 128) / 11],
        ("w_input", "w_hidden"),
        is_uncompiled=True,
    ),
    "per_sample_gradients": Case(
        lambda: [
            *(randn(64, 3, 32, 32), randn(64, 10)),
            *(randn(32, 3, 3, 3) / 5, randn(32, 32, 3, 3) / 17, randn(32, 10) / 6),
        ]
    ),
    "polar_decompositions": Case(lambda: [torch.eye(3) + 0.1 * doubles(20000, 3, 3)]),
    "spectrogram": Case(lambda: [randn(480000)]),
    "whitening": Case(lambda: [doubles(2000, 300)]),
    "wide_jacobian": Case(
        lambda: [doubles(50, 4), doubles(4, 128), doubles(128, 128) / 11, doubles(128, 200) / 11],
        in_jax=lambda jax, z, *weights: jax.vmap(jax.jacfwd(perceptron(jax, *weights)))(z),
    ),
}
FURTHER = {
    "kalman_filter": Case(
        lambda: [doubles(50, 64, 4), doubles(12, 12) / 4, doubles(4, 12)],
        ("motion", "sensor"),
        is_uncompiled=True,
    ),
    "spectral_flow": Case(lambda: [doubles(256, 256)]),
    "long_convolution": Case(lambda: [randn(4, 64, 4096), randn(64, 4096) / 64], ("x", "filters")),
    "poisson_residual": Case(
        lambda: [randn(1024, 3), randn(3, 64), randn(64, 64) / 8, randn(64) / 8],
        ("a", "b", "c"),
        poisson_in_jax,
        is_uncompiled=True,
    ),
    "curve_fits": Case(
        lambda: [
            1 + doubles(2000, 5) / 10,
            torch.linspace(0, 4, 100).double(),
            1 + doubles(2000, 100) / 10,
        ],
        in_jax=fits_in_jax,
        is_uncompiled=True,
    ),
    "graph_attention": Case(
        lambda: [
            *(randn(10000, 64), randint(10000, (150000,)), randint(10000, (150000,))),
            *(randn(64, 64) / 8, randn(2, 4, 16) / 4),
        ],
        ("mix", "keys"),
    ),
    "principal_components": Case(lambda: [doubles(2000, 200), doubles(2000, 8)]),
    "neural_ode": Case(
        lambda: [randn(64, 16), randn(16, 64) / 4, randn(64, 16) / 8],
        ("a", "b"),
        ode_in_jax,
        is_uncompiled=True,
    ),
}
CASES = TUNED | FURTHER
