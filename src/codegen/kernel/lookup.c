/* A costly function from bytes to bytes, such as a quantized SiLU, as a table. A task fills the
 * table with the function's own code, so the values stay the same. */
#include "codegen/kernel/emitter.h"
#include "ir/cost.h"
#include "optimize/tiling/dot.h"

enum {
    ENTRIES = 256,
    ROW_BYTES = 16, /* that pshufb picks from */
    FLOAT_BYTES = 4,
    LONGEST_SEARCH = 256,
    LOOKUP_COST = 120, /* of a vector, as operation_cost counts */
    FEWEST_LOOKUPS = 32 * ENTRIES,
};

typedef struct {
    const Expression *argument; /* NULL if the function is constant */
    int cost;
    bool is_found;
} ByteFunction;

static bool is_fixed_number(const Expression *expression) {
    return expression->kind == EXPRESSION_CONSTANT ||
           (expression->kind == EXPRESSION_LOAD && !expression->inductions &&
            !expression->operand_count);
}

/* The expression as a function of the earliest bytes that determine it. Work that is in
 * `seen` costs nothing more. */
static ByteFunction find_function(Kernel *kernel, const Expression *expression, Map *seen) {
    if (is_fixed_number(expression))
        return (ByteFunction){.is_found = true};
    const ByteFunction *known = map_get(seen, expression);
    if (known)
        return (ByteFunction){known->argument, 0, known->is_found};
    ByteFunction *entry = NEW(kernel->arena, ByteFunction);
    map_put(kernel->arena, seen, expression, entry);
    ByteFunction function = {.is_found = expression->kind == EXPRESSION_OPERATION &&
                                         seen->count < LONGEST_SEARCH &&
                                         !is_cached(kernel, expression)};
    for (size_t i = 0; function.is_found && i < expression->operand_count; i++) {
        ByteFunction part = find_function(kernel, expression->operands[i], seen);
        function.is_found = part.is_found && (!part.argument || !function.argument ||
                                              part.argument == function.argument);
        function.argument = part.argument ? part.argument : function.argument;
        function.cost += part.cost;
    }
    function.cost += operation_cost(expression->op, expression->dtype);
    *entry =
        function.is_found ? function : (ByteFunction){expression, 0, is_byte(expression->dtype)};
    return *entry;
}

static double iteration_estimate(const Kernel *kernel) {
    const InductionVariables *inductions = &kernel->pool->inductions;
    double count = 1;
    for (size_t i = 0; i < inductions->count; i++)
        count *= size_estimate(kernel->pool->graph, inductions->items[i].extent);
    return count;
}

const Expression *lookup_argument(Kernel *kernel, const Expression *expression) {
    const Target *target = kernel->code->target;
    ByteFunction function = find_function(kernel, expression, &(Map){0});
    if (target->level < 2 || !function.argument || function.cost * FLOAT_BYTES < LOOKUP_COST ||
        iteration_estimate(kernel) < FEWEST_LOOKUPS)
        return NULL;
    int lanes = lane_count(emit_expression(kernel, function.argument));
    bool pays = function.cost * FLOAT_BYTES * lanes >= LOOKUP_COST * target->vector_bytes;
    return pays && lanes >= ROW_BYTES && !(lanes & (lanes - 1)) ? function.argument : NULL;
}

/* `values` has those of the argument, and of what has been emitted since. */
static LLVMValueRef apply_function(Kernel *kernel, const Expression *expression, Map *values) {
    Code *code = kernel->code;
    LLVMValueRef value = map_get(values, expression);
    if (value)
        return value;
    if (is_fixed_number(expression))
        return emit_expression_lanes(kernel, expression, register_lanes(code, DTYPE_F32));
    const Expression *gate = sigmoid_operand(kernel, expression);
    if (gate)
        return emit_sigmoid(code, expression->dtype, apply_function(kernel, gate, values));
    LLVMValueRef operands[3] = {0};
    size_t count = expression->operand_count;
    for (size_t i = 0; i < count; i++)
        operands[i] = apply_function(kernel, expression->operands[i], values);
    value = expression->op == KERNEL_multiply_add
                ? emit_multiply_add(code, operands[0], operands[1], operands[2])
                : emit_elementwise(code, expression->op, expression->operands[count - 1]->dtype,
                                   expression->dtype, operands);
    map_put(kernel->arena, values, expression, value);
    return value;
}

