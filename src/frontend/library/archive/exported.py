# What an exported program assumes of its inputs.


def require_constant(given, exported, name: str):
    assert given == exported, f"the program was exported with {name}={exported}, not {given}"


def root_of_size(size: int, slope: int, offset: int) -> int:
    return (size - offset) // slope


def require_size(size: int, slope: int, offset: int, root: int, name: str):
    assert size == slope * root + offset, (
        f"{name} is {size}, but the program was exported for {slope} * {root} + {offset}"
    )


def require_range(size: int, low: int, high: int, name: str):
    assert (size >= low) & (size <= high), (
        f"{name} is {size}, but the program was exported for {low} to {high}"
    )
