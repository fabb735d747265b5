# input x = torch.randn(4, 4)


def main(x):
    rows = [row * 2 for row in x]
    chosen = rows[int(x[0].argmax())]
    return [chosen is row for row in rows]
