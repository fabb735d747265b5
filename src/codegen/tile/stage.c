#include "codegen/tile/stage.h"

#include "support/memory.h"

enum { MAX_LANES = 16, UNROLLED_VECTORS = 4, UNROLLED_TAPS = 8 };

typedef struct {
    DType dtype;
    int lanes;
    Density density;
} Copy;

Density density_of(const Size *sizes, const Size *strides) {
    if (size_is(strides[1], 1))
        return DENSE_IN_ROWS;
    if (size_is(strides[0], 1))
        return DENSE_IN_COLUMNS;
    return size_is(sizes[1], 1) ? DENSE_IN_ROWS : DENSE_NOWHERE;
}

static void copy_rows(Code *code, const Copy *copy, Matrix source, LLVMValueRef destination,
                      LLVMValueRef width) {
    DType dtype = copy->dtype;
    Lanes all = {copy->lanes, NULL};
    LLVMValueRef row = loop_count(code, source.rows);
    LLVMValueRef from = code_step(code, dtype, source.data, row, source.row_stride);
    LLVMValueRef to = code_step(code, dtype, destination, row, width);
    for (Sweep sweep = sweep_over(code, source.columns, all.count, true); sweep_next(&sweep);) {
        LLVMValueRef stride = source.column_stride;
        LLVMValueRef vector =
            copy->density == DENSE_IN_ROWS
                ? load_lanes(code, dtype, code_element(code, dtype, from, sweep.first), sweep.lanes)
                : load_strided(code, dtype, code_step(code, dtype, from, sweep.first, stride),
                               stride, sweep.lanes);
        store_lanes(code, dtype, code_element(code, dtype, to, sweep.first), all, vector);
    }
    /* Stale bits could be denormal numbers, which would slow the idle lanes down. */
    LLVMValueRef written =
        LLVMBuildAnd(code->builder, int_offset(code, source.columns, all.count - 1),
                     code_int(code, -all.count), "");
    LLVMValueRef column = loop_begin(code, written, width, all.count);
    store_lanes(code, dtype, code_element(code, dtype, to, column), all,
                LLVMConstNull(lanes_type(code, dtype, all.count)));
    loop_end(code);
    loop_end(code);
}

/* Interleaving the two halves of a square, once for each bit of its side, transposes it. */
static void transpose_vectors(Code *code, LLVMValueRef *vectors, int count) {
    int picks[2][MAX_LANES];
    for (int i = 0; i < count; i++) {
        picks[0][i] = i / 2 + i % 2 * count;
        picks[1][i] = picks[0][i] + count / 2;
    }
    for (int round = 1; round < count; round *= 2) {
        LLVMValueRef mixed[MAX_LANES];
        for (int i = 0; i < count; i++)
            mixed[i] = shuffle_vectors(code, vectors[i / 2], vectors[i / 2 + count / 2],
                                       picks[i % 2], count);
        for (int i = 0; i < count; i++)
            vectors[i] = mixed[i];
    }
}

/* Columns past the end repeat the last one. */
static void copy_squares(Code *code, const Copy *copy, Matrix source, LLVMValueRef destination,
                         LLVMValueRef width) {
    DType dtype = copy->dtype;
    int lanes = copy->lanes;
    LLVMValueRef last = int_offset(code, source.columns, -1);
    LLVMValueRef first = loop_begin(code, code_int(code, 0), width, lanes);
    for (Sweep sweep = sweep_over(code, source.rows, lanes, true); sweep_next(&sweep);) {
        LLVMValueRef from = code_element(code, dtype, source.data, sweep.first);
        LLVMValueRef vectors[MAX_LANES];
        for (int i = 0; i < lanes; i++) {
            LLVMValueRef column = code_min(code, int_offset(code, first, i), last);
            LLVMValueRef address = code_step(code, dtype, from, column, source.column_stride);
            vectors[i] = load_lanes(code, dtype, address, sweep.lanes);
        }
        transpose_vectors(code, vectors, lanes);
        LLVMValueRef to = code_step(code, dtype, destination, sweep.first, width);
        to = code_element(code, dtype, to, first);
        for (int i = 0; i < lanes; i++) {
            store_lanes(code, dtype, to, (Lanes){lanes, NULL}, vectors[i]);
            to = code_element(code, dtype, to, width);
        }
    }
    loop_end(code);
}

static void emit_copy(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const Copy *copy = variant;
    Matrix source = {parameters[0], parameters[1], parameters[2], parameters[3], parameters[4]};
    if (copy->density == DENSE_IN_COLUMNS)
        copy_squares(code, copy, source, parameters[5], parameters[6]);
    else
        copy_rows(code, copy, source, parameters[5], parameters[6]);
}

