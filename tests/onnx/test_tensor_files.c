#include <math.h>
#include <string.h>
#include <zip.h>

#include "frontend/tensor_file/tensor_file.h"
#include "onnx/files.h"

static Bytes npy(int version, const char *header, Bytes data) {
    uint32_t length = strlen(header);
    return JOIN(LITERAL("\x93NUMPY"), ARRAY_BYTES(uint8_t, version, 0),
                ((Bytes){(const uint8_t *)&length, version == 1 ? 2 : 4}),
                ((Bytes){(const uint8_t *)header, length}), data);
}

static Bytes safetensors(const char *header, Bytes data) {
    size_t length = strlen(header);
    return JOIN(ARRAY_BYTES(uint64_t, length), ((Bytes){(const uint8_t *)header, length}), data);
}

static Tensor *read_back(Bytes content) {
    return tensor_give(test_arena(), tensor_file_read(scratch_file("tensor", content)));
}

static void assert_holds(const Tensor *tensor, DType dtype, Bytes elements) {
    cr_assert_eq(tensor->dtype, dtype);
    cr_assert(tensor_is_contiguous(tensor));
    cr_assert_eq(tensor_bytes(tensor), elements.size);
    cr_assert_arr_eq(tensor->data, elements.data, elements.size);
}

static void read_one(void *path) {
    tensor_release(tensor_file_read(path));
}

static void read_named(void *path) {
    tensor_file_read_named(test_arena(), path, MAPPING_SNAPSHOT);
}

static void assert_refused(void (*reader)(void *path), Bytes content, const char *fragment) {
    void *path = (void *)scratch_file("bad file", content);
    assert_fails(reader, path, fragment);
    assert_fails(reader, path, "bad file: error");
}

Test(npy, reads_each_version) {
    Bytes data = ARRAY_BYTES(float, 1.5F, -2);
    for (int version = 1; version <= 3; version++)
        assert_holds(
            read_back(
                npy(version, "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }\n", data)),
            DTYPE_F32, data);
}

Test(npy, reads_big_endian_in_fortran_order) {
    Tensor *tensor = read_back(npy(1, "{'shape': (2L, 3L), 'fortran_order': True, 'descr': '>i2'}",
                                   LITERAL("\0\1\0\4\0\2\0\5\0\3\1\0")));
    cr_assert(tensor->rank == 2 && tensor->sizes[0] == 2);
    assert_holds(tensor, DTYPE_I16, ARRAY_BYTES(int16_t, 1, 2, 3, 4, 5, 256));
}

Test(npy, makes_every_bool_zero_or_one) {
    const char *header = "{'descr': '|b1', 'fortran_order': False, 'shape': (3,)}";
    assert_holds(read_back(npy(1, header, LITERAL("\0\1\xff"))), DTYPE_BOOL, LITERAL("\0\1\1"));
}

