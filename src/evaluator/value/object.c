/* Making, comparing and describing objects. */
#include <string.h>

#include "evaluator/value/value.h"

enum { DESCRIBED_ITEMS = 6, DESCRIBED_DEPTH = 3 };

Object make_sequence(Evaluator *evaluator, ObjectKind kind, const Object *items, size_t count) {
    if (count > MAX_LIST_LENGTH)
        fail(ERROR_LIMIT, "a list passes the limit of %d items", MAX_LIST_LENGTH);
    Sequence *sequence = NEW(evaluator->objects, Sequence);
    sequence->birth = evaluator->clock;
    sequence->state.items = items ? COPY_ARRAY(evaluator->objects, Object, items, count)
                                  : NEW_ARRAY(evaluator->objects, Object, count);
    sequence->state.count = sequence->state.capacity = count;
    return (Object){.kind = kind, .sequence = sequence};
}

Object make_size_list(Evaluator *evaluator, SizeList sizes) {
    Object list = make_sequence(evaluator, OBJECT_LIST, NULL, sizes.count);
    for (size_t i = 0; i < sizes.count; i++)
        list.sequence->state.items[i] = object_size(sizes.items[i]);
    return list;
}

Object make_of_class(Evaluator *evaluator, ObjectKind kind, const char *class_name,
                     const Object *items, size_t count) {
    Object object = make_sequence(evaluator, kind, items, count);
    object.sequence->class_name = class_name;
    return object;
}

Object make_callable(Evaluator *evaluator, Callable callable) {
    callable.birth = callable.held ? evaluator->clock : 0;
    return (Object){.kind = OBJECT_FUNCTION,
                    .callable = COPY_ARRAY(evaluator->heap, Callable, &callable, 1)};
}

const char wide_int_class[] = "int beyond 64 bits";

bool is_wide_int(Object object) {
    return object.kind == OBJECT_INSTANCE && object.sequence->class_name == wide_int_class;
}

const Object *enum_value(Object object) {
    for (size_t i = 0; object.kind == OBJECT_INSTANCE && i < object.sequence->state.count; i += 2)
        if (!strcmp(object.sequence->state.items[i].string, "_value_"))
            return &object.sequence->state.items[i + 1];
    return NULL;
}

bool is_torch_size(Object object) {
    return object.kind == OBJECT_TUPLE && object.sequence && object.sequence->is_from_torch &&
           (!object.sequence->state.count || object.sequence->state.items[0].kind == OBJECT_INT);
}

/* Closures that hold the same do the same. */
static bool same_callable(const Callable *a, const Callable *b) {
    bool is_same = a->function == b->function && a->op == b->op && a->closure == b->closure &&
                   !a->held == !b->held;
    for (size_t i = 0; is_same && a->held != b->held && i < a->held->state.count; i++) {
        Object one = a->held->state.items[i];
        Object other = b->held->state.items[i];
        is_same = one.kind == OBJECT_FUNCTION
                      ? other.kind == one.kind && one.callable == other.callable
                      : object_same(one, other);
    }
    return is_same;
}

static uint64_t bits_of(double real) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

static bool is_ellipsis(Object instance) {
    const char *name = instance.sequence->class_name;
    return name && !strcmp(name, "ellipsis");
}

bool object_same(Object a, Object b) {
    if (a.kind != b.kind || a.choice != b.choice)
        return false;
    switch (a.kind) {
    case OBJECT_UNDEFINED:
    case OBJECT_NONE:
        return true;
    case OBJECT_BOOL:
    case OBJECT_INT:
        return size_equal(a.size, b.size);
    case OBJECT_FLOAT:
        return a.value == b.value && (a.value || bits_of(a.real) == bits_of(b.real));
    case OBJECT_STRING:
        return a.details == b.details && !strcmp(a.string, b.string);
    case OBJECT_TENSOR:
        return a.tensor == b.tensor;
    case OBJECT_OPTION:
        return a.option.kind == b.option.kind && a.option.code == b.option.code;
    case OBJECT_FUNCTION:
        return same_callable(a.callable, b.callable);
    case OBJECT_STORAGE:
        return a.storage == b.storage;
    case OBJECT_INSTANCE:
        return a.sequence == b.sequence || (is_ellipsis(a) && is_ellipsis(b));
    default:
        return a.sequence == b.sequence;
    }
}

