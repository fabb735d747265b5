"""Each field of a .pt2 is honoured, or refused by name."""

import dataclasses
import io
import json
import math
import typing
import zipfile
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from saving import ENGINES, ArchiveTest, Wrapped, edited, exported, load
from torch import nn
from torch._export.serde import schema
from torch.export import Dim
from torch.export.pt2_archive._package import package_pt2

AUTO = {0: Dim.AUTO}


def export(function, *example, **options):
    return exported(Wrapped(function), *example, **options)


def json_in(archive, member="model.json"):
    with zipfile.ZipFile(io.BytesIO(archive)) as members:
        return json.loads(members.read(next(n for n in members.namelist() if n.endswith(member))))


def with_json(archive, document, member="model.json"):
    return edited(archive, {member: lambda _: json.dumps(document)})


def graph_of(program):
    return program["graph_module"]["graph"]


def ones(*sizes):
    return [torch.ones(size) if isinstance(size, (int, tuple)) else size for size in sizes]


class Pair(NamedTuple):
    first: Any
    second: Any


@dataclasses.dataclass
class Box:
    label: Any
    content: Any


torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="tests.Pair")
torch.export.register_dataclass(Box, serialized_type_name="tests.Box")


class Nested(nn.Module):
    def forward(self, pair, box, *rest, Table):
        tensors = [pair.second, box.content, rest[0], Table["a b"][1]]
        assert all(a.shape[0] < b.shape[0] for a, b in zip(tensors, tensors[1:]))
        return torch.cat(tensors)


class Guards(ArchiveTest):
    def assert_limits(self, function, shapes, good, bad, fragment="exported for"):
        for strict in (False, True):
            archive = export(function, *good[0], dynamic_shapes=shapes, strict=strict)
            for engine in ENGINES:
                ours = load(archive, engine)
                for call in good:
                    self.assert_same(ours(*call), function(*call))
                for call in bad:
                    with self.refuses(fragment):
                        ours(*call)

    def test_a_remainder(self):
        self.assert_limits(
            lambda x: F.pad(x, (0, 8 - x.shape[0] % 8)) if x.shape[0] % 8 else x,
            [AUTO],
            [ones(5), ones(11), ones(17)],
            [ones(16)],
        )

    def test_functions_of_two_sizes(self):
        def choose(x, y):
            larger = max(x.shape[0], y.shape[0])
            return x.sum() if larger**2 > math.ceil(y.shape[0] * 4.5) else y.sum()

        self.assert_limits(choose, [AUTO, AUTO], [ones(6, 3), ones(2, 5)], [ones(3, 2), ones(2, 4)])

    def test_the_range_of_an_int(self):
        x = torch.ones(2)
        self.assert_limits(
            lambda x, n: x * n if n > 3 else x - n,
            [None, Dim.DYNAMIC],
            [(x, 5), (x, 4)],
            [(x, 3), (x, -1)],
        )
        self.assert_limits(torch.mul, [None, Dim.DYNAMIC(max=9)], [(x, 5), (x, -2)], [(x, 10)])

    def test_a_size_that_two_inputs_share(self):
        shared = {0: Dim("shared")}
        self.assert_limits(
            lambda x, y: x.sum() / x.shape[0] + y.sum() / y.shape[0],
            [shared, shared],
            [ones(3, 3), ones(1, 1)],
            [ones(3, 4)],
            "size 0 of 'y' is 4",
        )

    def test_paths_into_nested_arguments(self):
        tensors = ones(2, 3, 4, 5)
        shapes = torch.export.ShapesCollection()
        for tensor in tensors:
            shapes[tensor] = AUTO
        example = (Pair(1, tensors[0]), Box(None, tensors[1]), tensors[2])
        keywords = {"Table": {"a b": [7, tensors[3]]}}
        ours = load(exported(Nested(), *example, kwargs=keywords, dynamic_shapes=shapes))
        names = ["pair_second", "box_content", "rest_0", "table_a_b_1"]
        self.assertEqual(len(ours(**dict(zip(names, ones(2, 4, 6, 8))))), 20)
        for place in range(3):
            sizes = [2, 4, 6, 8]
            sizes[place] += 2
            with self.refuses("exported for inputs where"):
                ours(**dict(zip(names, ones(*sizes))))

    def test_the_tensor_that_the_example_was_cut_from_is_no_limit(self):
        example = torch.ones(8, 9)[:, 1:5]
        archive = export(lambda x: x.reshape(-1), example, dynamic_shapes=[AUTO | {1: Dim.AUTO}])
        self.assert_same(load(archive)(torch.ones(3, 2)), torch.ones(6))

    def test_a_stride(self):
        archive = export(torch.neg, *ones((2, 3)))
        guards = {"guards_code": ["L['x'].stride()[0] > 1 and L['x'].storage_offset() == 0"]}
        ours = load(with_json(archive, json_in(archive) | guards))
        ours(torch.ones(2, 3))
        with self.refuses("exported for inputs where"):
            ours(torch.ones(3, 2).t())

    def test_a_guard_that_cannot_be_read_is_refused(self):
        archive = export(torch.neg, *ones(2))
        for guard in ("L['other'].size()[0] > 1", "is_prime(L['x'].size()[0])"):
            with self.refuses("a guard that cannot be checked"):
                load(with_json(archive, json_in(archive) | {"guards_code": [guard]}))

    def test_a_folded_nan_may_be_given(self):
        x = torch.ones(2)
        self.assertTrue(load(export(torch.mul, x, math.nan))(x, math.nan).isnan().all())


