# Expectation values of a small variational quantum circuit on a complex state vector.
# input angles = torch.randn(2, 3, dtype=torch.float64)
# grad angles
import torch
from torch import Tensor


def rotate(state: Tensor, qubit: int, angle: Tensor) -> Tensor:
    c, s, zero = torch.cos(angle / 2), torch.sin(angle / 2), torch.zeros_like(angle)
    gate = torch.complex(torch.stack([c, zero, zero, c]), torch.stack([zero, -s, -s, zero])).view(
        2, 2
    )
    return (state.movedim(qubit, -1) @ gate).movedim(-1, qubit)


def main(angles: Tensor) -> Tensor:
    layers, qubits = angles.shape
    state = torch.zeros([2] * qubits, dtype=torch.complex128)
    state[0, 0, 0] = 1
    for layer in range(layers):
        for q in range(qubits):
            state = rotate(state, q, angles[layer, q])
        state = torch.stack([state[0], state[1].flip(0)])
    probability = state.abs() ** 2
    return torch.stack([probability.select(q, 0).sum() * 2 - 1 for q in range(qubits)])
