"""The forms that generated programs are made of, as templates by type and by feature.

    <int>       an expression of that type      <@row>      an existing variable, field or item
    <~row>      such a place, or a view of one  <!int>      a place that is assigned
    <$int>      binds a variable, for the holes that end in a quote, such as <int'>
    <=int>      declares a variable, for the statements that follow
    <int=>      the latest place or declaration of that type in this form, once more
    <block>     statements, alone on a line     T           one of ITEMS, the same throughout

A tensor's type gives its shape: scalar [], row [3], square [3, 3], and inside `main` also column
[n], matrix [n, 3] and wide [3, n]. Those hold floats, and counts [3] holds ints. A function of type
fn:T takes a T and gives one. A list is never empty, and a dict always has "a" and "b".

Floats in tensors are small multiples of a power of two, so that no order of operations rounds them.
What is written in place never overlaps what it is computed from, which PyTorch leaves undefined.
"""

ITEMS = ["int", "int", "row", "row", "float"]
SIZED = {"column", "matrix", "wide"}

# The chance that a program may use each. The forms under "" are always there.
FEATURES = {
    "views": 0.6,
    "data": 0.45,
    "lists": 0.5,
    "dicts": 0.25,
    "tuples": 0.2,
    "closures": 0.4,
    "defaults": 0.25,
    "globals": 0.35,
    "classes": 0.25,
    "iterators": 0.3,
    "yield": 0.02,
    "mixed": 0.25,
    "big": 0.08,
    "dtypes": 0.3,
    "errors": 0.1,
}

# What variables are declared as.
VARIABLES = {
    "": ["int", "int", "float", "bool", "row", "row", "square", "matrix", "column", "counts"],
    "views": ["row", "matrix", "wide", "scalar", "square"],
    "lists": ["list:T", "list:T", "list:T", "list:list:int"],
    "dicts": ["dict:T", "dict:T", "dict:T", "dict:list:int"],
    "tuples": ["pair:T", "pair:T", "pair:list:int"],
    "closures": ["fn:T", "fn:T", "list:fn:T"],
    "classes": ["object", "object", "object", "list:object"],
    "iterators": ["iter:T", "iter:T", "list:T"],
    "mixed": ["number", "number", "list:number"],
    "big": ["big", "big", "number"],
    "dtypes": ["dtype", "integer_dtype", "counts"],
}

# For where the depth has run out, and no place fits.
LEAVES = {
    "int": ["0", "1", "2", "3", "5", "(-1)", "(-4)"],
    "float": ["0.5", "2.0", "(-1.5)", "1.0", "0.0"],
    "number": ["1", "2.5", "True", "(-3)", "0.1", "0"],
    "big": ["2**31", "(2**53 + 1)", "2**62", "9223372036854775807", "(-(2**62))", "10**9", "7"],
    "bool": ["True", "False"],
    "test": ["<int> > 1", "<int> % 2", "<bool>"],
    "dtype": ["torch.float32", "torch.float64", "torch.float", "torch.double"],
    "integer_dtype": ["torch.int64", "torch.int32", "torch.int16", "torch.uint8"],
    "scalar": ["torch.tensor(1.5)", "<row>[0]"],
    "row": ["torch.zeros(3)", "torch.arange(3.0)", "torch.tensor([2.0, -1.0, 0.5])"],
    "square": ["torch.eye(3)", "torch.arange(9.0).reshape(3, 3)"],
    "counts": ["torch.arange(3)", "torch.tensor([2, 0, -1])"],
    "column": ["torch.ones(n)", "<matrix>[:, 0]"],
    "matrix": ["torch.ones(n, 3)"],
    "wide": ["<matrix>.t()"],
    "list:T": ["[<T>]", "[<T>, <T>]", "[<T>, <T>, <T>]"],
    "dict:T": ["{'a': <T>, 'b': <T>}"],
    "pair:T": ["(<T>, <T>)"],
    "fn:T": ["(lambda <$T>: <T'>)"],
    "iter:T": ["iter(<list:T>)", "reversed(<list:T>)", "(each for each in <list:T>)"],
    "sequence:T": ["<list:T>"],
    "object": ["<class>(<int>, <row>)"],
}

