"""PyTorch to ONNX, with the parity check."""
