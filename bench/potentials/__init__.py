"""Times MACE, SevenNet, TorchANI, NequIP and an FNO, as saved by their tools, beside PyTorch."""
