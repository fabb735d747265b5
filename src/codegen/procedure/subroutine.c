/* Emits the instructions of a procedure. A value is a scalar until it meets a vector. */
#include "codegen/procedure/procedure.h"

/* Tasks inside one matrix read what others have just written, so they need more work to pay. */
enum { SHARING_PENALTY = 8 };

typedef VECTOR(LLVMValueRef) BranchVector;

typedef struct {
    Code *code;
    Interleaving interleaving;
    const Subroutine *subroutine;
    LLVMValueRef context;
    LLVMValueRef *values; /* by instruction; for a variable, its local */
    Lanes lanes;          /* of the values that vary */
    const Instruction *lanes_loop;
    BranchVector *breaks; /* out of the innermost loop, which still lack their target */
} Emitter;

static LLVMTypeRef scalar_type(const Emitter *emitter, ScalarKind kind) {
    const Code *code = emitter->code;
    return kind == SCALAR_REAL      ? lanes_type(code, emitter->interleaving.dtype, 1)
           : kind == SCALAR_INTEGER ? code->i64
           : kind == SCALAR_BOOL    ? code->i1
                                    : code->pointer;
}

static LLVMValueRef operand(const Emitter *emitter, const Instruction *instruction, size_t index) {
    const Instruction *source = instruction->operands.items[index];
    if (source->opcode != DO_CONSTANT)
        return emitter->values[source->id];
    LLVMTypeRef type = scalar_type(emitter, source->kind);
    return source->kind == SCALAR_REAL ? LLVMConstReal(type, source->real)
                                       : LLVMConstInt(type, (uint64_t)source->integer, false);
}

/* A real crosses a call with a lane for each matrix. */
static LLVMValueRef passed(const Emitter *emitter, const Instruction *instruction, size_t index) {
    bool is_real = instruction->operands.items[index]->kind == SCALAR_REAL;
    return code_splat(emitter->code, operand(emitter, instruction, index),
                      is_real ? emitter->interleaving.matrices : 1);
}

static LLVMValueRef combine(Code *code, Symbol op, DType dtype, LLVMValueRef a, LLVMValueRef b) {
    if (op != PRIM_max && op != PRIM_min)
        return emit_binary(code, op, dtype, a, b);
    LLVMValueRef takes_second = op == PRIM_max ? emit_binary(code, PRIM_lt, dtype, a, b)
                                               : emit_binary(code, PRIM_lt, dtype, b, a);
    return code_select(code, takes_second, b, a);
}

static DType dtype_of_kind(const Emitter *emitter, ScalarKind kind) {
    return kind == SCALAR_REAL   ? emitter->interleaving.dtype
           : kind == SCALAR_BOOL ? DTYPE_BOOL
                                 : DTYPE_I64;
}

static LLVMValueRef emit_operation(const Emitter *emitter, const Instruction *instruction) {
    Code *code = emitter->code;
    LLVMValueRef values[3] = {0};
    int lanes = 1;
    for (size_t i = 0; i < instruction->operands.count; i++) {
        values[i] = operand(emitter, instruction, i);
        lanes = lane_count(values[i]) > lanes ? lane_count(values[i]) : lanes;
    }
    for (size_t i = 0; i < instruction->operands.count; i++)
        values[i] = code_splat(code, values[i], lanes);
    Symbol op = instruction->op;
    DType from = dtype_of_kind(emitter, instruction->operands.items[0]->kind);
    if (op == PRIM_select)
        return code_select(code, values[0], values[1], values[2]);
    if (op == KERNEL_multiply_add)
        return emit_multiply_add(code, values[0], values[1], values[2]);
    if (op == PRIM_max || op == PRIM_min)
        return combine(code, op, from, values[0], values[1]);
    if (from == DTYPE_I64 && (op == PRIM_div || op == PRIM_rem))
        return int_binary(code, op == PRIM_div ? LLVMUDiv : LLVMURem, values[0], values[1]);
    if (op == PRIM_cast && instruction->kind == SCALAR_INTEGER)
        return LLVMBuildFPToSI(code->builder, values[0], code->i64, "");
    return emit_elementwise(code, op, from, dtype_of_kind(emitter, instruction->kind), values);
}

