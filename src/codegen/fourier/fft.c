/* The kernel of kernel::fft. A task takes a block of lines at a time: it evaluates them into
 * scratch, transforms them there, and hands the results to the epilogue.
 *
 * Lines that lie side by side are copied. Lines that are rows are transposed: straight from or to
 * their buffer, or by way of a small stage if they are computed or have an epilogue. */
#include "codegen/fourier/butterflies.h"
#include "codegen/fourier/untangle.h"
#include "codegen/kernel/kernel.h"
#include "optimize/fusion/index.h"
#include "optimize/tiling/fft_plan.h"

enum { MOST_LANES = 16 };

/* The induction variables of the input or the result, apart from an axis of parts. */
typedef struct {
    Size axes[MAX_RANK];
    Size sizes[MAX_RANK]; /* in the order of the input's axes */
} Side;

/* A number of lines or of elements. */
typedef struct {
    LLVMValueRef value;
    bool overlaps; /* a last vector that would be partial is moved back instead */
} Extent;

typedef struct {
    Kernel *kernel;
    Code *code;
    const Node *node;
    FftPlan plan;
    DType dtype;
    int last;      /* axis */
    int line_axis; /* along which the lines of a set lie side by side, or else the last */
    LLVMValueRef size;
    LLVMValueRef scale; /* of the input, or NULL */
    RootTable roots;
    Side input;
    Side output;
    Extent lines; /* of a set, which blocks are cut from */
    LLVMValueRef set;
    LLVMValueRef first_line; /* of the block */
    LineBlock block;
    LLVMValueRef stage;
} Emitter;

/* Over the vectors that cover `count` of an extent's items, from `origin` on. */
typedef struct {
    VectorLoop part; /* counts from 0 */
    Extent extent;
    LLVMValueRef origin;
    LLVMValueRef item; /* in the first lane */
} Strip;

static Extent extent_of_size(const Emitter *emitter, Size size) {
    return (Extent){kernel_extent(emitter->kernel, size),
                    size_range(size).min >= emitter->plan.lanes};
}

static Extent extent_of_value(const Emitter *emitter, LLVMValueRef value) {
    return (Extent){value, LLVMIsAConstantInt(value) &&
                               LLVMConstIntGetSExtValue(value) >= emitter->plan.lanes};
}

/* No vector starts after this. */
static LLVMValueRef last_start(const Emitter *emitter, Extent extent) {
    return int_offset(emitter->code, extent.value, extent.overlaps ? -emitter->plan.lanes : 0);
}

static Strip strip_of(const Emitter *emitter, Extent extent, LLVMValueRef origin,
                      LLVMValueRef count) {
    return (Strip){vector_loop(emitter->code, count, emitter->plan.lanes, !extent.overlaps), extent,
                   origin, NULL};
}

static bool strip_next(const Emitter *emitter, Strip *strip) {
    Code *code = emitter->code;
    if (!vector_loop_next(&strip->part))
        return false;
    strip->item = int_add(code, strip->origin, strip->part.first);
    if (strip->extent.overlaps)
        strip->item = int_min(code, strip->item, last_start(emitter, strip->extent));
    return true;
}

static Strip strip_of_lines(const Emitter *emitter) {
    return strip_of(emitter, emitter->lines, emitter->first_line, emitter->block.columns);
}

/* The row of a part. An inverse transform swaps the parts, and so does untangling for a real one.
 */
static int64_t offset_of_part(const Emitter *emitter, int part, bool is_result) {
    Fourier fourier = emitter->plan.fourier;
    return (int64_t)(part ^ (fourier.is_inverse || (is_result && fourier.gives_real))) *
           emitter->plan.width;
}

/* Where an axis of the input is in the result. */
static int result_axis(const Emitter *emitter, int axis) {
    int last = emitter->last;
    axis = emitter->plan.transposes && axis >= last - 1 ? 2 * last - 1 - axis : axis;
    return axis + emitter->node->outputs[0]->type->rank - 1 - last;
}

/* Sets the axes that the transform does not run along, up to `end`, from one number. */
static void set_batch(const Emitter *emitter, const Side *side, LLVMValueRef number, int end) {
    int first = emitter->plan.fourier.axis == 0;
    for (int axis = end - 1; axis >= first; axis--) {
        if (axis == emitter->plan.fourier.axis)
            continue;
        LLVMValueRef extent = kernel_size(emitter->kernel, side->sizes[axis]);
        kernel_set(emitter->kernel, side->axes[axis],
                   axis == first ? number : int_peel(emitter->code, &number, extent));
    }
}

