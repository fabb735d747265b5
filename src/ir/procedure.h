/* Procedures: loops that change matrices in place, for the algorithms that whole-tensor operations
 * express badly, such as factorizations. They are written in library/procedures/, and
 * prim::procedure runs one on each matrix of a batch. docs/procedures.md describes the language.
 *
 * Their code is a tree of instructions on scalars. An instruction stands for its own value, which
 * is visible in the rest of its block. What changes lives in a variable. */
#pragma once

#include "ir/graph.h"

typedef enum { SCALAR_INTEGER, SCALAR_REAL, SCALAR_BOOL, SCALAR_ADDRESS } ScalarKind;

/* The comments list the operands. Offsets and strides count elements. */
typedef enum {
    DO_CONSTANT, /* `integer` or `real`. It lies in no block */
    DO_RECEIVE,  /* a value that a subroutine, a loop or a call defines. It lies in no block */
    DO_VARIABLE, /* first value */
    DO_GET,      /* variable */
    DO_SET,      /* variable, value */
    /* The elementwise primitive `op`, or a multiply-add. Unlike the primitives, max and min ignore
     * a second operand that is NaN, and integers are divided only if neither is negative. */
    DO_OPERATE,
    DO_BINARY_UNIT, /* real: its exponent alone, so a power of two, zero or infinity */
    DO_ANY,         /* bool: whether it holds in any lane */
    DO_LANE,        /* each lane's number, as a real */
    DO_ADVANCE,     /* address, offset */
    DO_LOAD,        /* address, and the stride from lane to lane if there is one */
    DO_STORE,       /* value, and then the same */
    DO_MULTIPLY,    /* see MULTIPLY_RESULT */
    DO_IF,          /* condition */
    DO_FOR,         /* start, end; in steps of `integer`. It defines the index */
    /* The same in steps of 1, but iterations may run side by side, `integer` vectors at a time. The
     * index is that of the first lane. */
    DO_LANES,
    /* Count of units, estimated cycles. Tasks share out the units, and each runs the body once. It
     * defines where the task's units begin and end, and sets no outer variable. */
    DO_THREADS,
    DO_BREAK,
    DO_CALL,   /* arguments.. It defines the results */
    DO_RETURN, /* results.. */
} Opcode;

/* `result = scale * left @ right`, plus the old result if it is kept. The result's rows are dense,
 * and each factor is dense along one of its axes. An element whose column is less than its row plus
 * the diagonal may be left out. */
enum {
    MULTIPLY_RESULT,
    MULTIPLY_RESULT_STRIDE,
    MULTIPLY_LEFT, /* followed by its two strides */
    MULTIPLY_RIGHT = MULTIPLY_LEFT + 3,
    MULTIPLY_ROWS = MULTIPLY_RIGHT + 3,
    MULTIPLY_COLUMNS,
    MULTIPLY_DEPTH,
    MULTIPLY_SCALE,
    MULTIPLY_KEEPS,
    MULTIPLY_DIAGONAL,
    MULTIPLY_OPERANDS,
};

typedef struct Instruction Instruction;
typedef struct Subroutine Subroutine;
typedef VECTOR(Instruction *) InstructionVector;

/* A variable from outside a DO_LANES, into which each lane combines values of its own. */
typedef struct {
    const Instruction *variable;
    Symbol op; /* add, max or min */
} LaneReduction;

struct Instruction {
    Opcode opcode;
    ScalarKind kind;
    uint32_t id; /* below its subroutine's value_count */
    bool varies; /* from lane to lane */
    Symbol op;
    DType dtype; /* of the elements that DO_ADVANCE, DO_LOAD or DO_STORE reaches */
    int64_t integer;
    double real;
    const Subroutine *callee;
    InstructionVector operands;
    InstructionVector defined;
    InstructionVector body;
    InstructionVector otherwise;
    VECTOR(LaneReduction) reductions;
};

struct Subroutine {
    const char *name; /* equal names mean equal code */
    InstructionVector parameters;
    InstructionVector body;
    InstructionVector results; /* of its first return */
    uint32_t value_count;
};

/* The entry has these parameters for each input of the node, and then for each output. */
enum {
    MATRIX_ADDRESS,
    MATRIX_ROWS,
    MATRIX_COLUMNS,
    MATRIX_ROW_STRIDE,
    MATRIX_COLUMN_STRIDE,
    MATRIX_PARAMETERS,
};

typedef struct {
    const char *name;
    DType dtype;     /* of its reals */
    bool is_complex; /* each matrix is two operands: its real and imaginary parts */
    /* Its path never depends on a matrix's elements, except through DO_ANY. So each lane of a
     * vector can take a matrix of its own. */
    bool is_interleaved;
    bool multiplies;
    const Subroutine *entry;
} Procedure;

static inline const Procedure *procedure_of(const Node *node) {
    return node_pointer(node, ATTR_kernel);
}

/* The node's inputs, and then its outputs. */
static inline const Type *procedure_operand(const Node *node, size_t index) {
    return index < node->input_count ? node->inputs[index]->type
                                     : node->outputs[index - node->input_count]->type;
}

static inline bool procedure_transposes(const Node *node, size_t index) {
    return node_int(node, ATTR_transposed) >> index & 1;
}

/* The value whose matrices these are the transposes of, or NULL. */
static inline Value *match_transposed(const Value *value) {
    if (value_op(value) != PRIM_permute || value->type->rank < 2)
        return NULL;
    SizeList axes = node_sizes(value->node, ATTR_axes);
    for (size_t axis = 0; axis + 2 < axes.count; axis++)
        if (!size_is(axes.items[axis], (int64_t)axis))
            return NULL;
    return size_is(axes.items[axes.count - 1], value->type->rank - 2) ? value->node->inputs[0]
                                                                      : NULL;
}

static inline Size matrix_count(Arena *arena, const Type *type) {
    return size_product(arena, type->sizes, type->rank - 2);
}
