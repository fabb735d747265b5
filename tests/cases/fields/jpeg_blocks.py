# An image through a block cosine transform, quantization and back, with its run lengths and PSNR.
# input image = torch.randint(0, 256, (16, 24), dtype=torch.uint8)
# input quality = 40
import math
import torch
from torch import Tensor

N = 8
ZIGZAG = sorted(
    range(N * N), key=lambda k: (k // N + k % N, k // N if (k // N + k % N) % 2 else k % N)
)


def basis() -> Tensor:
    rows = [
        [
            math.cos((2 * x + 1) * u * math.pi / (2 * N)) * math.sqrt((2 if u else 1) / N)
            for x in range(N)
        ]
        for u in range(N)
    ]
    return torch.tensor(rows, dtype=torch.float64)


def main(image: Tensor, quality: int) -> tuple[Tensor, Tensor, Tensor, float]:
    d = basis()
    scale = 5000 / quality if quality < 50 else 200 - 2 * quality
    table = (
        (10.3 + 9.1 * (torch.arange(N)[:, None] + torch.arange(N)))
        .double()
        .mul(scale / 100)
        .clamp(1, 255)
    )
    blocks = image.double().sub(128).unfold(0, N, N).unfold(1, N, N)
    levels = torch.round(d @ blocks @ d.T / table).to(torch.int16)
    restored = (d.T @ (levels * table) @ d + 128).permute(0, 2, 1, 3).reshape(image.shape)
    restored = restored.round().clamp_(0, 255).byte()
    values, runs = levels.flatten(2)[0, 0, ZIGZAG].unique_consecutive(return_counts=True)
    error = (restored.double() - image).pow(2).mean().item()
    return restored, values, runs, 10 * math.log10(255**2 / error)
