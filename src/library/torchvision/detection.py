# The operators that torchvision's detectors leave in an archive.


def nms(dets: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    count = size(scores, 0)
    order = argsort(prim.detach(scores), stable=True, descending=True)
    boxes = prim.gather(prim.detach(prim.conform(dets, [count, 4])), [order[:, None], arange(4)])
    low, high = boxes[:, :2], boxes[:, 2:]
    areas = (high - low).prod(1)
    kept = ones([count], dtype=torch.bool)
    for best in range(count):
        if kept[best]:
            common = prim.max(prim.min(high, high[best]) - prim.max(low, low[best]), 0.0).prod(1)
            overlaps = common / (areas[best] + areas - common) > iou_threshold
            kept = kept & ~(overlaps & (arange(count) > best))
    return masked_select(order, kept)


def roi_align(
    input: Tensor,
    rois: Tensor,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    sampling_ratio: int,
    aligned: bool,
) -> Tensor:
    return torch.ops.onnx.RoiAlign(
        input,
        rois[:, 1:],
        rois[:, 0].long(),
        coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
        output_height=pooled_height,
        output_width=pooled_width,
        sampling_ratio=sampling_ratio,
        spatial_scale=spatial_scale,
    )


def deform_conv2d(
    input: Tensor,
    weight: Tensor,
    offset: Tensor,
    mask: Tensor,
    bias: Tensor,
    stride_h: int,
    stride_w: int,
    pad_h: int,
    pad_w: int,
    dilation_h: int,
    dilation_w: int,
    groups: int,
    offset_groups: int,
    use_mask: bool,
) -> Tensor:
    return torch.ops.onnx.DeformConv(
        input,
        weight,
        offset,
        bias,
        mask if use_mask else None,
        dilations=[dilation_h, dilation_w],
        group=groups,
        offset_group=offset_groups,
        pads=[pad_h, pad_w, pad_h, pad_w],
        strides=[stride_h, stride_w],
    )
