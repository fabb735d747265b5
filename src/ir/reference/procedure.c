/* Interprets a procedure, one matrix and one lane at a time. It checks every access, and its
 * outputs start as NaN or as a huge integer, so a procedure that strays or reads what it never
 * wrote is found out. */
#include "ir/procedure.h"

#include <math.h>

#include "ir/reference/operation.h"
#include "support/memory.h"

/* An address is an integer: one more than the operand's number, above an offset of so many bits. */
enum { OFFSET_BITS = 48 };

typedef union {
    int64_t integer;
    double real;
} Cell;

typedef struct {
    bool is_f32;
    Tensor *const *operands;
    size_t input_count;
    size_t operand_count;
    int64_t *sizes; /* of one matrix of each operand */
    int64_t *starts;
} Operands;

typedef struct {
    const Operands *operands;
    Cell *cells; /* by instruction */
    const Instruction *returned;
} Invocation;

typedef enum { GOES_ON, BREAKS, RETURNS } Outcome;

static Cell operand(const Invocation *invocation, const Instruction *instruction, size_t index) {
    const Instruction *source = instruction->operands.items[index];
    if (source->opcode != DO_CONSTANT)
        return invocation->cells[source->id];
    return source->kind == SCALAR_REAL ? (Cell){.real = source->real} : (Cell){source->integer};
}

static double rounded(const Operands *operands, double value) {
    return operands->is_f32 ? (float)value : value;
}

static void *element_at(const Operands *operands, int64_t address, bool is_written) {
    size_t index = (size_t)(address >> OFFSET_BITS) - 1;
    int64_t offset = address & ((INT64_C(1) << OFFSET_BITS) - 1);
    if (index >= operands->operand_count || offset >= operands->sizes[index] ||
        (is_written && index < operands->input_count))
        fail(ERROR_INTERNAL, "a procedure reached outside its matrices");
    const Tensor *tensor = operands->operands[index];
    return (char *)tensor->data + (operands->starts[index] + offset) * dtype_size(tensor->dtype);
}

static double load(const Operands *operands, int64_t address) {
    const void *element = element_at(operands, address, false);
    return element_as_real(operands->is_f32 ? DTYPE_F32 : DTYPE_F64, element);
}

static void store(const Operands *operands, int64_t address, double value) {
    void *element = element_at(operands, address, true);
    if (operands->is_f32)
        *(float *)element = (float)value;
    else
        *(double *)element = value;
}

static Cell load_element(const Operands *operands, const Instruction *instruction,
                         int64_t address) {
    if (instruction->kind == SCALAR_REAL)
        return (Cell){.real = load(operands, address)};
    return (Cell){element_as_integer(instruction->dtype, element_at(operands, address, false))};
}

static void store_element(const Operands *operands, DType dtype, int64_t address, Cell value) {
    if (dtype_is_float(dtype))
        store(operands, address, value.real);
    else
        element_from_integer(dtype, element_at(operands, address, true), value.integer);
}

static int64_t integer_result(Symbol op, int64_t a, int64_t b) {
    if ((op == PRIM_div || op == PRIM_rem) && (a < 0 || b <= 0))
        fail(ERROR_INTERNAL, "a procedure divided %lld by %lld", (long long)a, (long long)b);
    switch (op) {
    case PRIM_add:
        return a + b;
    case PRIM_sub:
        return a - b;
    case PRIM_mul:
        return a * b;
    case PRIM_div:
        return a / b;
    case PRIM_rem:
        return a % b;
    case PRIM_neg:
        return -a;
    case PRIM_max:
        return b > a ? b : a;
    case PRIM_min:
        return b < a ? b : a;
    case PRIM_bit_and:
        return a & b;
    case PRIM_bit_or:
        return a | b;
    case PRIM_bit_not:
        return !a;
    case PRIM_lt:
        return a < b;
    case PRIM_le:
        return a <= b;
    default:
        return (a == b) == (op == PRIM_eq);
    }
}

static double real_result(Symbol op, double a, double b) {
    switch (op) {
    case PRIM_add:
        return a + b;
    case PRIM_sub:
        return a - b;
    case PRIM_mul:
        return a * b;
    case PRIM_div:
        return a / b;
    case PRIM_neg:
        return -a;
    case PRIM_abs:
        return fabs(a);
    case PRIM_sqrt:
        return sqrt(a);
    case PRIM_max:
        return b > a ? b : a;
    case PRIM_min:
        return b < a ? b : a;
    case PRIM_lt:
        return a < b;
    case PRIM_le:
        return a <= b;
    case PRIM_cast:
        return a;
    default:
        return (a == b) == (op == PRIM_eq);
    }
}

