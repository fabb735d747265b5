# What losses share. `reduction` is 0 for none, 1 for the mean and 2 for the sum.


def reduced_loss(losses: Tensor, reduction: int) -> Tensor:
    if reduction == 0:
        return losses
    return losses.mean() if reduction == 1 else losses.sum()


def weighted_loss(losses: Tensor, shares: Tensor, reduction: int) -> Tensor:
    if reduction != 1:
        return reduced_loss(losses, reduction)
    mean_loss = upcast_half(losses).sum() / upcast_half(shares).sum()
    return prim.cast(mean_loss, real_dtype(prim.promote_types(losses.dtype, shares.dtype)))


def triplet_losses(anchor, positive, negative, distance, margin: float, swap: bool) -> Tensor:
    assert margin > 0, "the margin of a triplet loss must be positive"
    far = distance(anchor, negative)
    if swap:
        far = minimum(far, distance(positive, negative))
    return clamp_min(margin + distance(anchor, positive) - far, 0)
