"""What the tests that call an archive several times in one process share."""

import copy
import io
import logging
import unittest
import warnings
import zipfile

import irjit
import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map_only

ENGINES = {"compiled": irjit.Engine(threads=1), "interpreted": irjit.Engine(interpret=True)}

needs_torchscript = unittest.skipUnless(
    hasattr(torch.jit, "script"), "this PyTorch has no torch.jit.script"
)


class Wrapped(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, y=None):
        return self.function(x) if y is None else self.function(x, y)


def saved(save, value):
    buffer = io.BytesIO()
    save(value, buffer)
    return buffer.getvalue()


def scripted(module):
    return saved(torch.jit.save, torch.jit.script(module))


def traced(module, *example):
    return saved(torch.jit.save, torch.jit.trace(module, example, check_trace=False))


def exported(module, *example, **options):
    return saved(torch.export.save, torch.export.export(module, example, **options))


def edited(archive, edits):
    """`edits` maps the end of a member's name to a function of its content."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as source, zipfile.ZipFile(buffer, "w") as target:
        for name in source.namelist():
            edit = next((edit for end, edit in edits.items() if name.endswith(end)), bytes)
            target.writestr(name, edit(source.read(name)))
    return buffer.getvalue()


def load(archive, engine="interpreted"):
    return ENGINES[engine].parse(archive, name="model")


def cloned(tree):
    return tree_map_only(torch.Tensor, torch.clone, tree)


class ArchiveTest(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        warnings.simplefilter("ignore")
        logging.disable(logging.WARNING)

    def assert_same(self, got, wanted):
        for ours, theirs in zip(tree_leaves(got), tree_leaves(wanted), strict=True):
            if isinstance(theirs, str):
                self.assertEqual(ours, theirs)
            else:
                assert_close(torch.as_tensor(ours) if torch.is_tensor(theirs) else ours, theirs)

    def assert_calls(self, archive, module, calls):
        """Each call is a tuple of arguments, which may start with a method's name."""
        calls = [
            call if call and isinstance(call[0], str) else ("forward", *call) for call in calls
        ]
        wanted = [cloned(getattr(module, name)(*cloned(rest))) for name, *rest in calls]
        for engine in ENGINES:
            ours = load(archive, engine)
            functions = {name: ours.function(name) for name, *_ in calls}
            got = [functions[name](*cloned(rest)) for name, *rest in calls]
            for number, results in enumerate(zip(got, wanted)):
                with self.subTest(engine=engine, call=number):
                    self.assert_same(*results)

    def assert_as_loaded(self, archive, calls):
        self.assert_calls(archive, torch.jit.load(io.BytesIO(archive)), calls)

    def assert_scripted(self, module, calls):
        self.assert_calls(scripted(copy.deepcopy(module)), module, calls)

    def refuses(self, fragment):
        return self.assertRaisesRegex(irjit.Error, fragment)
