"""Runs whole programs on ONNX files, as a user does: programs.py IRC TEXT_GENERATOR"""

import ctypes
import json
import os
import resource
import string
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx

IRC, TEXT_GENERATOR = sys.argv[1:3]


class ProgramTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / "net.onnx"

    def save(self, text, *weights):
        header = (
            '<ir_version: 10, opset_import: ["" : 18, "ai.onnx.ml" : 3, "com.microsoft" : 1]>\n'
        )
        model = onnx.parser.parse_model(header + text)
        model.graph.initializer.extend(weights)
        self.path.write_bytes(model.SerializeToString())

    def call(self, *command, typed=None):
        environment = os.environ | {"IRJIT_CACHE_DIR": ""}
        return subprocess.run(command, input=typed, capture_output=True, text=True, env=environment)

    def run_model(self, **inputs):
        arguments = ["--output-dir", self.folder]
        for name, array in inputs.items():
            np.save(self.folder / f"{name}.npy", array)
            arguments += ["--input", f"{name}={self.folder / name}.npy"]
        return self.call(IRC, "run", self.path, *arguments)


class WeightFiles(ProgramTest):
    def option(self, name, dtype, array):
        entry = {"dtype": dtype, "shape": array.shape, "data_offsets": [0, array.nbytes]}
        header = json.dumps({"__metadata__": {"note": "a\0b"}, name: entry}).encode()
        path = self.folder / f"{name}.safetensors"
        path.write_bytes(len(header).to_bytes(8, "little") + header + array.tobytes())
        return f"--weights={path}"

    def test_several_are_bound_and_only_a_used_tensor_needs_a_known_dtype(self):
        script = self.folder / "script.py"
        script.write_text("def main(a, b):\n    return a - b\ndef other(z):\n    return z\n")
        command = [IRC, "run", script, "--interpret", "--output-dir", self.folder]
        command += [self.option("a", "F32", np.float32([5])), self.option("b", "I8", np.int8([2]))]
        command += [self.option("z", "F6_E2M3", np.zeros(3, np.uint8))]
        process = self.call(*command)
        self.assertEqual(process.returncode, 0, process.stderr)
        self.assertEqual(np.load(self.folder / "output_0.npy").tolist(), [3])
        self.assertIn("'z' has the dtype 'F6_E2M3'", self.call(*command, "--function=other").stderr)
        self.assertIn("already has a weight 'b'", self.call(*command, command[-2]).stderr)


class ClassicalModels(ProgramTest):
    def test_trees_compile_for_any_number_of_rows(self):
        self.save("""g (float[N, 2] x) => (y) { y = ai.onnx.ml.TreeEnsembleRegressor <
            n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
            nodes_modes = ["BRANCH_LT", "LEAF", "LEAF"], nodes_featureids = [1, 0, 0],
            nodes_values = [0.5, 0.0, 0.0], nodes_truenodeids = [1, 0, 0],
            nodes_falsenodeids = [2, 0, 0], target_treeids = [0, 0], target_nodeids = [1, 2],
            target_ids = [0, 0], target_weights = [-1.0, 2.0]> (x)
        }""")
        process = self.call(IRC, "compile", self.path, "-o", self.folder / "net.so")
        self.assertEqual(process.returncode, 0, process.stderr)
        net = ctypes.CDLL(self.folder / "net.so")
        for rows in (0, 1, 21, 50_000):
            x = np.random.default_rng(0).random((rows, 2), np.float32)
            y = np.zeros((rows, 1), np.float32)
            memory = np.zeros(net.net_workspace_size(ctypes.c_int64(rows)) + 64, np.uint8)
            workspace = memory[-memory.ctypes.data % 64 :]
            status = net.net_run(ctypes.c_int64(rows), x.ctypes, y.ctypes, workspace.ctypes)
            self.assertEqual(status, 0)
            np.testing.assert_array_equal(y, np.where(x[:, 1:] < 0.5, -1, 2))


