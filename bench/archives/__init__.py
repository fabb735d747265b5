"""Times models from .pt and .pt2 files beside their ONNX form."""
