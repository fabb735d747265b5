# A bool mask adds -inf to the scores, so a masked key that is NaN still shows. A row that is all masked gives zeros.
# input x = torch.randn(1, 2, 6, 8)
# input marks = torch.ones(2, 6, 1).index_put_((torch.tensor(0), torch.tensor(5)), torch.tensor(math.nan))
# input mask = torch.ones(6, 6, dtype=torch.bool).tril(-1)
import torch.nn.functional as F
from torch import Tensor


def main(x: Tensor, marks: Tensor, mask: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(x, x * marks, x, mask)