static int input_parts(const Emitter *emitter) {
    return emitter->plan.takes_real ? 1 : 2;
}

static int result_parts(const Emitter *emitter) {
    return emitter->plan.fourier.gives_real || emitter->node->block_count ? 1 : 2;
}

/* Stores the input at the present index. Its parts go to those offsets from `destination`. */
static void evaluate_input(const Emitter *emitter, LLVMValueRef destination,
                           const int64_t *offsets) {
    Kernel *kernel = emitter->kernel;
    Value *const *parts = emitter->node->inputs + FFT_REAL;
    Index index = index_at(kernel->arena, type_shape(parts[0]->type), emitter->input.axes);
    LLVMValueRef values[2];
    for (int part = 0; part < input_parts(emitter); part++)
        values[part] = kernel_evaluate(kernel, parts[part], index);
    for (int part = 0; emitter->scale && part < input_parts(emitter); part++)
        values[part] =
            emit_binary(emitter->code, PRIM_mul, emitter->dtype, values[part], emitter->scale);
    for (int part = 0; part < input_parts(emitter); part++)
        store_lanes(emitter->code, emitter->dtype,
                    code_advance(emitter->code, emitter->dtype, destination, offsets[part]),
                    (Lanes){emitter->plan.lanes, NULL}, values[part]);
}

/* Of a part, at the present values of the result's induction variables. */
static Index result_index(const Emitter *emitter, int part) {
    const Type *type = emitter->node->outputs[0]->type;
    Size axes[MAX_RANK] = {size_constant(part)};
    for (int axis = 0; axis <= emitter->last; axis++)
        axes[result_axis(emitter, axis)] = emitter->output.axes[axis];
    return index_at(emitter->kernel->arena, type_shape(type), axes);
}

static void finish(const Emitter *emitter, int part, LLVMValueRef value) {
    kernel_finish(emitter->kernel, emitter->node, result_index(emitter, part), value);
}

/* The numbers from one element of the input to the next, in a block. */
static int64_t input_pitch(const Emitter *emitter) {
    return (int64_t)input_parts(emitter) * emitter->plan.width;
}

/* Where element `index` of the block's lines starts on the last axis, which it sets if need be. */
static LLVMValueRef place_element(const Emitter *emitter, const Side *side, LLVMValueRef index) {
    if (emitter->plan.phase)
        return int_mul(emitter->code, index, emitter->lines.value);
    kernel_set(emitter->kernel, side->axes[emitter->plan.fourier.axis], index);
    return code_int(emitter->code, 0);
}

static void read_columns(const Emitter *emitter, LLVMValueRef count) {
    Code *code = emitter->code;
    int64_t offsets[] = {offset_of_part(emitter, 0, false), offset_of_part(emitter, 1, false)};
    LLVMValueRef index = loop_count(code, count);
    LLVMValueRef origin = place_element(emitter, &emitter->input, index);
    LLVMValueRef row =
        block_at(code, &emitter->block, int_scale(code, index, input_pitch(emitter)));
    for (Strip strip = strip_of_lines(emitter); strip_next(emitter, &strip);) {
        kernel_set_lanes(emitter->kernel, emitter->input.axes[emitter->last],
                         int_add(code, origin, strip.item), strip.part.lanes, false);
        evaluate_input(emitter, code_element(code, emitter->dtype, row, strip.part.first), offsets);
    }
    loop_end(code);
}

/* `row` holds the real parts of a frequency. */
static void write_lanes(const Emitter *emitter, LLVMValueRef row, LLVMValueRef first, Lanes lanes) {
    Code *code = emitter->code;
    LLVMValueRef parts[2];
    int count = result_parts(emitter);
    for (int part = 0; part < count; part++) {
        int64_t offset = count == 1 ? 0 : offset_of_part(emitter, part, true);
        parts[part] =
            load_lanes(code, emitter->dtype, code_advance(code, emitter->dtype, row, offset),
                       (Lanes){lanes.count, NULL});
    }
    if (emitter->plan.interleaves) {
        count = 1;
        parts[0] = lanes_interleave(code, parts, 2);
        first = int_scale(code, first, 2);
        lanes.count *= 2;
        if (lanes.mask)
            lanes.mask = lanes_interleave(code, (LLVMValueRef[]){lanes.mask, lanes.mask}, 2);
    }
    kernel_set_lanes(emitter->kernel, emitter->output.axes[emitter->line_axis], first, lanes,
                     false);
    for (int part = 0; part < count; part++)
        finish(emitter, part, parts[part]);
}

