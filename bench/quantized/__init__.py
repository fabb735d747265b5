"""Models in 8 and 4 bits beside ONNX Runtime and OpenVINO, and decoding beside memory's speed."""
