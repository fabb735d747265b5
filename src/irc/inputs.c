/* Arguments: read from files and literals, or made up from their types. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "irc.h"

enum { MOST_AXES = 16 };

typedef struct {
    const Session *session;
    const irjit_port *port;
} Reader;

_Noreturn static void refuse(const Reader *reader, const char *problem) {
    refuse_input(reader->session, reader->port, problem);
}

static irjit_value *converted(const Reader *reader, irjit_value *tensor, irjit_dtype dtype) {
    irjit_value *result;
    check(irjit_tensor_convert(reader->session->engine, tensor, dtype, &result));
    irjit_value_destroy(tensor);
    return result;
}

/* Whether the text is like `2j` or `1.5-2j`. */
static bool parse_complex(const char *text, double parts[2]) {
    char *end;
    parts[0] = 0;
    parts[1] = strtod(text, &end);
    if (end > text && (*end == '+' || *end == '-')) {
        parts[0] = parts[1];
        parts[1] = strtod(end, &end);
    }
    return end > text && !strcmp(end, "j");
}

static irjit_value *read_word(const Reader *reader, const char *text) {
    irjit_engine *engine = reader->session->engine;
    irjit_value *value;
    char *integer_end;
    char *real_end;
    errno = 0;
    int64_t integer = strtoll(text, &integer_end, 10);
    bool overflows = errno == ERANGE;
    double real = strtod(text, &real_end);
    double parts[2];
    size_t length = strlen(text);
    if (length && !*integer_end && overflows && reader->port->kind != IRJIT_FLOAT)
        refuse(reader, "does not fit in 64 bits");
    if (length && !*integer_end && reader->port->kind != IRJIT_FLOAT) {
        check(irjit_int_create(engine, integer, &value));
    } else if (length && !*real_end) {
        check(irjit_float_create(engine, real, &value));
    } else if (parse_complex(text, parts)) {
        check(irjit_tensor_create(engine, IRJIT_C128, 0, NULL, &value));
        memcpy(irjit_tensor_data(value), parts, sizeof parts);
    } else if (!strcasecmp(text, "true") || !strcasecmp(text, "false")) {
        check(irjit_bool_create(engine, !strcasecmp(text, "true"), &value));
    } else if (!strcasecmp(text, "none")) {
        check(irjit_none_create(engine, &value));
    } else if (length > 1 && strchr("'\"", *text) && text[length - 1] == *text) {
        char *inner = format_text("%.*s", (int)length - 2, text + 1);
        check(irjit_string_create(engine, inner, &value));
        free(inner);
    } else if (reader->port->kind == IRJIT_STRING) {
        check(irjit_string_create(engine, text, &value));
    } else {
        check(irjit_tensor_load(engine, text, &value));
    }
    return value;
}

static irjit_value *read_literal(const Reader *reader, const char **at, int depth);

static irjit_value *read_sequence(const Reader *reader, const char **at, int depth) {
    char closer = *(*at)++ == '[' ? ']' : ')';
    irjit_value **items = (irjit_value **)allocate(strlen(*at), sizeof(irjit_value *));
    size_t count = 0;
    while (*(*at += strspn(*at, " ")) != closer) {
        if (!**at || strchr(",])", **at) || depth > MOST_AXES)
            refuse(reader, "is not a well-formed list, such as [1, 2] or (a.npy, 0.5)");
        items[count++] = read_literal(reader, at, depth + 1);
        *at += strspn(*at, " ");
        *at += **at == ',';
    }
    (*at)++;
    irjit_value *sequence;
    check(irjit_container_create(reader->session->engine, closer == ']' ? IRJIT_LIST : IRJIT_TUPLE,
                                 items, count, &sequence));
    for (size_t i = 0; i < count; i++)
        irjit_value_destroy(items[i]);
    free((void *)items);
    return sequence;
}

static irjit_value *read_literal(const Reader *reader, const char **at, int depth) {
    if (**at == '[' || **at == '(')
        return read_sequence(reader, at, depth);
    size_t length = depth ? strcspn(*at, ",])") : strlen(*at);
    while (depth && (*at)[length - 1] == ' ')
        length--;
    char *word = format_text("%.*s", (int)length, *at);
    *at += length;
    irjit_value *value = read_word(reader, word);
    free(word);
    return value;
}

static bool is_sequence(const irjit_value *value) {
    return irjit_value_kind(value) == IRJIT_LIST || irjit_value_kind(value) == IRJIT_TUPLE;
}