static void write_columns(const Emitter *emitter, LLVMValueRef count) {
    Code *code = emitter->code;
    LLVMValueRef index = loop_count(code, count);
    LLVMValueRef origin = place_element(emitter, &emitter->output, index);
    LLVMValueRef row;
    if (emitter->plan.fourier.gives_real) {
        LLVMValueRef part = int_and(code, int_offset(code, index, 1), code_int(code, 1));
        row = block_frequency(code, &emitter->block,
                              int_binary(code, LLVMLShr, index, code_int(code, 1)));
        row = code_step(code, emitter->dtype, row, part, code_int(code, emitter->plan.width));
    } else {
        row = block_frequency(code, &emitter->block, index);
    }
    for (Strip strip = strip_of_lines(emitter); strip_next(emitter, &strip);)
        write_lanes(emitter, code_element(code, emitter->dtype, row, strip.part.first),
                    int_add(code, origin, strip.item), strip.part.lanes);
    loop_end(code);
}

/* A transposition between a vector of lines, each of which is a row in memory, and a block. */
typedef struct {
    WorkFormat format;
    bool to_block;
    bool scales;
    int64_t stage_pitch; /* between the lines; 0 if they are not on the stage, but in a table */
    bool are_pairs;      /* the numbers of a line alternate between the parts */
    bool swaps;          /* those parts */
} Transposition;

enum { LINES, BLOCK, POSITIONS, FIRST, COUNT, LAST_START, SCALE };

static LLVMValueRef row_in_block(Code *code, const Transposition *how,
                                 const LLVMValueRef *parameters, LLVMValueRef first, int row) {
    DType dtype = how->format.dtype;
    int64_t width = how->format.width;
    LLVMValueRef offset = int_scale(code, first, how->are_pairs ? width : 2 * width);
    int64_t rest = how->are_pairs ? (row ^ how->swaps) * width : 2 * width * row;
    if (!how->to_block) {
        LLVMValueRef index = int_binary(code, LLVMLShr, first, code_int(code, how->are_pairs));
        offset = load_word(code, code_element(code, DTYPE_I64, parameters[POSITIONS], index),
                           row >> how->are_pairs);
        rest %= 2 * width;
    }
    return code_advance(code, dtype, code_element(code, dtype, parameters[BLOCK], offset), rest);
}

static void emit_transposition(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const Transposition *how = variant;
    DType dtype = how->format.dtype;
    Lanes all = {how->format.lanes, NULL};
    LLVMValueRef lines[MOST_LANES];
    for (int i = 0; i < all.count; i++)
        lines[i] = how->stage_pitch ? NULL : load_pointer(code, parameters[LINES], i);
    /* The next vector's lines most often follow the last, and fetching them in order is fastest. */
    LLVMValueRef ahead =
        lines[0] ? code_element(code, dtype, lines[all.count - 1], parameters[COUNT]) : NULL;
    LLVMValueRef column = loop_begin(code, code_int(code, 0), parameters[COUNT], all.count);
    if (ahead)
        prefetch_bytes(code, code_step(code, dtype, ahead, column, code_int(code, all.count)),
                       (int64_t)dtype_size(dtype) * all.count * all.count,
                       how->to_block ? READ_LATER : WRITE_NOW);
    LLVMValueRef first =
        int_min(code, int_add(code, parameters[FIRST], column), parameters[LAST_START]);
    LLVMValueRef square = code_element(code, dtype, parameters[LINES], column);
    LLVMValueRef vectors[MOST_LANES];
    for (int i = 0; i < all.count; i++) {
        lines[i] = lines[i] ? code_element(code, dtype, lines[i], first)
                            : code_advance(code, dtype, square, i * how->stage_pitch);
        vectors[i] = load_lanes(
            code, dtype, how->to_block ? lines[i] : row_in_block(code, how, parameters, first, i),
            all);
        if (how->scales)
            vectors[i] = emit_binary(code, PRIM_mul, dtype, vectors[i], parameters[SCALE]);
    }
    lanes_transpose(code, dtype, vectors);
    /* Idle lanes have the address of the last line, and may hold anything, so they go first. */
    for (int i = all.count - 1; i >= 0; i--)
        store_lanes(code, dtype,
                    how->to_block ? row_in_block(code, how, parameters, first, i) : lines[i], all,
                    vectors[i]);
    loop_end(code);
}

