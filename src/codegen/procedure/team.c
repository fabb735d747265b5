/* Shares work among tasks, and runs prim::procedure on the matrices of a batch that way. A lone
 * task keeps all the threads for the teams inside it. */
#include "codegen/procedure/procedure.h"
#include "optimize/tiling/procedure_plan.h"

LLVMValueRef create_team(Code *code, LLVMValueRef context, size_t operand_count) {
    LLVMValueRef team = local_words(code, TEAM_OPERANDS + operand_count);
    store_word(code, team, STATE_FRAME, load_pointer(code, context, STATE_FRAME));
    store_word(code, team, STATE_SCRATCH, load_pointer(code, context, STATE_SCRATCH));
    store_word(code, team, STATE_SCRATCH_STRIDE, load_word(code, context, STATE_SCRATCH_STRIDE));
    return team;
}

void launch_team(Code *code, LLVMValueRef team, LLVMValueRef function, LLVMValueRef threads,
                 LLVMValueRef units, LLVMValueRef cycles) {
    store_word(code, team, TEAM_UNITS, units);
    store_word(code, team, TEAM_THREADS, threads);
    LLVMValueRef limit = int_scale(code, int_min(code, units, threads), TASK_CYCLES);
    launch_kernel(code, team, function, int_min(code, cycles, limit));
}

LLVMValueRef join_team(Code *code, LLVMValueRef team, LLVMValueRef task) {
    LLVMValueRef context = create_team(code, team, 0);
    LLVMValueRef one = code_int(code, 1);
    LLVMValueRef is_alone = int_equal(code, load_word(code, team, STATE_TASK_COUNT), one);
    store_word(code, context, STATE_TASK_COUNT,
               code_select(code, is_alone, load_word(code, team, TEAM_THREADS), one));
    store_word(code, context, STATE_SCRATCH,
               code_step(code, DTYPE_U8, load_pointer(code, team, STATE_SCRATCH), task,
                         load_word(code, team, STATE_SCRATCH_STRIDE)));
    return context;
}

/* A lone task is spared the divisions. */
Span team_share(Code *code, LLVMValueRef team, LLVMValueRef task) {
    Kernel kernel = {code, code->arena, load_pointer(code, team, STATE_FRAME), .task = task,
                     .task_count = load_word(code, team, STATE_TASK_COUNT)};
    LLVMValueRef begin = local_create(code, code_int(code, 0));
    LLVMValueRef end = local_create(code, load_word(code, team, TEAM_UNITS));
    branch_begin(code, int_less(code, code_int(code, 1), kernel.task_count));
    Span share = kernel_share(&kernel, local_get(code, end));
    local_set(code, begin, share.begin);
    local_set(code, end, share.end);
    branch_end(code);
    return (Span){local_get(code, begin), local_get(code, end)};
}

/* The team of a batch holds its count of matrices, and then for each operand the entry's
 * parameters and the step from one matrix to the next. */
enum { MATRIX_STEP = MATRIX_PARAMETERS, MATRIX_WORDS };

static size_t matrix_word(size_t operand, size_t word) {
    return TEAM_OPERANDS + 1 + operand * MATRIX_WORDS + word;
}

typedef struct {
    const Node *node;
    Interleaving interleaving;
} BatchTask;

/* A task uses the work matrices of its first position for all of its positions, so they stay in
 * the cache. */
static bool is_work(const Node *node, size_t operand) {
    return operand >= node->input_count + (size_t)node_int(node, ATTR_count);
}

/* (matrices, step, count, elements, lanes): copies each of `count` matrices to a lane, or back.
 * Idle lanes repeat the last matrix. */
static void move_lanes(Code *code, Interleaving interleaving, const LLVMValueRef *parameters,
                       bool is_back) {
    DType dtype = interleaving.dtype;
    LLVMValueRef last = int_offset(code, parameters[2], -1);
    LLVMValueRef *matrices = NEW_ARRAY(code->arena, LLVMValueRef, interleaving.matrices);
    for (int lane = 0; lane < interleaving.matrices; lane++)
        matrices[lane] = code_step(code, dtype, parameters[0],
                                   int_min(code, code_int(code, lane), last), parameters[1]);
    LLVMValueRef element = loop_count(code, parameters[3]);
    LLVMValueRef address =
        code_element(code, dtype, parameters[4], int_scale(code, element, interleaving.matrices));
    LLVMValueRef vector = lanes_constant(code, dtype, 0, interleaving.matrices);
    for (int lane = 0; lane < interleaving.matrices; lane++) {
        LLVMValueRef place = code_element(code, dtype, matrices[lane], element);
        if (is_back)
            store_lanes(
                code, dtype, place, ONE_LANE,
                load_lanes(code, dtype, code_advance(code, dtype, address, lane), ONE_LANE));
        else
            vector = LLVMBuildInsertElement(code->builder, vector,
                                            load_lanes(code, dtype, place, ONE_LANE),
                                            code_int(code, lane), "");
    }
    if (!is_back)
        store_lanes(code, dtype, address, (Lanes){interleaving.matrices, NULL}, vector);
    loop_end(code);
}

static void emit_interleave(Code *code, const void *variant, const LLVMValueRef *parameters) {
    move_lanes(code, *(const Interleaving *)variant, parameters, false);
}

static void emit_separate(Code *code, const void *variant, const LLVMValueRef *parameters) {
    move_lanes(code, *(const Interleaving *)variant, parameters, true);
}

