"""Writes DistilBERT SST-2 as int8 ONNX for scoring.py, which runs this in an environment of its own.

python scoring_distilbert.py FOLDER
"""

import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from transformers import AutoModelForSequenceClassification, AutoTokenizer

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def main(folder: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    network = AutoModelForSequenceClassification.from_pretrained(NAME, attn_implementation="eager").eval()
    sample = tokenizer(["a short text", "a text that is somewhat longer"], padding=True, return_tensors="pt")
    names, plain = ["input_ids", "attention_mask"], folder / "float32.onnx"
    torch.onnx.export(
        network,
        tuple(sample[name] for name in names),
        plain,
        input_names=names,
        output_names=["logits"],
        dynamic_axes={name: {0: "text", 1: "time"} for name in names},
        opset_version=17,
        dynamo=False,
    )
    # Fused before quantising, as ONNX Runtime advises for transformers.
    optimize_model(str(plain), "bert", num_heads=12, hidden_size=768, opt_level=0).save_model_to_file(
        str(plain)
    )
    tokenizer.backend_tokenizer.no_padding()
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    quantize_dynamic(
        plain, folder / "int8.onnx", weight_type=QuantType.QInt8, extra_options={"DefaultTensorType": 1}
    )
    plain.unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