static LLVMValueRef fill_table(Kernel *kernel, const Expression *expression,
                               const Expression *argument) {
    Code *code = kernel->code;
    Region *start = code->region;
    while (start->depth > kernel->floor)
        start = start->parent;
    Hoist hoist = hoist_begin(code, start);
    LLVMValueRef table = code_local(code, LLVMArrayType2(code->i8, ENTRIES));
    Lanes lanes = {register_lanes(code, DTYPE_F32), NULL};
    LLVMValueRef first = loop_begin(code, code_int(code, 0), code_int(code, ENTRIES), lanes.count);
    LLVMValueRef bytes =
        int_add(code, emit_cast(code, DTYPE_I64, DTYPE_U8, first),
                emit_cast(code, DTYPE_I64, DTYPE_U8, lanes_iota(code, lanes.count)));
    Map values = {0};
    map_put(kernel->arena, &values, argument, bytes);
    store_lanes(code, DTYPE_U8, code_element(code, DTYPE_U8, table, first), lanes,
                apply_function(kernel, expression, &values));
    loop_end(code);
    hoist_end(code, hoist);
    return table;
}

/* pshufb takes an index's low four bits, and gives 0 if its top bit is set. */
static LLVMValueRef pick_in_row(Code *code, LLVMValueRef table, int row, LLVMValueRef indices) {
    static const char *const names[] = {"llvm.x86.ssse3.pshuf.b.128", "llvm.x86.avx2.pshuf.b",
                                        "llvm.x86.avx512.pshuf.b.512"};
    int lanes = lane_count(indices);
    LLVMValueRef bytes =
        load_lanes(code, DTYPE_U8, code_advance(code, DTYPE_U8, table, row * ROW_BYTES),
                   (Lanes){ROW_BYTES, NULL});
    LLVMValueRef copies[] = {bytes, bytes, bytes, bytes};
    return code_intrinsic(code, names[lanes / 32], NULL, 0,
                          ARGUMENTS(lanes_concatenate(code, copies, lanes / ROW_BYTES), indices));
}

/* Among `count` rows from `row` on, and as many in the upper half of the table. */
static LLVMValueRef pick(Code *code, LLVMValueRef table, LLVMValueRef indices, int row, int count) {
    int lanes = lane_count(indices);
    if (count == 1) {
        LLVMValueRef flipped =
            int_binary(code, LLVMXor, indices, lanes_constant(code, DTYPE_U8, 0x80, lanes));
        LLVMValueRef lower = pick_in_row(code, table, row, indices);
        return int_binary(code, LLVMOr, lower,
                          pick_in_row(code, table, row + ENTRIES / ROW_BYTES / 2, flipped));
    }
    int half = count / 2;
    LLVMValueRef first = pick(code, table, indices, row, half);
    LLVMValueRef second = pick(code, table, indices, row + half, half);
    LLVMValueRef on_top = int_mul(code, indices, lanes_constant(code, DTYPE_U8, 8 / half, lanes));
    return code_select(code, int_less(code, on_top, LLVMConstNull(LLVMTypeOf(on_top))), second,
                       first);
}

LLVMValueRef emit_lookup(Kernel *kernel, const Expression *expression, const Expression *argument) {
    Code *code = kernel->code;
    LLVMValueRef table = fill_table(kernel, expression, argument);
    LLVMValueRef indices = emit_expression(kernel, argument);
    int all = lane_count(indices);
    int lanes = all < widest_intrinsic(code->target) ? all : widest_intrinsic(code->target);
    LLVMValueRef *parts = NEW_ARRAY(kernel->arena, LLVMValueRef, all / lanes);
    for (int i = 0; i < all / lanes; i++)
        parts[i] = pick(code, table, lanes_select(code, indices, i * lanes, 1, lanes), 0,
                        ENTRIES / ROW_BYTES / 2);
    return lanes_concatenate(code, parts, all / lanes);
}
