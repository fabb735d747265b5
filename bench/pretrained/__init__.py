"""Checks pretrained ONNX models from Hugging Face against ONNX Runtime."""
