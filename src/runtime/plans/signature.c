#include "runtime/plans/signature.h"

#include <string.h>

#include "ir/tensor/overlap.h"
#include "runtime/api/items.h"
#include "runtime/api/value.h"
#include "runtime/state/globals.h"
#include "runtime/state/stream.h"

Arena *signature_arena(Signature *signature) {
    if (!signature->arena)
        signature->arena = arena_create();
    return signature->arena;
}

/* PUSH asks for the arena only when the room on the stack runs out. */
#define ADD(signature, field, ...) PUSH(signature_arena(signature), (signature)->field, __VA_ARGS__)

static bool is_same_tensor(const Slot *slot, const irjit_value *value, bool requires_grad) {
    const Tensor *a = slot->value->tensor;
    const Tensor *b = value->tensor;
    if (a->data != b->data || slot->value->kind != IRJIT_TENSOR || slot->value->is_state)
        return false;
    size_t bytes = a->rank * sizeof(int64_t);
    return slot->value == value ||
           (!slot->requires_grad && !requires_grad && a->dtype == b->dtype && a->rank == b->rank &&
            !memcmp(a->sizes, b->sizes, bytes) && !memcmp(a->strides, b->strides, bytes));
}

/* The slot that already holds this tensor, or else the next one. */
static size_t find_slot(Signature *signature, const irjit_value *value, bool requires_grad) {
    size_t count = signature->slots.count;
    for (size_t i = 0; i < count && i < SIGNATURE_ROOM; i++)
        if (is_same_tensor(&signature->slots.items[i], value, requires_grad))
            return i;
    if (count < SIGNATURE_ROOM)
        return count;
    uint64_t address = (uintptr_t)value->tensor->data;
    size_t known = (uintptr_t)map_get_number(&signature->slots_by_data, address);
    if (known && is_same_tensor(&signature->slots.items[known], value, requires_grad))
        return known;
    map_put_number(signature_arena(signature), &signature->slots_by_data, address, (void *)count);
    return count;
}

static void read_tensor(Signature *signature, irjit_value *value) {
    const Tensor *tensor = value->tensor;
    bool requires_grad = value->history.record && !signature->no_grad;
    size_t slot = value->kind == IRJIT_TENSOR && !value->is_state
                      ? find_slot(signature, value, requires_grad)
                      : signature->slots.count;
    uint64_t order = value_axis_order(value);
    ADD(signature, leaves, slot);
    ADD(signature, key,
        (int64_t)slot << 32 | value->has_grown << 29 | value->is_state << 28 | (order != 0) << 25 |
            requires_grad << 24 | tensor->rank << 16 | tensor->dtype << 8 | value->kind);
    if (order)
        ADD(signature, key, (int64_t)order);
    if (slot < signature->slots.count)
        return;
    signature->requires_grad |= requires_grad;
    ADD(signature, slots, (Slot){value, signature->numbers.count, requires_grad});
    for (int i = 0; i < tensor->rank; i++)
        ADD(signature, numbers, tensor->sizes[i]);
}

static void read_string(Signature *signature, const char *string) {
    size_t length = strlen(string);
    ADD(signature, key, (int64_t)length << 8 | IRJIT_STRING);
    for (size_t at = 0; at < length; at += sizeof(int64_t)) {
        int64_t word = 0;
        memcpy(&word, string + at, length - at < sizeof word ? length - at : sizeof word);
        ADD(signature, key, word);
    }
}

/* The keys of a dict decide what the function finds there, so a plan depends on them. */
static void read_dict_key(Signature *signature, const irjit_value *value) {
    if (value->kind == IRJIT_STRING) {
        read_string(signature, value->string);
        return;
    }
    if (value->kind != IRJIT_INT && value->kind != IRJIT_BOOL)
        fail(ERROR_UNSUPPORTED, "the keys of a dict argument must be strings, ints or bools");
    ADD(signature, key, value->kind);
    ADD(signature, key, value->integer);
}

