#include "codegen/tile/window.h"

#include "optimize/tiling/matmul_plan.h"

enum { UNROLLED_TAPS = 4 };

Image image_of(Kernel *kernel, const Node *contraction) {
    const Type *type = contraction->inputs[0]->type;
    Image image = {.dtype = type->dtype,
                   .rank = type->rank - 2,
                   .sizes = type->sizes,
                   .result_sizes = contraction->outputs[0]->type->sizes,
                   .taps = node_sizes(contraction, ATTR_taps).items,
                   .steps = node_sizes(contraction, ATTR_strides).items,
                   .dilations = node_sizes(contraction, ATTR_dilations).items,
                   .low = node_sizes(contraction, ATTR_low).items};
    image.data = kernel_operand(kernel, contraction->inputs[0], image.strides);
    return image;
}

typedef struct {
    Kernel *kernel;
    const Node *contraction;
    Image image;
    bool joins_line;
    LLVMValueRef table;
    LLVMValueRef zeros;
    LLVMValueRef corner[MAX_SPATIAL_RANK];
} Window;

/* How far the axes so far have led. */
typedef struct {
    LLVMValueRef address;
    LLVMValueRef entry;
    LLVMValueRef is_inside;
} Place;

static int64_t runs_along(const Window *window, int axis) {
    bool is_joined = window->joins_line && axis == window->image.rank - 1;
    return is_joined ? 1 : window->image.taps[axis].constant;
}

static Place move_to_tap(const Window *window, Place place, int axis, LLVMValueRef tap) {
    Kernel *kernel = window->kernel;
    Code *code = kernel->code;
    const Image *image = &window->image;
    LLVMValueRef position =
        int_add(code, window->corner[axis], int_scale(code, tap, image->dilations[axis].constant));
    if (is_axis_padded(window->contraction, axis)) {
        LLVMValueRef here = int_within(code, position, kernel_size(kernel, image->sizes[axis + 1]));
        place.is_inside = int_and(code, place.is_inside, here);
    }
    place.address = code_step(code, image->dtype, place.address, position,
                              kernel_size(kernel, image->strides[axis + 1]));
    place.entry = int_add(code, int_scale(code, place.entry, runs_along(window, axis)), tap);
    return place;
}

static void list_runs(const Window *window, Place place, int axis) {
    Code *code = window->kernel->code;
    if (axis == window->image.rank) {
        table_set(code, window->table, place.entry,
                  code_select(code, place.is_inside, place.address, window->zeros));
    } else if (axis == window->image.rank - 1 && runs_along(window, axis) <= UNROLLED_TAPS) {
        for (int64_t tap = 0; tap < runs_along(window, axis); tap++)
            list_runs(window, move_to_tap(window, place, axis, code_int(code, tap)), axis + 1);
    } else {
        LLVMValueRef tap = loop_count(code, code_int(code, runs_along(window, axis)));
        list_runs(window, move_to_tap(window, place, axis, tap), axis + 1);
        loop_end(code);
    }
}

void list_windows(Kernel *kernel, const Node *contraction, Span pixels, LLVMValueRef table,
                  LLVMValueRef zeros) {
    Code *code = kernel->code;
    Window window = {kernel,
                     contraction,
                     image_of(kernel, contraction),
                     line_is_one_run(kernel->arena, contraction),
                     table,
                     .zeros = zeros};
    const Image *image = &window.image;
    /* A line of pixels at a time, so that no pixel needs a division. */
    int last = image->rank - 1;
    LLVMValueRef length = kernel_size(kernel, image->result_sizes[last + 1]);
    LLVMValueRef line = loop_begin(code, int_div(code, pixels.begin, length),
                                   int_ceildiv(code, pixels.end, length), 1);
    LLVMValueRef start = int_mul(code, line, length);
    LLVMValueRef positions[MAX_SPATIAL_RANK];
    for (int axis = last - 1; axis >= 0; axis--)
        positions[axis] = int_peel(code, &line, kernel_size(kernel, image->result_sizes[axis + 1]));
    Span part = span_within(code, pixels, start, length);
    positions[last] = loop_begin(code, part.begin, part.end, 1);
    for (int axis = 0; axis <= last; axis++)
        window.corner[axis] =
            int_sub(code, int_scale(code, positions[axis], image->steps[axis].constant),
                    kernel_size(kernel, image->low[axis]));
    LLVMValueRef row = int_sub(code, int_add(code, start, positions[last]), pixels.begin);
    Place place = {
        code_step(code, image->dtype, image->data, line, kernel_size(kernel, image->strides[0])),
        row, LLVMConstAllOnes(code->i1)};
    list_runs(&window, place, 0);
    loop_end(code);
    loop_end(code);
}
