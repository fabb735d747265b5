# Smith-Waterman local alignment of two DNA sequences, with the length of the best path.
# input a = torch.randint(0, 4, (9,))
# input b = torch.randint(0, 4, (7,))
# input gap = 2
from typing import Tuple

import torch
from torch import Tensor


def main(a: Tensor, b: Tensor, gap: int) -> Tuple[Tensor, int, int]:
    n, m = len(a), len(b)
    match = torch.where(a[:, None] == b[None, :], 3, -1)
    table = torch.zeros(n + 1, m + 1, dtype=torch.long)
    for i in range(1, n + 1):
        for j in range(1, m + 1):
            options = torch.stack(
                [
                    table[i - 1, j - 1] + match[i - 1, j - 1],
                    table[i - 1, j] - gap,
                    table[i, j - 1] - gap,
                ]
            )
            table[i, j] = options.max().clamp(min=0)
    i, j = divmod(int(table.argmax()), m + 1)
    length = 0
    while i > 0 and j > 0 and table[i, j] > 0:
        if table[i, j] == table[i - 1, j - 1] + match[i - 1, j - 1]:
            i, j = i - 1, j - 1
        elif table[i, j] == table[i - 1, j] - gap:
            i -= 1
        else:
            j -= 1
        length += 1
    return table, int(table.max()), length