static void read_value(Signature *signature, irjit_value *value) {
    if (!value) {
        ADD(signature, key, IRJIT_ANY);
    } else if (value->tensor) {
        read_tensor(signature, value);
    } else if (value->kind == IRJIT_STRING) {
        read_string(signature, value->string);
    } else if (value->kind == IRJIT_INT) {
        ADD(signature, key, IRJIT_INT);
        ADD(signature, leaves, signature->numbers.count);
        ADD(signature, numbers, value->integer);
    } else {
        ADD(signature, key, (value->integer + (int64_t)value->count) << 8 | value->kind);
        signature->list_items += value->kind == IRJIT_DICT ? 0 : value->count;
        for (size_t i = 0; i < value->count; i++) {
            if (value->kind == IRJIT_DICT && i % 2 == 0)
                read_dict_key(signature, value->items[i]);
            else
                read_value(signature, value->items[i]);
        }
    }
}

static bool is_given(const Signature *signature, size_t index) {
    return index < signature->argument_count && signature->arguments[index];
}

static irjit_value *argument_for(const Signature *signature, size_t index) {
    if (is_given(signature, index))
        return signature->arguments[index];
    const irjit_function *function = signature->function;
    const Input *input = &function->inputs.items[index];
    if (!input->weight)
        return input->tie ? state_value(signature->state, input->tie) : NULL;
    if (function->globals && input->weight == &function->globals->argument)
        return current_globals_argument(signature->state);
    irjit_value *written = state_value(signature->state, input->weight);
    return written ? written : input->weight->value;
}

static void release_signature(void *signature) {
    arena_destroy(((Signature *)signature)->arena);
}

#define USE_ROOM(vector, room) ((vector).items = (room), (vector).capacity = COUNT_OF(room))

void signature_read(Signature *signature, Guard *guard, irjit_function *function,
                    irjit_state *state, irjit_value *const *arguments, size_t count, bool no_grad) {
    function_check_count(function, arguments, count);
    memset(signature, 0, offsetof(Signature, key_room));
    signature->function = function;
    signature->arguments = arguments;
    signature->argument_count = count;
    signature->state = state;
    signature->no_grad = no_grad;
    USE_ROOM(signature->key, signature->key_room);
    USE_ROOM(signature->numbers, signature->number_room);
    USE_ROOM(signature->slots, signature->slot_room);
    USE_ROOM(signature->leaves, signature->leaf_room);
    guard_push(guard, release_signature, signature);
    for (size_t i = 0; i < function->inputs.count; i++) {
        if (function->inputs.items[i].tie)
            ADD(signature, key, is_given(signature, i));
        read_value(signature, argument_for(signature, i));
    }
}

typedef struct {
    const Signature *signature;
    Declaration *declarations;
    size_t next_leaf;
} Reader;

static void assign_slots(Reader *reader, Datum *datum, bool is_key) {
    if (datum->kind == DATUM_INT || datum->kind == DATUM_FLOAT || datum->kind == DATUM_TENSOR)
        datum->slot = is_key ? NO_NUMBER : reader->signature->leaves.items[reader->next_leaf++];
    if (datum->kind == DATUM_TENSOR) {
        const Slot *slot = &reader->signature->slots.items[datum->slot];
        datum->tensor = slot->value->tensor;
        datum->requires_grad = slot->requires_grad;
        datum->axis_order = value_axis_order(slot->value);
        datum->is_state = slot->value->is_state;
        datum->keeps_shape = datum->is_state && !slot->value->has_grown;
    }
    for (size_t i = 0; i < datum->count; i++)
        assign_slots(reader, &datum->items[i], datum->kind == DATUM_DICT && i % 2 == 0);
}

static bool fits(Reader *reader, Datum *datum, const Type *type);