class Errors(ProgramTest):
    def assert_refused(self, *fragments, **inputs):
        process = self.run_model(**inputs)
        self.assertEqual(process.returncode, 1, process.stderr)
        for fragment in [f"{self.path}: error:", *fragments]:
            self.assertIn(fragment, process.stderr)

    def test_all_missing_operators_are_listed(self):
        self.save("""g (float[2] x, bool c) => (y) {
            [first] a = Frobnicate(x)
            y = If (c) <then_branch = t () => (p) { [inner] p = com.microsoft.Twiddle(a) },
                        else_branch = e () => (q) { q = Neg(a) }>
        }""")
        self.assert_refused("Frobnicate (opset 18), first at node 'first'", "Twiddle", "'inner'")

    def test_inputs_are_checked(self):
        self.save("g (float[N, 3] x) => (y) { y = Neg(x) }")
        self.assert_refused("no input 'z'; the inputs are: x", z=np.zeros((2, 3), np.float32))
        self.assert_refused("'x' must be f32[N, 3], not f64[2, 3]", x=np.zeros((2, 3)))
        self.assert_refused("'x' must be f32[N, 3], not f32[2]", x=np.zeros(2, np.float32))

    def test_shapes_that_clash_name_their_node(self):
        self.save("g (float[N, M] x) => (y) { [square] y = MatMul(x, x) }")
        self.assert_refused("node 'square'", "f32[2, 3]", x=np.zeros((2, 3), np.float32))

    def test_compiled_code_names_the_node_of_a_bad_index(self):
        self.save("g (float[4] x, int64[N] i) => (y) { [lookup] y = Gather(x, i) }")
        self.assert_refused("node 'lookup'", "index 7 is out of range", i=np.array([1, 7]))

    def test_bad_attributes_are_named(self):
        self.save("g (float[2] x) => (y) { [act] y = Relu <slope = 2.0> (x) }")
        self.assert_refused("node 'act'", "slope")
        self.save("g (float[2] x) => (y) { [join] y = Concat(x, x) }")
        self.assert_refused("node 'join'", "axis")

    def test_an_input_is_not_taken_for_an_attribute(self):
        self.save("g (float[2] x, float slope) => (y) { y = LeakyRelu(x, slope) }")
        self.assert_refused("it has 2 inputs, and at most 1 are supported")

    def test_a_flag_is_zero_or_one(self):
        self.save("g (float[2] x) => (y) { y = ReduceSum <keepdims = 2> (x) }")
        self.assert_refused("'keepdims' must be 0 or 1")

    def test_stated_element_types_hold(self):
        loop = """g (float[2] x) => (y) <int64 n = {2}> {
            y = Loop (n, "", x) <body = b (int64 i, bool c, %s old) => (bool d, %s a) {
                d = Identity(c)
                a = Neg(old)
            }>
        }"""
        for graph in [
            "g (float[2] x) => (double[2] y) { y = Neg(x) }",
            "g (float[2] x) => (y) <double[2] a> { a = Neg(x) y = Neg(a) }",
            "g (float[2] x) => (seq(double[2]) y) { y = SequenceConstruct(x) }",
            "g (float[2] x) => (double[2] x) {}",
            loop % ("double[2]", ""),
            loop % ("float[2]", "double[2]"),
        ]:
            self.save(graph)
            self.assert_refused("is stated to hold f64, but it holds f32")

    def test_stale_shapes_are_no_error(self):
        self.save("g (float[2] x) => (float[3, 1] y) <float[7] a> { a = Neg(x) y = Abs(a) }")
        self.assertEqual(self.run_model(x=np.float32([1, -2])).returncode, 0)
        np.testing.assert_array_equal(np.load(self.folder / "output_0.npy"), [1, 2])

    def test_a_body_cannot_stop_a_loop_without_a_condition(self):
        self.save("""g (float[2] x) => (y) <int64 n = {3}> {
            y = Loop (n, "", x) <body = b (int64 i, bool c, old) => (bool d, new) {
                d = Not(c)
                new = Neg(old)
            }>
        }""")
        self.assert_refused("the loop has no condition input")

    def test_the_steps_of_a_scan_have_one_shape(self):
        self.save("""g (float[2, 3] x) => (y) <int64[1] zero = {0}, int64[1] one = {1}> {
            start = Add(one, one)
            end, y = Scan (start, x) <num_scan_inputs = 1, body = b (old, row) => (new, item) {
                new = Sub(old, one)
                item = Slice(row, zero, old)
            }>
        }""")
        self.assert_refused("node 'end'", "shape [1] is given where [2] is needed")

    def test_a_length_must_fit_its_sequence(self):
        self.save("g (float[3, 2] x, int64[2] n) => (y) { y = ReverseSequence(x, n) }")
        self.assert_refused("must be from 0 to 3", n=np.array([-1, 2]))

    def test_strings_are_out_of_scope(self):
        for graph in [
            "g (string[2] x) => (y) { y = Identity(x) }",
            'g () => (y) { y = Constant <value_string = "text"> () }',
            "g (float[2] x) => (y) { y = Cast <to = 8> (x) }",
        ]:
            self.save(graph)
            self.assert_refused("string tensors are out of scope")

    def test_a_truncated_file_is_called_so(self):
        self.save("g (float[2] x) => (y) { y = Neg(x) }")
        os.truncate(self.path, self.path.stat().st_size // 2)
        self.assert_refused("truncated")


class LargeFiles(ProgramTest):
    def test_five_gigabytes_are_mapped_and_not_read(self):
        rows, width = 1_300_000, 1024
        last = np.arange(width, dtype=np.float32)
        with open(self.folder / "net.data", "wb") as sparse:
            sparse.seek((rows - 1) * last.nbytes)
            sparse.write(last.tobytes())
        table = onnx.TensorProto(name="table", dims=[rows, width], data_type=onnx.TensorProto.FLOAT)
        table.data_location = onnx.TensorProto.EXTERNAL
        table.external_data.add(key="location", value="net.data")
        self.save("g (int64[N] ids) => (y) { y = Gather(table, ids) }", table)
        process = self.run_model(ids=np.array([rows - 1, 5]))
        self.assertEqual(process.returncode, 0, process.stderr)
        np.testing.assert_array_equal(np.load(self.folder / "output_0.npy"), [last, 0 * last])
        self.assertLess(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, 1 << 20)  # KiB


class TextGenerator(ProgramTest):
    def test_a_growing_cache_stops_compiling(self):
        """The model's next token is the sum of all before it, modulo 7."""
        self.save("""g (int64[B, L] input_ids, int64[B, T] attention_mask, float[B, 1, P, 1] past)
            => (logits, present)
            <int64[2] around = {1, 3}, int64[2] inner = {1, 2}, int64 seven = {7},
             float[2] hot = {0, 1}> {
            spread = Unsqueeze(input_ids, around)
            new = Cast <to = 1> (spread)
            present = Concat <axis = 2> (past, new)
            sum = ReduceSum <keepdims = 0> (present, inner)
            whole = Cast <to = 7> (sum)
            next = Mod(whole, seven)
            logits = OneHot(next, seven, hot)
        }""")
        words = ["a", "b", "c", "d", "\u0120", "ab", "\u0120c"]  # U+0120 spells a space
        vocabulary = self.folder / "vocab.json"
        vocabulary.write_text(json.dumps({word: number for number, word in enumerate(words)}))
        tokens = [5, 6]
        for _ in range(20):
            tokens.append(sum(tokens) % 7)
        process = self.call(TEXT_GENERATOR, self.path, vocabulary, "ab c", "20")
        text = "".join(words[token] for token in tokens).replace("\u0120", " ")
        self.assertEqual(process.stdout, f"{text}\n", process.stderr)
        self.assertRegex(process.stderr, "the last for token [123];")

    def test_a_chat_follows_its_template_and_remembers_every_turn(self):
        """The model's next token is the sum of all before it, each times its position, modulo 7."""
        self.save("""g (int64[1, L] input_ids, int64[1, L] position_ids, int64[1, 1, P, 1] past)
            => (logits, present)
            <int64[2] around = {1, 3}, int64[2] inner = {1, 2}, int64 seven = {7},
             float[2] hot = {0, 1}> {
            weighted = Mul(input_ids, position_ids)
            new = Unsqueeze(weighted, around)
            present = Concat <axis = 2> (past, new)
            sum = ReduceSum <keepdims = 0> (present, inner)
            next = Mod(sum, seven)
            logits = OneHot(next, seven, hot)
        }""")
        # Digits stand alone, so the last two words must not be used.
        words = ["<|im_end|>", *string.ascii_letters, *"12, \n", "<|im_start|>", "12", " 1"]
        spelled = [word.replace(" ", "\u0120").replace("\n", "\u010a") for word in words]
        tokenizer = {
            "pre_tokenizer": {"pretokenizers": [{"type": "Digits", "individual_digits": True}]},
            "model": {"vocab": {word: number for number, word in enumerate(spelled)}},
        }
        path = self.folder / "tokenizer.json"
        path.write_text(json.dumps(tokenizer))
        questions, most = ["Hello", "what is 12", "", "and 21", "bye"], 4
        system = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
        start, end = ["<|im_start|>"], ["<|im_end|>", "\n"]
        history, answers = [*start, *f"system\n{system}", *end], []
        for question in questions:
            history += [*start, *f"user\n{question}", *end, *start, *"assistant\n"]
            answers.append("")
            for _ in range(most):
                token = sum(i * words.index(word) for i, word in enumerate(history)) % 7
                if token == 0:
                    break
                history.append(words[token])
                answers[-1] += words[token]
            history += end
        self.assertEqual({len(answer) == most for answer in answers}, {False, True})
        typed = "\n".join(questions)
        process = self.call(TEXT_GENERATOR, self.path, path, "--chat", str(most), typed=typed)
        self.assertEqual(process.stdout.splitlines(), answers, process.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