void stage_matrix(Code *code, DType dtype, int lanes, Density density, Matrix source,
                  LLVMValueRef destination, int64_t width) {
    static const char *const verbs[] = {
        [DENSE_NOWHERE] = "gather", [DENSE_IN_ROWS] = "copy", [DENSE_IN_COLUMNS] = "transpose"};
    Copy copy = {dtype, lanes, density};
    LLVMValueRef arguments[] = {source.data,          source.rows,          source.columns,
                                source.row_stride,    source.column_stride, destination,
                                code_int(code, width)};
    const char *name =
        arena_format(code->arena, "%s_%d%s", verbs[density], lanes, dtype_name(dtype));
    LLVMValueRef function = routine(code, name, emit_copy, &copy, arguments, COUNT_OF(arguments));
    routine_call(code, function, arguments, COUNT_OF(arguments));
}

typedef struct {
    Code *code;
    const PanelFormat *format;
    LLVMValueRef destination;
} Decoder;

static void store_step(void *context, LLVMValueRef step, const LLVMValueRef *vectors) {
    const Decoder *decoder = context;
    Code *code = decoder->code;
    const PanelFormat *format = decoder->format;
    LLVMValueRef row =
        code_step(code, format->dtype, decoder->destination, step, code_int(code, format->width));
    for (int i = 0; i < format->vectors; i++)
        store_lanes(code, format->dtype, code_advance(code, format->dtype, row, i * format->lanes),
                    (Lanes){format->lanes, NULL}, vectors[i]);
}

static void emit_decoder(Code *code, const void *variant, const LLVMValueRef *parameters) {
    Panel source = {.data = parameters[0], .scales = parameters[1], .depth = parameters[2]};
    Decoder decoder = {code, variant, parameters[3]};
    read_panel(code, variant, &source, (PanelVisitor){store_step, &decoder, false});
}

void stage_decoded(Code *code, const PanelFormat *format, Panel source, LLVMValueRef destination) {
    LLVMValueRef scales = source.scales ? source.scales : LLVMConstNull(code->pointer);
    LLVMValueRef arguments[] = {source.data, scales, source.depth, destination};
    const char *name =
        arena_format(code->arena, "decode_%s", panel_format_name(code->arena, format));
    LLVMValueRef function =
        routine(code, name, emit_decoder, format, arguments, COUNT_OF(arguments));
    routine_call(code, function, arguments, COUNT_OF(arguments));
}

Image image_of(Kernel *kernel, const Node *anchor) {
    const Type *type = anchor->inputs[0]->type;
    Image image = {.dtype = type->dtype,
                   .rank = type->rank - 2,
                   .sizes = type->sizes,
                   .result_sizes = anchor->outputs[0]->type->sizes,
                   .taps = node_sizes(anchor, ATTR_taps).items,
                   .steps = node_sizes(anchor, ATTR_strides).items,
                   .dilations = node_sizes(anchor, ATTR_dilations).items,
                   .low = node_sizes(anchor, ATTR_low).items,
                   .high = node_sizes(anchor, ATTR_high).items};
    image.data = kernel_operand(kernel, anchor->inputs[0], image.strides);
    return image;
}

/* A window is copied in runs: the channels of one tap, or of a whole line of taps where those are
 * neighbours in memory and none can be padding. */
typedef struct {
    Kernel *kernel;
    const Image *image;
    int axes; /* the spatial axes whose taps are separate runs */
    int64_t run;
    LLVMValueRef corner[MAX_SPATIAL_RANK];
} Window;

static bool is_padded(const Image *image, int axis) {
    return !size_is(image->low[axis], 0) || !size_is(image->high[axis], 0);
}

/* A NULL source is padding. */
static void copy_vector(const Window *window, LLVMValueRef from, LLVMValueRef to,
                        LLVMValueRef first, Lanes lanes) {
    Code *code = window->kernel->code;
    DType dtype = window->image->dtype;
    Size stride = window->image->strides[window->image->rank + 1];
    LLVMValueRef vector = LLVMConstNull(lanes_type(code, dtype, lanes.count));
    if (from && (size_is(stride, 1) || size_is(window->image->sizes[window->image->rank + 1], 1))) {
        vector = load_lanes(code, dtype, code_element(code, dtype, from, first), lanes);
    } else if (from) {
        LLVMValueRef step = kernel_size(window->kernel, stride);
        vector = load_strided(code, dtype, code_step(code, dtype, from, first, step), step, lanes);
    }
    store_lanes(code, dtype, code_element(code, dtype, to, first), (Lanes){lanes.count, NULL},
                vector);
}