class Overloads(ArchiveTest):
    def test_the_overload_decides(self):
        functions = [
            lambda x: x.view(torch.int32),
            lambda x: torch.ops.aten.var.default(x, False),
            lambda x: torch.ops.aten.prod.dim_int(x, 0),
            lambda x: torch.ops.aten.upsample_nearest2d.default(
                x[None, None, None], [2, 7], 2.0, 2.4
            ),
            lambda x: torch.stft(x.repeat(5), 4, normalized=True, return_complex=True).abs(),
            lambda x: x.clone().random_(1),
            lambda x: torch.randint_like(x, 1),
        ]
        for function in functions:
            x = torch.randn(3)
            self.assert_same(load(export(function, x))(x), function(x))

    def test_an_unknown_overload_is_refused(self):
        archive = export(torch.round, *ones(2))
        program = json_in(archive)
        graph_of(program)["nodes"][0]["target"] = "torch.ops.aten.round.up"
        with self.refuses("aten.round.up"):
            load(with_json(archive, program))


class StatedTypes(ArchiveTest):
    def test_the_default_dtype_is_that_of_the_export(self):
        def function(i):
            return i / 3 + torch.full((5,), 0.1), torch.where(i > 2, 0.1, 0.7), i.sin()

        i = torch.arange(5)
        self.addCleanup(torch.set_default_dtype, torch.float32)
        for recorded, current in (torch.float64, torch.float32), (torch.float32, torch.float64):
            torch.set_default_dtype(recorded)
            archive, wanted = export(function, i), function(i)
            torch.set_default_dtype(current)
            for engine in ENGINES:
                self.assert_same(load(archive, engine)(i), wanted)

    def test_another_dtype_than_the_stated_one_is_refused(self):
        archive = export(lambda x: x.sin().cos(), *ones(2))
        program = json_in(archive)
        graph_of(program)["tensor_values"]["sin"]["dtype"] = schema.ScalarType.HALF
        with self.refuses(r"gives f32\[2\], but the program states f16"):
            load(with_json(archive, program))(torch.ones(2))

    def test_another_shape_than_the_stated_one_is_refused(self):
        archive = export(torch.sin, *ones((2, 3)), dynamic_shapes=[AUTO])
        program = json_in(archive)
        graph_of(program)["tensor_values"]["sin"]["sizes"].reverse()
        with self.refuses(r"'sin' is f32\[4, 3\], but the program states \[3, 4\]"):
            load(with_json(archive, program))(torch.ones(4, 3))

    def test_a_size_of_one_may_change_the_shape(self):
        archive = export(lambda x: x[:2].squeeze(), *ones((4, 3)), dynamic_shapes=[AUTO])
        self.assert_same(load(archive)(torch.ones(1, 3)), torch.ones(3))