static bool items_fit(Object object, const Type *type, bool is_strict) {
    const SequenceState *state = &object.sequence->state;
    if (!type->element_count || is_table(object))
        return true;
    if (state->rows)
        return type->kind == TYPE_LIST &&
               object_fits((Object){.kind = state->row_kind}, type->elements[0], is_strict);
    if (type->kind == TYPE_TUPLE && state->count != type->element_count)
        return false;
    for (size_t i = 0; i < state->count; i++)
        if (!object_fits(state->items[i], type->elements[i % type->element_count], is_strict))
            return false;
    return true;
}

bool object_fits(Object object, const Type *type, bool is_strict) {
    switch (type->kind) {
    case TYPE_ANY:
        return true;
    case TYPE_NONE:
        return object.kind == OBJECT_NONE;
    case TYPE_BOOL:
        return object.kind == OBJECT_BOOL;
    case TYPE_INT:
        return is_integral(object) || (is_strict && object.sequence && is_wide_int(object));
    case TYPE_FLOAT:
        return object.kind == OBJECT_FLOAT || (!is_strict && is_number(object));
    case TYPE_SCALAR:
        return is_number(object);
    case TYPE_STRING:
        return object.kind == OBJECT_STRING;
    case TYPE_TENSOR:
        return object.kind == OBJECT_TENSOR;
    case TYPE_DTYPE:
    case TYPE_DEVICE:
    case TYPE_LAYOUT:
    case TYPE_MEMORY_FORMAT:
        return object.kind == OBJECT_OPTION
                   ? object.option.kind == type->kind
                   : !is_strict && type->kind == TYPE_DEVICE && object.kind == OBJECT_STRING;
    case TYPE_COMPLEX:
        return object.kind == OBJECT_COMPLEX;
    case TYPE_FUNCTION:
        return object.kind == OBJECT_FUNCTION;
    case TYPE_LIST:
    case TYPE_TUPLE:
        if (is_strict ? object.kind != (type->kind == TYPE_LIST ? OBJECT_LIST : OBJECT_TUPLE)
                      : !is_list_or_tuple(object))
            return false;
        return items_fit(object, type, is_strict);
    case TYPE_DICT:
        return object.kind == OBJECT_DICT && items_fit(object, type, is_strict);
    case TYPE_CLASS:
        if (object.kind == OBJECT_RANGE)
            return type->name && !strcmp(type->name, "range");
        if (is_torch_size(object))
            return type->name && !strcmp(type->name, "torch.Size");
        return has_sequence(object) && object.sequence && object.sequence->class_name &&
               (!type->name || !strcmp(object.sequence->class_name, type->name));
    default:
        for (size_t i = 0; i < type->element_count; i++)
            if (object_fits(object, type->elements[i], is_strict))
                return true;
        return false;
    }
}

static void describe(Text *text, Object object, int depth) {
    static const char *const names[] = {[OBJECT_UNDEFINED] = "an unassigned variable",
                                        [OBJECT_NONE] = "None",
                                        [OBJECT_BOOL] = "bool",
                                        [OBJECT_INT] = "int",
                                        [OBJECT_FLOAT] = "float",
                                        [OBJECT_STRING] = "str",
                                        [OBJECT_FUNCTION] = "function",
                                        [OBJECT_STORAGE] = "storage",
                                        [OBJECT_LIST] = "list",
                                        [OBJECT_TUPLE] = "tuple",
                                        [OBJECT_COMPLEX] = "complex",
                                        [OBJECT_DICT] = "dict",
                                        [OBJECT_INSTANCE] = "object",
                                        [OBJECT_RANGE] = "range",
                                        [OBJECT_ZIP] = "zip"};
    if (is_complex_tensor(object)) {
        text_append(text, "complex ");
        object = complex_part(object, PART_REAL);
    }
    if (object.kind == OBJECT_TENSOR) {
        type_print(text, tensor_type(object));
        return;
    }
    if (object.kind == OBJECT_OPTION) {
        text_append(text, option_string(text->arena, object.option));
        return;
    }
    const Sequence *sequence = has_sequence(object) ? object.sequence : NULL;
    text_append(text, sequence && sequence->class_name ? sequence->class_name : names[object.kind]);
    if (!sequence || !is_list_or_tuple(object) || sequence->class_name || depth == DESCRIBED_DEPTH)
        return;
    for (size_t i = 0; i < sequence->state.count && i < DESCRIBED_ITEMS; i++) {
        text_append(text, i ? ", " : "[");
        describe(text, sequence->state.items[i], depth + 1);
    }
    if (sequence->state.count)
        text_append(text, sequence->state.count > DESCRIBED_ITEMS ? ", ...]" : "]");
}