static Cell operate(const Invocation *invocation, const Instruction *instruction) {
    Cell values[3] = {0};
    for (size_t i = 0; i < instruction->operands.count; i++)
        values[i] = operand(invocation, instruction, i);
    Symbol op = instruction->op;
    if (op == PRIM_select)
        return values[values[0].integer ? 1 : 2];
    double result;
    if (op == KERNEL_multiply_add)
        result = fma(values[0].real, values[1].real, values[2].real);
    else if (instruction->operands.items[0]->kind == SCALAR_REAL)
        result = real_result(op, values[0].real, values[1].real);
    else if (op == PRIM_cast)
        result = (double)values[0].integer;
    else
        return (Cell){integer_result(op, values[0].integer, values[1].integer)};
    if (instruction->kind == SCALAR_REAL)
        return (Cell){.real = rounded(invocation->operands, result)};
    if (!(fabs(result) < 0x1p53))
        fail(ERROR_INTERNAL, "a procedure made an integer of %g", result);
    return (Cell){(int64_t)result};
}

static double binary_unit(const Operands *operands, double value) {
    if (!isfinite(value))
        return INFINITY;
    bool is_normal = operands->is_f32 ? isnormal((float)value) : isnormal(value);
    return is_normal ? ldexp(1, ilogb(value)) : 0;
}

/* `factor` is an address and two strides. */
static double factor_at(const Operands *operands, const Cell *factor, int64_t row, int64_t column) {
    return load(operands, factor[0].integer + row * factor[1].integer + column * factor[2].integer);
}

static void multiply(const Invocation *invocation, const Instruction *instruction) {
    const Operands *operands = invocation->operands;
    Cell given[MULTIPLY_OPERANDS];
    for (size_t i = 0; i < MULTIPLY_OPERANDS; i++)
        given[i] = operand(invocation, instruction, i);
    for (int64_t row = 0; row < given[MULTIPLY_ROWS].integer; row++) {
        int64_t start =
            given[MULTIPLY_RESULT].integer + row * given[MULTIPLY_RESULT_STRIDE].integer;
        int64_t first = row + given[MULTIPLY_DIAGONAL].integer;
        for (int64_t column = first > 0 ? first : 0; column < given[MULTIPLY_COLUMNS].integer;
             column++) {
            double sum = 0;
            for (int64_t step = 0; step < given[MULTIPLY_DEPTH].integer; step++)
                sum += factor_at(operands, given + MULTIPLY_LEFT, row, step) *
                       factor_at(operands, given + MULTIPLY_RIGHT, step, column);
            double kept = given[MULTIPLY_KEEPS].integer ? load(operands, start + column) : 0;
            store(operands, start + column, kept + given[MULTIPLY_SCALE].real * sum);
        }
        stop_if_cancelled();
    }
}

static Outcome run_block(Invocation *invocation, InstructionVector block);

/* The guard frees the cells. */
static Invocation start_invocation(const Operands *operands, const Subroutine *subroutine,
                                   Guard *guard) {
    Cell *cells = memory_allocate_zeroed((subroutine->value_count + 1) * sizeof(Cell));
    guard_push(guard, memory_free, cells);
    return (Invocation){operands, cells, NULL};
}

static void call(Invocation *caller, const Instruction *instruction) {
    const Subroutine *callee = instruction->callee;
    Guard guard;
    Invocation invocation = start_invocation(caller->operands, callee, &guard);
    for (size_t i = 0; i < callee->parameters.count; i++)
        invocation.cells[callee->parameters.items[i]->id] = operand(caller, instruction, i);
    run_block(&invocation, callee->body);
    for (size_t i = 0; i < instruction->defined.count; i++)
        caller->cells[instruction->defined.items[i]->id] =
            operand(&invocation, invocation.returned, i);
    guard_release(&guard);
    stop_if_cancelled();
}

static Outcome run_loop(Invocation *invocation, const Instruction *loop) {
    int64_t end = operand(invocation, loop, 1).integer;
    int64_t step = loop->opcode == DO_FOR ? loop->integer : 1;
    for (int64_t index = operand(invocation, loop, 0).integer; index < end; index += step) {
        invocation->cells[loop->defined.items[0]->id].integer = index;
        Outcome outcome = run_block(invocation, loop->body);
        if (outcome != GOES_ON)
            return outcome == BREAKS ? GOES_ON : RETURNS;
    }
    return GOES_ON;
}

