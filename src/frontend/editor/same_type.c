/* Source graphs are dynamically typed, so two values are compared by what can be found out. If the
 * function declares its inputs in full, specializing it gives exact types. Otherwise there are only
 * declarations, and the schemas of operators. */
#include "frontend/editor/editor.h"

typedef struct {
    const GraphEditor *editor;
    Arena *arena;
    const Value *values[2];
    const Type *types[2];
} Comparison;

static bool differ(const Type *a, const Type *b) {
    if (type_is_open(a) || type_is_open(b))
        return false;
    if (a->kind != TYPE_TENSOR || b->kind != TYPE_TENSOR)
        return (a->kind == TYPE_TUPLE ? TYPE_LIST : a->kind) !=
               (b->kind == TYPE_TUPLE ? TYPE_LIST : b->kind);
    if (a->dtype != DTYPE_UNKNOWN && b->dtype != DTYPE_UNKNOWN && a->dtype != b->dtype)
        return true;
    if (a->rank == RANK_UNKNOWN || b->rank == RANK_UNKNOWN)
        return false;
    for (int axis = 0; a->rank == b->rank && axis < a->rank; axis++) {
        Size first = a->sizes[axis];
        Size second = b->sizes[axis];
        if (size_is_constant(first) && size_is_constant(second) && first.constant >= 0 &&
            second.constant >= 0 && first.constant != second.constant)
            return true;
    }
    return a->rank != b->rank;
}

/* The kind that all overloads give to a tensor as their first argument, or else any. */
static TypeKind result_kind(Registry *registry, const Node *node) {
    Symbol op = node->op;
    if (op == PRIM_CallMethod && node_find(node, ATTR_name))
        op = symbol_in("aten", node_string(node, ATTR_name));
    TypeKind kind = TYPE_ANY;
    for (const Overload *each = registry_find(registry, op); each; each = each->next) {
        const Function *function = each->function;
        const Type *first = function->parameter_count ? function->parameters[0].type : NULL;
        if (first && differ(first, type_of_kind(TYPE_TENSOR)))
            continue;
        if (type_is_open(function->result_type) || (kind && kind != function->result_type->kind))
            return TYPE_ANY;
        kind = function->result_type->kind;
    }
    return kind == TYPE_TUPLE && node_find(node, ATTR_version) ? TYPE_ANY : kind;
}

static const Type *declared_type(const Comparison *comparison, const Value *value, int depth) {
    const Node *node = value->node;
    if (!type_is_open(value->type) || !node || node->output_count != 1 || !node->input_count ||
        depth == MAX_NESTING)
        return value->type;
    for (size_t i = 0; i < 2; i++)
        if (depth && value == comparison->values[i] && comparison->types[i])
            return comparison->types[i];
    if (declared_type(comparison, node->inputs[0], depth + 1)->kind != TYPE_TENSOR)
        return value->type;
    return type_of_kind(result_kind(comparison->editor->registry, node));
}

static void find_exact_types(void *context) {
    Comparison *comparison = context;
    const GraphEditor *editor = comparison->editor;
    editor->find_types(editor->context, comparison->arena, editor->function, comparison->values,
                       comparison->types);
}

void require_same_type(const GraphEditor *editor, const Value *value, const Value *replacement) {
    Guard guard;
    Comparison comparison = {editor, arena_create_guarded(&guard), {value, replacement}, {0}};
    for (size_t i = 0; i < 2; i++)
        comparison.types[i] = declared_type(&comparison, comparison.values[i], 0);
    if (!differ(comparison.types[0], comparison.types[1]) && !value_block(replacement)->owner) {
        Error *error = attempt(find_exact_types, &comparison);
        if (error && !is_recoverable(error))
            fail_with(error);
        error_destroy(error);
    }
    if (differ(comparison.types[0], comparison.types[1]))
        REFUSE(editor, "the %s node gives %s, which does not fit a wire of %s",
               symbol_text(replacement->node->op),
               type_string(comparison.arena, comparison.types[1]),
               type_string(comparison.arena, comparison.types[0]));
    guard_release(&guard);
}
