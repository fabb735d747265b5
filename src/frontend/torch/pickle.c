/* A pickle is a program for a stack machine. Running it gives items that may be shared or cyclic,
 * and a second step copies those into a tree of bounded size. */
#include "frontend/torch/pickle.h"

#include <string.h>

enum { MAX_TREE_NODES = 1 << 20 };

typedef enum { ITEM_DATA, ITEM_GLOBAL, ITEM_STORAGE } ItemRole;

typedef struct Item {
    ItemRole role;
    Datum datum; /* without its items. A global's or a storage's name is its string */
    DType dtype; /* of a storage */
    VECTOR(struct Item *) items; /* of a dict or an object: key, value, key, value.. */
} Item;

typedef struct {
    Arena *scratch;
    Container *container;
    const char *folder;
    Bytes rest;
    VECTOR(Item *) stack;
    VECTOR(size_t) marks;
    Map memo;
    size_t copied; /* items that tuples of arguments and states have been copied into */
} Machine;

static _Noreturn void fail_damaged(const char *how) {
    fail(ERROR_INVALID, "a pickle in the archive is damaged: %s", how);
}

static const uint8_t *take(Machine *machine, uint64_t size) {
    if (size > machine->rest.size)
        fail_damaged("it ends too soon");
    machine->rest.data += size;
    machine->rest.size -= size;
    return machine->rest.data - size;
}

static uint64_t take_unsigned(Machine *machine, size_t size) {
    uint64_t value = 0;
    memcpy(&value, take(machine, size), size);
    return value;
}

static int64_t take_signed(Machine *machine, size_t size) {
    if (size > sizeof(int64_t))
        fail(ERROR_UNSUPPORTED, "the archive holds an integer of more than 64 bits");
    uint64_t sign = size ? UINT64_C(1) << (8 * size - 1) : 0;
    return (int64_t)((take_unsigned(machine, size) ^ sign) - sign);
}

static const char *take_string(Machine *machine, uint64_t size) {
    return arena_substring(machine->scratch, (const char *)take(machine, size), size);
}

/* A NUL would end the string, so it is written in two bytes, as Java does. */
static const char *take_unicode(Machine *machine, uint64_t size) {
    const char *bytes = (const char *)take(machine, size);
    Text text = {.arena = machine->scratch};
    for (const char *zero; (zero = memchr(bytes, 0, size)); bytes = zero + 1) {
        text_format(&text, "%s\xc0\x80", bytes);
        size -= (size_t)(zero + 1 - bytes);
    }
    text_append(&text, arena_substring(machine->scratch, bytes, size));
    return text_string(&text);
}

static const char *take_line(Machine *machine) {
    const uint8_t *end = memchr(machine->rest.data, '\n', machine->rest.size);
    const char *line = take_string(machine, end ? (size_t)(end - machine->rest.data) : SIZE_MAX);
    take(machine, 1);
    return line;
}

static Item *make_item(Machine *machine, Datum datum) {
    Item *item = NEW(machine->scratch, Item);
    item->datum = datum;
    return item;
}

static Item *push(Machine *machine, Item *item) {
    PUSH(machine->scratch, machine->stack, item);
    return item;
}

static Item *push_datum(Machine *machine, Datum datum) {
    return push(machine, make_item(machine, datum));
}

static void push_integer(Machine *machine, DatumKind kind, int64_t value) {
    push_datum(machine, (Datum){.kind = kind, .integer = size_constant(value)});
}

static Item *top(const Machine *machine) {
    if (!machine->stack.count)
        fail_damaged("its stack is empty");
    return machine->stack.items[machine->stack.count - 1];
}

static Item *pop(Machine *machine) {
    Item *item = top(machine);
    machine->stack.count--;
    return item;
}

static size_t count_to_mark(Machine *machine) {
    if (!machine->marks.count)
        fail_damaged("a mark is missing");
    return machine->stack.count - machine->marks.items[--machine->marks.count];
}

static Item *expect_kind(Item *item, DatumKind kind) {
    if (item->role != ITEM_DATA || item->datum.kind != kind)
        fail_damaged("a value is of the wrong kind");
    return item;
}

