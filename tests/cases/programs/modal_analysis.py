# The modes of a structure, the gradient of their frequencies, and the stretch of its elements.
# input shape = torch.randn(37, 45, dtype=torch.float64)
# input elements = torch.randn(11, 3, 3)
# grad shape
import torch


def main(shape, elements):
    side = len(shape)
    mass = torch.linalg.cholesky(shape @ shape.T + torch.eye(side))
    reduced = torch.linalg.solve_triangular(mass, shape.sin(), upper=False)
    values, modes = torch.linalg.eigh(reduced @ reduced.T)
    response = torch.linalg.solve(shape[:, :side] + 9 * torch.eye(side), shape[0, :side])
    return values.sqrt(), modes.square(), response, torch.linalg.svdvals(elements)