static bool tensor_fits(Reader *reader, const Datum *datum, const Type *type) {
    const Tensor *tensor = datum->tensor;
    if (!tensor || !tensor_type_admits(type, tensor->dtype, tensor->rank, tensor->sizes))
        return false;
    size_t first = reader->signature->slots.items[datum->slot].first_number;
    for (int i = 0; reader->declarations && i < type->rank; i++) {
        Size size = type->sizes[i];
        reader->declarations[first + i].is_open = !size_is_constant(size) || size.constant < 0;
        reader->declarations[first + i].axis = i;
        reader->declarations[first + i].name = size_name(size);
    }
    return true;
}

static bool items_fit(Reader *reader, Datum *datum, const Type *type) {
    if (type->kind == TYPE_TUPLE && type->element_count && type->element_count != datum->count)
        return false;
    for (size_t i = 0; type->element_count && i < datum->count; i++)
        if (!fits(reader, &datum->items[i], type->elements[i % type->element_count]))
            return false;
    return true;
}

/* A tuple that is passed for a named tuple becomes one. */
static bool becomes_named_tuple(const Reader *reader, Datum *datum, const Type *type) {
    const Class *named = unit_find_class(reader->signature->function->source->unit, type->name);
    if (datum->kind != DATUM_TUPLE || !named || named->field_count != datum->count)
        return false;
    datum->class_name = named->name;
    datum->fields = named->fields;
    return true;
}

static bool fits(Reader *reader, Datum *datum, const Type *type) {
    DatumKind kind = datum->kind;
    if (kind == DATUM_MISSING)
        return true;
    switch (type->kind) {
    case TYPE_ANY:
        return true;
    case TYPE_NONE:
        return kind == DATUM_NONE;
    case TYPE_BOOL:
        return kind == DATUM_BOOL;
    case TYPE_INT:
        return kind == DATUM_BOOL || kind == DATUM_INT;
    case TYPE_COMPLEX:
        if (kind == DATUM_TENSOR)
            return dtype_is_complex(datum->tensor->dtype) && !datum->tensor->rank;
        /* fall through */
    case TYPE_FLOAT:
    case TYPE_SCALAR:
        return kind == DATUM_BOOL || kind == DATUM_INT || kind == DATUM_FLOAT;
    case TYPE_DTYPE:
    case TYPE_LAYOUT:
    case TYPE_MEMORY_FORMAT:
        return kind == DATUM_INT;
    case TYPE_DEVICE:
    case TYPE_STRING:
        return kind == DATUM_STRING;
    case TYPE_TENSOR:
        return tensor_fits(reader, datum, type);
    case TYPE_LIST:
    case TYPE_TUPLE:
        return (kind == DATUM_LIST || kind == DATUM_TUPLE) && items_fit(reader, datum, type);
    case TYPE_DICT:
        return kind == DATUM_DICT && items_fit(reader, datum, type);
    case TYPE_CLASS:
        return becomes_named_tuple(reader, datum, type);
    default:
        for (size_t i = 0; type->kind == TYPE_UNION && i < type->element_count; i++)
            if (fits(reader, datum, type->elements[i]))
                return true;
        return false;
    }
}

static void describe(Text *text, const Datum *datum) {
    enum { MOST_ITEMS = 4 };
    static const char *const names[] = {
        [DATUM_NONE] = "None",   [DATUM_BOOL] = "bool",  [DATUM_INT] = "int",
        [DATUM_FLOAT] = "float", [DATUM_STRING] = "str", [DATUM_LIST] = "List",
        [DATUM_TUPLE] = "Tuple", [DATUM_DICT] = "Dict",  [DATUM_MISSING] = "?",
    };
    if (datum->kind == DATUM_TENSOR) {
        type_print(text, type_of_tensor(text->arena, datum->tensor));
        return;
    }
    text_append(text, names[datum->kind]);
    for (size_t i = 0; i < datum->count && i < MOST_ITEMS; i++) {
        text_append(text, i ? ", " : "[");
        describe(text, &datum->items[i]);
    }
    if (datum->count)
        text_append(text, datum->count > MOST_ITEMS ? ", ...]" : "]");
}

