"""Draws the edges of a picture, as a canvas holds it: rows of pixels of four bytes."""

import torch
import torch.nn.functional as F

SOBEL = torch.tensor([[1.0, 2.0, 1.0], [0.0, 0.0, 0.0], [-1.0, -2.0, -1.0]])
FILTERS = torch.stack([SOBEL, SOBEL.T])[:, None]


def main(picture):
    grey = picture[..., :3].float().mean(2)[None, None]
    slopes = F.conv2d(F.pad(grey, (1, 1, 1, 1), mode="replicate"), FILTERS)[0]
    ink = 255 - slopes.norm(dim=0).clamp(max=255)
    drawing = torch.stack([ink, ink, ink, torch.full_like(ink, 255)], 2).to(torch.uint8)
    return drawing