/* Moves the top `count` items into `target`, or without one into the item under them. */
static void move_items(Machine *machine, size_t count, Item *target, DatumKind kind) {
    if (count > machine->stack.count || (kind == DATUM_DICT && count % 2))
        fail_damaged("values are missing");
    machine->stack.count -= count;
    target = expect_kind(target ? target : top(machine), kind);
    for (size_t i = 0; i < count; i++)
        PUSH(machine->scratch, target->items, machine->stack.items[machine->stack.count + i]);
}

static void push_tuple(Machine *machine, size_t count) {
    Item *tuple = make_item(machine, (Datum){.kind = DATUM_TUPLE});
    move_items(machine, count, tuple, DATUM_TUPLE);
    push(machine, tuple);
}

static Item *item_at(Item *tuple, size_t index) {
    if (index >= expect_kind(tuple, DATUM_TUPLE)->items.count)
        fail_damaged("an argument is missing");
    return tuple->items.items[index];
}

static int64_t integer_at(Item *tuple, size_t index) {
    return expect_kind(item_at(tuple, index), DATUM_INT)->datum.integer.constant;
}

static const char *global_name(const Item *item) {
    if (item->role != ITEM_GLOBAL)
        fail_damaged("it calls what is no function");
    return item->datum.string;
}

static _Noreturn void fail_unknown(const char *name) {
    const char *reason = strstr(name, "qtensor") || strstr(name, "quantized")
                             ? "PyTorch's quantized modules are not supported; export to ONNX"
                             : "only tensors and plain data are read, and nothing is run";
    fail(ERROR_UNSUPPORTED, "the archive needs '%s': %s", name, reason);
}

/* From "torch.FloatStorage" or "torch.float32". */
static DType dtype_of_global(Machine *machine, const char *name) {
    const char *suffix = strstr(name, "Storage");
    size_t length = suffix ? (size_t)(suffix - name) : strlen(name);
    DType dtype =
        starts_with(name, "torch.")
            ? dtype_from_name(arena_substring(machine->scratch, name, length) + strlen("torch."))
            : DTYPE_UNKNOWN;
    if (dtype == DTYPE_UNKNOWN && strcmp(name, "torch.storage.UntypedStorage") != 0)
        fail_unknown(starts_with(name, "torch.Q") ? "quantized storage" : name);
    return dtype;
}

/* ("storage", type, key, device, count) */
static void push_storage(Machine *machine, Item *identity) {
    const char *key = expect_kind(item_at(identity, 2), DATUM_STRING)->datum.string;
    Item *storage = push_datum(
        machine, (Datum){.string = arena_format(machine->scratch, "%s%s", machine->folder, key)});
    storage->role = ITEM_STORAGE;
    storage->dtype = dtype_of_global(machine, global_name(item_at(identity, 1)));
}

static void read_sign_bits(Item *metadata, Window *window) {
    if (metadata->datum.kind == DATUM_NONE)
        return;
    for (size_t i = 0; i < expect_kind(metadata, DATUM_DICT)->items.count; i += 2) {
        const char *key = expect_kind(metadata->items.items[i], DATUM_STRING)->datum.string;
        if (!is_one_of(key, "neg conj"))
            fail(ERROR_UNSUPPORTED, "a tensor has the metadata '%s', which is not supported", key);
        window->is_negated |= !strcmp(key, "neg");
        window->is_conjugated |= !strcmp(key, "conj") && dtype_is_complex(window->dtype);
    }
}

/* (storage, offset, sizes, strides, requires_grad, hooks, in version 3 the dtype, and perhaps
 * metadata) */
