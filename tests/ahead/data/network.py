import torch.nn.functional as F


def main(image, filters, readout):
    features = F.gelu(F.conv2d(image, filters, padding=1))
    return (features.flatten(2).transpose(1, 2) @ readout).softmax(-1)
