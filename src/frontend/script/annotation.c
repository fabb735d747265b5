/* Annotations as types. Python does not enforce them, so one that we do not know is Any. */
#include <string.h>

#include "frontend/script/lower.h"
#include "support/memory.h"

static const struct {
    const char *paths;
    TypeKind kind;
} kinds[] = {
    {"torch.Tensor torch.FloatTensor torch.DoubleTensor torch.LongTensor torch.IntTensor "
     "torch.BoolTensor torch.nn.Parameter",
     TYPE_TENSOR},
    {"builtins.int", TYPE_INT},
    {"builtins.float", TYPE_FLOAT},
    {"builtins.bool", TYPE_BOOL},
    {"builtins.str", TYPE_STRING},
    {"typing.Scalar torch.types.Number numbers.Number number", TYPE_SCALAR},
    {"builtins.list typing.List typing.Sequence torch.Size", TYPE_LIST},
    {"builtins.tuple typing.Tuple", TYPE_TUPLE},
    {"builtins.dict typing.Dict typing.Mapping", TYPE_DICT},
    {"NoneType", TYPE_NONE},
    {"builtins.complex torch.ops.helper.Complex", TYPE_COMPLEX},
    {"torch.dtype", TYPE_DTYPE},
    {"torch.device", TYPE_DEVICE},
    {"torch.layout", TYPE_LAYOUT},
    {"torch.memory_format", TYPE_MEMORY_FORMAT},
};

static const Type *annotation_at_depth(Lowering *lowering, const Syntax *annotation, int depth);

static const Type *compound(Lowering *lowering, TypeKind kind, const Syntax *items, int depth) {
    bool is_many =
        items->kind == SYNTAX_TUPLE || (kind == TYPE_UNION && items->kind == SYNTAX_OPERATOR);
    size_t count = is_many ? items->children.count : 1;
    VECTOR(const Type *) elements = {0};
    for (size_t i = 0; i < count; i++) {
        const Type *element =
            annotation_at_depth(lowering, is_many ? child(items, i) : items, depth + 1);
        bool is_nested = kind == TYPE_UNION && element->kind == TYPE_UNION;
        for (size_t j = 0; j < (is_nested ? element->element_count : 1); j++)
            PUSH(lowering->arena, elements, is_nested ? element->elements[j] : element);
    }
    size_t wanted = kind == TYPE_LIST ? 1 : kind == TYPE_DICT ? 2 : count;
    if (count != wanted || (!count && kind == TYPE_UNION))
        fail_at_syntax(lowering, items, ERROR_INVALID, "this is the wrong number of types");
    return type_compound(lowering->unit->arena, kind, elements.items, elements.count);
}

static const Type *generic(Lowering *lowering, const Syntax *annotation, int depth) {
    const char *path = resolve_path(lowering, child(annotation, 0));
    const Syntax *items = child(annotation, 1);
    if (!strcmp(path, "typing.Optional"))
        return type_optional(lowering->unit->arena,
                             annotation_at_depth(lowering, items, depth + 1));
    if (!strcmp(path, "typing.Union"))
        return compound(lowering, TYPE_UNION, items, depth);
    if (is_one_of(path, "typing.Final torch.jit.Final"))
        return annotation_at_depth(lowering, items, depth + 1);
    const Type *plain = annotation_at_depth(lowering, child(annotation, 0), depth + 1);
    if (plain->kind != TYPE_LIST && plain->kind != TYPE_TUPLE && plain->kind != TYPE_DICT)
        return plain;
    const Syntax *second = items->kind == SYNTAX_TUPLE ? child(items, 1) : NULL;
    if (second && second->kind == SYNTAX_ELLIPSIS)
        return compound(lowering, TYPE_LIST, child(items, 0), depth);
    return compound(lowering, plain->kind, items, depth);
}

static const Type *named(Lowering *lowering, const Syntax *annotation, int depth) {
    const Definition *definition = resolve(lowering, annotation, lowering->module->space != NULL);
    if (!definition || definition->kind == DEFINITION_FUNCTION)
        return type_of_kind(TYPE_ANY);
    if (definition->kind == DEFINITION_CLASS)
        return declare_class(lowering, definition);
    if (definition->kind != DEFINITION_PATH) {
        const Module *module = lowering->module;
        lowering->module = definition->module ? definition->module : module;
        const Type *type = annotation_at_depth(lowering, definition->syntax, depth + 1);
        lowering->module = module;
        return type;
    }
    /* Any list of ints may be passed for a torch.Size, but is not one. */
    if (lowering->is_testing_type && !strcmp(definition->name, "torch.Size"))
        return type_class(lowering->unit->arena, "torch.Size");
    if (is_one_of(definition->name, "builtins.slice builtins.ellipsis"))
        return type_class(lowering->unit->arena, strchr(definition->name, '.') + 1);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (is_one_of(definition->name, kinds[i].paths))
            return type_of_kind(kinds[i].kind);
    }
    return type_of_kind(TYPE_ANY);
}

static const Type *annotation_at_depth(Lowering *lowering, const Syntax *annotation, int depth) {
    enum { MAX_TYPE_PARTS = 100000 };
    if (!annotation)
        return type_of_kind(TYPE_ANY);
    if (depth > MAX_NESTING || ++lowering->type_parts > MAX_TYPE_PARTS)
        fail_at_syntax(lowering, annotation, ERROR_LIMIT, "this type is too large");
    switch (annotation->kind) {
    case SYNTAX_NONE:
        return type_of_kind(TYPE_NONE);
    case SYNTAX_SUBSCRIPT:
        return generic(lowering, annotation, depth);
    case SYNTAX_OPERATOR:
    case SYNTAX_TUPLE: /* the choices of isinstance */
        return compound(lowering, TYPE_UNION, annotation, depth);
    default:
        return named(lowering, annotation, depth);
    }
}

const Type *lower_annotation(Lowering *lowering, const Syntax *annotation) {
    lowering->type_parts = 0;
    return annotation_at_depth(lowering, annotation, 0);
}
