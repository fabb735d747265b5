# Dynamic programming with scalar reads and writes in two long loops.
# input a = torch.randint(0, 4, (37,))
# input b = torch.randint(0, 4, (41,))
import torch


def main(a, b):
    n, m = len(a), len(b)
    table = torch.zeros(n + 1, m + 1, dtype=torch.long)
    table[:, 0] = torch.arange(n + 1)
    table[0] = torch.arange(m + 1)
    diagonal = []
    for i in range(1, n + 1):
        for j in range(1, m + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            table[i, j] = min(
                int(table[i - 1, j]) + 1, int(table[i, j - 1]) + 1, int(table[i - 1, j - 1]) + cost
            )
            diagonal.append(table[i, j] * 2)
    return table, torch.stack(diagonal)
