import torch
import torch.nn.functional as F


def scores(points, w1, b1, w2, b2, w3):
    hidden = torch.tanh(F.linear(points, w1, b1))
    return F.linear(torch.tanh(F.linear(hidden, w2, b2)), w3)


def loss(points, labels, weights):
    return F.cross_entropy(scores(points, *weights), labels)


def accuracy(points, labels, weights) -> float:
    return (scores(points, *weights).argmax(1) == labels).float().mean().item()


def descend(weight, velocity, gradient):
    velocity.mul_(0.9).add_(gradient)
    weight.sub_(velocity, alpha=0.05)
