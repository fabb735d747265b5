# A NaN reaches only the outputs that a tap joins it to, also where strides leave gaps between taps.
# input x = torch.randn(1, 4, 7, 7)
# input w = torch.randn(4, 6, 3, 3)
# input marks = torch.ones(7, 7).index_put_((torch.tensor(3), torch.tensor(2)), torch.tensor(math.nan))
# input image = torch.randn(1, 6, 13, 13)
# grad image
import torch.nn.functional as F
from torch import Tensor


def main(x: Tensor, w: Tensor, marks: Tensor, image: Tensor) -> list[Tensor]:
    marked = x * marks
    return [
        F.conv2d(image, w, stride=2, padding=1) * marks,
        F.conv_transpose2d(marked, w, stride=2, padding=1, output_padding=1),
        F.conv_transpose2d(marked, w, stride=(4, 1), groups=2),
        F.conv_transpose2d(marked, w, stride=3, dilation=2),
        F.conv_transpose2d(marked, w, stride=3),
    ]