const char *object_describe(Evaluator *evaluator, Object object) {
    Text text = {.arena = evaluator->heap};
    describe(&text, object, 0);
    return text_string(&text);
}

bool script_isinstance(Object object, const Type *type) {
    for (size_t i = 0; type->kind == TYPE_UNION && i < type->element_count; i++)
        if (script_isinstance(object, type->elements[i]))
            return true;
    if (type->kind == TYPE_UNION)
        return false;
    if (is_complex_tensor(object))
        object = complex_part(object, PART_REAL);
    return (object.kind == OBJECT_COMPLEX && type->kind == TYPE_SCALAR) ||
           object_fits(object, type, true);
}

const void *object_address(Object object) {
    return object.kind == OBJECT_TENSOR    ? (const void *)object.tensor
           : object.kind == OBJECT_STORAGE ? (const void *)object.storage
           : has_sequence(object)          ? object.sequence
                                           : NULL;
}

void visit_objects(Arena *arena, Map *seen, Object root,
                   void (*visit)(void *context, Object object, bool is_first), void *context) {
    Object room[16] = {root};
    ObjectVector stack = {room, 1, sizeof room / sizeof *room};
    while (stack.count) {
        Object object = stack.items[--stack.count];
        const void *address = object_address(object);
        bool is_first = !address || !map_get(seen, address);
        if (address && is_first)
            map_put(arena, seen, address, (void *)(seen->count + 1));
        visit(context, object, is_first);
        if (!is_first)
            continue;
        if (object.kind == OBJECT_TENSOR)
            PUSH(arena, stack, (Object){.kind = OBJECT_STORAGE, .storage = object.tensor->storage});
        if (object.kind == OBJECT_TENSOR && object.tensor->grad)
            PUSH(arena, stack, (Object){.kind = OBJECT_LIST, .sequence = object.tensor->grad});
        if (object.kind == OBJECT_FUNCTION && object.callable->held)
            PUSH(arena, stack, (Object){.kind = OBJECT_TUPLE, .sequence = object.callable->held});
        for (size_t i = has_sequence(object) ? object.sequence->state.count : 0; i--;)
            PUSH(arena, stack, object.sequence->state.items[i]);
    }
}

Symbol common_member(Evaluator *evaluator, Symbol a, Symbol b) {
    if (a == b)
        return a;
    const char *first = a ? symbol_name(a) : "v";
    const char *second = b ? symbol_name(b) : "v";
    size_t length = strcspn(first, ".");
    if (length == strcspn(second, ".") && !strncmp(first, second, length))
        return symbol_in("member", arena_substring(evaluator->heap, first, length));
    return symbol_in("member", strchr("vi", *first) && strchr("vi", *second) ? "v" : "n");
}

DType number_dtype(ObjectKind kind) {
    return kind == OBJECT_FLOAT ? DTYPE_F64 : kind == OBJECT_INT ? DTYPE_I64 : DTYPE_BOOL;
}

void refuse_table(Object object, const char *action) {
    if (is_table(object))
        fail(ERROR_DYNAMIC, "a dict whose keys depend on data cannot be %s", action);
}
