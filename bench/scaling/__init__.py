"""Shows how the time to compile a graph grows with its size."""
