"""Models in 8 and 4 bits beside ONNX Runtime, OpenVINO, llama.cpp and the speed of memory."""
