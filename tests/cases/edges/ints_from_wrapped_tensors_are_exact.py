# input x = torch.tensor([-(2**63), 2**63 - 1])
def main(x):
    low, high = x[0], x[1]
    remainders = int(low + low + low) % 9, int(high + 1) % 9, int(low * -1) % 9
    return (
        remainders,
        int(low - 1) // 3,
        int(-low) < 0,
        int(low.abs()) < 0,
        int(high + 1) > int(high),
    )
