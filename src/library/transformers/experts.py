# What the transformers package exports for a mixture of experts on a CPU.


def grouped_mm_fallback(input: Tensor, weight: Tensor, offs: Tensor) -> Tensor:
    return _grouped_mm(input, weight, offs)