static LLVMValueRef emit_binary_unit(const Emitter *emitter, LLVMValueRef x) {
    Code *code = emitter->code;
    bool is_f32 = emitter->interleaving.dtype == DTYPE_F32;
    LLVMValueRef exponent = lanes_constant(code, is_f32 ? DTYPE_I32 : DTYPE_I64,
                                           is_f32 ? 0x7f800000 : 0x7ff0000000000000, lane_count(x));
    LLVMValueRef bits = LLVMBuildBitCast(code->builder, x, LLVMTypeOf(exponent), "");
    return LLVMBuildBitCast(code->builder, int_and(code, bits, exponent), LLVMTypeOf(x), "");
}

static LLVMValueRef emit_lane_numbers(const Emitter *emitter) {
    Code *code = emitter->code;
    int count = emitter->lanes.count;
    return LLVMBuildSIToFP(code->builder, count > 1 ? lanes_iota(code, count) : code_int(code, 0),
                           lanes_type(code, emitter->interleaving.dtype, count), "");
}

static LLVMValueRef emit_read(const Emitter *emitter, const Instruction *load) {
    DType dtype = load->dtype;
    LLVMValueRef address = operand(emitter, load, 0);
    if (load->kind == SCALAR_INTEGER)
        return emit_cast(emitter->code, dtype, DTYPE_I64,
                         load_lanes(emitter->code, dtype, address, ONE_LANE));
    if (load->operands.count == 1)
        return load_lanes(emitter->code, dtype, address,
                          (Lanes){emitter->interleaving.matrices, NULL});
    return load_strided(emitter->code, dtype, address, operand(emitter, load, 1), emitter->lanes);
}

static void emit_write(const Emitter *emitter, const Instruction *store) {
    Code *code = emitter->code;
    LLVMValueRef stride =
        store->operands.count == 2 ? code_int(code, 1) : operand(emitter, store, 2);
    LLVMValueRef value = operand(emitter, store, 0);
    if (store->kind == SCALAR_INTEGER)
        value = emit_cast(code, DTYPE_I64, store->dtype, value);
    store_strided(code, store->dtype, operand(emitter, store, 1), stride, emitter->lanes, value);
}

/* Idle lanes must add nothing to a reduction. */
static void emit_set(const Emitter *emitter, const Instruction *set) {
    Code *code = emitter->code;
    LLVMValueRef local = operand(emitter, set, 0);
    LLVMValueRef old = local_get(code, local);
    LLVMValueRef value = splat_like(code, operand(emitter, set, 1), old);
    if (emitter->lanes.mask && set->operands.items[0]->id < emitter->lanes_loop->id)
        value = code_select(code, emitter->lanes.mask, value, old);
    local_set(code, local, value);
}

static void emit_block(const Emitter *emitter, InstructionVector block);

/* What follows a jump goes in a block that nothing reaches. */
static void leave_block(Code *code) {
    LLVMPositionBuilderAtEnd(code->builder, code_block(code));
}

static void emit_for(const Emitter *outer, const Instruction *loop) {
    Code *code = outer->code;
    BranchVector breaks = {0};
    Emitter emitter = *outer;
    emitter.breaks = &breaks;
    emitter.values[loop->defined.items[0]->id] =
        loop_begin(code, operand(outer, loop, 0), operand(outer, loop, 1), loop->integer);
    emit_block(&emitter, loop->body);
    loop_end(code);
    for (size_t i = 0; i < breaks.count; i++)
        LLVMSetSuccessor(breaks.items[i], 0, LLVMGetInsertBlock(code->builder));
}

static bool has_strided_access(InstructionVector block) {
    for (size_t i = 0; i < block.count; i++) {
        const Instruction *instruction = block.items[i];
        size_t place = instruction->opcode == DO_LOAD ? 1 : 2;
        if ((instruction->opcode == DO_LOAD || instruction->opcode == DO_STORE) &&
            instruction->operands.count > place && instruction->operands.items[place]->integer != 1)
            return true;
        if (has_strided_access(instruction->body) || has_strided_access(instruction->otherwise))
            return true;
    }
    return false;
}

