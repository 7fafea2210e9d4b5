"""Text preparation, the model folder and ONNX inference."""

import os

# ONNX Runtime's official builds report usage to their maker unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
