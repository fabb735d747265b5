# torch.nn.utils and torch.nn.utils.rnn.


def pad_sequence(
    sequences, batch_first: bool = False, padding_value: float = 0.0, padding_side: str = "right"
) -> Tensor:
    return torch.pad_sequence(list(sequences), batch_first, padding_value, padding_side)


@helper
def gradients_held(parameters) -> List[Tensor]:
    return [x.grad for x in listed_tensors(parameters) if x.grad is not None]


def clip_grad_norm_(parameters, max_norm: float, norm_type: float = 2.0) -> Tensor:
    gradients = gradients_held(parameters)
    if len(gradients) == 0:
        return tensor(0.0)
    with no_grad():
        total = norm(stack([norm(gradient, norm_type) for gradient in gradients]), norm_type)
        for gradient in gradients:
            gradient.mul_(clamp_max(max_norm / (total + 1e-6), 1.0))
    return total


def clip_grad_value_(parameters, clip_value: float):
    with no_grad():
        for gradient in gradients_held(parameters):
            gradient.clamp_(-clip_value, clip_value)


def parameters_to_vector(parameters) -> Tensor:
    return cat([flatten(x) for x in parameters])