/* Gives each reduction a local of so many lanes, into which it folds the lanes that it had. */
static void narrow_reductions(const Emitter *emitter, const Instruction *loop, int lanes) {
    Code *code = emitter->code;
    for (size_t i = 0; i < loop->reductions.count; i++) {
        LaneReduction reduction = loop->reductions.items[i];
        LLVMValueRef *local = &emitter->values[reduction.variable->id];
        LLVMValueRef value = local_get(code, *local);
        for (int half = lane_count(value) / 2; half >= lanes; half /= 2)
            value = combine(code, reduction.op, emitter->interleaving.dtype,
                            lanes_select(code, value, 0, 1, half),
                            lanes_select(code, value, half, 1, half));
        *local = local_create(code, value);
    }
}

/* Takes the iterations from `first` on, as far as whole steps of `lanes` go, and gives the next. */
static LLVMValueRef emit_pass(const Emitter *outer, const Instruction *loop, LLVMValueRef first,
                              LLVMValueRef end, int lanes) {
    Code *code = outer->code;
    narrow_reductions(outer, loop, lanes);
    LLVMValueRef whole = int_and(code, int_sub(code, end, first), code_int(code, -lanes));
    LLVMValueRef next = int_add(code, first, whole);
    Emitter emitter = *outer;
    emitter.lanes = (Lanes){lanes, NULL};
    emitter.values[loop->defined.items[0]->id] = loop_begin(code, first, next, lanes);
    emit_block(&emitter, loop->body);
    loop_end(code);
    return next;
}

static void emit_masked_pass(const Emitter *outer, const Instruction *loop, LLVMValueRef first,
                             LLVMValueRef end, int lanes) {
    Code *code = outer->code;
    branch_begin(code, int_less(code, first, end));
    Emitter emitter = *outer;
    emitter.lanes = lanes_first(code, lanes, int_sub(code, end, first));
    emitter.lanes_loop = loop;
    emitter.values[loop->defined.items[0]->id] = first;
    emit_block(&emitter, loop->body);
    branch_end(code);
}

static void emit_lanes(const Emitter *emitter, const Instruction *loop) {
    Code *code = emitter->code;
    DType dtype = emitter->interleaving.dtype;
    int lanes = register_lanes(code, dtype);
    int widest = lanes * (int)loop->integer;
    LLVMValueRef *totals = NEW_ARRAY(code->arena, LLVMValueRef, loop->reductions.count);
    for (size_t i = 0; i < loop->reductions.count; i++) {
        LaneReduction reduction = loop->reductions.items[i];
        totals[i] = emitter->values[reduction.variable->id];
        emitter->values[reduction.variable->id] = local_create(
            code, lanes_constant(code, dtype, identity_bits(reduction.op, dtype), widest));
    }
    LLVMValueRef first = operand(emitter, loop, 0);
    LLVMValueRef end = int_max(code, first, operand(emitter, loop, 1));
    if (widest > lanes)
        first = emit_pass(emitter, loop, first, end, widest);
    first = emit_pass(emitter, loop, first, end, lanes);
    if (has_masked_loads(code->target, dtype) && !has_strided_access(loop->body))
        emit_masked_pass(emitter, loop, first, end, lanes);
    else
        emit_pass(emitter, loop, first, end, 1);
    narrow_reductions(emitter, loop, 1);
    for (size_t i = 0; i < loop->reductions.count; i++) {
        LaneReduction reduction = loop->reductions.items[i];
        LLVMValueRef *local = &emitter->values[reduction.variable->id];
        LLVMValueRef part = local_get(code, *local);
        *local = totals[i];
        local_set(code, *local, combine(code, reduction.op, dtype, local_get(code, *local), part));
    }
}

typedef struct {
    const Emitter *outer;
    const Instruction *threads;
    InstructionVector captured; /* the values from outside that its body uses */
    Map is_captured;
} Closure;

