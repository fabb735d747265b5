/* A tensor as a script's print shows it: nested brackets, with the middle of a large one left out.
 */
#include <math.h>

#include "evaluator/tensor/tensor.h"

enum { LARGEST_SHOWN_WHOLE = 1000, EDGE_ITEMS = 3 };

static void print_element(Text *text, const Tensor *tensor, int64_t position) {
    const void *element = tensor_element(tensor, position);
    double real = element_as_real(tensor->dtype, element);
    if (tensor->dtype == DTYPE_BOOL)
        text_append(text, real != 0 ? "True" : "False");
    else if (!dtype_is_float(tensor->dtype))
        text_format(text, "%lld", (long long)element_as_integer(tensor->dtype, element));
    else if (isnan(real))
        text_append(text, "nan");
    else
        text_append_real_as(
            text, real != 0 && (fabs(real) < 1e-4 || fabs(real) >= 1e8) ? "%.4e" : "%.4f", real);
}

static void print_axis(Text *text, const Tensor *tensor, int axis, int64_t position) {
    if (axis == tensor->rank) {
        print_element(text, tensor, position);
        return;
    }
    int64_t size = tensor->sizes[axis];
    bool is_cut = tensor_count(tensor) > LARGEST_SHOWN_WHOLE;
    text_append(text, "[");
    for (int64_t i = 0; i < size && tensor_count(tensor); i++) {
        if (i && axis == tensor->rank - 1)
            text_append(text, ", ");
        else if (i)
            text_format(text, ",\n%*s", axis + (int)sizeof "tensor(", "");
        if (is_cut && i == EDGE_ITEMS && i < size - EDGE_ITEMS) {
            text_append(text, "...");
            i = size - EDGE_ITEMS - 1;
        } else {
            print_axis(text, tensor, axis + 1, position * size + i);
        }
    }
    text_append(text, "]");
}

void print_tensor(Text *text, const Tensor *tensor) {
    text_append(text, "tensor(");
    print_axis(text, tensor, 0, 0);
    text_append(text, ")");
}