static void copy_run(const Window *window, LLVMValueRef from, LLVMValueRef to) {
    Code *code = window->kernel->code;
    int lanes = code->target->vector_bytes / (int)dtype_size(window->image->dtype);
    int64_t whole = window->run / lanes * lanes;
    if (whole > UNROLLED_VECTORS * lanes) {
        LLVMValueRef first = loop_begin(code, code_int(code, 0), code_int(code, whole), lanes);
        copy_vector(window, from, to, first, (Lanes){lanes, NULL});
        loop_end(code);
    } else {
        for (int64_t first = 0; first < whole; first += lanes)
            copy_vector(window, from, to, code_int(code, first), (Lanes){lanes, NULL});
    }
    int64_t rest = window->run - whole;
    if (rest == 0)
        return;
    while (lanes >= 2 * rest)
        lanes /= 2;
    /* The last vector goes back over its neighbour if it can, and then needs no mask. */
    if (window->run >= lanes)
        copy_vector(window, from, to, code_int(code, window->run - lanes), (Lanes){lanes, NULL});
    else
        copy_vector(window, from, to, code_int(code, 0),
                    lanes_first(code, lanes, code_int(code, rest)));
}

/* `inside` is NULL while no tap can be padding. */
static void copy_taps(const Window *window, int axis, LLVMValueRef from, LLVMValueRef to,
                      LLVMValueRef inside);

static void copy_tap(const Window *window, int axis, LLVMValueRef tap, LLVMValueRef from,
                     LLVMValueRef to, LLVMValueRef inside) {
    Kernel *kernel = window->kernel;
    Code *code = kernel->code;
    const Image *image = window->image;
    LLVMValueRef position =
        int_add(code, window->corner[axis], int_scale(code, tap, image->dilations[axis].constant));
    if (is_padded(image, axis)) {
        LLVMValueRef here = int_within(code, position, kernel_size(kernel, image->sizes[axis + 1]));
        inside = inside ? LLVMBuildAnd(code->builder, inside, here, "") : here;
    }
    int64_t length = window->run;
    for (int later = axis + 1; later < window->axes; later++)
        length *= image->taps[later].constant;
    LLVMValueRef stride = kernel_size(kernel, image->strides[axis + 1]);
    copy_taps(window, axis + 1, code_step(code, image->dtype, from, position, stride),
              code_step(code, image->dtype, to, tap, code_int(code, length)), inside);
}

static void copy_taps(const Window *window, int axis, LLVMValueRef from, LLVMValueRef to,
                      LLVMValueRef inside) {
    Code *code = window->kernel->code;
    if (axis == window->axes && !inside) {
        copy_run(window, from, to);
    } else if (axis == window->axes) {
        branch_begin(code, inside);
        copy_run(window, from, to);
        branch_else(code);
        copy_run(window, NULL, to);
        branch_end(code);
    } else if (axis == window->axes - 1 && window->image->taps[axis].constant <= UNROLLED_TAPS) {
        for (int64_t tap = 0; tap < window->image->taps[axis].constant; tap++)
            copy_tap(window, axis, code_int(code, tap), from, to, inside);
    } else {
        LLVMValueRef tap = loop_count(code, code_int(code, window->image->taps[axis].constant));
        copy_tap(window, axis, tap, from, to, inside);
        loop_end(code);
    }
}

static bool line_is_one_run(const Image *image, int64_t channels) {
    int last = image->rank - 1;
    bool is_dense = size_is(image->strides[last + 2], 1) || size_is(image->sizes[last + 2], 1);
    return is_dense && !is_padded(image, last) && size_is(image->dilations[last], 1) &&
           size_is(image->strides[last + 1], channels);
}

void stage_windows(Kernel *kernel, const Image *image, LLVMValueRef first_channel, int64_t channels,
                   LLVMValueRef first, LLVMValueRef count, LLVMValueRef destination,
                   int64_t row_stride) {
    Code *code = kernel->code;
    DType dtype = image->dtype;
    Window window = {.kernel = kernel, .image = image, .axes = image->rank, .run = channels};
    if (line_is_one_run(image, channels))
        window.run *= image->taps[--window.axes].constant;
    LLVMValueRef from = code_step(code, dtype, image->data, first_channel,
                                  kernel_size(kernel, image->strides[image->rank + 1]));
    LLVMValueRef row = loop_count(code, count);
    LLVMValueRef pixel = int_add(code, first, row);
    for (int axis = image->rank - 1; axis >= 0; axis--) {
        LLVMValueRef position =
            int_peel(code, &pixel, kernel_size(kernel, image->result_sizes[axis + 1]));
        window.corner[axis] = int_sub(code, int_scale(code, position, image->steps[axis].constant),
                                      kernel_size(kernel, image->low[axis]));
    }
    from = code_step(code, dtype, from, pixel, kernel_size(kernel, image->strides[0]));
    if (window.axes < image->rank)
        from = code_step(code, dtype, from, window.corner[window.axes], code_int(code, channels));
    copy_taps(&window, 0, from,
              code_step(code, dtype, destination, row, code_int(code, row_stride)), NULL);
    loop_end(code);
}
