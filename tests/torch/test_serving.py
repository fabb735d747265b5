"""Preallocated caches, and convolutions and cells that get a few samples at a time. A cache whose
free part holds NaN shows that nothing reads that part."""

import itertools

import onnx
import torch
import torch.nn.functional as F
from objects import CompiledObject, Stream
from saving import ENGINES, ArchiveTest, exported, load
from torch import nn

CAPACITY = 200


def caching(body, capacity=CAPACITY):
    """Four heads of queries share two of keys and values. `at` counts the earlier keys."""
    return onnx.parser.parse_model(f"""
<ir_version: 10, opset_import: ["" : 24, "com.microsoft" : 1]>
step (float[1,4,n,16] q, float[1,2,n,16] k, int64[1] at,
      float[1,2,{capacity},16] past_key, float[1,2,{capacity},16] past_value)
  => (float[1,4,n,16] y, float[1,2,all,16] present_key, float[1,2,all,16] present_value)
<int64[1] one = {{1}}, int64[3] merged = {{0, 0, -1}}, int64[4] split = {{0, 0, -1, 16}},
 int64 unit = {{1}}, int64 first = {{0}}, int64 last = {{{CAPACITY}}}>
{{
    v = Tanh(k)
    count = Shape<start = 2, end = 3>(k)
    total = Add(at, count)
    {body}
}}""").SerializeToString()


GROUPED = """
    qt = Transpose<perm = [0, 2, 1, 3]>(q)  query = Reshape(qt, merged)
    kt = Transpose<perm = [0, 2, 1, 3]>(k)  key = Reshape(kt, merged)
    vt = Transpose<perm = [0, 2, 1, 3]>(v)  value = Reshape(vt, merged)
    length = Cast<to = 6>(total)
    end = Sub(total, one)  ends = Cast<to = 6>(end)
    all, present_key, present_value = com.microsoft.GroupQueryAttention
        <num_heads = 4, kv_num_heads = 2>(query, key, value, past_key, past_value, ends, length)
    heads = Reshape(all, split)
    y = Transpose<perm = [0, 2, 1, 3]>(heads)"""

UNPADDED = """
    present_key = TensorScatter(past_key, k, at)
    present_value = TensorScatter(past_value, v, at)
    y = Attention<is_causal = 1>(q, present_key, present_value, , , , total)"""

# As torch.onnx writes index_copy_ and a mask.
MASKED = """
    start = Squeeze(at)  stop = Squeeze(total)
    range = Range(start, stop, unit)  rows = Unsqueeze(range, one)
    old_key = Transpose<perm = [2, 1, 0, 3]>(past_key)
    key = Transpose<perm = [2, 1, 0, 3]>(k)
    old_value = Transpose<perm = [2, 1, 0, 3]>(past_value)
    value = Transpose<perm = [2, 1, 0, 3]>(v)
    keys = ScatterND(old_key, rows, key)
    present_key = Transpose<perm = [2, 1, 0, 3]>(keys)
    values = ScatterND(old_value, rows, value)
    present_value = Transpose<perm = [2, 1, 0, 3]>(values)
    columns = Range(first, last, unit)  mask = LessOrEqual(columns, rows)
    y = Attention(q, present_key, present_value, mask)"""

TIES = {"past_*": "present_*"}


def decoded(*lengths):
    """The arguments of each step, and its result."""
    q, k = torch.randn(1, 4, sum(lengths), 16), torch.randn(1, 2, sum(lengths), 16)
    y = F.scaled_dot_product_attention(q, k, k.tanh(), is_causal=True, enable_gqa=True)
    for at, end in itertools.pairwise([0, *itertools.accumulate(lengths)]):
        yield (q[:, :, at:end], k[:, :, at:end], torch.tensor([at])), y[:, :, at:end]


class StaticCache(nn.Module):
    def __init__(self, attend, free):
        super().__init__()
        self.attend = attend
        self.register_buffer("keys", torch.full((1, 2, CAPACITY, 16), free))
        self.register_buffer("values", torch.full((1, 2, CAPACITY, 16), free))

    def forward(self, q, k, at):
        rows = at + torch.arange(k.size(2))
        self.keys.index_copy_(2, rows, k)
        self.values[:, :, rows] = k.tanh()
        keys, values = (
            cache[:, :, None].expand(-1, -1, 2, -1, -1).reshape(1, 4, CAPACITY, 16)
            for cache in (self.keys, self.values)
        )
        return self.attend(q, keys, values, torch.arange(CAPACITY) <= rows[:, None])


