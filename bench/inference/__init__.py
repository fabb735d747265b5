"""Times ONNX models beside ONNX Runtime, OpenVINO and torch.compile."""
