# An index that depends on data, into a list of numbers and a list of tensors.
# input x = torch.randn(40, 3)
# input codes = torch.randint(0, 3, (40,))


def main(x, codes):
    gains = [0.5, 2.0, -1.0]
    offsets = [x[0] + 1, x[1] * 2, x[2] - 3]
    position = 0
    while position < len(codes):
        code = int(codes[position])
        x[position] = x[position] * gains[code] + offsets[code]
        position += 1 + code
    return x, position