static Item *rebuild_tensor(Machine *machine, Item *arguments, bool has_dtype) {
    const Item *storage = item_at(arguments, 0);
    Item *sizes = expect_kind(item_at(arguments, 2), DATUM_TUPLE);
    Window window = {.offset = integer_at(arguments, 1)};
    window.dtype =
        has_dtype ? dtype_of_global(machine, global_name(item_at(arguments, 6))) : storage->dtype;
    if (storage->role != ITEM_STORAGE || window.dtype == DTYPE_UNKNOWN)
        fail_damaged("a tensor has no storage");
    if (sizes->items.count > MAX_RANK)
        fail(ERROR_LIMIT, "a tensor in the archive has more than %d axes", MAX_RANK);
    for (; (size_t)window.rank < sizes->items.count; window.rank++) {
        window.sizes[window.rank] = integer_at(sizes, window.rank);
        window.strides[window.rank] = integer_at(item_at(arguments, 3), window.rank);
    }
    size_t count = arguments->items.count;
    if (count > 7U + has_dtype)
        fail(ERROR_UNSUPPORTED, "a tensor is rebuilt from %zu arguments, which is too many", count);
    if (count == 7U + has_dtype)
        read_sign_bits(item_at(arguments, count - 1), &window);
    Tensor *tensor = container_tensor(machine->container, storage->datum.string, &window);
    return make_item(machine, (Datum){.kind = DATUM_TENSOR, .tensor = tensor, .is_weight = true});
}

static Item *rebuild_complex(Machine *machine, Item *arguments) {
    Item *number = make_item(machine, (Datum){.kind = DATUM_TUPLE, .is_complex = true});
    for (size_t part = 0; part < 2; part++)
        PUSH(machine->scratch, number->items, expect_kind(item_at(arguments, part), DATUM_FLOAT));
    return number;
}

static bool is_script_class(const char *name) {
    return starts_with(name, "__torch__.") && !starts_with(name, "__torch__.torch.classes.");
}

static Item *reduce(Machine *machine, const char *name, Item *arguments) {
    static const char first_argument_names[] =
        "torch._utils._rebuild_parameter torch.jit._pickle.restore_type_tag "
        "torch.jit._pickle.build_intlist torch.jit._pickle.build_doublelist "
        "torch.jit._pickle.build_boollist torch.jit._pickle.build_tensorlist";
    if (is_one_of(name, "torch._utils._rebuild_tensor_v2 torch._utils._rebuild_tensor_v3"))
        return rebuild_tensor(machine, arguments, name[strlen(name) - 1] == '3');
    if (is_one_of(name, first_argument_names))
        return item_at(arguments, 0);
    if (is_script_class(name)) /* an enumeration, called on its value */
        return arguments->datum.kind == DATUM_TUPLE ? item_at(arguments, 0) : arguments;
    if (!strcmp(name, "collections.OrderedDict") && !arguments->items.count)
        return make_item(machine, (Datum){.kind = DATUM_DICT});
    if (!strcmp(name, "builtins.complex"))
        return rebuild_complex(machine, arguments);
    if (!strcmp(name, "torch.device"))
        return make_item(machine, (Datum){.kind = DATUM_STRING, .string = "cpu"});
    fail_unknown(name);
}

static void build(Machine *machine, Item *state, Item *object) {
    if (object->role == ITEM_DATA && object->datum.kind == DATUM_DICT)
        return; /* the attributes of a state_dict, which hold only versions */
    expect_kind(object, DATUM_OBJECT);
    if (state->role != ITEM_DATA || state->datum.kind != DATUM_DICT)
        fail(ERROR_UNSUPPORTED,
             "the class '%s' is saved through __getstate__, which is not supported",
             object->datum.class_name);
    machine->copied += state->items.count;
    if (machine->copied > MAX_TREE_NODES)
        fail(ERROR_LIMIT, "a pickle in the archive holds more than %d values", MAX_TREE_NODES);
    for (size_t i = 0; i < state->items.count; i++)
        PUSH(machine->scratch, object->items, state->items.items[i]);
}

static void push_global(Machine *machine) {
    const char *module = take_line(machine);
    const char *name = arena_format(machine->scratch, "%s.%s", module, take_line(machine));
    push_datum(machine, (Datum){.string = name})->role = ITEM_GLOBAL;
}

static void push_object(Machine *machine) {
    pop(machine);
    const char *name = global_name(pop(machine));
    if (!is_script_class(name))
        fail_unknown(name);
    push_datum(machine, (Datum){.kind = DATUM_OBJECT, .class_name = name});
}

static void push_remembered(Machine *machine, uint64_t key) {
    Item *item = map_get_number(&machine->memo, key + 1);
    if (!item)
        fail_damaged("it refers to a value that it has not stored");
    push(machine, item);
}

