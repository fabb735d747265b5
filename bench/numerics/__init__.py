"""Times derivatives and numerical programs beside eager PyTorch, torch.compile and JAX."""