/* Some numbers of a vector of lines. */
typedef struct {
    LLVMValueRef column;     /* of the block */
    LLVMValueRef first_line; /* in its first lane */
    LLVMValueRef lines;
    Extent numbers; /* of a whole line */
    LLVMValueRef first;
    LLVMValueRef count;
    int64_t room; /* on the stage, for each part of a line; or 0 if that is not used */
} Piece;

/* The lines of a part, or a table of their addresses. */
static LLVMValueRef stage_of(const Emitter *emitter, int part) {
    return code_advance(emitter->code, emitter->dtype, emitter->stage,
                        part * emitter->plan.staged / 2 * emitter->plan.lanes);
}

static void transpose_piece(const Emitter *emitter, const Piece *piece, Transposition how,
                            int parts) {
    Code *code = emitter->code;
    how.format = emitter->block.format;
    how.stage_pitch = piece->room;
    how.scales = how.to_block && !piece->room && emitter->scale;
    how.swaps = how.are_pairs && offset_of_part(emitter, 0, !how.to_block);
    const char *name = arena_format(
        code->arena, "%s_block_%d%s_%ld_%d%d%d", how.to_block ? "to" : "from", how.format.width,
        dtype_name(emitter->dtype), how.stage_pitch, how.scales, how.are_pairs, how.swaps);
    for (int part = 0; part < parts; part++) {
        int64_t offset = parts == 1 ? 0 : offset_of_part(emitter, part, !how.to_block);
        call_routine(
            code, NULL, name, emit_transposition, &how,
            ARGUMENTS(stage_of(emitter, part),
                      block_at(code, &emitter->block, int_offset(code, piece->column, offset)),
                      emitter->block.positions, piece->first, piece->count,
                      last_start(emitter, piece->numbers),
                      how.scales ? emitter->scale : piece->count));
    }
}

/* Opens two loops: over the block's vectors of lines, and over the pieces of each. */
static Piece begin_pieces(const Emitter *emitter, Extent numbers, int64_t room) {
    Code *code = emitter->code;
    Piece piece = {
        .numbers = numbers, .first = code_int(code, 0), .count = numbers.value, .room = room};
    piece.column = loop_begin(code, code_int(code, 0), emitter->block.columns, emitter->plan.lanes);
    piece.first_line = int_min(code, int_add(code, emitter->first_line, piece.column),
                               last_start(emitter, emitter->lines));
    piece.lines = code_int(code, emitter->plan.lanes);
    if (!emitter->lines.overlaps)
        piece.lines =
            int_min(code, int_sub(code, emitter->lines.value, piece.first_line), piece.lines);
    if (!room ||
        (LLVMIsAConstantInt(numbers.value) && LLVMConstIntGetSExtValue(numbers.value) <= room)) {
        loop_count(code, code_int(code, 1));
        return piece;
    }
    piece.first = loop_begin(code, code_int(code, 0), numbers.value, room);
    piece.count = int_min(code, int_sub(code, numbers.value, piece.first), code_int(code, room));
    return piece;
}

static void end_pieces(const Emitter *emitter) {
    loop_end(emitter->code);
    loop_end(emitter->code);
}

/* Opens a loop over the lines of a piece, and sets `*line`. Without a stage, the idle lanes repeat
 * the last line. */
static LLVMValueRef begin_lanes(const Emitter *emitter, const Piece *piece, LLVMValueRef *line) {
    Code *code = emitter->code;
    LLVMValueRef lane =
        loop_count(code, piece->room ? piece->lines : code_int(code, emitter->plan.lanes));
    *line =
        int_add(code, piece->first_line, int_min(code, lane, int_offset(code, piece->lines, -1)));
    return lane;
}

/* The step between the elements of a line, if the input is a window on buffers in which those lie
 * side by side (1) or alternate with the other part's (2); or else 0. */
static int input_spacing(const Emitter *emitter) {
    Arena *arena = emitter->kernel->arena;
    Value *const *parts = emitter->node->inputs + FFT_REAL;
    View real = view_of(arena, parts[0]);
    View other = view_of(arena, parts[input_parts(emitter) - 1]);
    if (real.base->node || other.base->node)
        return 0;
    if (size_is(real.strides[emitter->last], 1) && size_is(other.strides[emitter->last], 1))
        return 1;
    size_t rank = (size_t)emitter->last + 1;
    bool alternates = real.base == other.base && size_is(real.strides[emitter->last], 2) &&
                      size_equal(size_offset(real.offset, 1), other.offset) &&
                      sizes_equal((SizeList){real.strides, rank}, (SizeList){other.strides, rank});
    return alternates ? 2 : 0;
}

