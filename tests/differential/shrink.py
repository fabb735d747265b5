"""Makes a program smaller for as long as it keeps some property."""

import ast
import copy
from dataclasses import replace


def node_replacements(node):
    """What may stand for a node: lists of statements for a statement, or else expressions."""
    if isinstance(node, ast.stmt):
        yield []
        if isinstance(node, (ast.If, ast.For, ast.While)):
            yield from filter(None, [node.body, node.orelse])
        if isinstance(node, (ast.Assign, ast.AugAssign)):
            yield [ast.Expr(node.value)]
    elif isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
        for index in range(len(node.elts) if isinstance(node, ast.List) else 0):
            yield ast.List(node.elts[:index] + node.elts[index + 1 :], ast.Load())
        method = getattr(node, "func", None)
        if isinstance(method, ast.Attribute):
            yield method.value
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr) and child is not method:
                yield child
        if not isinstance(node, (ast.Constant, ast.Name)):
            yield from [ast.Constant(1), ast.Name("y", ast.Load())]


def slots(node):
    """Each place in the tree that holds a node: outer and later ones first."""
    for name, value in reversed([*ast.iter_fields(node)]):
        items = value if isinstance(value, list) else [value]
        for index in reversed(range(len(items))):
            if isinstance(items[index], ast.AST):
                yield node, name, index if isinstance(value, list) else None
                yield from slots(items[index])


def variants(tree, slot):
    """The texts that one change at this slot gives."""
    parent, name, index = slot
    before = getattr(parent, name)
    for new in node_replacements(before if index is None else before[index]):
        after = new
        if index is not None:
            after = copy.copy(before)
            after[index : index + 1] = new if isinstance(new, list) else [new]
        setattr(parent, name, after or ([ast.Pass()] if name == "body" else after))
        text = ast.unparse(ast.fix_missing_locations(tree)) + "\n"
        setattr(parent, name, before)
        yield text


def shrink(program, holds, most_tries):
    tried = set()

    def is_better(candidate):
        if candidate in tried or len(tried) >= most_tries:
            return False
        tried.add(candidate)
        return holds(candidate)

    def sweep(program, kind):
        position, tree = 0, ast.parse(program.text)
        while len(tried) < most_tries:
            found = [slot for slot in slots(tree) if isinstance(node_at(slot), kind)]
            if position >= len(found):
                break
            texts = [
                text for text in variants(tree, found[position]) if len(text) < len(program.text)
            ]
            better = next(filter(is_better, (replace(program, text=text) for text in texts)), None)
            if better:
                program, tree = better, ast.parse(better.text)
            else:
                position += 1
        return program

    while True:
        start = program
        for index in reversed(range(len(program.calls))):
            fewer = replace(program, calls=program.calls[:index] + program.calls[index + 1 :])
            program = fewer if fewer.calls and is_better(fewer) else program
        for kind in (ast.stmt, ast.List, ast.stmt, ast.expr):
            program = sweep(program, kind)
        if program == start:
            return program


def node_at(slot):
    parent, name, index = slot
    return getattr(parent, name) if index is None else getattr(parent, name)[index]
