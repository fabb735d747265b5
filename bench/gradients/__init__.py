"""Times a forward and a backward pass beside PyTorch."""