static void push_real(Machine *machine) {
    uint64_t bits = __builtin_bswap64(take_unsigned(machine, sizeof bits));
    memcpy(&push_datum(machine, (Datum){.kind = DATUM_FLOAT})->datum.real, &bits, sizeof bits);
}

/* The opcodes of protocol 2 that PyTorch writes. */
enum {
    OPCODE_MARK = '(',
    OPCODE_EMPTY_TUPLE = ')',
    OPCODE_STOP = '.',
    OPCODE_BINFLOAT = 'G',
    OPCODE_BININT = 'J',
    OPCODE_BININT1 = 'K',
    OPCODE_BININT2 = 'M',
    OPCODE_NONE = 'N',
    OPCODE_BINPERSID = 'Q',
    OPCODE_REDUCE = 'R',
    OPCODE_BINUNICODE = 'X',
    OPCODE_EMPTY_LIST = ']',
    OPCODE_APPEND = 'a',
    OPCODE_BUILD = 'b',
    OPCODE_GLOBAL = 'c',
    OPCODE_APPENDS = 'e',
    OPCODE_BINGET = 'h',
    OPCODE_LONG_BINGET = 'j',
    OPCODE_BINPUT = 'q',
    OPCODE_LONG_BINPUT = 'r',
    OPCODE_SETITEM = 's',
    OPCODE_TUPLE = 't',
    OPCODE_SETITEMS = 'u',
    OPCODE_EMPTY_DICT = '}',
    OPCODE_PROTO = 0x80,
    OPCODE_NEWOBJ = 0x81,
    OPCODE_TUPLE1 = 0x85,
    OPCODE_TUPLE2 = 0x86,
    OPCODE_TUPLE3 = 0x87,
    OPCODE_NEWTRUE = 0x88,
    OPCODE_NEWFALSE = 0x89,
    OPCODE_LONG1 = 0x8a,
};

/* Runs an opcode that pushes a value of its own, or returns false. */
static bool run_literal(Machine *machine, uint8_t opcode) {
    switch (opcode) {
    case OPCODE_NONE:
        push_datum(machine, (Datum){.kind = DATUM_NONE});
        return true;
    case OPCODE_NEWTRUE:
    case OPCODE_NEWFALSE:
        push_integer(machine, DATUM_BOOL, opcode == OPCODE_NEWTRUE);
        return true;
    case OPCODE_BININT1:
    case OPCODE_BININT2:
        push_integer(machine, DATUM_INT,
                     (int64_t)take_unsigned(machine, opcode == OPCODE_BININT1 ? 1 : 2));
        return true;
    case OPCODE_BININT:
    case OPCODE_LONG1:
        push_integer(machine, DATUM_INT,
                     take_signed(machine, opcode == OPCODE_BININT ? 4 : take_unsigned(machine, 1)));
        return true;
    case OPCODE_BINFLOAT:
        push_real(machine);
        return true;
    case OPCODE_BINUNICODE:
        push_datum(machine, (Datum){.kind = DATUM_STRING,
                                    .string = take_unicode(machine, take_unsigned(machine, 4))});
        return true;
    case OPCODE_EMPTY_LIST:
    case OPCODE_EMPTY_DICT:
        push_datum(machine, (Datum){.kind = opcode == OPCODE_EMPTY_LIST ? DATUM_LIST : DATUM_DICT});
        return true;
    case OPCODE_EMPTY_TUPLE:
        push_tuple(machine, 0);
        return true;
    case OPCODE_GLOBAL:
        push_global(machine);
        return true;
    default:
        return false;
    }
}

