# Control flow, sequences and optionals. A subgraph is a closure that returns a tuple. A sequence
# is a list that is never changed in place, and an empty optional is None.


def If(cond: Tensor, *, then_branch, else_branch):
    if onnx_number(cond):
        return then_branch()
    return else_branch()


def Loop(
    M: Optional[Tensor] = None,
    cond: Optional[Tensor] = None,
    *initial,
    body,
    empty_stacks,
    control_ranks: List[int] = (0, 0),
    output_count: int,
):
    assert M is not None or cond is not None, "a loop needs a trip count or a condition"

    def run_body(iteration: int, carried):
        counter = prim.reshape(prim.tensor(iteration, torch.int64), [1] * control_ranks[0])
        going = prim.reshape(prim.tensor(True, torch.bool), [1] * control_ranks[1])
        return body(counter, going, *carried)

    state = initial
    scans = [[] for _ in range(output_count - len(initial))]
    go_on = True if cond is None else onnx_number(cond)
    for iteration in range(0x7FFFFFFFFFFFFFFF if M is None else onnx_number(M)):
        if not go_on:
            break
        results = run_body(iteration, state)
        if cond is not None:
            go_on = onnx_number(results[0])
        else:
            # The specification ignores the body's condition here, and ONNX Runtime obeys it.
            assert onnx_number(results[0]) or iteration + 1 == onnx_number(M), (
                "the body asks to stop, but the loop has no condition input"
            )
        state = results[1 : 1 + len(initial)]
        for scan, item in zip(scans, results[1 + len(initial) :]):
            scan.append(item)
    outputs = list(state)
    for position, scan in enumerate(scans, 1 + len(initial)):
        rows = prim.stacked(scan)
        if rows is None and len(scan) > 0:
            rows = stack(scan)
        elif rows is None and empty_stacks[position] is not None:
            rows = empty_stacks[position]
        elif rows is None:
            item = run_body(0, initial)[position]
            rows = new_zeros(item, [0] + prim.shape(item))
        outputs.append(prim.copy(rows))
    return tuple(outputs)


@helper
def scan_steps(body, state, sequences: List[Tensor]):
    """Steps along the first axis. The first step tells what the outputs are like."""
    length = sequences[0].shape[0]
    for sequence in sequences:
        assert sequence.shape[0] == length, "the inputs of a scan must have one length"
    carried = len(state)
    results = body(*state, *[sequence[0] for sequence in sequences])
    outputs = [
        prim.copy(prim.expand(item, [length] + prim.shape(item))) for item in results[carried:]
    ]
    state = results[:carried]
    for step in range(1, length):
        results = body(*state, *[sequence[step] for sequence in sequences])
        for output, item in zip(outputs, results[carried:]):
            output[step] = prim.conform(item, output.shape[1:])
        state = results[:carried]
    return list(state), outputs


@helper
def entry_or_zero(values: Optional[List[int]], position: int) -> int:
    return 0 if values is None else values[position]


@helper
def reversed_if(is_reversed: int, x: Tensor) -> Tensor:
    return flip(x, [0]) if onnx_choice("direction", is_reversed, [0, 1]) else x


@since(9)
def Scan(
    *inputs: Tensor,
    body,
    num_scan_inputs: int,
    scan_input_axes: Optional[List[int]] = None,
    scan_input_directions: Optional[List[int]] = None,
    scan_output_axes: Optional[List[int]] = None,
    scan_output_directions: Optional[List[int]] = None,
):
    carried = len(inputs) - num_scan_inputs
    sequences = []
    for i, x in enumerate(inputs[carried:]):
        leading = movedim(x, entry_or_zero(scan_input_axes, i), 0)
        sequences.append(reversed_if(entry_or_zero(scan_input_directions, i), leading))
    results, outputs = scan_steps(body, inputs[:carried], sequences)
    for i, output in enumerate(outputs):
        ordered = reversed_if(entry_or_zero(scan_output_directions, i), output)
        results.append(movedim(ordered, 0, entry_or_zero(scan_output_axes, i)))
    return tuple(results)


