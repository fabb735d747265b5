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
    return int_min(code, rest, code_int(code, width));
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

/* A costly epilogue is one long dependency chain, which the CPU cannot overlap with the next. */
static bool is_heavy(const Node *first) {
    int weight = 0;
    for (const Node *node = first; node; node = node->next) {
        if (primitive_is(node->op, CLASS_ELEMENTWISE))
            weight += operation_cost(node->op, node->outputs[0]->type->dtype);
    }
    return weight >= HEAVY_EPILOGUE;
}

/* Several vectors of sums make one of bytes. */
static bool makes_bytes(const Node *first) {
    for (const Node *node = first; node; node = node->next) {
        if (node->op == PRIM_cast && dtype_size(node->outputs[0]->type->dtype) == 1)
            return true;
    }
    return false;
}

static int epilogue_lanes(const TileEpilogue *epilogue, const Node *first) {
    int lanes = epilogue->shape.lanes;
    while ((is_heavy(first) || makes_bytes(first)) && 2 * lanes <= epilogue->shape.width &&
           2 * lanes <= size_range(epilogue->columns).max &&
           keeps_columns_together(epilogue->contraction, 2 * lanes))
        lanes *= 2;
    return lanes;
}

VectorLoop loop_over_columns(const TileEpilogue *epilogue, LLVMValueRef panel, const Node *first) {
    TileShape shape = epilogue->shape;
    VectorLoop part =
        vector_loop(epilogue->kernel->code,
                    panel_columns(epilogue->kernel, epilogue->columns, shape.width, panel),
                    shape.lanes, is_ragged(epilogue->columns, shape.lanes));
    part.wide = epilogue_lanes(epilogue, first);
    part.is_all_wide = !is_ragged(epilogue->columns, part.wide) && shape.width % part.wide == 0;
    return part;
}

void emit_epilogue(const TileEpilogue *epilogue, LLVMValueRef sums, LLVMValueRef first_row,
                   LLVMValueRef rows, LLVMValueRef panel) {
    Kernel *kernel = epilogue->kernel;
    Code *code = kernel->code;
    TileShape shape = epilogue->shape;
    LLVMValueRef first_column = int_scale(code, panel, shape.width);
    for (VectorLoop part = loop_over_columns(epilogue, panel, epilogue->contraction->next);
         vector_loop_next(&part);) {
        if (part.lanes.mask && size_is_constant(epilogue->columns))
            part.lanes = lanes_first(code, shape.lanes,
                                     code_int(code, epilogue->columns.constant % shape.lanes));
        kernel_set_lanes(kernel, epilogue->column, int_add(code, first_column, part.first),
                         part.lanes, shape.width % part.lanes.count == 0);
        LLVMValueRef start = code_element(code, shape.dtype, sums, part.first);
        LLVMValueRef row = loop_count(code, rows);
        kernel_set(kernel, epilogue->row,
                   int_add(code, first_row, int_scale(code, row, epilogue->skipped_rows + 1)));
        LLVMValueRef address =
            code_step(code, shape.dtype, start, row, code_int(code, shape.width));
        LLVMValueRef result =
            load_lanes(code, shape.dtype, address, (Lanes){part.lanes.count, NULL});
        if (epilogue->contraction->output_count > 1)
            kernel_store_output(kernel, epilogue->contraction->outputs[epilogue->output],
                                epilogue->index, result);
        else
            kernel_finish(kernel, epilogue->contraction, epilogue->index, result);
        if (part.lanes.count == part.wide && part.wide <= 2 * shape.lanes &&
            is_heavy(epilogue->contraction->next))
            loop_interleave(code);
        loop_end(code);
    }
}

typedef struct {
    LLVMValueRef data;
    DType dtype;
    Size position;
    PrefetchKind kind;
} Stream;

typedef VECTOR(Stream) StreamVector;

/* The outputs, and the inputs of the contraction's size that the epilogue reads as they are. */
static StreamVector list_streams(const TileEpilogue *epilogue) {
    Kernel *kernel = epilogue->kernel;
    Arena *arena = kernel->arena;
    StreamVector streams = {0};
    Map indices = epilogue_indices(arena, epilogue->contraction, &epilogue->index);
    for (const Node *node = epilogue->contraction->next; node; node = node->next) {
        const Index *index = map_get(&indices, node->outputs[0]);
        if (!index || is_view_operator(node->op) || is_update(node->op))
            continue;
        for (size_t i = 0; i < node->input_count; i++) {
            const Value *input = node->inputs[i];
            while (value_op(input) == PRIM_reshape)
                input = input->node->inputs[0];
            if (!input->node)
                PUSH(arena, streams,
                     (Stream){kernel->inputs[input->index], input->type->dtype, index->flat,
                              READ_NOW});
        }
    }
    const Node *end = epilogue->contraction->block->end;
    for (size_t i = 0; i < end->input_count; i++) {
        const Index *index = map_get(&indices, end->inputs[i]);
        PUSH(arena, streams,
             (Stream){kernel->outputs[i], end->inputs[i]->type->dtype, index->flat, WRITE_NOW});
    }
    return streams;
}

void prefetch_epilogue(const TileEpilogue *epilogue, LLVMValueRef first_row, LLVMValueRef rows,
                       LLVMValueRef panel) {
    Kernel *kernel = epilogue->kernel;
    Code *code = kernel->code;
    StreamVector streams = list_streams(epilogue);
    int64_t columns = clamp(size_range(epilogue->columns).max, 1, epilogue->shape.width);
    kernel_set(kernel, epilogue->column, int_scale(code, panel, epilogue->shape.width));
    int64_t step = epilogue->skipped_rows + 1;
    kernel_set(
        kernel, epilogue->row,
        loop_begin(code, first_row, int_add(code, first_row, int_scale(code, rows, step)), step));
    for (size_t next = 0; next < streams.count; next++) {
        const Stream *stream = &streams.items[next];
        LLVMValueRef start =
            code_element(code, stream->dtype, stream->data, kernel_size(kernel, stream->position));
        prefetch_bytes(code, start, columns * (int64_t)dtype_size(stream->dtype), stream->kind);
    }
    loop_end(code);
}

TileEpilogue matrix_epilogue(Kernel *kernel, const Value *result, const Batch *batch,
                             TileShape shape) {
    const Type *type = result->type;
    TileEpilogue epilogue = {kernel, result->node, shape, .columns = type->sizes[type->rank - 1],
                             .output = result->index};
    epilogue.row = kernel_induction(kernel, type->sizes[type->rank - 2]);
    epilogue.column = kernel_induction(kernel, epilogue.columns);
    epilogue.index = batch_index(kernel, batch, type, epilogue.row, epilogue.column);
    return epilogue;
}

TileEpilogue image_epilogue(Kernel *kernel, const Node *contraction, const Type *image,
                            TileShape shape) {
    Size axes[4];
    for (int axis = 0; axis < 4; axis++)
        axes[axis] = kernel_induction(kernel, image->sizes[axis]);
    Index index = index_at(kernel->arena, type_shape(image), axes);
    return (TileEpilogue){
        kernel, contraction, shape, index, axes[2], axes[3], .columns = image->sizes[3]};
}
