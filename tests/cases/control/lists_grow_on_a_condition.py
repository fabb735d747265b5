# A list whose length depends on data.
# input x = torch.randn(70, 4)
# grad x
import torch


def main(x):
    kept = []
    count = 0
    for row in x:
        if row.sum() > 0:
            kept.append(row * 2)
            count += 1
    return torch.stack(kept), count, len(kept)