static void run_operation(Machine *machine, uint8_t opcode) {
    Item *operand;
    switch (opcode) {
    case OPCODE_PROTO:
        take(machine, 1);
        break;
    case OPCODE_MARK:
        PUSH(machine->scratch, machine->marks, machine->stack.count);
        break;
    case OPCODE_TUPLE:
        push_tuple(machine, count_to_mark(machine));
        break;
    case OPCODE_TUPLE1:
    case OPCODE_TUPLE2:
    case OPCODE_TUPLE3:
        push_tuple(machine, opcode - OPCODE_TUPLE1 + 1);
        break;
    case OPCODE_APPEND:
    case OPCODE_APPENDS:
        move_items(machine, opcode == OPCODE_APPEND ? 1 : count_to_mark(machine), NULL, DATUM_LIST);
        break;
    case OPCODE_SETITEM:
    case OPCODE_SETITEMS:
        move_items(machine, opcode == OPCODE_SETITEM ? 2 : count_to_mark(machine), NULL,
                   DATUM_DICT);
        break;
    case OPCODE_BINPUT:
    case OPCODE_LONG_BINPUT:
        map_put_number(machine->scratch, &machine->memo,
                       take_unsigned(machine, opcode == OPCODE_BINPUT ? 1 : 4) + 1, top(machine));
        break;
    case OPCODE_BINGET:
    case OPCODE_LONG_BINGET:
        push_remembered(machine, take_unsigned(machine, opcode == OPCODE_BINGET ? 1 : 4));
        break;
    case OPCODE_BINPERSID:
        push_storage(machine, pop(machine));
        break;
    case OPCODE_NEWOBJ:
        push_object(machine);
        break;
    case OPCODE_REDUCE:
        operand = pop(machine);
        push(machine, reduce(machine, global_name(pop(machine)), operand));
        break;
    case OPCODE_BUILD:
        operand = pop(machine);
        build(machine, operand, top(machine));
        break;
    default:
        fail(ERROR_INVALID,
             "a pickle in the archive has the opcode 0x%02x, which PyTorch does not write", opcode);
    }
}

typedef struct {
    Arena *arena;
    Arena *scratch;
    size_t count;
    Map strings; /* each is copied once, however often it is shared */
} Copier;

static const char *copy_string(Copier *copier, const char *string) {
    const char *copy = string ? map_get(&copier->strings, string) : NULL;
    if (string && !copy) {
        copy = arena_string(copier->arena, string);
        map_put(copier->scratch, &copier->strings, string, copy);
    }
    return copy;
}

static Datum copy_tree(Copier *copier, Item *item, int depth) {
    if (item->role != ITEM_DATA)
        fail_unknown(item->datum.string);
    if (depth > MAX_NESTING)
        fail(ERROR_LIMIT, "a pickle in the archive is cyclic, or nested more than %d deep",
             MAX_NESTING);
    copier->count += item->items.count;
    if (copier->count > MAX_TREE_NODES)
        fail(ERROR_LIMIT, "a pickle in the archive holds more than %d values", MAX_TREE_NODES);
    if (item->datum.kind >= DATUM_LIST && !item->datum.identity)
        item->datum.identity = NEW(copier->arena, char);
    Datum datum = item->datum;
    datum.string = copy_string(copier, datum.string);
    datum.class_name = copy_string(copier, datum.class_name);
    if (datum.tensor)
        tensor_give(copier->arena, tensor_retain(datum.tensor));
    bool has_fields = datum.kind == DATUM_OBJECT;
    datum.count = item->items.count >> has_fields;
    datum.items = NEW_ARRAY(copier->arena, Datum, datum.count);
    const char **fields = has_fields ? NEW_ARRAY(copier->arena, const char *, datum.count) : NULL;
    Item **next = item->items.items;
    for (size_t i = 0; i < datum.count; i++) {
        if (has_fields)
            fields[i] = copy_string(copier, expect_kind(*next++, DATUM_STRING)->datum.string);
        datum.items[i] = copy_tree(copier, *next++, depth + 1);
    }
    datum.fields = fields;
    return datum;
}

Datum pickle_read(Arena *arena, Container *container, const char *folder, Bytes pickle) {
    Guard guard;
    Machine machine = {.container = container, .folder = folder, .rest = pickle};
    machine.scratch = arena_create_guarded(&guard);
    for (uint8_t opcode; (opcode = *take(&machine, 1)) != OPCODE_STOP;)
        if (!run_literal(&machine, opcode))
            run_operation(&machine, opcode);
    Datum tree = copy_tree(&(Copier){.arena = arena, .scratch = machine.scratch}, top(&machine), 0);
    guard_release(&guard);
    return tree;
}
