"""Times fifty loop kernels at awkward shapes beside eager PyTorch."""
