# Einstein summation. Each axis has a label: a letter, or for an ellipsis its distance from the
# end. Operands are contracted in pairs, and each pair is one batched matrix product.

LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
GUESSED_EXTENT = 1000.0


@helper
def arranged(x: Tensor, labels, order) -> Tensor:
    return prim.permute(x, [label_axis(labels, label) for label in order])


@helper
def sizes_labelled(x: Tensor, labels, wanted) -> List[int]:
    return [x.size(label_axis(labels, label)) if label in labels else 1 for label in wanted]


@helper
def with_distinct_labels(x: Tensor, labels):
    """A repeated label takes the diagonal."""
    for axis, label in enumerate(labels):
        first = label_axis(labels, label)
        if first < axis:
            assert x.size(first) == x.size(axis), f"the axes labelled {label} differ in size"
            rest = [other for place, other in enumerate(labels) if place != first and place != axis]
            return with_distinct_labels(diagonal(x, 0, first, axis), rest + [label])
    return x, labels


@helper
def summed_to_labels(x: Tensor, labels, needed):
    axes = [axis for axis, label in enumerate(labels) if label not in needed]
    total = x if len(axes) == 0 else x.sum(axes)
    return total, [label for label in labels if label in needed]


@helper
def contracted_pair(a: Tensor, left, b: Tensor, right, needed):
    a, left = summed_to_labels(a, left, needed + right)
    b, right = summed_to_labels(b, right, needed + left)
    batch = [label for label in left if label in right and label in needed]
    summed = [label for label in left if label not in needed]
    rows = [label for label in left if label not in right]
    columns = [label for label in right if label not in left]
    labels = batch + rows + columns
    first = arranged(a, left, batch + rows + summed)
    second = arranged(b, right, batch + summed + columns)
    if len(summed) == 0:
        first = prim.reshape(first, sizes_labelled(a, left, labels))
        return first * prim.reshape(second, sizes_labelled(b, right, labels)), labels
    shared = prim.broadcast_shapes(
        sizes_labelled(a, left, batch + summed), sizes_labelled(b, right, batch + summed)
    )
    outer_sizes = shared[: len(batch)]
    depth = shared[len(batch) :]
    height = sizes_labelled(a, left, rows)
    width = sizes_labelled(b, right, columns)
    first = prim.expand(first, outer_sizes + height + depth)
    second = prim.expand(second, outer_sizes + depth + width)
    product = matmul(
        prim.reshape(first, outer_sizes + [count_of(height), count_of(depth)]),
        prim.reshape(second, outer_sizes + [count_of(depth), count_of(width)]),
    )
    return prim.reshape(product, outer_sizes + height + width), labels


@helper
def guessed_count(x: Tensor, labels, wanted) -> float:
    count = 1.0
    for label, extent in zip(labels, x.shape):
        if label in wanted:
            count = count * (float(extent) if prim.is_constant(extent) else GUESSED_EXTENT)
    return count


@helper
def labels_beside(terms, first: int, second: int, output):
    needed = list(output)
    for position, (_, labels) in enumerate(terms):
        if position != first and position != second:
            needed = needed + labels
    return needed


@helper
def next_pair(terms, output):
    """Of the pairs that share a label, the one that leaves the fewest elements."""
    best = (0, 1)
    least = None
    for second in range(1, len(terms) if len(terms) > 2 else 0):
        for first in range(second):
            a, left = terms[first]
            b, right = terms[second]
            needed = labels_beside(terms, first, second, output)
            added = [label for label in needed if label not in left]
            growth = guessed_count(a, left, needed) * guessed_count(b, right, added)
            growth = growth - guessed_count(a, left, left) - guessed_count(b, right, right)
            if any([label in right for label in left]) and (least is None or growth < least):
                best = (first, second)
                least = growth
    return best


@helper
def contraction(operands: List[Tensor], operand_labels, output) -> Tensor:
    terms = [with_distinct_labels(x, labels) for x, labels in zip(operands, operand_labels)]
    for _ in range(len(operands) - 1):
        first, second = next_pair(terms, output)
        needed = labels_beside(terms, first, second, output)
        pair = contracted_pair(*terms[first], *terms[second], needed)
        terms = terms[:first] + [pair] + terms[first + 1 : second] + terms[second + 1 :]
    result, labels = summed_to_labels(*terms[0], output)
    return arranged(result, labels, output)