# S is the tensor's own type.
_EVERY_TENSOR = {
    "": [
        "(<S> + <S>)",
        "(<S> - <int>)",
        "(<S> * <float>).clamp(-9, 9)",
        "(<S> * <S>).floor().clamp(-9, 9)",
        "<S>.clone()",
        "<S>.abs()",
        "torch.where(<S> > 0, <S>, <S>)",
        "(<S> + <scalar>)",
    ],
    "views": ["<S>.contiguous()", "<S>.detach()", "<S>[...]", "<S>[None][0]", "<~S>.neg_()"],
    "dtypes": ["<S>.to(<dtype>)", "<S>.double()", "<S>.float()", "<S>.type_as(<row>)"],
}

# These give a view of their operand, at least for some strides.
VIEWS = {
    "scalar": ["<~row>[1]", "<~square>[2, 0]", "<~column>[-1]", "<~row>[<int> % 3]"],
    "row": [
        "<~matrix>[0]",
        "<~matrix>[<int> % n]",
        "<~matrix>.reshape(-1)[-3:]",
        "<~matrix>.flatten()[::n]",
        "<~wide>[:, -1]",
        "<~square>[:, <int> % 3]",
        "<~square>.diagonal()",
        "<~square>.unbind(1)[2]",
        "<~square>.reshape(9)[1:7:2]",
        "<~square>.split(1)[1].squeeze(0)",
        "<~row>.view(3, 1)[:, 0]",
        "<~row>.data",
        "<~row>.to(<dtype>)",
    ],
    "square": [
        "<~square>.T",
        "<~square>.contiguous()",
        "<~square>.reshape(1, 9).reshape(3, 3)",
        "<~square>[None].movedim(1, 2)[0]",
    ],
    "column": ["<~matrix>[:, 1]", "<~wide>[2]", "<~matrix>.reshape(-1).narrow(0, 1, n)"],
    "matrix": ["<~wide>.transpose(0, 1)", "<~wide>.reshape(n, 3)", "<~matrix>.contiguous()"],
    "wide": ["<~matrix>.t()", "<~matrix>.reshape(3, -1)", "<~matrix>.permute(1, 0)"],
    "counts": ["<~counts>[:]", "<~counts>.to(<integer_dtype>)"],
}

_TENSORS = {
    "scalar": {"": ["<row>.sum()", "<matrix>.max()", "<square>.trace()", "<row>[2]"]},
    "row": {
        "": [
            "<matrix>.sum(0)",
            "(<row> + <counts>)",
            "<row>.flip(0)",
            "<square>[1]",
            "torch.full((3,), <float>)",
            "<row>[<counts>.long() % 3]",
        ],
        "data": ["(<row> * (<row> > 0).sum()).clamp(-9, 9)"],
        "lists": ["torch.stack(<list:row>).sum(0)", "torch.cat(<list:row>)[-3:]"],
        "mixed": ["(<counts> * <float>)", "(<counts> / 2)", "torch.tensor([<int>, <float>, 1])"],
        "dtypes": ["torch.ones(3, dtype=<dtype>)", "<counts>.to(<dtype>)"],
    },
    "square": {"": ["(<square> + <row>)", "(<row>[:, None] - <row>)", "<row>.repeat(3, 1)"]},
    "column": {"": ["<matrix>.sum(1)", "(torch.arange(n) * <float>)", "<column>.cumsum(0)"]},
    "matrix": {
        "": [
            "(<matrix> + <row>)",
            "(<column>[:, None] + <row>)",
            "(<matrix>.float() @ <square>.float()).floor().clamp(-9, 9)",
        ]
    },
    "wide": {"": ["(<wide> - <column>)"]},
}