static LLVMValueRef address_of_line(const Emitter *emitter, int part) {
    Kernel *kernel = emitter->kernel;
    Size strides[MAX_RANK];
    LLVMValueRef start = kernel_operand(kernel, emitter->node->inputs[FFT_REAL + part], strides);
    Size offset = size_constant(0);
    for (int axis = 0; axis < emitter->last; axis++)
        offset = size_add(kernel->arena, offset,
                          size_mul(kernel->arena, emitter->input.axes[axis], strides[axis]));
    return code_element(emitter->code, emitter->dtype, start, kernel_size(kernel, offset));
}

static void read_rows(const Emitter *emitter, Size length) {
    Code *code = emitter->code;
    int spacing = input_spacing(emitter);
    Extent numbers = extent_of_size(emitter, size_scale(code->arena, length, spacing == 2 ? 2 : 1));
    bool is_direct = spacing && numbers.overlaps;
    int parts = is_direct && spacing == 2 ? 1 : input_parts(emitter);
    numbers = is_direct ? numbers : extent_of_size(emitter, length);
    Piece piece = begin_pieces(emitter, numbers, is_direct ? 0 : emitter->plan.staged / parts);
    LLVMValueRef line;
    LLVMValueRef lane = begin_lanes(emitter, &piece, &line);
    set_batch(emitter, &emitter->input,
              int_add(code, int_mul(code, emitter->set, emitter->lines.value), line),
              emitter->last);
    for (int part = 0; is_direct && part < parts; part++)
        table_set(code, stage_of(emitter, part), lane, address_of_line(emitter, part));
    LLVMValueRef row =
        code_step(code, emitter->dtype, emitter->stage, lane, code_int(code, piece.room));
    int64_t offsets[] = {0, piece.room * emitter->plan.lanes};
    for (Strip strip = strip_of(emitter, numbers, piece.first, piece.count);
         !is_direct && strip_next(emitter, &strip);) {
        kernel_set_lanes(emitter->kernel, emitter->input.axes[emitter->last], strip.item,
                         strip.part.lanes, false);
        evaluate_input(emitter, code_element(code, emitter->dtype, row, strip.part.first), offsets);
    }
    loop_end(code);
    transpose_piece(emitter, &piece, (Transposition){.to_block = true, .are_pairs = parts == 1},
                    parts);
    end_pieces(emitter);
}

static void finish_line(const Emitter *emitter, const Piece *piece, LLVMValueRef lane,
                        LLVMValueRef origin, int parts) {
    Code *code = emitter->code;
    for (Strip strip = strip_of(emitter, piece->numbers, piece->first, piece->count);
         strip_next(emitter, &strip);) {
        kernel_set_lanes(emitter->kernel, emitter->output.axes[emitter->last],
                         int_add(code, origin, strip.item), strip.part.lanes, false);
        LLVMValueRef offset = int_add(code, int_scale(code, lane, piece->room), strip.part.first);
        for (int part = 0; part < parts; part++) {
            LLVMValueRef source =
                code_element(code, emitter->dtype, stage_of(emitter, part), offset);
            finish(emitter, part,
                   load_lanes(code, emitter->dtype, source, (Lanes){emitter->plan.lanes, NULL}));
        }
    }
}

static void write_rows(const Emitter *emitter, Extent numbers) {
    Kernel *kernel = emitter->kernel;
    Code *code = emitter->code;
    Transposition how = {.are_pairs =
                             emitter->plan.interleaves || emitter->plan.fourier.gives_real};
    int parts = how.are_pairs ? 1 : result_parts(emitter);
    const Node *end = emitter->node->block->end;
    bool is_direct =
        numbers.overlaps && end->input_count == 1 && end->inputs[0]->node == emitter->node;
    Piece piece = begin_pieces(emitter, numbers, is_direct ? 0 : emitter->plan.staged / parts);
    if (!is_direct)
        transpose_piece(emitter, &piece, how, parts);
    LLVMValueRef line;
    LLVMValueRef lane = begin_lanes(emitter, &piece, &line);
    LLVMValueRef origin =
        emitter->plan.phase ? int_mul(code, line, numbers.value) : code_int(code, 0);
    if (!emitter->plan.phase)
        set_batch(emitter, &emitter->output, line, emitter->last);
    kernel_set(kernel, emitter->output.axes[emitter->last], origin);
    for (int part = 0; is_direct && part < parts; part++)
        table_set(code, stage_of(emitter, part), lane,
                  code_element(code, emitter->dtype, kernel->outputs[0],
                               kernel_size(kernel, result_index(emitter, part).flat)));
    if (!is_direct)
        finish_line(emitter, &piece, lane, origin, parts);
    loop_end(code);
    if (is_direct)
        transpose_piece(emitter, &piece, how, parts);
    end_pieces(emitter);
}

