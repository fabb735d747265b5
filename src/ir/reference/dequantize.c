/* prim::dequantize. */
#include "ir/reference/operation.h"

/* Takes (result, codes, scale, zero). The context is the field's shift, and its mask. */
#define DEFINE_ROW(name, Real, Code)                                                               \
    static void name(const Row *row) {                                                             \
        const int *field = row->context;                                                           \
        for (int64_t i = 0; i < row->count; i++) {                                                 \
            int code = ROW_ELEMENT(Code, row, 1, i) >> field[0] & field[1];                        \
            ROW_ELEMENT(Real, row, 0, i) =                                                         \
                (Real)(code - ROW_ELEMENT(Code, row, 3, i)) * ROW_ELEMENT(Real, row, 2, i);        \
        }                                                                                          \
    }

DEFINE_ROW(unsigned_to_f32, float, uint8_t)
DEFINE_ROW(signed_to_f32, float, int8_t)
DEFINE_ROW(unsigned_to_f64, double, uint8_t)
DEFINE_ROW(signed_to_f64, double, int8_t)

void compute_dequantize(const Operation *operation, Tensor *result) {
    static RowFunction *const rows[2][2] = {{unsigned_to_f32, signed_to_f32},
                                            {unsigned_to_f64, signed_to_f64}};
    const Tensor *codes = operation->inputs[0];
    int bits = (int)node_int(operation->node, ATTR_bits);
    int last = codes->rank - 1;
    Tensor part = window_on(result);
    Tensor scale = window_on(operation->inputs[1]);
    Tensor zero = window_on(operation->inputs[2]);
    part.sizes[last] = scale.sizes[last] = zero.sizes[last] = codes->sizes[last];
    part.strides[last] = 8 / bits;
    scale.strides[last] = zero.strides[last] = 0;
    for (int shift = 0; shift < 8; shift += bits) {
        walk_rows((const Tensor *[]){&part, codes, &scale, &zero}, 4,
                  rows[result->dtype == DTYPE_F64][dtype_is_signed(codes->dtype)],
                  (int[]){shift, bits == 8 ? -1 : (1 << bits) - 1});
        part.data = (char *)part.data + dtype_size(result->dtype);
    }
}
