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
    is_eager_only: bool = False  # torch.compile would unroll its loop for minutes


def perceptron(jax: Any, *weights: Any) -> Callable[[Any], Any]:
    a, b, c = weights
    return lambda v: jax.numpy.tanh(jax.numpy.tanh(v @ a) @ b) @ c


TUNED = {
    "adjoint_of_a_time_series": Case(lambda: [randn(1000, 256)], ("forcing",), is_eager_only=True),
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
        is_eager_only=True,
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
FURTHER: dict[str, Case] = {}
CASES = TUNED | FURTHER
