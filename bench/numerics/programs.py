"""Derivatives and numerical programs. irc and PyTorch both read this file as it is."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.func import grad, hessian, jacfwd, vmap


def adjoint_of_a_time_series(forcing: Tensor) -> Tensor:
    states = torch.zeros_like(forcing)
    for i in range(1, len(forcing)):
        states[i] = torch.tanh(states[i - 1].clone() * 0.9 + forcing[i])
    return states


def attention_training(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True).square()


def fourier_layer(x: Tensor, modes: Tensor, bypass: Tensor) -> Tensor:
    spectrum = torch.fft.rfft2(x)[:, :, :16, :16]
    low = torch.einsum("bixy,ioxy->boxy", spectrum, torch.view_as_complex(modes))
    return F.gelu(torch.fft.irfft2(low, s=x.shape[2:]) + F.conv2d(x, bypass))


def gaussian_process(scales: Tensor, x: Tensor, y: Tensor) -> Tensor:
    z = x / scales
    kernel = torch.exp(-(z[:, None] - z).square().sum(-1))
    factor = torch.linalg.cholesky(kernel + 0.1 * torch.eye(len(x)))
    return (y * torch.cholesky_solve(y, factor)).sum() / 2 + factor.diagonal().log().sum()


def graph_forces(
    positions: Tensor,
    senders: Tensor,
    receivers: Tensor,
    features: Tensor,
    radial: Tensor,
    mix: Tensor,
) -> Tensor:
    distance = (positions[senders] - positions[receivers]).norm(dim=1, keepdim=True)
    basis = torch.exp(-(distance - torch.linspace(0, 5, 16)).square())
    for layer in range(3):
        messages = features[senders] * (basis @ radial[layer])
        received = torch.zeros_like(features).index_add(0, receivers, messages)
        features = features + F.silu(received @ mix[layer])
    return features.mean(1)


def horizon_hessians(z: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return vmap(hessian(lambda v: torch.tanh(torch.tanh(v @ a) @ b) @ c))(z)


def lstm_training(x: Tensor, w_input: Tensor, w_hidden: Tensor) -> Tensor:
    start = torch.zeros(1, x.shape[1], 128)
    y = torch.lstm(x, (start, start), [w_input, w_hidden], False, 1, 0.0, True, False, False)[0]
    return y.square() / 100


def sample_loss(filters: Tensor, more: Tensor, head: Tensor, image: Tensor, y: Tensor) -> Tensor:
    h = torch.tanh(F.conv2d(image[None], filters, stride=2, padding=1))
    h = torch.tanh(F.conv2d(h, more, stride=2, padding=1))
    return (h.mean((0, 2, 3)) @ head - y).square().sum()


def per_sample_gradients(
    x: Tensor, y: Tensor, filters: Tensor, more: Tensor, head: Tensor
) -> list[Tensor]:
    each = vmap(grad(sample_loss, (0, 1, 2)), (None, None, None, 0, 0))(filters, more, head, x, y)
    norms = torch.stack([g.flatten(1).square().sum(1) for g in each]).sum(0).sqrt()
    return [torch.tensordot(1 / norms.clamp(min=1), g, 1) for g in each]


def polar_decompositions(deformation: Tensor) -> tuple[Tensor, Tensor]:
    u, stretch, vh = torch.linalg.svd(deformation)
    return u @ vh, stretch


def spectrogram(samples: Tensor) -> Tensor:
    window = torch.hann_window(400)
    return torch.stft(samples, 400, 160, window=window, return_complex=True).abs().square()


def whitening(x: Tensor) -> Tensor:
    values, vectors = torch.linalg.eigh(x.T @ x / len(x))
    return (vectors * values.rsqrt()) @ vectors.T


def wide_jacobian(z: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return vmap(jacfwd(lambda v: torch.tanh(torch.tanh(v @ a) @ b) @ c))(z)