/* What the node's block gives for the parts of a frequency. */
static LLVMValueRef combine(const Emitter *emitter, ComplexLanes z) {
    Code *code = emitter->code;
    const Block *block = emitter->node->blocks[0];
    bool swaps = emitter->plan.fourier.is_inverse;
    Map values = {0};
    map_put(code->arena, &values, block->parameters[swaps], z.real);
    map_put(code->arena, &values, block->parameters[!swaps], z.imaginary);
    for (const Node *node = block->first; node; node = node->next) {
        LLVMValueRef operands[3];
        for (size_t i = 0; i < node->input_count; i++)
            operands[i] = map_get(&values, node->inputs[i]);
        const Value *result = node->outputs[0];
        LLVMValueRef value =
            node->op == PRIM_constant
                ? splat_like(code, kernel_evaluate(emitter->kernel, result, (Index){0}), z.real)
            : node->op == KERNEL_multiply_add
                ? emit_multiply_add(code, operands[0], operands[1], operands[2])
                : emit_elementwise(code, node->op, node->inputs[node->input_count - 1]->type->dtype,
                                   result->type->dtype, operands);
        map_put(code->arena, &values, result, value);
    }
    return map_get(&values, block->end->inputs[0]);
}

/* Leaves the results in the rows of the real parts. */
static void combine_parts(const Emitter *emitter, LLVMValueRef count) {
    Code *code = emitter->code;
    if (!emitter->node->block_count)
        return;
    LLVMValueRef rows[] = {block_frequency(code, &emitter->block, loop_count(code, count)),
                           emitter->block.start};
    begin_columns(code, &emitter->block, rows);
    store_lanes(code, emitter->dtype, rows[0], (Lanes){emitter->plan.lanes, NULL},
                combine(emitter, load_complex(code, emitter->block.format, rows[0])));
    loop_end(code);
    loop_end(code);
}

static void pad_with_zeros(const Emitter *emitter, Size length) {
    Code *code = emitter->code;
    Fourier fourier = emitter->plan.fourier;
    Size wanted = fourier.gives_real ? size_offset(emitter->plan.length, 1) : fourier.size;
    if (provably_at_most(code->arena, wanted, length))
        return;
    LLVMValueRef given = kernel_extent(emitter->kernel, length);
    LLVMValueRef missing = int_sub(code, kernel_size(emitter->kernel, wanted), given);
    clear_elements(
        code, emitter->dtype,
        block_at(code, &emitter->block, int_scale(code, given, input_pitch(emitter))),
        int_scale(code, int_max(code, missing, code_int(code, 0)), input_pitch(emitter)));
}

static void transform_whole_lines(const Emitter *emitter) {
    const FftPlan *plan = &emitter->plan;
    Size length = emitter->input.sizes[plan->fourier.axis];
    if (plan->reads_rows)
        read_rows(emitter, length);
    else
        read_columns(emitter, kernel_size(emitter->kernel, length));
    pad_with_zeros(emitter, length);
    if (plan->fourier.gives_real)
        tangle_spectrum(emitter->kernel, plan, &emitter->block, emitter->roots, length);
    run_passes(emitter->code, &emitter->block);
    if (plan->takes_real)
        untangle_spectrum(emitter->kernel, plan, &emitter->block, emitter->roots);
    Size count = emitter->output.sizes[plan->fourier.axis];
    Extent numbers = extent_of_size(emitter, count);
    /* A square of a real result starts at an even element. */
    numbers.overlaps &= !plan->fourier.gives_real ||
                        size_is(size_mod(emitter->code->arena, count, size_constant(2)), 0);
    combine_parts(emitter, numbers.value);
    if (plan->writes_rows)
        write_rows(emitter, numbers);
    else
        write_columns(emitter, numbers.value);
}

