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


# The compiler was tuned for the programs above. Those below are further ones of the same kinds.


def kalman_filter(readings: Tensor, motion: Tensor, sensor: Tensor) -> Tensor:
    """The log-likelihood of each step of 64 tracks."""
    size = len(motion)
    mean = torch.zeros(readings.shape[1], size, 1, dtype=motion.dtype)
    covariance = torch.eye(size, dtype=motion.dtype).expand(readings.shape[1], size, size)
    total = torch.zeros(readings.shape[1], dtype=motion.dtype)
    for step in range(len(readings)):
        mean = motion @ mean
        covariance = motion @ covariance @ motion.T + 0.1 * torch.eye(size)
        surprise = readings[step, :, :, None] - sensor @ mean
        factor = torch.linalg.cholesky(sensor @ covariance @ sensor.T + torch.eye(len(sensor)))
        gain = torch.cholesky_solve(sensor @ covariance, factor).mT
        total = total - (surprise * torch.cholesky_solve(surprise, factor)).sum((1, 2)) / 2
        total = total - factor.diagonal(dim1=1, dim2=2).log().sum(1)
        mean = mean + gain @ surprise
        covariance = covariance - gain @ sensor @ covariance
    return total


def spectral_flow(vorticity: Tensor) -> Tensor:
    """Ten steps of a two-dimensional flow on a periodic grid."""
    side = len(vorticity)
    kx = torch.fft.fftfreq(side, 1 / side, dtype=vorticity.dtype)[:, None]
    ky = torch.fft.rfftfreq(side, 1 / side, dtype=vorticity.dtype)
    squares = kx * kx + ky * ky
    spectrum = torch.fft.rfft2(vorticity)
    for _ in range(10):
        stream = spectrum / squares.clamp(min=1)
        u, v = torch.fft.irfft2(1j * ky * stream), torch.fft.irfft2(-1j * kx * stream)
        dx, dy = torch.fft.irfft2(1j * kx * spectrum), torch.fft.irfft2(1j * ky * spectrum)
        spectrum = (spectrum - 0.01 * torch.fft.rfft2(u * dx + v * dy)) / (1 + 1e-4 * squares)
    return torch.fft.irfft2(spectrum)


def long_convolution(x: Tensor, filters: Tensor) -> Tensor:
    """Causal, with filters as long as the signal, as in a state space layer."""
    length = 2 * x.shape[-1]
    spectrum = torch.fft.rfft(x, length) * torch.fft.rfft(filters, length)
    return F.silu(torch.fft.irfft(spectrum, length)[..., : x.shape[-1]])


def poisson_residual(points: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """The loss of a physics-informed network."""
    curvature = vmap(hessian(lambda v: torch.tanh(torch.tanh(v @ a) @ b) @ c))(points)
    return (curvature.diagonal(dim1=1, dim2=2).sum(1) - points.sin().prod(1)).square().mean()


def decay(parameters: Tensor, times: Tensor) -> Tensor:
    envelope = parameters[0] * torch.exp(-parameters[1] * times)
    return envelope * torch.cos(parameters[2] * times + parameters[3]) + parameters[4]


def curve_fits(guesses: Tensor, times: Tensor, measured: Tensor) -> Tensor:
    """Five damped Gauss-Newton steps for each of many curves."""
    for _ in range(5):
        slopes = vmap(jacfwd(decay), (0, None))(guesses, times)
        misfit = measured - vmap(decay, (0, None))(guesses, times)
        normal = slopes.mT @ slopes + torch.eye(5)
        guesses = guesses + torch.linalg.solve(normal, slopes.mT @ misfit[:, :, None])[:, :, 0]
    return guesses


def graph_attention(
    features: Tensor, senders: Tensor, receivers: Tensor, mix: Tensor, keys: Tensor
) -> Tensor:
    h = (features @ mix).unflatten(1, (4, 16))
    scores = F.leaky_relu((h * keys[0]).sum(2)[senders] + (h * keys[1]).sum(2)[receivers]).exp()
    totals = torch.zeros(len(h), 4).index_add(0, receivers, scores)
    messages = h[senders] * (scores / totals[receivers])[:, :, None]
    return F.elu(torch.zeros_like(h).index_add(0, receivers, messages)).square().mean()


def principal_components(x: Tensor, targets: Tensor) -> Tensor:
    """Ridge regression through the singular values."""
    u, values, vh = torch.linalg.svd(x - x.mean(0), full_matrices=False)
    return vh.T @ ((values / (values * values + 1))[:, None] * (u.T @ targets))


def neural_ode(y: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """Fifty steps of the classical Runge-Kutta method."""
    for _ in range(50):
        k1 = torch.tanh(y @ a) @ b
        k2 = torch.tanh((y + 0.01 * k1) @ a) @ b
        k3 = torch.tanh((y + 0.01 * k2) @ a) @ b
        k4 = torch.tanh((y + 0.02 * k3) @ a) @ b
        y = y + 0.02 / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return y.square().mean()
