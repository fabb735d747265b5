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


def unmasked_with_narrow_values(q, k, v):
    return F.scaled_dot_product_attention(q, k, v[..., :5])


def learned_scale_and_bias(q, k, v):
    scores = q @ k.mT * q.mean().exp() + v[:, :1, None, :, 0]
    return torch.softmax(scores.masked_fill(distances(q, k) < 0, -torch.inf), -1) @ v


def one_batch_of_scores_for_many_values(q, k, v):
    return torch.softmax((q[:1] @ k[:1].mT).detach() - distances(q, k).abs(), -1) @ v + q + k


def slopes_of_causal(q, k, v):
    def loss(q, k, v):
        scores = (q @ k.mT).masked_fill(distances(q, k) < 0, -torch.inf)
        return (torch.softmax(scores, -1) @ v).square().sum()

    return torch.cat(torch.func.grad(loss, (0, 1, 2))(q, k, v), -1)


def dropped_loss(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, dropout_p=0.1, is_causal=True).square().sum()


def gradients(q, k, v):
    return torch.func.grad(dropped_loss, (0, 1, 2))(q, k, v)


def learned_gradients(q, k, v):
    return torch.func.grad(lambda *x: learned_scale_and_bias(*x).square().sum(), (0, 1, 2))(q, k, v)
