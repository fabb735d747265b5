"""Published ONNX files beside ONNX Runtime and OpenVINO, and the cold start of each."""