/* Ahead of time, None stands for an item that is left out, unless the item may be None. */
static void check_input(Arena *arena, Reader *reader, const Input *input, Datum *datum) {
    const Signature *signature = reader->signature;
    bool is_dict = input->port.kind == IRJIT_DICT;
    bool has_form =
        !input->container || (datum->kind >= DATUM_LIST && is_dict == (datum->kind == DATUM_DICT));
    for (size_t i = 0; has_form && i < input->port.item_count; i++) {
        const Input *item = input_item(input, i);
        Datum *found = find_item_datum(input, i, datum);
        if (!found && !signature->may_lack_inputs)
            fail_input(signature->function, item, "is missing; it takes %s", item->port.type);
        if (found && found->kind == DATUM_NONE && signature->may_lack_inputs &&
            item->port.kind > IRJIT_NONE)
            found->kind = DATUM_MISSING;
        else if (found)
            check_input(arena, reader, item, found);
    }
    if (has_form && fits(reader, datum, input->type))
        return;
    Text given = {.arena = arena};
    describe(&given, datum);
    fail_input(signature->function, input, "must be %s, not %s",
               has_form ? input->port.type : type_string(arena, input->container), given.data);
}

Datum *signature_data(Arena *arena, const Signature *signature, Declaration *declarations) {
    const irjit_function *function = signature->function;
    for (size_t i = 0; declarations && i < signature->slots.count; i++) {
        const Slot *slot = &signature->slots.items[i];
        for (int axis = 0; axis < slot->value->tensor->rank; axis++)
            declarations[slot->first_number + axis].is_size = true;
    }
    Reader reader = {signature, declarations, 0};
    Datum *data = NEW_ARRAY(arena, Datum, function->inputs.count);
    for (size_t i = 0; i < function->inputs.count; i++) {
        const Input *input = &function->inputs.items[i];
        const irjit_value *value = argument_for(signature, i);
        if (!value && !input->port.optional && !signature->may_lack_inputs)
            fail_input(function, input, "is missing; it takes %s", input->port.type);
        if (!value)
            continue;
        data[i] = value_as_datum(arena, value);
        assign_slots(&reader, &data[i], false);
        data[i].is_state |= input->tie && !is_given(signature, i);
        check_input(arena, &reader, input, &data[i]);
    }
    return data;
}

static bool contains(const irjit_value *tree, const irjit_value *value) {
    for (size_t i = 0; tree && i < tree->count; i++)
        if (contains(tree->items[i], value))
            return true;
    return tree == value;
}

/* The first input in which the slot appears. */
static const Input *input_of(const Signature *signature, size_t slot) {
    size_t index = 0;
    while (!contains(argument_for(signature, index), signature->slots.items[slot].value))
        index++;
    return &signature->function->inputs.items[index];
}

void signature_check_written(const Signature *signature, size_t slot) {
    const irjit_function *function = signature->function;
    const irjit_value *value = signature->slots.items[slot].value;
    if (value->is_state)
        return;
    if (value->read_only)
        fail_input(function, input_of(signature, slot),
                   "is written in place, but is a read-only weight; pass a copy");
    if (tensor_overlaps_itself(value->tensor))
        fail_input(function, input_of(signature, slot),
                   "is written in place, but several of its elements share one address");
    for (size_t i = 0; i < signature->slots.count; i++)
        if (i != slot && !signature->slots.items[i].value->is_state &&
            tensors_overlap(value->tensor, signature->slots.items[i].value->tensor))
            fail_input(function, input_of(signature, slot),
                       "is written in place, but overlaps input '%s'; pass a copy of that",
                       input_of(signature, i)->port.name);
}