/* The numbers of a literal, as integers, as floats and as the two parts of complex numbers. */
typedef struct {
    int32_t rank;
    int64_t sizes[MOST_AXES + 1];
    int64_t *integers;
    double *reals;
    double *parts;
    size_t count;
    irjit_kind widest; /* IRJIT_TENSOR for a complex number */
} Numbers;

static void gather_numbers(const Reader *reader, Numbers *numbers, const irjit_value *value,
                           int32_t axis) {
    irjit_kind kind = irjit_value_kind(value);
    bool has_parts = irjit_tensor_dtype(value) == IRJIT_C128 && !irjit_tensor_rank(value);
    if (axis < numbers->rank
            ? !is_sequence(value) || (int64_t)irjit_value_count(value) != numbers->sizes[axis]
            : !has_parts && (kind < IRJIT_BOOL || kind > IRJIT_FLOAT))
        refuse(reader, "is a tensor: give a file, a number, or lists of numbers of one length");
    for (size_t i = 0; is_sequence(value) && i < irjit_value_count(value); i++)
        gather_numbers(reader, numbers, irjit_value_item(value, i), axis + 1);
    if (axis < numbers->rank)
        return;
    double parts[] = {irjit_value_float(value), 0};
    memcpy(&numbers->parts[2 * numbers->count], has_parts ? irjit_tensor_data(value) : parts,
           sizeof parts);
    numbers->integers[numbers->count] = irjit_value_int(value);
    numbers->reals[numbers->count++] = irjit_value_float(value);
    numbers->widest = kind > numbers->widest ? kind : numbers->widest;
}

/* As torch.tensor, except that the parameter's dtype is used, and one number fills its rank. */
static irjit_value *tensor_of_literal(const Reader *reader, irjit_value *literal, size_t room) {
    const irjit_port *port = reader->port;
    Numbers numbers = {.integers = allocate(room, sizeof(int64_t)),
                       .reals = allocate(room, sizeof(double)),
                       .parts = allocate(room, 2 * sizeof(double))};
    for (irjit_value *inner = literal; inner && is_sequence(inner);
         inner = irjit_value_item(inner, 0))
        numbers.sizes[numbers.rank++] = (int64_t)irjit_value_count(inner);
    gather_numbers(reader, &numbers, literal, 0);
    while (!is_sequence(literal) && numbers.rank < port->rank)
        numbers.sizes[numbers.rank++] = 1;
    const struct {
        irjit_dtype usual;
        irjit_dtype held;
        void *data;
    } forms[] = {[IRJIT_ANY] = {IRJIT_F32, IRJIT_F64, numbers.reals},
                 [IRJIT_BOOL] = {IRJIT_BOOL8, IRJIT_I64, numbers.integers},
                 [IRJIT_INT] = {IRJIT_I64, IRJIT_I64, numbers.integers},
                 [IRJIT_FLOAT] = {IRJIT_F32, IRJIT_F64, numbers.reals},
                 [IRJIT_TENSOR] = {IRJIT_C64, IRJIT_C128, numbers.parts}};
    irjit_dtype dtype = forms[numbers.widest].usual;
    if (port->dtype != IRJIT_DTYPE_UNKNOWN &&
        (numbers.widest < IRJIT_FLOAT || is_complex(port->dtype) ||
         (numbers.widest == IRJIT_FLOAT && is_float(port->dtype))))
        dtype = port->dtype;
    irjit_value *tensor;
    check(irjit_tensor_wrap(reader->session->engine, forms[numbers.widest].held, numbers.rank,
                            numbers.sizes, NULL, forms[numbers.widest].data, NULL, NULL, &tensor));
    tensor = converted(reader, tensor, dtype);
    free(numbers.integers);
    free(numbers.reals);
    free(numbers.parts);
    irjit_value_destroy(literal);
    return tensor;
}

static irjit_value *number_of_tensor(const Reader *reader, irjit_value *tensor) {
    irjit_engine *engine = reader->session->engine;
    irjit_dtype dtype = irjit_tensor_dtype(tensor);
    tensor = converted(reader, tensor, is_float(dtype) ? IRJIT_F64 : IRJIT_I64);
    const void *data = irjit_tensor_data(tensor);
    irjit_value *number;
    check(is_float(dtype)        ? irjit_float_create(engine, *(const double *)data, &number)
          : dtype == IRJIT_BOOL8 ? irjit_bool_create(engine, *(const int64_t *)data, &number)
                                 : irjit_int_create(engine, *(const int64_t *)data, &number));
    irjit_value_destroy(tensor);
    return number;
}

