# The operators of object detectors: suppression, regions of interest and deformable convolution.


@helper
def box_corners(boxes: Tensor, is_centred: int):
    first, second = boxes[..., :2], boxes[..., 2:]
    if is_centred:
        return first - second / 2, first + second / 2
    return prim.min(first, second), prim.max(first, second)


def NonMaxSuppression(
    boxes: Tensor,
    scores: Tensor,
    max_output_boxes_per_class: Optional[Tensor] = None,
    iou_threshold: Optional[Tensor] = None,
    score_threshold: Optional[Tensor] = None,
    *,
    center_point_box: int = 0,
) -> Tensor:
    batch, classes, count = scores.shape
    low, high = box_corners(prim.conform(boxes, [batch, count, 4]), center_point_box)
    areas = unsqueeze((high - low).prod(2), 1)
    limit = onnx_number(max_output_boxes_per_class) if is_given(max_output_boxes_per_class) else 0
    rounds = min(max(limit, 0), count)
    most_overlap = onnx_number(iou_threshold) if is_given(iou_threshold) else 0.0
    alive = scores > onnx_number(score_threshold) if is_given(score_threshold) else scores == scores
    images = axis_positions(batch, 0, 3)
    chosen = full([batch, classes, rounds], -1, dtype=torch.int64)
    # Each round keeps the best living box of every class, and drops those that overlap it.
    for rank in range(rounds):
        if not alive.any():
            break
        peak = prim.reduce(prim.select(alive, scores, -math.inf), [2], "max")
        positions = positions_along(scores, 2)
        best = prim.reduce(prim.select(alive & (scores == peak), positions, count), [2], "min")
        chosen[:, :, rank : rank + 1] = prim.select(best < count, best, -1)
        common = 1.0
        for side in range(2):
            start = prim.max(low[:, None, :, side], prim.gather(low[..., side], [images, best]))
            end = prim.min(high[:, None, :, side], prim.gather(high[..., side], [images, best]))
            common = common * prim.max(end - start, 0.0)
        union = areas + prim.gather(areas[:, 0], [images, best]) - common
        alive = alive & (positions != best) & ~(common / union > most_overlap)
    places = nonzero(chosen >= 0)
    return cat([places[:, :2], unsqueeze(prim.gather(chosen, list(unbind(places, 1))), 1)], 1)


@helper
def bilinear_terms(X: Tensor, leading: List[Tensor], y: Tensor, x: Tensor) -> List[Tensor]:
    """The four weighted neighbours of each point. Those outside the image are zero."""
    terms = []
    for row in [floor(y), floor(y) + 1]:
        for column in [floor(x), floor(x) + 1]:
            inside = (row >= 0) & (row < X.shape[2]) & (column >= 0) & (column < X.shape[3])
            weight = (1 - prim.abs(y - row)) * (1 - prim.abs(x - column))
            value = prim.gather(X, leading + [row.long(), column.long()])
            terms.append(prim.select(inside, value * weight, 0.0))
    return terms


@helper
def region_samples(start: Tensor, size: Tensor, bins: int, ratio: int, extent: int, axis: int):
    """Along one side, over [region, channel, row, column, row sample, column sample]: coordinates,
    whether each is near enough to the image, whether its region takes it, and how many it takes."""
    width = along_axis(size / bins, 0, 6)
    taken = full_like(width, ratio) if ratio > 0 else ceil(width)
    most = ratio if ratio > 0 else max(prim.item(whole_reduction(taken.long(), "max")), 1)
    sample = axis_positions(most, axis + 2, 6)
    corner = along_axis(start, 0, 6) + axis_positions(bins, axis, 6) * width
    coordinate = corner + (sample + 0.5) * width / prim.max(taken, 1.0)
    is_near = (coordinate >= -1) & (coordinate <= extent)
    return Clip(coordinate, 0, extent - 1), is_near, sample < taken, taken


