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
        fail_at(ERROR_INVALID, debug_of(lowering, items), "this is the wrong number of types");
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

/* Stands for Parameter, LongTensor and their like while a tested type is read. */
static const char tensor_subclass[] = "<a class of some tensors>";

static bool is_exact_test(const Lowering *lowering) {
    return lowering->is_testing_type && is_user_script(lowering);
}

/* The class and all that derive from it. */
static const Type *tested_class(Lowering *lowering, const Syntax *at, const Definition *tested) {
    VECTOR(const Type *) types = {0};
    check_construction(lowering, at, tested);
    for (size_t i = 0; i < tested->module->declared.count; i++) {
        const Definition *other = tested->module->declared.items[i];
        if (other->kind != DEFINITION_CLASS || !derives_from(other, tested))
            continue;
        declare_class(lowering, other);
        PUSH(lowering->arena, types,
             type_class(lowering->unit->arena, unit_find_class(lowering->unit, other->name)->name));
    }
    return types.count == 1
               ? types.items[0]
               : type_compound(lowering->unit->arena, TYPE_UNION, types.items, types.count);
}

/* NULL for a path that means to `isinstance` what it means as an annotation. */
static const Type *tested_path(Lowering *lowering, const char *path) {
    Arena *arena = lowering->unit->arena;
    if (is_one_of(path, "typing.Sequence collections.abc.Sequence")) {
        const Type *types[] = {type_of_kind(TYPE_LIST), type_of_kind(TYPE_TUPLE),
                               type_of_kind(TYPE_STRING), type_class(arena, "range")};
        return type_compound(arena, TYPE_UNION, types, COUNT_OF(types));
    }
    if (!strcmp(path, "builtins.range"))
        return type_class(arena, "range");
    if (!strcmp(path, "torch.nn.Parameter") ||
        (ends_with(path, "Tensor") && strcmp(path, "torch.Tensor") != 0))
        return type_class(arena, tensor_subclass);
    return NULL;
}

static const Type *named(Lowering *lowering, const Syntax *annotation, int depth) {
    const Definition *definition = resolve(lowering, annotation, lowering->module->space != NULL);
    /* No value of a script has one of these types. */
    if (!definition && is_exact_test(lowering) && annotation->kind == SYNTAX_NAME &&
        is_one_of(annotation->text, "set frozenset bytes bytearray"))
        return type_class(lowering->unit->arena, "<set or bytes>");
    if (!definition || definition->kind == DEFINITION_FUNCTION)
        return type_of_kind(TYPE_ANY);
    if (definition->kind == DEFINITION_CLASS)
        return is_exact_test(lowering) ? tested_class(lowering, annotation, definition)
                                       : declare_class(lowering, definition);
    if (definition->kind != DEFINITION_PATH) {
        const Module *module = lowering->module;
        lowering->module = definition->module ? definition->module : module;
        const Type *type = annotation_at_depth(lowering, definition->syntax, depth + 1);
        lowering->module = module;
        return type;
    }
    const Type *tested = is_exact_test(lowering) ? tested_path(lowering, definition->name) : NULL;
    if (tested)
        return tested;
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

static bool is_type_of_none(const Syntax *call) {
    return child(call, 0)->kind == SYNTAX_NAME && !strcmp(child(call, 0)->text, "type") &&
           child(call, 1) && child(call, 1)->kind == SYNTAX_NONE;
}

static const Type *annotation_at_depth(Lowering *lowering, const Syntax *annotation, int depth) {
    enum { MAX_TYPE_PARTS = 100000 };
    if (!annotation)
        return type_of_kind(TYPE_ANY);
    if (depth > MAX_NESTING || ++lowering->type_parts > MAX_TYPE_PARTS)
        fail_at(ERROR_LIMIT, debug_of(lowering, annotation), "this type is too large");
    switch (annotation->kind) {
    case SYNTAX_NONE:
        return type_of_kind(TYPE_NONE);
    case SYNTAX_SUBSCRIPT:
        return generic(lowering, annotation, depth);
    case SYNTAX_OPERATOR:
    case SYNTAX_TUPLE: /* the choices of isinstance */
        return compound(lowering, TYPE_UNION, annotation, depth);
    case SYNTAX_CALL:
        return type_of_kind(is_type_of_none(annotation) ? TYPE_NONE : TYPE_ANY);
    default:
        return named(lowering, annotation, depth);
    }
}

const Type *lower_annotation(Lowering *lowering, const Syntax *annotation) {
    lowering->type_parts = 0;
    return annotation_at_depth(lowering, annotation, 0);
}

const Type *lower_tested_type(Lowering *lowering, const Syntax *syntax, bool *is_complete) {
    lowering->is_testing_type = true;
    const Type *type = lower_annotation(lowering, syntax);
    lowering->is_testing_type = false;
    VECTOR(const Type *) known = {0};
    bool has_tensor = false;
    bool has_subclass = false;
    *is_complete = true;
    for (size_t i = 0; i < (type->kind == TYPE_UNION ? type->element_count : 1); i++) {
        const Type *choice = type->kind == TYPE_UNION ? type->elements[i] : type;
        bool is_subclass = choice->kind == TYPE_CLASS && !strcmp(choice->name, tensor_subclass);
        has_tensor |= choice->kind == TYPE_TENSOR;
        has_subclass |= is_subclass;
        *is_complete &= choice->kind != TYPE_ANY;
        if (choice->kind != TYPE_ANY && !is_subclass)
            PUSH(lowering->arena, known, choice);
    }
    *is_complete &= has_tensor || !has_subclass;
    if (!known.count)
        fail_at(ERROR_UNSUPPORTED, debug_of(lowering, syntax), "scripts cannot test this type");
    return known.count == 1
               ? known.items[0]
               : type_compound(lowering->unit->arena, TYPE_UNION, known.items, known.count);
}