Test(npy, names_what_is_wrong) {
    static const char *const cases[][2] = {
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (3,)}", "truncated"},
        {"{'descr': '<U4', 'fortran_order': False, 'shape': ()}", "'<U4'"},
        {"{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': ()}", "structured"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", "tuple of sizes"},
        {"{'descr': '<f4', 'fortran_order': False}", "no 'shape'"},
        {"{'descr': '<f4', 'shape': (1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)}", "16 axes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(read_one, npy(1, cases[i][0], LITERAL("1234")), cases[i][1]);
    assert_refused(read_one, LITERAL("\x93NUMPY\1\0\x76"), "truncated");
    assert_refused(read_one, LITERAL("1.0, 2.0\n"), ".npy or .pb");
    assert_refused(read_one, LITERAL("version https://git-lfs.github.com/spec/v1\n"), "Git LFS");
}

Test(npy, writes_a_strided_tensor_with_an_aligned_header) {
    int32_t data[] = {1, 2, 3, 4, 5, 6};
    Tensor *columns =
        tensor_wrap(DTYPE_I32, 2, (int64_t[]){3, 2}, (int64_t[]){1, 3}, data, NULL, NULL);
    const char *path = scratch_path("out.npy");
    tensor_file_write(path, tensor_give(test_arena(), columns));
    const char *header = arena_format(
        test_arena(), "%-117s\n", "{'descr': '<i4', 'fortran_order': False, 'shape': (3, 2), }");
    Bytes expected = npy(1, header, ARRAY_BYTES(int32_t, 1, 4, 2, 5, 3, 6));
    Bytes written = file_map(test_arena(), path);
    cr_assert_eq(written.size, expected.size);
    cr_assert_arr_eq(written.data, expected.data, expected.size);
}

static Tensor *widened(DType dtype, Bytes codes) {
    int64_t count = (int64_t)(codes.size / dtype_size(dtype));
    Tensor *tensor = tensor_wrap(dtype, 1, &count, NULL, (void *)codes.data, NULL, NULL);
    const char *path = scratch_path("wide.npy");
    tensor_file_write(path, tensor_give(test_arena(), tensor));
    return tensor_give(test_arena(), tensor_file_read(path));
}

Test(npy, widens_what_numpy_lacks) {
    assert_holds(widened(DTYPE_BF16, ARRAY_BYTES(uint16_t, 0xbfc0)), DTYPE_F32,
                 ARRAY_BYTES(float, -1.5F));
    assert_holds(widened(DTYPE_I4, LITERAL("\7\x08\x0f")), DTYPE_I8,
                 ARRAY_BYTES(int8_t, 7, -8, -1));
    assert_holds(widened(DTYPE_F8E4M3FN, LITERAL("\x01\xfe\x7f")), DTYPE_F32,
                 ARRAY_BYTES(float, 0x1p-9F, -448, NAN));
    assert_holds(widened(DTYPE_F8E5M2, LITERAL("\x7b\xfc")), DTYPE_F32,
                 ARRAY_BYTES(float, 57344, -INFINITY));
    assert_holds(widened(DTYPE_F4E2M1, LITERAL("\1\x0f")), DTYPE_F32, ARRAY_BYTES(float, 0.5F, -6));
}

Test(pb, reads_raw_listed_and_packed_elements) {
    Bytes three = number_field(1, 3);
    Bytes doubles = ARRAY_BYTES(double, 1, 2, 3);
    assert_holds(read_back(JOIN(three, number_field(2, 11), bytes_field(9, doubles))), DTYPE_F64,
                 doubles);
    assert_holds(read_back(JOIN(three, number_field(2, 3), number_field(5, -1), number_field(5, 2),
                                number_field(5, -128))),
                 DTYPE_I8, ARRAY_BYTES(int8_t, -1, 2, -128));
    assert_holds(read_back(JOIN(three, number_field(2, 21), text_field(9, "\x21\x0f"))), DTYPE_U4,
                 LITERAL("\1\2\x0f"));
    assert_refused(read_one, JOIN(three, number_field(2, 1)), "needs 12 bytes");
    assert_refused(read_one, JOIN(three, number_field(2, 8)), "out of scope");
}

Test(pb, joins_the_packed_and_single_numbers_of_a_list) {
    Bytes four = number_field(1, 4);
    Bytes integers = JOIN(text_field(7, ""), text_field(7, "\1\xac\2"), number_field(7, -3),
                          text_field(7, "\4"));
    assert_holds(read_back(JOIN(four, number_field(2, 7), integers)), DTYPE_I64,
                 ARRAY_BYTES(int64_t, 1, 300, -3, 4));
    Bytes single = JOIN(LITERAL("\x25"), ARRAY_BYTES(float, 1));
    Bytes floats = JOIN(single, bytes_field(4, ARRAY_BYTES(float, 2, 3)), single);
    assert_holds(read_back(JOIN(four, number_field(2, 1), floats)), DTYPE_F32,
                 ARRAY_BYTES(float, 1, 2, 3, 1));
}

Test(pb, names_the_byte_where_a_field_is_damaged) {
    Bytes type = number_field(2, 1);
    assert_refused(read_one, JOIN(text_field(4, "12345"), type), "damaged near byte 6");
    assert_refused(read_one, JOIN(text_field(7, "\1\x80"), type), "damaged near byte 3");
    assert_refused(read_one, JOIN(text_field(2, "\1"), type), "damaged near byte 3");
    assert_refused(read_one, JOIN(number_field(9, 1), type), "damaged near byte 2");
}

Test(safetensors, reads_aligned_and_misaligned_tensors) {
    const char *header = "{\"__metadata__\":{},"
                         "\"b\":{\"dtype\":\"U8\",\"shape\":[],\"data_offsets\":[0,1]},"
                         "\"a\":{\"dtype\":\"F32\",\"shape\":[1,2],\"data_offsets\":[1,9]}}";
    Bytes floats = ARRAY_BYTES(float, 3, 4);
    const char *path = scratch_file("w", safetensors(header, JOIN(LITERAL("\7"), floats)));
    NamedTensors tensors = tensor_file_read_named(test_arena(), path, MAPPING_SNAPSHOT);
    cr_assert_eq(tensors.count, 2);
    cr_assert_str_eq(tensors.items[1].name, "a");
    assert_holds(tensors.items[0].tensor, DTYPE_U8, LITERAL("\7"));
    assert_holds(tensors.items[1].tensor, DTYPE_F32, floats);
    cr_assert_eq((uintptr_t)tensors.items[1].tensor->data % sizeof(float), 0);
    assert_refused(read_named, safetensors(header, floats), "tensor 'a': the file is truncated");
    assert_refused(read_named, safetensors("{\"a\":3}", floats), "needs a dtype");
    assert_refused(read_named, safetensors("{\"a\"", floats), "damaged");
}

Test(safetensors, an_index_takes_each_tensor_from_its_shard) {
    const char *header = "{\"a\":{\"dtype\":\"U8\",\"shape\":[],\"data_offsets\":[0,1]},"
                         "\"b\":{\"dtype\":\"F8_E5M2FNUZ\",\"shape\":[],\"data_offsets\":[1,2]}}";
    scratch_file("1", safetensors(header, LITERAL("\1\2")));
    scratch_file("2", safetensors(header, LITERAL("\3\4")));
    const char *path =
        scratch_file("index", LITERAL(" {\"weight_map\":{\"b\":\"1\",\"a\":\"2\"}}"));
    NamedTensors tensors = tensor_file_read_named(test_arena(), path, MAPPING_SNAPSHOT);
    cr_assert_eq(tensors.count, 2);
    assert_holds(tensors.items[0].tensor, DTYPE_F8E5M2FNUZ, LITERAL("\2"));
    assert_holds(tensors.items[1].tensor, DTYPE_U8, LITERAL("\3"));
    assert_refused(read_named, LITERAL("{\"weight_map\":{\"c\":\"1\"}}"), "has no tensor 'c'");
    assert_refused(read_named, LITERAL("{\"weight_map\":{\"a\":\"3\"}}"), "cannot open the shard");
    assert_refused(read_named, LITERAL("{\"weight_map\":{\"a\":\"../1\"}}"), "outside");
    assert_refused(read_named, LITERAL("{\"weight_map\":{\"a\":1}}"), "no file for 'a'");
    assert_refused(read_named, LITERAL("{\"layers\":12}"), "no 'weight_map'");
}

Test(npz, reads_compressed_members) {
    Bytes data = ARRAY_BYTES(int64_t, 5, 6);
    Bytes member = npy(1, "{'descr': '<i8', 'fortran_order': False, 'shape': (2,)}", data);
    const char *path = scratch_path("w.npz");
    zip_t *archive = zip_open(path, ZIP_CREATE, NULL);
    zip_file_add(archive, "layer.bias.npy", zip_source_buffer(archive, member.data, member.size, 0),
                 0);
    cr_assert_eq(zip_close(archive), 0);
    NamedTensors tensors = tensor_file_read_named(test_arena(), path, MAPPING_SNAPSHOT);
    cr_assert_eq(tensors.count, 1);
    cr_assert_str_eq(tensors.items[0].name, "layer.bias");
    assert_holds(tensors.items[0].tensor, DTYPE_I64, data);
    Bytes whole = file_map(test_arena(), path);
    assert_refused(read_named, (Bytes){whole.data, whole.size - 9}, "truncated");
    assert_refused(read_one, whole, "archive");
}