static Outcome run_instruction(Invocation *invocation, const Instruction *instruction) {
    const Operands *operands = invocation->operands;
    Cell *result = &invocation->cells[instruction->id];
    Cell first = instruction->operands.count ? operand(invocation, instruction, 0) : (Cell){0};
    switch (instruction->opcode) {
    case DO_SET:
        invocation->cells[instruction->operands.items[0]->id] = operand(invocation, instruction, 1);
        break;
    case DO_OPERATE:
        *result = operate(invocation, instruction);
        break;
    case DO_BINARY_UNIT:
        result->real = binary_unit(operands, first.real);
        break;
    case DO_ADVANCE:
        result->integer = first.integer + operand(invocation, instruction, 1).integer;
        break;
    case DO_LOAD:
        *result = load_element(operands, instruction, first.integer);
        break;
    case DO_STORE:
        store_element(operands, instruction->dtype, operand(invocation, instruction, 1).integer,
                      first);
        break;
    case DO_MULTIPLY:
        multiply(invocation, instruction);
        break;
    case DO_IF:
        return run_block(invocation, first.integer ? instruction->body : instruction->otherwise);
    case DO_FOR:
    case DO_LANES:
        return run_loop(invocation, instruction);
    case DO_THREADS:
        invocation->cells[instruction->defined.items[0]->id].integer = 0;
        invocation->cells[instruction->defined.items[1]->id] = first;
        return run_block(invocation, instruction->body);
    case DO_BREAK:
        return BREAKS;
    case DO_CALL:
        call(invocation, instruction);
        break;
    case DO_RETURN:
        invocation->returned = instruction;
        return RETURNS;
    default: /* with one lane, the rest give their operand, or zero */
        *result = first;
    }
    return GOES_ON;
}

static Outcome run_block(Invocation *invocation, InstructionVector block) {
    Outcome outcome = GOES_ON;
    for (size_t i = 0; i < block.count && outcome == GOES_ON; i++)
        outcome = run_instruction(invocation, block.items[i]);
    return outcome;
}

static int64_t count_matrices(const Tensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank - 2; axis++)
        count *= tensor->sizes[axis];
    return count;
}

static void run_on_matrix(const Node *node, const Operands *operands, int64_t position) {
    const Subroutine *entry = procedure_of(node)->entry;
    Guard guard;
    Invocation invocation = start_invocation(operands, entry, &guard);
    for (size_t i = 0; i < operands->operand_count; i++) {
        const Tensor *tensor = operands->operands[i];
        const int64_t *sizes = tensor->sizes + tensor->rank - 2;
        int flips = procedure_transposes(node, i);
        int64_t strides[] = {sizes[1], 1};
        int64_t address = (int64_t)(i + 1) << OFFSET_BITS;
        int64_t parameters[] = {address, sizes[flips], sizes[!flips], strides[flips],
                                strides[!flips]};
        for (size_t j = 0; j < MATRIX_PARAMETERS; j++)
            invocation.cells[entry->parameters.items[i * MATRIX_PARAMETERS + j]->id].integer =
                parameters[j];
        operands->sizes[i] = sizes[0] * sizes[1];
        operands->starts[i] = count_matrices(tensor) == 1 ? 0 : position * operands->sizes[i];
        Cell unset = dtype_is_float(tensor->dtype) ? (Cell){.real = NAN} : (Cell){INT32_MAX};
        for (int64_t j = 0; i >= operands->input_count && j < operands->sizes[i]; j++)
            store_element(operands, tensor->dtype, address + j, unset);
    }
    run_block(&invocation, entry->body);
    guard_release(&guard);
}

void compute_procedure(Arena *arena, const Node *node, Tensor *const *tensors) {
    size_t count = node->input_count + node->output_count;
    Operands operands = {.is_f32 = procedure_of(node)->dtype == DTYPE_F32,
                         .operands = tensors,
                         .input_count = node->input_count,
                         .operand_count = count,
                         .sizes = NEW_ARRAY(arena, int64_t, count),
                         .starts = NEW_ARRAY(arena, int64_t, count)};
    for (int64_t position = 0; position < count_matrices(tensors[count - 1]); position++) {
        run_on_matrix(node, &operands, position);
        stop_if_cancelled();
    }
}

void compute_lone_procedure(const Operation *operation, Tensor *result) {
    size_t count = operation->node->input_count;
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    Tensor **tensors = NEW_ARRAY(arena, Tensor *, count + 1);
    for (size_t i = 0; i < count; i++)
        tensors[i] = tensor_give(arena, tensor_contiguous(operation->inputs[i]));
    tensors[count] = result;
    compute_procedure(arena, operation->node, tensors);
    guard_release(&guard);
}