def with_added_mask(q, keys, values, visible):
    mask = torch.where(visible, 0.0, torch.finfo(q.dtype).min)
    return (q @ keys.mT * 0.25 + mask).softmax(-1) @ values


def with_filled_mask(q, keys, values, visible):
    return (q @ keys.mT / 4).masked_fill(~visible, -torch.inf).softmax(-1) @ values


def cache_archive(attend, free, length):
    ((example, _),) = decoded(length)
    return exported(StaticCache(attend, free), *example)


class Caches(ArchiveTest):
    def test_an_onnx_cache_is_read_up_to_its_fill(self):
        free = torch.full((1, 2, CAPACITY, 16), torch.nan)
        for body in (GROUPED, UNPADDED, MASKED):
            step = ENGINES["compiled"].parse(caching(body), "model.onnx").function(state=TIES)
            for number, (call, wanted) in enumerate(decoded(70, 1, 1, CAPACITY - 72)):
                with self.subTest(body=body, step=number):
                    self.assert_same(step(*call, *(() if number else (free, free)))[0], wanted)

    def test_grouped_attention_grows_a_cache_that_starts_empty(self):
        for engine in ENGINES.values():
            step = engine.parse(caching(GROUPED, "old"), "model.onnx").function(state=TIES)
            for call, wanted in decoded(3, 1, 1):
                self.assert_same(step(*call)[0], wanted)

    def test_an_object_holds_a_preallocated_cache(self):
        stream = Stream(CompiledObject(caching(GROUPED), "onnx", "--state=past_*=present_*"))
        stream["past_key"][...] = stream["past_value"][...] = torch.nan
        for call, wanted in decoded(5, 1, 2):
            self.assert_same(stream(*call), wanted)

    def test_a_preallocated_cache_does_not_overflow(self):
        step = ENGINES["interpreted"].parse(caching(GROUPED, 4), "model.onnx").function(state=TIES)
        (fitting, _), (overflowing, _) = decoded(4, 1)
        step(*fitting)
        with self.refuses("a total of 5 keys does not fit the cache of 4"):
            step(*overflowing)

    def test_a_mask_ends_the_reading_of_a_static_cache(self):
        ways = (F.scaled_dot_product_attention, 1), (with_added_mask, 8), (with_filled_mask, 1)
        for attend, length in ways:
            model = load(cache_archive(attend, torch.nan, length), "compiled")
            for call, wanted in decoded(*[length] * 4):
                with self.subTest(attend=attend.__name__):
                    self.assert_same(model(*call), wanted)

    def test_a_query_that_sees_no_key_weighs_all_alike(self):
        ((call, _),) = decoded(2)
        call = *call[:2], torch.tensor([0])

        def attend(q, keys, values, visible):
            return with_added_mask(q, keys, values, visible & (q[0, 0, :, :1] == q[0, 0, 0, 0]))

        model = load(cache_archive(attend, 3.0, 2), "compiled")
        self.assert_same(model(*call), StaticCache(attend, 3.0)(*call))


class FewSamples(nn.Module):
    def __init__(self):
        super().__init__()
        self.lines = nn.ModuleList(nn.Conv1d(12, 24, 3, dilation=50, groups=g) for g in (1, 2, 12))
        self.plane = nn.Conv2d(12, 20, (2, 3), stride=(1, 2), dilation=(9, 7))
        self.rows = nn.Sequential(
            *(nn.Linear(*pair) for pair in itertools.pairwise((24, 7, 33, 16)))
        )
        self.cell = nn.LSTM(16, 10)

    def forward(self, line, plane):
        lines = [layer(line.tanh()) for layer in self.lines]
        return lines, self.plane(plane), self.cell(self.rows(lines[0][0].T))


class Filters(ArchiveTest):
    def test_few_outputs_of_a_wide_dilation(self):
        model = FewSamples().requires_grad_(False)
        for count in (1, 3):
            call = torch.randn(1, 12, 100 + count), torch.randn(1, 12, 10, 13 + 2 * count)
            self.assert_same(load(exported(model, *call), "compiled")(*call), model(*call))
