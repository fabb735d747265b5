"""The models, in the groups that the tables show."""

BESIDE_PEERS = ("resnet50", "mobilenet_v2", "llama_decode", "llama_prefill")
BESIDE_MEMORY = ("smollm2_4_bits", "smollm2_8_bits", "smollm2_bf16")
EXPORTER = "quantized"