/* For each frequency k of the first phase, a vector of the roots k * lane. */
static LLVMValueRef lane_twiddles_at(const Emitter *emitter, LLVMValueRef index) {
    return code_step(emitter->code, emitter->dtype,
                     scratch_at(emitter->kernel, emitter->plan.lane_twiddles), index,
                     code_int(emitter->code, 2 * (int64_t)emitter->plan.lanes));
}

static WorkFormat one_vector(const Emitter *emitter) {
    return (WorkFormat){emitter->dtype, emitter->plan.lanes, emitter->plan.lanes};
}

static void fill_lane_twiddles(const Emitter *emitter) {
    Code *code = emitter->code;
    WorkFormat scalar = {emitter->dtype, 1, emitter->plan.lanes};
    LLVMValueRef index = loop_count(code, emitter->block.length);
    LLVMValueRef lane = loop_count(code, code_int(code, emitter->plan.lanes));
    LLVMValueRef line = int_min(code, lane, int_offset(code, emitter->lines.value, -1));
    ComplexLanes root = load_root(code, scalar, emitter->roots, int_mul(code, index, line));
    store_complex(code, scalar,
                  code_element(code, emitter->dtype, lane_twiddles_at(emitter, index), lane), root);
    loop_end(code);
    loop_end(code);
}

/* Multiplies frequency k of line j by the root j * k. */
static void twiddle_lines(const Emitter *emitter) {
    Code *code = emitter->code;
    LLVMValueRef column =
        loop_begin(code, code_int(code, 0), emitter->block.columns, emitter->plan.lanes);
    LLVMValueRef line = int_min(code, int_add(code, emitter->first_line, column),
                                last_start(emitter, emitter->lines));
    LLVMValueRef index = loop_begin(code, code_int(code, 1), emitter->block.length, 1);
    ComplexLanes root =
        load_root(code, emitter->block.format, emitter->roots, int_mul(code, index, line));
    root = multiply_lanes(
        code, load_complex(code, one_vector(emitter), lane_twiddles_at(emitter, index)), root);
    LLVMValueRef place =
        code_element(code, emitter->dtype, block_frequency(code, &emitter->block, index), column);
    store_complex(code, emitter->block.format, place,
                  multiply_lanes(code, load_complex(code, emitter->block.format, place), root));
    loop_end(code);
    loop_end(code);
}

static void transform_phase(const Emitter *emitter) {
    Code *code = emitter->code;
    LLVMValueRef length = emitter->block.length;
    read_columns(emitter, length);
    run_passes(code, &emitter->block);
    if (emitter->plan.phase == FFT_FIRST_PHASE) {
        twiddle_lines(emitter);
        write_rows(emitter, extent_of_value(emitter, length));
        return;
    }
    combine_parts(emitter, length);
    write_columns(emitter, length);
    if (size_equal(emitter->plan.fourier.count, emitter->plan.fourier.size))
        return;
    /* One more frequency than the size is the first again. */
    branch_begin(code, LLVMBuildIsNull(code->builder, emitter->first_line, ""));
    write_lanes(emitter, emitter->block.start, emitter->size, ONE_LANE);
    branch_end(code);
}

static void declare_sides(Emitter *emitter) {
    const Node *node = emitter->node;
    Side *sides[] = {&emitter->input, &emitter->output};
    for (int axis = 0; axis <= emitter->last; axis++) {
        emitter->input.sizes[axis] = node->inputs[FFT_REAL]->type->sizes[axis];
        emitter->output.sizes[axis] = node->outputs[0]->type->sizes[result_axis(emitter, axis)];
        for (int i = 0; i < 2; i++)
            if (!size_is(sides[i]->sizes[axis], 1))
                sides[i]->axes[axis] = kernel_induction(emitter->kernel, sides[i]->sizes[axis]);
    }
}

static LLVMValueRef emit_scale(const Emitter *emitter) {
    Code *code = emitter->code;
    if (!emitter->plan.fourier.scaling)
        return NULL;
    LLVMValueRef divisor = emit_cast(code, DTYPE_I64, DTYPE_F64, emitter->size);
    if (emitter->plan.fourier.scaling == 1)
        divisor = emit_elementwise(code, PRIM_sqrt, DTYPE_F64, DTYPE_F64, &divisor);
    LLVMValueRef one = LLVMConstReal(LLVMTypeOf(divisor), 1);
    return emit_cast(code, DTYPE_F64, emitter->dtype,
                     emit_binary(code, PRIM_div, DTYPE_F64, one, divisor));
}