EXPRESSIONS = {
    # These give any type.
    "T": {
        "": ["(<T> if <test> else <T>)"],
        "lists": ["<@list:T>[<int> % len(<list:T=>)]", "<list:T>[0]"],
        "dicts": ["<@dict:T>.get('k%d' % (<int> % 2), <T>)", "<@dict:T>.setdefault('c', <T>)"],
        "closures": ["<fn:T>(<T>)"],
        "iterators": ["next(<@iter:T>, <T>)"],
        "call": ["<@fn:T>(<T>)", "<@fn:T>(<T>)", "<@fn:T>(<T>)"],
    },
    "int": {
        "": [
            "(<int> + <int>)",
            "(<int> - <int>)",
            "(<int> * <int> % 13)",
            "(<int> // 2)",
            "(<int> % -3)",
            "max(<int>, <int>)",
            "abs(<int>)",
            "(<int> ^ <int>)",
            "(<int> or <int>)",
            "len(<matrix>)",
        ],
        "data": [
            "int(<scalar>)",
            "(<counts>.sum().item() % 7)",
            "int((<matrix> > 0).sum())",
            "<counts>.tolist()[1]",
            "len(torch.nonzero(<row>))",
        ],
        "lists": ["len(<list:T>)", "sum(<list:int>)", "min(<list:int>)", "<list:int>.count(1)"],
        "dicts": ["len(<dict:T>)", "sum(<dict:int>.values())"],
        "iterators": ["sum(<sequence:int>)", "len(list(<iter:T>))"],
        "mixed": ["int(<float>)", "round(<float>)", "(<bool> + <int>)", "math.floor(<float>)"],
        "big": ["(<big> % 11)", "len(str(<big>))"],
        "dtypes": ["<dtype>.itemsize", "<counts>.element_size()", "torch.finfo(<dtype>).bits"],
        "errors": ["(<int> // <int>)", "<list:int>[<int>]", "{0: 1, 1: 2, 2: 0}[<int>]"],
    },
    "float": {
        "": [
            "(<float> + <float>)",
            "(<float> - <int>)",
            "(<int> / 4)",
            "(<float> % 2.5)",
            "(<float> // 2)",
            "float(<int>)",
            "min(<float>, <float>)",
        ],
        "data": ["<scalar>.item()", "float(<row>.min())"],
        "lists": ["sum(<list:float>)"],
        "errors": ["(<float> // <int>)", "<row>[<int>].item()"],
    },
    "number": {
        "": [
            "<int>",
            "<float>",
            "<bool>",
            "(<int> if <test> else <float>)",
            "(<number> + <number>)",
            "(<number> * <int>)",
            "(<number> // 2)",
            "(<number> % 3)",
            "max(<number>, <number>)",
            "(<number> or <number>)",
            "(-<number>)",
            "2 ** (<int> % 4 - 1)",
            "sum(<list:number>)",
        ],
        "big": ["<big>", "(<big> / 3)", "(<big> + 0.5)", "(<big> if <test> else <float>)"],
    },
    "big": {
        "": [
            "(<big> + <int>)",
            "(<big> - <big>)",
            "(<big> * <int>)",
            "(<big> // 3)",
            "(<big> >> 2)",
            "(<big> & <big>)",
            "(<int> << <int> % 66)",
            "(<big> * <big> % 1000003)",
            "10 ** (<int> % 21)",
            "pow(<big>, 3, 2**61 - 1)",
            "int(<big> * 1.5)",
            "abs(<big>)",
        ]
    },
    "bool": {
        "": ["(<int> < <int>)", "(not <test>)", "(<bool> and <bool>)", "(0 <= <float> < 2)"],
        "data": ["bool(<scalar> > 0)", "torch.equal(<row>.float(), <row>.float())"],
        "views": ["(<@row> is <@row>)", "<~square>.is_contiguous()"],
        "lists": [
            "(<int> in <list:int>)",
            "(<list:int> == <list:int>)",
            "(<@list:T> is <@list:T>)",
        ],
        "dicts": ["('c' in <dict:T>)"],
        "tuples": ["(<pair:int> < <pair:int>)", "(<pair:int> == <list:int>)"],
        "iterators": ["any(<bool'> for <$T> in <sequence:T>)"],
        "mixed": ["isinstance(<number>, int)", "(<number> == <number>)"],
        "big": ["(<big> > <big>)", "(<big> == float(<big>))"],
        "dtypes": [
            "(<dtype> == <dtype>)",
            "(<integer_dtype> is torch.uint8)",
            "(<integer_dtype> == <int>)",
            "bool(<integer_dtype>)",
            "(<counts>.dtype in (<integer_dtype>, <dtype>))",
        ],
    },
    "test": {
        "": ["<bool>", "<int> > <int>", "<int> % 2 == 0"],
        "data": ["<scalar> > 0", "(<row> < 0).any()", "<counts>[0] == 0", "<matrix>.sum() > 1"],
    },
    "dtype": {"": ["<row>.dtype", "torch.promote_types(<dtype>, <integer_dtype>)"]},
    "integer_dtype": {"": ["<counts>.dtype", "(<integer_dtype> or torch.int64)"]},
    "counts": {
        "": [
            "(<counts> + <counts>)",
            "(<counts> * <int> % 5)",
            "(<counts> // 2)",
            "<row>.long()",
            "(<square> > 0).sum(0)",
            "torch.tensor([<int>, <int>, 1])",
        ],
        "dtypes": ["<counts>.to(<integer_dtype>)", "torch.ones(3, dtype=<integer_dtype>)"],
    },
    "list:T": {
        "": [
            "(<list:T> + <list:T>)[:5]",
            "<list:T>[::-1]",
            "list(<list:T>)",
            "([<T>] * 2)",
            "[<T'> for <$int> in range(<int> % 3 + 1)]",
            "[<T'> for <$T> in <list:T>]",
        ],
        "iterators": ["[<T>, *<iter:T>][:5]", "(list(<iter:T>) + [<T>])[-5:]"],
        "dicts": ["list(<dict:T>.values())"],
    },
    "dict:T": {
        "": [
            "dict(<dict:T>)",
            "dict(a=<T>, b=<T>)",
            "{key: <T'> for key, <$T> in <dict:T>.items()}",
        ]
    },
    "pair:T": {"": ["<pair:T>[::-1]", "(<pair:T> + (<T>,))[1:]", "tuple(<list:T> * 2)[:2]"]},
    "fn:T": {
        "": ["(lambda <$T>: <T'>)"],
        "defaults": ["(lambda <$T>, <$int>=<int>: <T'>)"],
    },
    "iter:T": {
        "": [
            "(<T'> for <$T> in <sequence:T>)",
            "(<T'> for <$int> in range(3) if <test'>)",
            "map(<fn:T>, <sequence:T>)",
            "filter(lambda <$T>: <bool'>, <sequence:T>)",
            "(<T'> for <$int>, <$T> in enumerate(<sequence:T>))",
            "(<T'> for <$T>, <$T> in zip(<sequence:T>, <sequence:T>))",
        ],
        "yield": ["<@generator:T>(<T>)"] * 6,
    },
    "sequence:T": {
        "": ["<list:T>"],
        "iterators": ["<iter:T>", "<iter:T>"],
        "tuples": ["<pair:T>"],
        "dicts": ["<dict:T>.values()"],
    },
    "object": {"": ["<class>(<int>, <row>)"]},
}
for _shape, _own in _TENSORS.items():
    EXPRESSIONS[_shape] = {
        feature: _own.get(feature, [])
        + [form.replace("S>", f"{_shape}>") for form in _EVERY_TENSOR.get(feature, [])]
        + (2 * VIEWS[_shape] if feature == "views" else [])
        for feature in {**_own, **_EVERY_TENSOR}
    }

