/* The built-in functions of procedures. */
#include <string.h>

#include "frontend/procedures/translator.h"
#include "support/memory.h"

#define BUILTIN(name)                                                                              \
    static Quantity name(__attribute__((unused)) Translator *translator,                           \
                         const Quantity *arguments, __attribute__((unused)) Symbol op)

BUILTIN(real_function) {
    Instruction *operand = scalar_of(translator, arguments[0], SCALAR_REAL);
    return number_quantity(op ? apply_scalar(translator, op, &operand, 1) : operand, NULL);
}

BUILTIN(extremum) {
    return apply_binary(translator, op, arguments[0], arguments[1]);
}

BUILTIN(exponent) {
    Instruction *operand = scalar_of(translator, arguments[0], SCALAR_REAL);
    return number_quantity(append_instruction(translator, DO_BINARY_UNIT, SCALAR_REAL, &operand, 1),
                           NULL);
}

BUILTIN(any) {
    Instruction *condition = scalar_of(translator, arguments[0], SCALAR_BOOL);
    if (translator->lanes)
        refuse_procedure(translator, "idle lanes would count");
    Instruction *result = append_instruction(translator, DO_ANY, SCALAR_BOOL, &condition, 1);
    result->varies = false;
    return number_quantity(result, NULL);
}

BUILTIN(make_complex) {
    Instruction *real = scalar_of(translator, arguments[0], SCALAR_REAL);
    return number_quantity(real, scalar_of(translator, arguments[1], SCALAR_REAL));
}

BUILTIN(is_complex) {
    return number_quantity(scalar_constant(translator, SCALAR_BOOL, !!arguments[0].parts[1]), NULL);
}

BUILTIN(conjugate) {
    Quantity result = arguments[0];
    if (result.parts[1] && result.rank)
        result.is_conjugate = !result.is_conjugate;
    else if (result.parts[1])
        result.parts[1] = apply_scalar(translator, PRIM_neg, &result.parts[1], 1);
    return result;
}

BUILTIN(length) {
    return number_quantity(arguments[0].sizes[0], NULL);
}

BUILTIN(is_dense) {
    Quantity stride = number_quantity(arguments[0].strides[arguments[0].rank - 1], NULL);
    return apply_binary(translator, PRIM_eq, stride,
                        number_quantity(scalar_constant(translator, SCALAR_INTEGER, 1), NULL));
}

BUILTIN(dense) {
    Quantity view = arguments[0];
    view.strides[view.rank - 1] = scalar_constant(translator, SCALAR_INTEGER, 1);
    return view;
}

BUILTIN(matrix) {
    Quantity view = arguments[0];
    view.rank = 2;
    for (int axis = 0; axis < 2; axis++)
        view.sizes[axis] = scalar_of(translator, arguments[1 + axis], SCALAR_INTEGER);
    view.strides[0] = view.sizes[1];
    return dense(translator, &view, op);
}

static double part_sign(const Quantity *factor, int part) {
    return part && factor->is_conjugate ? -1 : 1;
}

/* A complex product is four real ones. */
BUILTIN(tiled_product) {
    const Quantity *result = &arguments[0];
    const Quantity *left = &arguments[1];
    const Quantity *right = &arguments[2];
    int part_count = result->parts[1] ? 2 : 1;
    if (translator->request->is_interleaved || translator->lanes || result->is_conjugate ||
        !is_scalar_constant(result->strides[1], 1) || !left->parts[1] != !result->parts[1] ||
        !right->parts[1] != !result->parts[1] || !dtype_is_float(result->dtype) ||
        left->dtype != result->dtype || right->dtype != result->dtype)
        refuse_procedure(translator, "tiles cannot compute this product");
    translator->procedure->multiplies = true;
    for (int i = 0; i < part_count * part_count; i++) {
        int first = i / 2;
        int second = i % 2;
        double sign =
            (first && second ? -1 : 1) * part_sign(left, first) * part_sign(right, second);
        Instruction *scale = scalar_of(translator, arguments[3], SCALAR_REAL);
        Instruction *operands[MULTIPLY_OPERANDS] = {
            result->parts[first ^ second],
            result->strides[0],
            left->parts[first],
            left->strides[0],
            left->strides[1],
            right->parts[second],
            right->strides[0],
            right->strides[1],
            result->sizes[0],
            result->sizes[1],
            left->sizes[1],
            sign < 0 ? apply_scalar(translator, PRIM_neg, &scale, 1) : scale,
            first ? scalar_constant(translator, SCALAR_BOOL, true)
                  : scalar_of(translator, arguments[4], SCALAR_BOOL),
            scalar_of(translator, arguments[5], SCALAR_INTEGER)};
        append_instruction(translator, DO_MULTIPLY, SCALAR_REAL, operands, MULTIPLY_OPERANDS);
    }
    return (Quantity){0};
}

/* A letter for each argument: a Number, a View, a Matrix or Anything. */
static const struct {
    const char *name;
    const char *signature;
    Quantity (*translate)(Translator *translator, const Quantity *arguments, Symbol op);
    Symbol op;
} builtins[] = {
    {"abs", "N", real_function, PRIM_abs},
    {"sqrt", "N", real_function, PRIM_sqrt},
    {"int", "N", real_function, PRIM_cast},
    {"float", "N", real_function, SYMBOL_NONE},
    {"max", "NN", extremum, PRIM_max},
    {"min", "NN", extremum, PRIM_min},
    {"exponent", "N", exponent, SYMBOL_NONE},
    {"any", "N", any, SYMBOL_NONE},
    {"complex", "NN", make_complex, SYMBOL_NONE},
    {"is_complex", "A", is_complex, SYMBOL_NONE},
    {"conj", "A", conjugate, SYMBOL_NONE},
    {"len", "V", length, SYMBOL_NONE},
    {"is_dense", "V", is_dense, SYMBOL_NONE},
    {"dense", "V", dense, SYMBOL_NONE},
    {"matrix", "VNN", matrix, SYMBOL_NONE},
    {"tiled_product", "MMMNNN", tiled_product, SYMBOL_NONE},
};

static bool takes(const char *signature, Quantity arguments) {
    bool fits = strlen(signature) == arguments.count;
    for (size_t i = 0; fits && i < arguments.count; i++)
        fits = signature[i] == 'N'   ? arguments.items[i].kind == QUANTITY_NUMBER
               : signature[i] == 'V' ? arguments.items[i].rank > 0
                                     : signature[i] == 'A' || arguments.items[i].rank == 2;
    return fits;
}

bool try_builtin(Translator *translator, const char *name, Quantity arguments, Quantity *result) {
    for (size_t i = 0; i < COUNT_OF(builtins); i++) {
        if (strcmp(name, builtins[i].name) != 0)
            continue;
        if (!takes(builtins[i].signature, arguments))
            refuse_procedure(translator, "the arguments are of the wrong kinds");
        *result = builtins[i].translate(translator, arguments.items, builtins[i].op);
        return true;
    }
    return false;
}
