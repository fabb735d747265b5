"""Times loops of 10,000 steps on small tensors beside TorchScript."""