# V is any type of VARIABLES.
STATEMENTS = {
    "": [
        *["<=V> = <V>"] * 5,
        *["<!V> = <V>"] * 3,
        "<=V> = <@V>",
        "<!int> += <int>",
        "<!float> -= <float>",
        "<!row> += <row> * 1",
        "<!matrix> -= <row> * 1",
        "<~row>[<int> % 3] = <float>",
        "<~counts>.add_(<counts> % 3)",
        "<!V>, <!V> = <V>, <V>",
        "if <test>:\n    <block>",
        "with torch.no_grad():\n    <block>",
        "if <test>:\n    <block>\nelse:\n    <block>",
        "for <$int> in range(<int> % 4):\n    <loop'>",
        "for <$int> in range(n):\n    <loop'>",
    ],
    "call": ["<@fn:T>(<T>)", "<=T> = <@fn:T>(<@T>)", "<@fn:T>(*[<@T>])"],
    "views": [
        "<=row> = <~row>",
        "<=matrix> = <~matrix>",
        "<~row>.add_(<row> * 1)",
        "<~row>.copy_(<row>.clone())",
        "<~row>[1:] = <row>[:2].clone()",
        "<~scalar>.fill_(<int>)",
        "<~square>[:, 1] += <row> * 1",
        "<~square>.clamp_(-1, 2)",
        "<~square>[[0, 2]] = <float>",
        "<~column>.mul_(-1)",
        "torch.nn.init.constant_(<~square>, <float>)",
        "torch.neg(<row>.clone().to(<@row>.dtype), out=<row=>)",
        "<@row>.data = <row>.clone()",
        "<@square>.t_()",
        "<~matrix>[::2] -= <int>",
        "<~wide>.masked_fill_(<wide> > 1, <float>)",
        "<~wide>[1:, :1].zero_()",
        "for <$row> in <~square>:\n    <loop'>",
    ],
    "data": [
        "if <scalar> > 0:\n    <block>\nelse:\n    <block>",
        "for <$row> in <~matrix>:\n    <loop'>",
        "for <$int> in range(int(<scalar>) % 4):\n    <loop'>",
        "<=trips> = 0\nwhile <trips=> < 3 and <test>:\n    <trips=> += 1\n    <loop>",
        "for <$int> in range(3):\n    <block'>\n    if <test'>:\n        break\nelse:\n    <block>",
        "<~row>[<row> > 0] = <int>",
    ],
    "lists": [
        "<=list:T> = <@list:T>\nif len(<list:T=>) < 5:\n    <list:T=>.append(<T>)",
        "if len(<!list:T>) < 5:\n    <list:T=> += [<T>]",
        "if len(<@list:T>) < 5:\n    <list:T=>.insert(<int>, <T>)",
        "if len(<@list:T>) > 1:\n    <list:T=>.pop(0)",
        "if len(<@list:T>) > 1:\n    del <list:T=>[-1]",
        "<@list:T>[1:] = [<T>]",
        "<@list:T>.reverse()",
        "<@list:T>[:] = sorted(<list:T=>, key=lambda <$T>: <int'>)",
        "<@list:int>.sort()",
        "for <$T> in <list:T>:\n    <loop'>",
        "<=T>, *_ = <list:T>",
    ],
    "dicts": [
        "<@dict:T>['k%d' % (<int> % 2)] = <T>",
        "<@dict:T>.pop('c', None)",
        "<@dict:T>.update(<dict:T>)",
        "for _, <$T> in <dict:T>.items():\n    <loop'>",
    ],
    "tuples": ["<=T>, <=T> = <pair:T>", "<!T>, <!T> = <pair:T>"],
    "closures": [
        "<function>",
        "<function>",
        "<function>",
        "<=fn:T> = <fn:T>\ndef <fn:T=>(<$T>):\n    return <T'>",
        "<=list:fn:T> = []\nfor <$int> in range(3):\n    <list:fn:T=>.append(<fn:T'>)",
        "for <$fn:T> in <@list:fn:T>:\n    <loop'>",
    ],
    "classes": ["<=object> = <object>", "<=fn:T> = <@fn:T>"],
    "iterators": [
        "<=iter:T> = <iter:T>",
        "for <$T> in <iter:T>:\n    <loop'>",
        "for <$int>, <$T> in enumerate(<sequence:T>, 1):\n    <loop'>",
        "for <$T>, <$int> in zip(<sequence:T>, <sequence:int>):\n    <loop'>",
    ],
    "mixed": ["<!number> += <number>", "if <test>:\n    <!number> = <number>"],
    "big": ["<!big> *= <int>", "<!big> += <big>"],
    "errors": ["assert <test> or <test>", "if <test> and <test>:\n    raise ValueError('no')"],
}
