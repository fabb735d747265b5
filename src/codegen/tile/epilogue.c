#include "codegen/tile/epilogue.h"

#include "ir/match.h"
#include "ir/primitive.h"
#include "optimize/fusion/fuse.h"

enum { HEAVY_EPILOGUE = 8 /* as operation_cost counts */ };

LLVMValueRef panel_columns(Kernel *kernel, Size columns, int width, LLVMValueRef panel) {
    Code *code = kernel->code;
    if (!is_ragged(columns, width))
        return code_int(code, width);
    if (size_is_constant(columns) && columns.constant < width)
        return code_int(code, columns.constant);
    LLVMValueRef rest = int_sub(code, kernel_size(kernel, columns), int_scale(code, panel, width));
    return code_min(code, rest, code_int(code, width));
}

/* A reshape into heads leaves only some columns next to each other. */
static bool keeps_columns_together(const Node *contraction, int count) {
    for (const Node *node = contraction->block->first; node; node = node->next) {
        if (node->op != PRIM_reshape || !node->inputs[0]->type->rank ||
            !node->outputs[0]->type->rank)
            continue;
        const Type *types[] = {node->inputs[0]->type, node->outputs[0]->type};
        Size from = types[0]->sizes[types[0]->rank - 1];
        Size to = types[1]->sizes[types[1]->rank - 1];
        if (!size_equal(from, to) && !size_is(from, 1) && !size_is(to, 1) &&
            (is_ragged(from, count) || is_ragged(to, count)))
            return false;
    }
    return true;
}

/* One vector's work is mostly one chain, too long for a processor to overlap with the next. */
static bool is_heavy(const Node *first) {
    int weight = 0;
    for (const Node *node = first; node; node = node->next) {
        if (primitive_is(node->op, CLASS_ELEMENTWISE))
            weight += operation_cost(node->op, node->outputs[0]->type->dtype);
    }
    return weight >= HEAVY_EPILOGUE;
}

static int epilogue_lanes(const Outlet *outlet, const Node *first) {
    int lanes = outlet->shape.lanes;
    while (is_heavy(first) && 2 * lanes <= outlet->shape.width &&
           2 * lanes <= size_range(outlet->columns).max &&
           keeps_columns_together(outlet->contraction, 2 * lanes))
        lanes *= 2;
    return lanes;
}

Sweep sweep_panel(const Outlet *outlet, LLVMValueRef panel, const Node *first) {
    TileShape shape = outlet->shape;
    Sweep sweep = sweep_over(outlet->kernel->code,
                             panel_columns(outlet->kernel, outlet->columns, shape.width, panel),
                             shape.lanes, is_ragged(outlet->columns, shape.lanes));
    sweep.wide = epilogue_lanes(outlet, first);
    sweep.is_all_wide = !is_ragged(outlet->columns, sweep.wide) && shape.width % sweep.wide == 0;
    return sweep;
}

void finish_tile(const Outlet *outlet, LLVMValueRef sums, LLVMValueRef first_row, LLVMValueRef rows,
                 LLVMValueRef panel) {
    Kernel *kernel = outlet->kernel;
    Code *code = kernel->code;
    TileShape shape = outlet->shape;
    LLVMValueRef first_column = int_scale(code, panel, shape.width);
    for (Sweep sweep = sweep_panel(outlet, panel, outlet->contraction->next); sweep_next(&sweep);) {
        kernel_set_lanes(kernel, outlet->column, int_add(code, first_column, sweep.first),
                         sweep.lanes, shape.width % sweep.lanes.count == 0);
        LLVMValueRef start = code_element(code, shape.dtype, sums, sweep.first);
        LLVMValueRef row = loop_count(code, rows);
        kernel_set(kernel, outlet->row, int_add(code, first_row, row));
        LLVMValueRef address =
            code_step(code, shape.dtype, start, row, code_int(code, shape.width));
        kernel_finish(kernel, outlet->contraction, outlet->index,
                      load_lanes(code, shape.dtype, address, (Lanes){sweep.lanes.count, NULL}));
        if (sweep.lanes.count == sweep.wide && sweep.wide <= 2 * shape.lanes &&
            is_heavy(outlet->contraction->next))
            loop_pair_trips(code);
        loop_end(code);
    }
}

