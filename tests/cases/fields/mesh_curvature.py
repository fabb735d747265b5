# Vertex normals, the angle defect and one step of cotangent smoothing on an octahedron.
# input vertices = torch.cat([torch.eye(3), -torch.eye(3)]) + 0.1 * torch.randn(6, 3)
# input faces = torch.tensor([int(k) for k in "012132342402105315435045"]).view(8, 3)
# grad vertices
import math
import torch
import torch.nn.functional as F
from torch import Tensor


def main(vertices: Tensor, faces: Tensor) -> tuple[Tensor, Tensor, Tensor, int]:
    corners = vertices[faces]
    ahead, behind = corners.roll(-1, 1) - corners, corners.roll(1, 1) - corners
    area = torch.cross(ahead, behind, dim=-1)
    angles = torch.atan2(area.norm(dim=-1), (ahead * behind).sum(-1))
    normals = torch.zeros_like(vertices).index_add_(0, faces.view(-1), area.reshape(-1, 3))
    defect = torch.full((len(vertices),), 2 * math.pi).scatter_add(
        0, faces.flatten(), -angles.flatten()
    )
    weights = torch.zeros(len(vertices), len(vertices))
    weights.index_put_(
        (faces[:, [1, 2, 0]], faces[:, [2, 0, 1]]), 0.5 / angles.tan(), accumulate=True
    )
    weights = weights + weights.T
    smoothed = vertices + 0.1 * (weights @ vertices - weights.sum(1, keepdim=True) * vertices)
    edges = torch.stack([faces, faces.roll(1, 1)], -1).view(-1, 2).sort(dim=1).values.unique(dim=0)
    return (
        smoothed.pow(2),
        F.normalize(normals, dim=1),
        defect,
        len(vertices) - edges.shape[0] + len(faces),
    )
