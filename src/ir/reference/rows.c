/* Axes that follow each other in every operand merge into one, one axis becomes the row, and an
 * odometer counts through the others. */
#include "ir/reference/rows.h"

#include <string.h>

enum { SHORT_ROW = 8, CACHE_LINE = 64, STRIP_LENGTH = 64, LONGEST_ROW = 1 << 20 };

static _Thread_local const atomic_int *cancel_flag;

void watch_cancel_flag(const atomic_int *flag) {
    cancel_flag = flag;
}

void stop_if_cancelled(void) {
    if (cancel_flag && atomic_load_explicit(cancel_flag, memory_order_relaxed))
        fail(ERROR_CANCELLED, "the call was cancelled");
}

typedef struct {
    int64_t size;
    int64_t strides[MAX_ROW_OPERANDS];
} Axis;

typedef struct {
    size_t operand_count;
    int rank;
    Axis axes[MAX_RANK];
    Row row;
} Walk;

static void require_one_shape(const Tensor *const *operands, size_t count) {
    for (size_t i = 1; i < count; i++) {
        if (operands[i]->rank != operands[0]->rank ||
            memcmp(operands[i]->sizes, operands[0]->sizes, operands[0]->rank * sizeof(int64_t)) !=
                0)
            fail(ERROR_INTERNAL, "the operands of a primitive differ in shape");
    }
}

static bool continues(const Axis *outer, const Axis *inner, size_t operand_count) {
    for (size_t i = 0; i < operand_count; i++) {
        if (outer->strides[i] != inner->strides[i] * inner->size)
            return false;
    }
    return true;
}

/* False if there are no elements. */
static bool plan_walk(Walk *walk, const Tensor *const *operands, size_t count,
                      const void *context) {
    require_one_shape(operands, count);
    int64_t element_sizes[MAX_ROW_OPERANDS];
    for (size_t i = 0; i < count; i++) {
        element_sizes[i] = (int64_t)dtype_size(operands[i]->dtype);
        walk->row.data[i] = operands[i]->data;
    }
    walk->row.context = context;
    walk->operand_count = count;
    walk->rank = 0;
    for (int position = 0; position < operands[0]->rank; position++) {
        Axis *axis = &walk->axes[walk->rank];
        axis->size = operands[0]->sizes[position];
        if (axis->size == 0)
            return false;
        if (axis->size == 1)
            continue;
        for (size_t i = 0; i < count; i++)
            axis->strides[i] = operands[i]->strides[position] * element_sizes[i];
        if (walk->rank > 0 && continues(axis - 1, axis, count)) {
            axis->size *= axis[-1].size;
            axis[-1] = *axis;
        } else {
            walk->rank++;
        }
    }
    if (walk->rank == 0)
        walk->axes[walk->rank++] = (Axis){.size = 1};
    return true;
}

static void advance(Walk *walk, int axis, int64_t steps) {
    for (size_t i = 0; i < walk->operand_count; i++)
        walk->row.data[i] += steps * walk->axes[axis].strides[i];
}

/* Visits the first `length` elements of every row. */
static void visit_rows(Walk *walk, int64_t length, RowFunction *function) {
    int last = walk->rank - 1;
    memcpy(walk->row.strides, walk->axes[last].strides, walk->operand_count * sizeof(int64_t));
    int64_t position[MAX_RANK] = {0};
    for (;;) {
        int64_t done = 0;
        for (walk->row.count = LONGEST_ROW; length - done > LONGEST_ROW; done += LONGEST_ROW) {
            stop_if_cancelled();
            function(&walk->row);
            advance(walk, last, LONGEST_ROW);
        }
        stop_if_cancelled();
        walk->row.count = length - done;
        function(&walk->row);
        if (done)
            advance(walk, last, -done);
        int axis = last - 1;
        for (; axis >= 0 && position[axis] + 1 == walk->axes[axis].size; axis--) {
            advance(walk, axis, -position[axis]);
            position[axis] = 0;
        }
        if (axis < 0)
            return;
        position[axis]++;
        advance(walk, axis, 1);
    }
}

void walk_rows_in_order(const Tensor *const *operands, size_t count, RowFunction *function,
                        const void *context) {
    Walk walk;
    if (plan_walk(&walk, operands, count, context))
        visit_rows(&walk, walk.axes[walk.rank - 1].size, function);
}

static void choose_long_row(Walk *walk) {
    Axis *last = &walk->axes[walk->rank - 1];
    for (int axis = walk->rank - 2; axis >= 0 && last->size < SHORT_ROW; axis--) {
        if (walk->axes[axis].size > last->size) {
            Axis longer = walk->axes[axis];
            walk->axes[axis] = *last;
            *last = longer;
        }
    }
}

static bool skips_cache_lines(const Axis *axis, size_t operand_count) {
    for (size_t i = 0; i < operand_count; i++) {
        if (axis->strides[i] >= CACHE_LINE)
            return true;
    }
    return false;
}

void walk_rows(const Tensor *const *operands, size_t count, RowFunction *function,
               const void *context) {
    Walk walk;
    if (!plan_walk(&walk, operands, count, context))
        return;
    choose_long_row(&walk);
    int last = walk.rank - 1;
    int64_t remaining = walk.axes[last].size;
    /* A transposed operand goes in strips, so that the next row finds its lines still cached. */
    if (last > 0 && skips_cache_lines(&walk.axes[last], count)) {
        for (; remaining > STRIP_LENGTH; remaining -= STRIP_LENGTH) {
            visit_rows(&walk, STRIP_LENGTH, function);
            advance(&walk, last, STRIP_LENGTH);
        }
    }
    visit_rows(&walk, remaining, function);
}

void convert_elements(const Tensor *destination, const Tensor *source) {
    walk_rows((const Tensor *[]){destination, source}, 2,
              cast_row(destination->dtype, source->dtype), NULL);
}

void fill_elements(const Tensor *destination, const void *element) {
    Tensor source = window_on(destination);
    source.data = (void *)element;
    memset(source.strides, 0, sizeof(source.strides));
    convert_elements(destination, &source);
}

Tensor window_on(const Tensor *tensor) {
    Tensor window = {.data = tensor->data, .dtype = tensor->dtype, .rank = tensor->rank};
    memcpy(window.sizes, tensor->sizes, tensor->rank * sizeof(int64_t));
    memcpy(window.strides, tensor->strides, tensor->rank * sizeof(int64_t));
    return window;
}

void window_narrow(Tensor *window, int axis, int64_t start, int64_t length) {
    if (start < 0 || length < 0 || start > window->sizes[axis] - length)
        fail(ERROR_INTERNAL, "a part of a tensor lies outside it");
    int64_t offset = start * window->strides[axis] * (int64_t)dtype_size(window->dtype);
    if (offset != 0)
        window->data = (char *)window->data + offset;
    window->sizes[axis] = length;
}

void window_place(Tensor *window, void *data) {
    int64_t stride = 1;
    for (int axis = window->rank - 1; axis >= 0; axis--) {
        window->strides[axis] = stride;
        stride *= window->sizes[axis];
    }
    window->data = data;
}
