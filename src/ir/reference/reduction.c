/* reduce, scan and argsort. Sums and products of floats accumulate in double, and a sum of
 * doubles carries its rounding errors beside it. */
#include <math.h>

#include "ir/reference/operation.h"
#include "support/memory.h"

static DType accumulator_dtype(DType dtype, Combine combine) {
    bool rounds = combine == COMBINE_SUM || combine == COMBINE_PRODUCT;
    return rounds && dtype_is_float(dtype) ? DTYPE_F64 : dtype;
}

/* Takes (total, total, x), as the loops of combine_row do. */
#define DEFINE_ACCUMULATION(dtype, T, name, operation)                                             \
    static void name##_##dtype(const Row *row) {                                                   \
        if (row->strides[0] == sizeof(double) && row->strides[2] == sizeof(T)) {                   \
            double *totals = (double *)row->data[0];                                               \
            const T *terms = (const T *)row->data[2];                                              \
            for (int64_t i = 0, count = row->count; i < count; i++)                                \
                totals[i] operation terms[i];                                                      \
            return;                                                                                \
        }                                                                                          \
        if (row->strides[0] != 0) {                                                                \
            for (int64_t i = 0; i < row->count; i++)                                               \
                ROW_ELEMENT(double, row, 0, i) operation ROW_ELEMENT(T, row, 2, i);                \
            return;                                                                                \
        }                                                                                          \
        double total = ROW_ELEMENT(double, row, 0, 0);                                             \
        for (int64_t i = 0; i < row->count; i++)                                                   \
            total operation ROW_ELEMENT(T, row, 2, i);                                             \
        ROW_ELEMENT(double, row, 0, 0) = total;                                                    \
    }
DEFINE_ACCUMULATION(F32, float, sum, +=)
FLOAT_DTYPES(DEFINE_ACCUMULATION, product, *=)

static RowFunction *accumulation_row(DType dtype, Combine combine) {
    if (dtype == DTYPE_F32 && combine == COMBINE_SUM)
        return sum_F32;
    if (dtype_is_float(dtype) && combine == COMBINE_PRODUCT)
        return dtype == DTYPE_F32 ? product_F32 : product_F64;
    return combine_row(combine, dtype);
}

/* The result itself if it has the dtype, or else a temporary of its shape; guarded. */
static Tensor *begin_totals(Guard *guard, Tensor *result, Combine combine) {
    DType dtype = accumulator_dtype(result->dtype, combine);
    Tensor *totals = dtype == result->dtype ? tensor_retain(result)
                                            : tensor_create(dtype, result->rank, result->sizes);
    tensor_guard(guard, totals);
    return totals;
}

static void end_totals(Guard *guard, Tensor *result, const Tensor *totals) {
    if (totals != result)
        convert_elements(result, totals);
    guard_release(guard);
}

/* Knuth's two-sum, which finds exactly what an addition rounds away. Takes (total, error, x). */
static void add_with_errors(const Row *row) {
    for (int64_t i = 0; i < row->count; i++) {
        double before = ROW_ELEMENT(double, row, 0, i);
        double term = ROW_ELEMENT(double, row, 2, i);
        double total = before + term;
        double taken = total - before;
        ROW_ELEMENT(double, row, 0, i) = total;
        ROW_ELEMENT(double, row, 1, i) += (before - (total - taken)) + (term - taken);
    }
}

/* The error of an infinite total is NaN. */
static void correct_totals(const Row *row) {
    for (int64_t i = 0; i < row->count; i++)
        if (isfinite(ROW_ELEMENT(double, row, 1, i)))
            ROW_ELEMENT(double, row, 0, i) += ROW_ELEMENT(double, row, 1, i);
}

/* The totals, repeated along the reduced axes. */
static Tensor stretch_totals(const Operation *operation, const Tensor *totals) {
    Tensor stretched = window_on(totals);
    SizeList axes = node_sizes(operation->node, ATTR_axes);
    for (size_t i = 0; i < axes.count; i++) {
        int64_t axis = axes.items[i].constant;
        stretched.sizes[axis] = operation->inputs[0]->sizes[axis];
        stretched.strides[axis] = 0;
    }
    return stretched;
}

static void sum_doubles(const Operation *operation, Tensor *totals) {
    Tensor *errors = tensor_create(DTYPE_F64, totals->rank, totals->sizes);
    Guard guard;
    tensor_guard(&guard, errors);
    fill_elements(errors, &(double){0});
    Tensor stretched[] = {stretch_totals(operation, totals), stretch_totals(operation, errors)};
    walk_rows((const Tensor *[]){&stretched[0], &stretched[1], operation->inputs[0]}, 3,
              add_with_errors, NULL);
    walk_rows((const Tensor *[]){totals, errors}, 2, correct_totals, NULL);
    guard_release(&guard);
}