static void find_captured(Closure *closure, InstructionVector block) {
    Arena *arena = closure->outer->code->arena;
    for (size_t i = 0; i < block.count; i++) {
        const Instruction *instruction = block.items[i];
        for (size_t j = 0; j < instruction->operands.count; j++) {
            Instruction *used = instruction->operands.items[j];
            if (used->opcode == DO_CONSTANT || used->id > closure->threads->id ||
                map_get(&closure->is_captured, used))
                continue;
            map_put(arena, &closure->is_captured, used, used);
            PUSH(arena, closure->captured, used);
        }
        find_captured(closure, instruction->body);
        find_captured(closure, instruction->otherwise);
    }
}

static Emitter start_function(Code *code, Interleaving interleaving, const Subroutine *subroutine,
                              LLVMValueRef context) {
    return (Emitter){code,
                     interleaving,
                     subroutine,
                     context,
                     NEW_ARRAY(code->arena, LLVMValueRef, subroutine->value_count),
                     .lanes = {interleaving.matrices, NULL}};
}

static LLVMValueRef captured_at(Code *code, LLVMValueRef team, size_t index) {
    return code_advance(code, DTYPE_I64, team, (int64_t)(TEAM_OPERANDS + index));
}

static void emit_task(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const Closure *closure = variant;
    LLVMValueRef team = parameters[0];
    Emitter emitter = start_function(code, closure->outer->interleaving, closure->outer->subroutine,
                                     join_team(code, team, parameters[1]));
    for (size_t i = 0; i < closure->captured.count; i++) {
        const Instruction *used = closure->captured.items[i];
        LLVMValueRef value = LLVMBuildLoad2(code->builder, scalar_type(&emitter, used->kind),
                                            captured_at(code, team, i), "");
        emitter.values[used->id] = used->opcode == DO_VARIABLE ? local_create(code, value) : value;
    }
    Instruction *const *defined = closure->threads->defined.items;
    Span share = team_share(code, team, parameters[1]);
    emitter.values[defined[0]->id] = share.begin;
    emitter.values[defined[1]->id] = share.end;
    emit_block(&emitter, closure->threads->body);
}

static void emit_threads(const Emitter *emitter, const Instruction *threads) {
    Code *code = emitter->code;
    Closure closure = {.outer = emitter, .threads = threads};
    find_captured(&closure, threads->body);
    LLVMValueRef team = create_team(code, emitter->context, closure.captured.count);
    for (size_t i = 0; i < closure.captured.count; i++) {
        const Instruction *used = closure.captured.items[i];
        LLVMValueRef value = emitter->values[used->id];
        LLVMBuildStore(code->builder, used->opcode == DO_VARIABLE ? local_get(code, value) : value,
                       captured_at(code, team, i));
    }
    const char *name =
        arena_format(code->arena, "%s.task%u", emitter->subroutine->name, threads->id);
    LLVMValueRef units = operand(emitter, threads, 0);
    launch_team(code, team, routine(code, NULL, name, emit_task, &closure, ARGUMENTS(team, units)),
                load_word(code, emitter->context, STATE_TASK_COUNT), units,
                int_div(code, operand(emitter, threads, 1), code_int(code, SHARING_PENALTY)));
}

/* `first`, and then the instruction's operands. */
static LLVMValueRef *arguments_of(const Emitter *emitter, const Instruction *instruction,
                                  LLVMValueRef first) {
    size_t count = instruction->operands.count;
    LLVMValueRef *arguments = NEW_ARRAY(emitter->code->arena, LLVMValueRef, 1 + count);
    arguments[0] = first;
    for (size_t i = 0; i < count; i++)
        arguments[1 + i] = passed(emitter, instruction, i);
    return arguments;
}

static void emit_call(const Emitter *emitter, const Instruction *call) {
    Code *code = emitter->code;
    LLVMValueRef results = call_subroutine(code, emitter->interleaving, call->callee,
                                           arguments_of(emitter, call, emitter->context));
    for (size_t i = 0; i < call->defined.count; i++)
        emitter->values[call->defined.items[i]->id] =
            LLVMBuildExtractValue(code->builder, results, i, "");
}