@since(16)
def RoiAlign(
    X: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Tensor:
    shifts = {"half_pixel": 0.5, "output_half_pixel": 0.0}
    shift = onnx_choice("coordinate_transformation_mode", coordinate_transformation_mode, shifts)
    left, top, right, bottom = unbind(upcast_half(rois) * spatial_scale - shift, 1)
    width, height = right - left, bottom - top
    if shift == 0.0:
        width, height = prim.max(width, 1.0), prim.max(height, 1.0)
    y, y_near, y_taken, rows = region_samples(
        top, height, output_height, sampling_ratio, X.size(2), 2
    )
    x, x_near, x_taken, columns = region_samples(
        left, width, output_width, sampling_ratio, X.size(3), 3
    )
    leading = [
        along_axis(checked_indices(batch_indices, len(X)), 0, 6),
        axis_positions(X.size(1), 1, 6),
    ]
    terms = bilinear_terms(upcast_half(X), leading, y, x)
    is_near, is_taken = y_near & x_near, y_taken & x_taken
    if onnx_choice("mode", mode, ["avg", "max"]) == "avg":
        total = prim.reduce(prim.select(is_near & is_taken, Sum(*terms), 0.0), [4, 5], "sum")
        return cast_like(without_axes(total / prim.max(rows * columns, 1.0), [4, 5]), X)
    samples = prim.select(is_taken, prim.select(is_near, Max(*terms), 0.0), -math.inf)
    peak = prim.select((rows > 0) & (columns > 0), prim.reduce(samples, [4, 5], "max"), 0.0)
    return cast_like(without_axes(peak, [4, 5]), X)


@since(10)
def RoiAlign(
    X: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    *,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Tensor:
    return RoiAlign(
        X,
        rois,
        batch_indices,
        coordinate_transformation_mode="output_half_pixel",
        mode=mode,
        output_height=output_height,
        output_width=output_width,
        sampling_ratio=sampling_ratio,
        spatial_scale=spatial_scale,
    )


@helper
def region_bins(start: Tensor, end: Tensor, bins: int, extent: int) -> Tensor:
    """Over [region, bin, position]: whether the position lies in the bin."""
    width = along_axis(prim.max(end - start + 1, 1.0) / bins, 0, 3)
    position = axis_positions(extent, 2, 3) - along_axis(start, 0, 3)
    number = axis_positions(bins, 1, 3)
    return (position >= floor(number * width)) & (position < ceil((number + 1) * width))


def MaxRoiPool(
    X: Tensor, rois: Tensor, *, pooled_shape: List[int], spatial_scale: float = 1.0
) -> Tensor:
    corners = upcast_half(rois[:, 1:]) * spatial_scale
    left, top, right, bottom = unbind(prim.trunc(corners + 0.5 * sign(corners)), 1)
    rows = region_bins(top, bottom, pooled_shape[0], X.size(2))[:, None, :, :, None]
    columns = region_bins(left, right, pooled_shape[1], X.size(3))[:, None, None]
    images = index_select(X, 0, rois[:, 0].long())
    by_rows = prim.select(rows, images[:, :, None], -math.inf).amax(3)
    peaks = prim.select(columns, by_rows[:, :, :, None], -math.inf).amax(4)
    return prim.select(rows.any(3) & columns.any(4), peaks, 0.0)


def DeformConv(
    X: Tensor,
    W: Tensor,
    offset: Tensor,
    B: Optional[Tensor] = None,
    mask: Optional[Tensor] = None,
    *,
    dilations: Optional[List[int]] = None,
    group: int = 1,
    kernel_shape: Optional[List[int]] = None,
    offset_group: int = 1,
    pads: Optional[List[int]] = None,
    strides: Optional[List[int]] = None,
) -> Tensor:
    require_rank(X, 4, "DeformConv")
    plan, _ = plan_windows(X.shape[2:], W.shape[2:], "NOTSET", pads, strides, dilations)
    batch, channels = X.shape[:2]
    # The axes: image, offset group, channel within it, kernel row and column, row and column.
    outer = [batch, offset_group, 1] + plan.kernel
    shifts = reshape(upcast_half(offset), outer + [2] + plan.counts)
    coordinates = []
    for side in range(2):
        taps = axis_positions(plan.kernel[side], 3 + side, 7) * plan.dilation[side]
        starts = axis_positions(plan.counts[side], 5 + side, 7) * plan.stride[side]
        coordinates.append(select(shifts, 5, side) + (starts + taps - plan.padding[side]))
    channel = reshape(prim.iota([channels], 0), [offset_group, -1, 1, 1, 1, 1])
    samples = Sum(
        *bilinear_terms(upcast_half(X), [axis_positions(batch, 0, 7), channel], *coordinates)
    )
    if mask is not None:
        samples = samples * reshape(mask, outer + plan.counts)
    depth = count_of(W.shape[1:])
    columns = reshape(samples, [batch, group, depth, count_of(plan.counts)])
    product = matmul(reshape(upcast_half(W), [group, -1, depth]), columns)
    return cast_like(with_channel_bias(reshape(product, [batch, len(W)] + plan.counts), B), X)
