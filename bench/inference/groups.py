"""The workloads that are timed, in the groups that the tables show."""

from bench.common.example import TOLERANCE

GROUPS = {
    "whole models": (
        *("resnet18", "resnet50", "mobilenet_v2", "minilm", "gpt2_prefill", "gpt2_decode"),
    ),
    "single kernels": (
        *("matmul", "attention", "bias_gelu", "add_layer_norm", "softmax", "lstm_gates"),
        *("box_iou", "lennard_jones"),
    ),
    "quantized": ("minilm_int8",),
    "call overhead": ("small_mlp",),
    "other models, odd sizes": (
        *("efficientnet_b0", "regnet_y_400mf", "squeezenet", "convnext_atto", "vit_tiny", "llama"),
    ),
}
NAMES = [name for names in GROUPS.values() for name in names]

OURS = "irjit"
TORCH = "torch.compile"


def is_quantized(name: str) -> bool:
    return name in GROUPS["quantized"]


def tolerance(name: str) -> float:
    """A quantized model is compared with the float model that it was made from."""
    return 5e-2 if is_quantized(name) else TOLERANCE