# In opset 8 every input has a batch axis, and each item of the batch is scanned alone.
@since(8)
def Scan(
    sequence_lens: Optional[Tensor],
    *inputs: Tensor,
    body,
    num_scan_inputs: int,
    directions: Optional[List[int]] = None,
):
    carried = len(inputs) - num_scan_inputs
    longest = inputs[carried].shape[1]
    rows = []
    for item in range(prim.known(inputs[0].shape[0])):
        length = longest if sequence_lens is None else prim.item(sequence_lens[item])
        sequences = [
            reversed_if(entry_or_zero(directions, i), x[item, :length])
            for i, x in enumerate(inputs[carried:])
        ]
        results, outputs = scan_steps(body, tuple([x[item] for x in inputs[:carried]]), sequences)
        for output in outputs:
            none = [0] * output.dim()
            results.append(pad_or_crop(output, 0, none, with_entry(none, 0, longest - length)))
        rows.append(results)
    return tuple([stack([row[i] for row in rows]) for i in range(len(rows[0]))])


@helper
def sequence_position(position: Tensor, length: int, may_be_end: bool = False) -> int:
    index = prim.known(onnx_number(position))
    assert -length <= index and index < length + int(may_be_end), (
        f"position {index} is out of range for a sequence of {length}"
    )
    return index + length if index < 0 else index


def SequenceEmpty(*, dtype: Optional[int] = None) -> List[Tensor]:
    return []


def SequenceConstruct(*inputs: Tensor) -> List[Tensor]:
    return list(inputs)


def SequenceLength(input_sequence: List[Tensor]) -> Tensor:
    return prim.tensor(len(input_sequence), torch.int64)


def SequenceAt(input_sequence: List[Tensor], position: Tensor) -> Tensor:
    return input_sequence[sequence_position(position, len(input_sequence))]


def SequenceInsert(
    input_sequence: List[Tensor], tensor: Tensor, position: Optional[Tensor] = None
) -> List[Tensor]:
    result = list(input_sequence)
    result.insert(
        len(result) if position is None else sequence_position(position, len(result), True), tensor
    )
    return result


def SequenceErase(input_sequence: List[Tensor], position: Optional[Tensor] = None) -> List[Tensor]:
    result = list(input_sequence)
    result.pop(-1 if position is None else sequence_position(position, len(result)))
    return result


def SequenceMap(input_sequence: List[Tensor], *additional_inputs, body, output_count: int):
    for other in additional_inputs:
        assert isinstance(other, Tensor) or len(other) == len(input_sequence), (
            "the sequences must have one length"
        )
    outputs = [[] for _ in range(output_count)]
    for i, item in enumerate(input_sequence):
        others = [other if isinstance(other, Tensor) else other[i] for other in additional_inputs]
        for output, result in zip(outputs, body(item, *others)):
            output.append(result)
    return tuple(outputs)


def SplitToSequence(
    input: Tensor, split: Optional[Tensor] = None, *, axis: int = 0, keepdims: int = 1
) -> List[Tensor]:
    if (split is None or split.dim() == 0) and input.size(axis) == 0:
        return []
    if split is None:
        return list(torch.split(input, 1, axis) if keepdims else unbind(input, axis))
    if split.dim() == 0:
        return list(torch.split(input, prim.item(split), axis))
    return list(split_with_sizes(input, onnx_sizes(split), axis))


def ConcatFromSequence(input_sequence: List[Tensor], *, axis: int, new_axis: int = 0) -> Tensor:
    return stack(input_sequence, axis) if new_axis else cat(input_sequence, axis)


def Optional(input=None):
    return input


def OptionalHasElement(input=None) -> Tensor:
    return prim.tensor(input is not None, torch.bool)


def OptionalGetElement(input):
    assert input is not None, "the optional has no element"
    return input