irjit_value *read_input(const Session *session, const irjit_port *port, const char *text) {
    Reader reader = {session, port};
    irjit_value *value;
    if (port->kind == IRJIT_STRING) {
        check(irjit_string_create(session->engine, text, &value));
        return value;
    }
    const char *at = text;
    value = read_literal(&reader, &at, 0);
    if (*at)
        refuse(&reader, "has text after its last bracket");
    double parts[2];
    bool is_tensor = irjit_value_kind(value) == IRJIT_TENSOR && !parse_complex(text, parts);
    if (port->kind == IRJIT_TENSOR && !is_tensor && irjit_value_kind(value) != IRJIT_NONE)
        return tensor_of_literal(&reader, value, strlen(text));
    if (port->kind >= IRJIT_BOOL && port->kind <= IRJIT_FLOAT && is_tensor &&
        irjit_tensor_rank(value) == 0)
        return number_of_tensor(&reader, value);
    return value;
}

/* A size that has no value takes the one that another input gives its name, or else 1. */
static int64_t choose_size(const Session *session, const irjit_port *port, int32_t axis) {
    if (port->sizes[axis] >= 0)
        return port->sizes[axis];
    for (size_t i = 0; port->size_names[axis] && i < session->given_count; i++) {
        const irjit_port *other = session->given[i].port;
        const irjit_value *argument = session->given[i].value;
        if (argument && irjit_tensor_rank(argument) != other->rank)
            continue;
        for (int32_t j = 0; j < other->rank; j++)
            if (argument && other->size_names[j] &&
                strcmp(other->size_names[j], port->size_names[axis]) == 0)
                return irjit_tensor_sizes(argument)[j];
    }
    return 1;
}

static double draw_normal(void) {
    return sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
}

static irjit_value *invent_tensor(const Reader *reader) {
    const irjit_port *port = reader->port;
    int64_t sizes[MOST_AXES];
    for (int32_t axis = 0; axis < port->rank; axis++)
        sizes[axis] = choose_size(reader->session, port, axis);
    bool has_parts = is_complex(port->dtype);
    bool is_real = has_parts || (is_float(port->dtype) && irjit_dtype_size(port->dtype) > 1);
    bool is_narrow = irjit_dtype_size(port->dtype) == 1;
    irjit_dtype drawn = has_parts   ? IRJIT_C64
                        : is_real   ? IRJIT_F32
                        : is_narrow ? port->dtype
                                    : IRJIT_U8;
    irjit_value *tensor;
    check(irjit_tensor_create(reader->session->engine, drawn, port->rank, sizes, &tensor));
    void *data = irjit_tensor_data(tensor);
    for (size_t i = 0, count = irjit_value_count(tensor) << has_parts; i < count; i++) {
        if (is_real)
            ((float *)data)[i] = (float)draw_normal();
        else
            ((uint8_t *)data)[i] = drand48() < 0.5;
    }
    fprintf(stderr, "irc: note: input '%s' gets random values, as %s[", port->name,
            irjit_dtype_name(port->dtype));
    for (int32_t axis = 0; axis < port->rank; axis++)
        fprintf(stderr, "%s%lld", axis ? ", " : "", (long long)sizes[axis]);
    fputs("]\n", stderr);
    return drawn == port->dtype ? tensor : converted(reader, tensor, port->dtype);
}

static bool has_shape_option(const Command *command, const char *name) {
    size_t length = strlen(name);
    for (size_t i = 0; i < command->shapes.count; i++)
        if (!strncmp(command->shapes.items[i], name, length) &&
            command->shapes.items[i][length] == '=')
            return true;
    return false;
}

/* The library starts state from zeros. */
static bool is_state(const Session *session, const irjit_port *port) {
    const irjit_port *parameter;
    for (size_t i = 0; (parameter = irjit_function_parameter(session->function, i)); i++) {
        size_t length = strlen(parameter->name);
        bool is_item = parameter->item_count && !strncmp(port->name, parameter->name, length) &&
                       port->name[length] == '.';
        if (parameter->next && (port == parameter || is_item))
            return true;
    }
    return false;
}

void invent_inputs(Session *session) {
    srand48(option_integer("--seed", session->command->seed, 0, INT64_MAX));
    for (size_t i = 0; i < session->given_count; i++) {
        const irjit_port *port = session->given[i].port;
        bool is_needed = !port->optional || has_shape_option(session->command, port->name);
        if (!session->given[i].value && is_needed && !is_state(session, port) &&
            port->dtype != IRJIT_DTYPE_UNKNOWN && port->rank >= 0)
            session->given[i].value = invent_tensor(&(Reader){session, port});
    }
}