def structures(value, kind):
    """Each object in the JSON that is one of the schema's classes, with that class."""
    if dataclasses.is_dataclass(kind) and isinstance(value, dict):
        yield value, kind
        for name, part in typing.get_type_hints(kind).items():
            yield from structures(value.get(name), part)
    elif typing.get_origin(kind) in (list, dict):
        for item in (value.values() if isinstance(value, dict) else value) or ():
            yield from structures(item, typing.get_args(kind)[-1])
    else:
        for part in typing.get_args(kind):
            yield from structures(value, part)


class Varied(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)
        self.register_buffer("total", torch.zeros(3))
        self.offset = torch.ones(3)

    def forward(self, x, scale: int):
        y = torch.cond(x.sum() > 0, torch.sin, torch.cos, (self.linear(x),))
        return y * scale + self.offset + self.total + torch.ones(x.shape[0], 1)


class Fields(ArchiveTest):
    def test_a_new_field_anywhere_is_refused(self):
        archive = exported(Varied(), torch.ones(2, 3), 2, dynamic_shapes=[AUTO, None])
        members = {
            "model.json": schema.ExportedProgram,
            "weights_config.json": schema.PayloadConfig,
        }
        for member, root in members.items():
            document = json_in(archive, member)
            places = {kind: place for place, kind in structures(document, root)}
            places.pop(schema.SymExprHint, None)
            for kind, place in places.items():
                place["novelty"] = 1
                with self.subTest(kind.__name__), self.refuses("the field 'novelty'"):
                    load(with_json(archive, document, member))
                del place["novelty"]

    def test_the_reader_has_been_compared_with_this_schema(self):
        self.assertLessEqual(schema.SCHEMA_VERSION, (8, 20), "see torch/export/schema.c")

    def test_newer_versions_are_refused(self):
        archive = export(torch.neg, *ones(2))
        with self.refuses("opset_version 11"):
            load(with_json(archive, json_in(archive) | {"opset_version": {"aten": 11}}))
        with self.refuses("archive_version 1"):
            load(edited(archive, {"archive_version": lambda _: "1"}))
        with self.refuses("byteorder is 'big'"):
            load(edited(archive, {"byteorder": lambda _: "big"}))


class Names(ArchiveTest):
    def test_a_flattened_input_is_found_by_its_path(self):
        arguments = Pair(*ones(1, 2)), Box(*ones(1, 3)), *ones(4)
        ours = load(exported(Nested(), *arguments, kwargs={"Table": {"a b": ones(1, 5)}}))
        ours.function(shapes={"pair.second": "f32[2]", "box.content": "f32[3]"})
        with self.refuses("'table_a_b_1' is declared as f32"):
            ours.function(shapes={"Table.a b.1": "f32[1]"})

    def test_a_size_is_named_after_its_first_axis(self):
        archive = export(torch.add, *ones(2, 2), dynamic_shapes=(AUTO, AUTO))
        self.assertIn("%y : Float(x_size_0)", load(archive).entry.dump("primitives"))

    def test_extra_files_are_metadata(self):
        extra = {"cutoff": "5.125", "types/names": "Si\0é\n", "empty": ""}
        archive = io.BytesIO()
        torch.export.save(torch.export.export(nn.ReLU(), (*ones(2),)), archive, extra_files=extra)
        self.assertEqual(load(archive.getvalue()).metadata, extra)


class Packages(ArchiveTest):
    def test_each_program_is_a_function_with_its_own_weights(self):
        x = torch.randn(3)
        modules = {"encoder": nn.Linear(3, 2), "decoder": nn.Linear(3, 4)}
        modules["sparse"] = Wrapped(lambda x: torch.zeros(3, layout=torch.sparse_coo).to_dense())
        programs = {name: torch.export.export(module, (x,)) for name, module in modules.items()}
        ours = load(package_pt2(io.BytesIO(), exported_programs=programs).getvalue())
        self.assertEqual(ours.function_names, list(modules))
        for name in ("encoder", "decoder"):
            self.assert_same(ours.function(name)(x), modules[name](x))
            self.assert_same(ours.weight(f"{name}.bias"), modules[name].bias)
        with self.refuses("the functions are: encoder, decoder, sparse"):
            ours(x)
        with self.refuses("not supported"):
            ours.function("sparse")