void compute_reduce(const Operation *operation, Tensor *result) {
    const Tensor *x = operation->inputs[0];
    Combine combine = (Combine)node_int(operation->node, ATTR_combine);
    Guard guard;
    Tensor *totals = begin_totals(&guard, result, combine);
    uint64_t identity = identity_bits(combine_operator(combine), totals->dtype);
    fill_elements(totals, &identity);

    Tensor stretched = stretch_totals(operation, totals);
    if (x->dtype == DTYPE_F64 && combine == COMBINE_SUM)
        sum_doubles(operation, totals);
    else
        walk_rows((const Tensor *[]){&stretched, &stretched, x}, 3,
                  accumulation_row(x->dtype, combine), NULL);
    end_totals(&guard, result, totals);
}

void compute_scan(const Operation *operation, Tensor *result) {
    int axis = (int)node_int(operation->node, ATTR_axis);
    Combine combine = (Combine)node_int(operation->node, ATTR_combine);
    Guard guard;
    Tensor *totals = begin_totals(&guard, result, combine);
    convert_elements(totals, operation->inputs[0]);

    Tensor earlier = window_on(totals);
    Tensor later = window_on(totals);
    window_narrow(&earlier, axis, 0, totals->sizes[axis] - 1);
    window_narrow(&later, axis, 1, totals->sizes[axis] - 1);
    walk_rows_in_order((const Tensor *[]){&later, &earlier, &later}, 3,
                       combine_row(combine, totals->dtype), NULL);
    end_totals(&guard, result, totals);
}

typedef struct {
    uint64_t key;
    int64_t position;
} SortItem;

/* An unsigned number that orders as the element does. */
static uint64_t sort_key(DType dtype, const void *element) {
    const uint64_t sign = UINT64_C(1) << 63;
    if (!dtype_is_float(dtype))
        return (uint64_t)element_as_integer(dtype, element) ^ (dtype_is_signed(dtype) ? sign : 0);
    union {
        double real;
        uint64_t bits;
    } value = {element_as_real(dtype, element) + 0.0}; /* the sum turns -0 into 0 */
    if (isnan(value.real))
        return UINT64_MAX;
    return value.bits & sign ? ~value.bits : value.bits | sign;
}

/* A merge sort, since qsort is not stable and may allocate. Returns the array that is sorted. */
static SortItem *sort_items(SortItem *items, SortItem *merged, int64_t count) {
    for (int64_t width = 1; width < count; width *= 2) {
        for (int64_t start = 0; start < count; start += 2 * width) {
            int64_t middle = start + width < count ? start + width : count;
            int64_t end = middle + width < count ? middle + width : count;
            for (int64_t i = start, left = start, right = middle; i < end; i++) {
                bool takes_left =
                    left < middle && (right == end || items[left].key <= items[right].key);
                merged[i] = items[takes_left ? left++ : right++];
            }
        }
        SortItem *sorted = merged;
        merged = items;
        items = sorted;
    }
    return items;
}

typedef struct {
    DType dtype;
    uint64_t key_mask; /* inverts the keys of a descending sort */
    int64_t length;
    int64_t source_stride; /* in bytes */
    int64_t result_stride; /* in elements */
    SortItem *items;
} Sorting;

/* Each element of the row is the start of one line to sort. */
static void sort_lines(const Row *row) {
    const Sorting *sorting = row->context;
    for (int64_t line = 0; line < row->count; line++) {
        const char *source = &ROW_ELEMENT(char, row, 1, line);
        for (int64_t i = 0; i < sorting->length; i++) {
            uint64_t key = sort_key(sorting->dtype, source + i * sorting->source_stride);
            sorting->items[i] = (SortItem){key ^ sorting->key_mask, i};
        }
        const SortItem *sorted =
            sort_items(sorting->items, sorting->items + sorting->length, sorting->length);
        int64_t *positions = &ROW_ELEMENT(int64_t, row, 0, line);
        for (int64_t i = 0; i < sorting->length; i++)
            positions[i * sorting->result_stride] = sorted[i].position;
    }
}

void compute_argsort(const Operation *operation, Tensor *result) {
    const Tensor *x = operation->inputs[0];
    int axis = (int)node_int(operation->node, ATTR_axis);
    Sorting sorting = {
        .dtype = x->dtype,
        .key_mask = node_int(operation->node, ATTR_descending) ? UINT64_MAX : 0,
        .length = x->sizes[axis],
        .source_stride = x->strides[axis] * (int64_t)dtype_size(x->dtype),
        .result_stride = result->strides[axis],
        .items = memory_allocate(2 * x->sizes[axis] * sizeof(SortItem)),
    };
    Guard guard;
    guard_push(&guard, memory_free, sorting.items);
    Tensor sources = window_on(x);
    Tensor positions = window_on(result);
    sources.sizes[axis] = 1;
    positions.sizes[axis] = 1;
    walk_rows((const Tensor *[]){&positions, &sources}, 2, sort_lines, &sorting);
    guard_release(&guard);
}
