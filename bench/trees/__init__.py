"""Boosted trees and a random forest, beside ONNX Runtime."""
