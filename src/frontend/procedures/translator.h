/* What the parts of the procedure compiler share. It walks the syntax once, and emits instructions
 * as it goes. Complex numbers, views and tuples exist only here, as groups of scalars. */
#pragma once

#include "frontend/procedures/procedures.h"
#include "frontend/script/syntax.h"

typedef enum { QUANTITY_NONE, QUANTITY_NUMBER, QUANTITY_VIEW, QUANTITY_TUPLE } QuantityKind;

typedef struct Quantity {
    QuantityKind kind;
    /* A number's real and imaginary parts, or a view's addresses. The second is NULL if it is
     * real. */
    Instruction *parts[2];
    int rank;
    Instruction *sizes[2];
    Instruction *strides[2];
    DType dtype;        /* of a view's elements */
    bool is_conjugate;  /* of a view */
    bool follows_lanes; /* an integer that grows by 1 from lane to lane */
    struct Quantity *items;
    size_t count;
} Quantity;

typedef struct {
    const char *name;
    Quantity quantity; /* whose parts may be variables */
    int depth;
} NamedQuantity;

/* One function, which is a subroutine or is being inlined into one. */
typedef struct {
    ProcedureText text;
    VECTOR(NamedQuantity) names;
    int depth; /* of its body */
    bool is_inlined;
    bool has_returned;
    Quantity result;
} Expansion;

typedef struct {
    Arena *arena;
    const ProcedureRequest *request;
    Procedure *procedure;
    FindProcedureText *find;
    void *context;
    Map *specializations; /* by name */

    Subroutine *subroutine;
    Expansion *expansion;
    const Syntax *place; /* for errors */
    InstructionVector *block;
    int depth;            /* how many branches and loops enclose the block */
    Instruction *lanes;   /* the enclosing DO_LANES, or NULL */
    Instruction *threads; /* likewise */
} Translator;

/* quantities.c */
_Noreturn void refuse_procedure(const Translator *translator, const char *cause);
/* One that lies in no block. */
Instruction *create_instruction(Translator *translator, Opcode opcode, ScalarKind kind);
Instruction *append_instruction(Translator *translator, Opcode opcode, ScalarKind kind,
                                Instruction *const *operands, size_t count);
/* Expands to the last two arguments of append_instruction and apply_scalar. */
#define SCALARS(...)                                                                               \
    (Instruction *[]){__VA_ARGS__}, sizeof((Instruction *[]){__VA_ARGS__}) / sizeof(Instruction *)
Instruction *scalar_constant(Translator *translator, ScalarKind kind, double value);
bool is_scalar_constant(const Instruction *instruction, int64_t value);
Instruction *apply_scalar(Translator *translator, Symbol op, Instruction *const *operands,
                          size_t count);
Quantity number_quantity(Instruction *real, Instruction *imaginary);
/* Fails unless the quantity is one scalar of that kind. An integer becomes a real if need be. */
Instruction *scalar_of(Translator *translator, Quantity quantity, ScalarKind kind);
/* A number's real or imaginary part, as a real. */
Instruction *real_part(Translator *translator, Quantity number, int part);
Quantity apply_binary(Translator *translator, Symbol op, Quantity a, Quantity b);
Quantity select_quantity(Translator *translator, Instruction *condition, Quantity a, Quantity b);

/* expressions.c */
Quantity translate_expression(Translator *translator, const Syntax *syntax);
/* The operator of that name in the syntax tree. */
Quantity translate_operator(Translator *translator, const char *name, Quantity a, Quantity b);
void store_element(Translator *translator, const Syntax *subscript, Quantity value);

/* builtins.c */
/* False if there is no built-in of that name. */
bool try_builtin(Translator *translator, const char *name, Quantity arguments, Quantity *result);

/* statements.c */
NamedQuantity *find_named(const Translator *translator, const char *name);
void assign_quantity(Translator *translator, const char *name, Quantity value);
void translate_suite(Translator *translator, const Syntax *suite);

/* subroutines.c */
Quantity translate_call(Translator *translator, ProcedureText callee, Quantity arguments);
void translate_return(Translator *translator, Quantity result);
