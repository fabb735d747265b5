"""The models, in the groups that the tables show."""

BESIDE_PEERS = ("resnet50", "mobilenet_v2", "llama_decode", "llama_prefill")
BESIDE_MEMORY = ("smollm2_4_bits", "smollm2_8_bits", "smollm2_bf16")
BESIDE_LLAMA_CPP = ("chat_q4_0", "chat_q8_0", "chat_bf16")
EXPORTER = "quantized"

GGUF_FILE = "model.gguf"
PROMPT_TOKENS = 127
CAPACITY = 2048