static void emit_statement(const Emitter *emitter, const Instruction *instruction) {
    Code *code = emitter->code;
    switch (instruction->opcode) {
    case DO_SET:
        emit_set(emitter, instruction);
        break;
    case DO_STORE:
        emit_write(emitter, instruction);
        break;
    case DO_MULTIPLY:
        call_product(code, emitter->interleaving.dtype,
                     arguments_of(emitter, instruction,
                                  load_pointer(code, emitter->context, STATE_SCRATCH)));
        break;
    case DO_IF:
        branch_begin(code, operand(emitter, instruction, 0));
        emit_block(emitter, instruction->body);
        branch_else(code);
        emit_block(emitter, instruction->otherwise);
        branch_end(code);
        break;
    case DO_FOR:
        emit_for(emitter, instruction);
        break;
    case DO_LANES:
        emit_lanes(emitter, instruction);
        break;
    case DO_THREADS:
        emit_threads(emitter, instruction);
        break;
    case DO_BREAK:
        PUSH(code->arena, *emitter->breaks,
             LLVMBuildBr(code->builder, LLVMGetInsertBlock(code->builder)));
        leave_block(code);
        break;
    case DO_CALL:
        emit_call(emitter, instruction);
        break;
    default:
        if (instruction->operands.count)
            LLVMBuildAggregateRet(code->builder, arguments_of(emitter, instruction, NULL) + 1,
                                  instruction->operands.count);
        else
            LLVMBuildRetVoid(code->builder);
        leave_block(code);
    }
}

/* NULL for a statement. */
static LLVMValueRef emit_instruction(const Emitter *emitter, const Instruction *instruction) {
    Code *code = emitter->code;
    LLVMValueRef first = instruction->operands.count ? operand(emitter, instruction, 0) : NULL;
    switch (instruction->opcode) {
    case DO_VARIABLE:
        return local_create(
            code, code_splat(code, first, instruction->varies ? emitter->lanes.count : 1));
    case DO_GET:
        return local_get(code, first);
    case DO_OPERATE:
        return emit_operation(emitter, instruction);
    case DO_BINARY_UNIT:
        return emit_binary_unit(emitter, first);
    case DO_ANY:
        return lanes_any(code, first);
    case DO_LANE:
        return emit_lane_numbers(emitter);
    case DO_ADVANCE:
        return code_element(
            code, instruction->dtype, first,
            int_scale(code, operand(emitter, instruction, 1), emitter->interleaving.matrices));
    case DO_LOAD:
        return emit_read(emitter, instruction);
    default:
        emit_statement(emitter, instruction);
        return NULL;
    }
}

static void emit_block(const Emitter *emitter, InstructionVector block) {
    for (size_t i = 0; i < block.count; i++)
        emitter->values[block.items[i]->id] = emit_instruction(emitter, block.items[i]);
}

static void emit_subroutine(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const Emitter *model = variant;
    const Subroutine *subroutine = model->subroutine;
    Emitter emitter = start_function(code, model->interleaving, subroutine, parameters[0]);
    for (size_t i = 0; i < subroutine->parameters.count; i++)
        emitter.values[subroutine->parameters.items[i]->id] = parameters[1 + i];
    emit_block(&emitter, subroutine->body);
    if (subroutine->results.count)
        LLVMBuildUnreachable(code->builder);
}

LLVMValueRef call_subroutine(Code *code, Interleaving interleaving, const Subroutine *subroutine,
                             LLVMValueRef *arguments) {
    Emitter model = {.code = code, .interleaving = interleaving, .subroutine = subroutine};
    size_t count = subroutine->results.count;
    LLVMTypeRef *types = NEW_ARRAY(code->arena, LLVMTypeRef, count);
    for (size_t i = 0; i < count; i++) {
        ScalarKind kind = subroutine->results.items[i]->kind;
        types[i] = kind == SCALAR_REAL ? lanes_type(code, interleaving.dtype, interleaving.matrices)
                                       : scalar_type(&model, kind);
    }
    LLVMTypeRef result = count ? LLVMStructTypeInContext(code->context, types, count, false) : NULL;
    const char *name = arena_format(code->arena, "%s.%d", subroutine->name, interleaving.matrices);
    return call_routine(code, result, name, emit_subroutine, &model, arguments,
                        1 + subroutine->parameters.count);
}