static void find_roots(Emitter *emitter) {
    Kernel *kernel = emitter->kernel;
    Size stride;
    emitter->roots.real = kernel_operand(kernel, emitter->node->inputs[FFT_COSINES], &stride);
    emitter->roots.imaginary = kernel_operand(kernel, emitter->node->inputs[FFT_SINES], &stride);
    emitter->roots.stride = kernel_size(kernel, stride);
    emitter->size = kernel_size(kernel, emitter->plan.fourier.size);
}

/* Sets the lines and their length, and returns the number of such sets. */
static LLVMValueRef measure_lines(Emitter *emitter) {
    Kernel *kernel = emitter->kernel;
    Code *code = emitter->code;
    const FftPlan *plan = &emitter->plan;
    Size sets = size_constant(1);
    for (int axis = 0; axis < emitter->line_axis; axis++)
        if (axis != plan->fourier.axis)
            sets = size_mul(kernel->arena, sets, emitter->input.sizes[axis]);
    bool is_one_set = plan->reads_rows && plan->writes_rows;
    LLVMValueRef length = kernel_size(kernel, plan->length);
    if (plan->phase && !size_is_constant(plan->fourier.size)) {
        length = choose_first_length(code, emitter->size);
        length = plan->phase == FFT_FIRST_PHASE ? length : int_div(code, emitter->size, length);
    }
    emitter->block.length = length;
    emitter->lines =
        plan->phase
            ? extent_of_value(emitter, int_div(code, emitter->size, length))
            : extent_of_size(emitter, is_one_set ? sets : emitter->input.sizes[emitter->line_axis]);
    return is_one_set ? code_int(code, 1) : kernel_extent(kernel, sets);
}

static void prepare_scratch(Emitter *emitter) {
    Kernel *kernel = emitter->kernel;
    Code *code = emitter->code;
    const FftPlan *plan = &emitter->plan;
    LineBlock *block = &emitter->block;
    block->start = kernel->scratch;
    emitter->stage = scratch_at(kernel, plan->stage);
    block->slots = plan->phase ? int_offset(code, block->length, plan->lanes)
                               : kernel_size(kernel, plan->slots);
    block->positions = scratch_at(kernel, plan->positions);
    block->twiddles = scratch_at(kernel, plan->twiddles);
    prepare_passes(code, block, emitter->roots, emitter->size);
    if (plan->phase == FFT_FIRST_PHASE)
        fill_lane_twiddles(emitter);
    /* Stale bits could be denormal numbers, which would slow the idle lanes down. */
    if (plan->reads_rows && !emitter->lines.overlaps)
        clear_elements(code, emitter->dtype, emitter->stage,
                       code_int(code, plan->staged * plan->lanes));
}

void emit_fft(Kernel *kernel, const Node *contraction) {
    Code *code = kernel->code;
    const Type *type = contraction->inputs[FFT_REAL]->type;
    FftPlan plan = plan_fft(kernel->arena, contraction, code->target);
    Emitter emitter = {kernel,
                       code,
                       contraction,
                       plan,
                       type->dtype,
                       type->rank - 1,
                       .block = {.format = {type->dtype, plan.lanes, plan.width}}};
    emitter.line_axis = emitter.last - plan.transposes;
    declare_sides(&emitter);
    find_roots(&emitter);
    emitter.scale = emit_scale(&emitter);
    LLVMValueRef sets = measure_lines(&emitter);
    LLVMValueRef width = code_int(code, plan.width);
    LLVMValueRef blocks = int_ceildiv(code, emitter.lines.value, width);
    Span share = kernel_share(kernel, int_mul(code, sets, blocks));
    branch_begin(code, int_less(code, share.begin, share.end));
    prepare_scratch(&emitter);
    LLVMValueRef set = loop_begin(code, share.begin, share.end, 1);
    emitter.first_line = int_mul(code, int_peel(code, &set, blocks), width);
    emitter.block.columns =
        int_min(code, int_sub(code, emitter.lines.value, emitter.first_line), width);
    if (emitter.lines.overlaps && plan.width == plan.lanes)
        emitter.block.columns = width;
    emitter.set = set;
    if (!plan.reads_rows)
        set_batch(&emitter, &emitter.input, set, emitter.last);
    if (!plan.reads_rows || plan.transposes)
        set_batch(&emitter, &emitter.output, set, emitter.line_axis);
    (plan.phase ? transform_phase : transform_whole_lines)(&emitter);
    loop_end(code);
    branch_end(code);
}