@helper
def equation_terms(equation: str):
    """The characters of each term, the output's last, and whether there is an output."""
    terms = [[]]
    has_output = False
    for character in equation:
        if character == "," or character == ">":
            terms.append([])
            has_output = has_output or character == ">"
        elif character != " " and character != "-":
            assert character == "." or character in LETTERS, f"'{character}' is not a subscript"
            terms[-1].append(character)
    return terms, has_output


@helper
def letter_count(term) -> int:
    return len([character for character in term if character != "."])


@helper
def term_labels(term, hidden: int):
    """An ellipsis stands for `hidden` axes."""
    if "." not in term:
        return term
    start = label_axis(term, ".")
    assert len(term) - letter_count(term) == 3 and term[start : start + 3] == ["."] * 3, (
        "an ellipsis is three dots, once in a term"
    )
    return term[:start] + list(range(-hidden, 0)) + term[start + 3 :]


@helper
def is_laid_out_in_order(tensors: List[Tensor], operand_labels, output) -> bool:
    """PyTorch contracts two operands by one batched product. That has the axes that they share
    outermost, and then those of each one alone."""
    if len(tensors) != 2:
        return False
    left, right = [
        [label for label, extent in zip(labels, x.shape) if not prim.provably(extent == 1)]
        for x, labels in zip(tensors, operand_labels)
    ]
    owners = [(label in left, label in right) for label in output if label in left + right]
    runs = [owner for k, owner in enumerate(owners) if k == 0 or owner != owners[k - 1]]
    if not any([label in right and label not in output for label in left]):
        # That is an elementwise product, which keeps the order that its operands have.
        return len(owners) < 2 or all(
            [
                prim.is_surely_contiguous(x) and own == [label for label in output if label in own]
                for x, own in zip(tensors, [left, right])
            ]
        )
    alone = runs[1:] if runs[:1] == [(True, True)] else runs
    return len(alone) <= 2 and (True, True) not in alone


def einsum(equation: str, tensors: List[Tensor], *, path: List[int] | None = None) -> Tensor:
    terms, has_output = equation_terms(equation)
    assert len(terms) == len(tensors) + int(has_output), (
        f"the equation '{equation}' does not fit {len(tensors)} operands"
    )
    operand_labels = []
    seen = []
    hidden = 0
    for x, term in zip(tensors, terms):
        labels = term_labels(term, x.dim() - letter_count(term))
        assert len(labels) == x.dim(), f"the equation '{equation}' does not fit {prim.describe(x)}"
        hidden = max(hidden, x.dim() - letter_count(term))
        operand_labels.append(labels)
        seen = seen + labels
    if has_output:
        output = term_labels(terms[-1], hidden)
    else:
        once = [letter for letter in LETTERS if len([x for x in seen if x == letter]) == 1]
        output = list(range(-hidden, 0)) + once
    for axis, label in enumerate(output):
        assert label in seen and label_axis(output, label) == axis, (
            f"the output of '{equation}' repeats {label}, or no operand has it"
        )
    result = contraction(tensors, operand_labels, output)
    if len(tensors) == 1 or is_laid_out_in_order(tensors, operand_labels, output):
        return result
    return prim.without_strides(prim.copy(result))


def einsum(equation: str, *operands: Tensor) -> Tensor:
    return einsum(equation, list(operands))


@helper
def sublist_term(labels) -> str:
    return "".join([LETTERS[label] if isinstance(label, int) else "..." for label in labels])


def einsum(first: Tensor, *rest) -> Tensor:
    """Each operand is followed by a list of numbers for its axes, and the last by the output's."""
    given = (first, *rest)
    equation = ",".join([sublist_term(labels) for labels in given[1::2]])
    if len(given) % 2 == 1:
        equation += "->" + sublist_term(given[-1])
    return einsum(equation, list(given[:-1:2]))
