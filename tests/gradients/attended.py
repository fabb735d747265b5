"""Forms of attention over [batch, heads, length, width], for test_long_attention.py."""

import torch
import torch.nn.functional as F


def distances(q, k):
    return torch.arange(q.size(-2))[:, None] - torch.arange(k.size(-2))


def causal(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def window_with_grouped_heads(q, k, v):
    is_near = (distances(q, k) - 150).abs() < 40
    return F.scaled_dot_product_attention(q, k[:, :1], v[:, :1], is_near, enable_gqa=True)


def written_out_with_a_bias(q, k, v):
    slopes = torch.tensor([0.5, 0.25], dtype=q.dtype)[:, None, None]
    scores = torch.tanh(q @ k.mT / 5) * 5 - slopes * distances(q, k)
    return torch.softmax(scores.masked_fill(distances(q, k) < 0, -torch.inf), -1) @ v


def added_mask_hides_whole_rows(q, k, v):
    """A row that is all hidden by a finite number attends to every key."""
    hides = (distances(q, k) < 0) | (distances(q, k)[:, :1] == 200)
    mask = hides.to(q.dtype).cumsum(1).clamp(max=1) * -1e9
    scores = torch.bmm(q.flatten(0, 1), k.flatten(0, 1).mT).unflatten(0, q.shape[:2]) + mask
    return torch.softmax(scores, -1) @ v


def dropped_loss(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, dropout_p=0.1, is_causal=True).square().sum()


def gradients(q, k, v):
    return torch.func.grad(dropped_loss, (0, 1, 2))(q, k, v)
