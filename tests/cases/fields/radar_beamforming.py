# Capon's spectrum of a linear array, and a constant false alarm rate detector on its range profile.
# input echo = torch.randn(4, 32, 2, dtype=torch.float64)
# input angles = torch.linspace(-1.0, 1.0, 9, dtype=torch.float64)
# input guard = 1
import math
import torch
import torch.nn.functional as F
from torch import Tensor


def main(echo: Tensor, angles: Tensor, guard: int) -> tuple[Tensor, Tensor]:
    x = torch.view_as_complex(echo)
    sensors, samples = x.shape
    covariance = x @ x.conj().T / samples + 0.01 * torch.eye(sensors)
    steering = torch.exp(-1j * math.pi * torch.arange(sensors)[:, None] * angles.sin())
    power = 1 / (steering.conj() * torch.linalg.solve(covariance, steering)).sum(0).real
    profile = torch.fft.fft(x, dim=1).abs().pow(2).mean(0)
    window = torch.ones(9, dtype=profile.dtype)
    window[4 - guard : 5 + guard] = 0
    noise = F.conv1d(
        F.pad(profile[None, None], (4, 4), mode="circular"), (window / window.sum()).view(1, 1, -1)
    )
    return 10 * power.log10(), torch.where(profile > 1.3 * noise.squeeze())[0]
