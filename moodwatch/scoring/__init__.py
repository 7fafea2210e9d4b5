"""Text preparation, the model folder and ONNX inference."""