/* `arguments` are the entry's, for the first of `count` matrices. */
static void call_interleaved(Code *code, const BatchTask *batch, LLVMValueRef team,
                             LLVMValueRef *arguments, LLVMValueRef count) {
    enum { MOVE_ARGUMENTS = 5 };
    const Node *node = batch->node;
    const Interleaving *interleaving = &batch->interleaving;
    const char *suffix =
        arena_format(code->arena, "%d%s", interleaving->matrices, dtype_name(interleaving->dtype));
    size_t operand_count = node->input_count + node->output_count;
    LLVMValueRef *moves = NEW_ARRAY(code->arena, LLVMValueRef, operand_count * MOVE_ARGUMENTS);
    LLVMValueRef lanes = load_pointer(code, arguments[0], STATE_SCRATCH);
    for (size_t i = 0; i < operand_count; i++) {
        LLVMValueRef *matrix = arguments + 1 + i * MATRIX_PARAMETERS;
        LLVMValueRef *move = moves + i * MOVE_ARGUMENTS;
        move[0] = matrix[MATRIX_ADDRESS];
        move[1] = load_word(code, team, matrix_word(i, MATRIX_STEP));
        move[2] = count;
        move[3] = int_mul(code, matrix[MATRIX_ROWS], matrix[MATRIX_COLUMNS]);
        move[4] = matrix[MATRIX_ADDRESS] = lanes;
        lanes = code_step(code, interleaving->dtype, lanes, move[3],
                          code_int(code, interleaving->matrices));
        if (i < node->input_count)
            call_routine(code, NULL, arena_format(code->arena, "interleave.%s", suffix),
                         emit_interleave, interleaving, move, MOVE_ARGUMENTS);
    }
    call_subroutine(code, *interleaving, procedure_of(node)->entry, arguments);
    for (size_t i = node->input_count; i < operand_count && !is_work(node, i); i++)
        call_routine(code, NULL, arena_format(code->arena, "separate.%s", suffix), emit_separate,
                     interleaving, moves + i * MOVE_ARGUMENTS, MOVE_ARGUMENTS);
}

static void emit_batch_task(Code *code, const void *variant, const LLVMValueRef *parameters) {
    const BatchTask *batch = variant;
    const Node *node = batch->node;
    int width = batch->interleaving.matrices;
    LLVMValueRef team = parameters[0];
    size_t operand_count = node->input_count + node->output_count;
    LLVMValueRef *arguments =
        NEW_ARRAY(code->arena, LLVMValueRef, 1 + operand_count * MATRIX_PARAMETERS);
    arguments[0] = join_team(code, team, parameters[1]);
    LLVMValueRef count = load_word(code, team, TEAM_OPERANDS);
    Span calls = team_share(code, team, parameters[1]);
    LLVMValueRef first = int_scale(code, calls.begin, width);
    LLVMValueRef position = loop_begin(code, first, int_scale(code, calls.end, width), width);
    for (size_t i = 0; i < operand_count; i++) {
        LLVMValueRef *matrix = arguments + 1 + i * MATRIX_PARAMETERS;
        matrix[MATRIX_ADDRESS] = code_step(code, procedure_operand(node, i)->dtype,
                                           load_pointer(code, team, matrix_word(i, MATRIX_ADDRESS)),
                                           is_work(node, i) ? first : position,
                                           load_word(code, team, matrix_word(i, MATRIX_STEP)));
        for (size_t word = MATRIX_ROWS; word < MATRIX_PARAMETERS; word++)
            matrix[word] = load_word(code, team, matrix_word(i, word));
    }
    if (width > 1)
        call_interleaved(code, batch, team, arguments, int_sub(code, count, position));
    else
        call_subroutine(code, batch->interleaving, procedure_of(node)->entry, arguments);
    loop_end(code);
}

static void describe_matrices(const Driver *driver, const Node *node, size_t operand,
                              LLVMValueRef team) {
    Code *code = driver->code;
    const Type *type = procedure_operand(node, operand);
    LLVMValueRef sizes[] = {driver_size(driver, type->sizes[type->rank - 2]),
                            driver_size(driver, type->sizes[type->rank - 1])};
    LLVMValueRef strides[] = {sizes[1], code_int(code, 1)};
    int flips = procedure_transposes(node, operand);
    bool is_shared = size_is(matrix_count(code->arena, type), 1);
    LLVMValueRef words[MATRIX_WORDS] = {operand_address(driver, node, operand),
                                        sizes[flips],
                                        sizes[!flips],
                                        strides[flips],
                                        strides[!flips],
                                        is_shared ? code_int(code, 0)
                                                  : int_mul(code, sizes[0], sizes[1])};
    for (size_t word = 0; word < MATRIX_WORDS; word++)
        store_word(code, team, matrix_word(operand, word), words[word]);
}

void launch_procedure(const Driver *driver, const Node *node) {
    Code *code = driver->code;
    const Procedure *procedure = procedure_of(node);
    ProcedurePlan plan = plan_procedure(code->arena, node, code->target);
    size_t operand_count = node->input_count + node->output_count;
    LLVMValueRef team = create_team(code, driver->state, 1 + operand_count * MATRIX_WORDS);
    LLVMValueRef count = driver_size(driver, matrix_count(code->arena, node->outputs[0]->type));
    store_word(code, team, TEAM_OPERANDS, count);
    for (size_t i = 0; i < operand_count; i++)
        describe_matrices(driver, node, i, team);
    BatchTask batch = {node, {procedure->dtype, plan.matrices}};
    const char *name =
        arena_format(code->arena, "%s.%d.batch", procedure->entry->name, plan.matrices);
    LLVMValueRef function =
        routine(code, NULL, name, emit_batch_task, &batch, ARGUMENTS(team, count));
    launch_team(code, team, function, load_word(code, driver->frame, FRAME_WORD(thread_count)),
                int_ceildiv(code, count, code_int(code, plan.matrices)),
                driver_size(driver, plan.cycles));
}