typedef struct {
    LLVMValueRef data;
    DType dtype;
    Size position;
    Intent intent;
} Stream;

typedef VECTOR(Stream) StreamVector;

/* The outputs, and the inputs of the contraction's size that the epilogue reads as they are. */
static StreamVector list_streams(const Outlet *outlet) {
    Kernel *kernel = outlet->kernel;
    Arena *arena = kernel->arena;
    StreamVector streams = {0};
    Map indices = {0};
    map_put(arena, &indices, outlet->contraction->outputs[0], &outlet->index);
    for (const Node *node = outlet->contraction->next; node; node = node->next) {
        const Index *from = NULL;
        for (size_t i = 0; i < node->input_count && !from; i++)
            from = map_get(&indices, node->inputs[i]);
        if (!from)
            continue;
        Index *index = COPY_ARRAY(arena, Index, from, 1);
        bool moves = is_view_operator(node->op) || node->op == PRIM_update_slice;
        if (moves)
            *index = index_of_output(arena, node, *from);
        map_put(arena, &indices, node->outputs[0], index);
        for (size_t i = 0; i < node->input_count && !moves; i++) {
            const Value *input = node->inputs[i];
            while (value_op(input) == PRIM_reshape)
                input = input->node->inputs[0];
            if (!input->node)
                PUSH(arena, streams,
                     (Stream){kernel->inputs[input->index], input->type->dtype, index->flat,
                              READ_NOW});
        }
    }
    const Node *end = outlet->contraction->block->end;
    for (size_t i = 0; i < end->input_count; i++) {
        const Index *index = map_get(&indices, end->inputs[i]);
        PUSH(arena, streams,
             (Stream){kernel->outputs[i], end->inputs[i]->type->dtype, index->flat, WRITE_NOW});
    }
    return streams;
}

void expect_tile(const Outlet *outlet, LLVMValueRef first_row, LLVMValueRef rows,
                 LLVMValueRef panel) {
    Kernel *kernel = outlet->kernel;
    Code *code = kernel->code;
    StreamVector streams = list_streams(outlet);
    int64_t columns = clamp(size_range(outlet->columns).max, 1, outlet->shape.width);
    kernel_set(kernel, outlet->column, int_scale(code, panel, outlet->shape.width));
    kernel_set(kernel, outlet->row, loop_begin(code, first_row, int_add(code, first_row, rows), 1));
    for (const Stream *stream = streams.items; stream < streams.items + streams.count; stream++) {
        LLVMValueRef start =
            code_element(code, stream->dtype, stream->data, kernel_size(kernel, stream->position));
        for (int64_t at = 0; at < columns * (int64_t)dtype_size(stream->dtype);
             at += CACHE_LINE_BYTES)
            prefetch(code, code_advance(code, DTYPE_U8, start, at), stream->intent);
    }
    loop_end(code);
}

Outlet matrix_outlet(Kernel *kernel, const Node *contraction, const Batch *batch, TileShape shape) {
    const Type *type = contraction->outputs[0]->type;
    Outlet outlet = {kernel, contraction, shape, .columns = type->sizes[type->rank - 1]};
    outlet.row = kernel_induction(kernel, type->sizes[type->rank - 2]);
    outlet.column = kernel_induction(kernel, outlet.columns);
    outlet.index = batch_index(kernel, batch, type, outlet.row, outlet.column);
    return outlet;
}

Outlet image_outlet(Kernel *kernel, const Node *contraction, const Type *image, TileShape shape) {
    Size axes[4];
    for (int axis = 0; axis < 4; axis++)
        axes[axis] = kernel_induction(kernel, image->sizes[axis]);
    Index index = index_at(kernel->arena, type_shape(image), axes);
    return (Outlet){kernel, contraction, shape, index, axes[2], axes[3], image->sizes[3]};
}

void forward_extras(Kernel *kernel, const Node *contraction) {
    const Block *block = contraction->blocks[0];
    Value *const *sources = contraction->inputs + contraction->input_count - block->parameter_count;
    for (size_t i = 1; i < block->parameter_count; i++)
        kernel_forward(kernel, block->parameters[i], sources[i]);
}
