# A NaN weight reaches only the outputs that its tap does, and none at the opposite border.
# input image = torch.randn(2, 4, 7, 7, dtype=torch.float64)
# input w = torch.randn(4, 4, 3, 3, dtype=torch.float64)
# input marks = torch.tensor([math.nan, 1, 1, 1, 1, 1, 1, 1, 1]).view(3, 3)
# grad image
import torch.nn.functional as F
from torch import Tensor


def main(image: Tensor, w: Tensor, marks: Tensor) -> list[Tensor]:
    marked = w * marks
    return [
        F.conv2d(image, marked),
        F.conv_transpose2d(image, marked),
        F.conv_transpose2d(image, marked, stride=2, padding=1, output_padding=1, groups=2),
        F.conv_transpose2d(image, w, stride=2),
    ]
