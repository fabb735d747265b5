#include "runtime/state/ties.h"

#include <string.h>

#include "runtime/api/items.h"
#include "runtime/api/value.h"
#include "support/memory.h"

enum { MOST_STARS = 4 };

/* If the name fits the pattern, appends `output` with each `*` replaced by what the pattern's
 * stood for. */
static bool substitute(Text *text, const char *name, const char *pattern, const char *output) {
    size_t literal = strcspn(pattern, "*");
    if (strncmp(name, pattern, literal) != 0 || (!pattern[literal] && name[literal]))
        return false;
    size_t kept = strcspn(output, "*");
    text_append_bytes(text, output, kept);
    if (!pattern[literal])
        return true;
    name += literal;
    for (size_t taken = 0, start = text->length; taken <= strlen(name); taken++) {
        text->length = start;
        text_append_bytes(text, name, taken);
        if (substitute(text, name + taken, pattern + literal + 1, output + kept + 1))
            return true;
    }
    return false;
}

static size_t count_stars(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += *text == '*';
    return count;
}

const Weight *module_find_tie(irjit_module *module, const char *name) {
    mutex_lock(&module->state_lock);
    const Weight *tie = map_get_string(&module->ties, name);
    mutex_unlock(&module->state_lock);
    return tie;
}

static void tie_input(irjit_function *function, Input *input, const char *output) {
    irjit_module *module = function->module;
    if (input->tie)
        fail_input(function, input, "is tied to both '%s' and '%s'", input->port.next, output);
    Guard lock;
    mutex_lock_guarded(&lock, &module->state_lock);
    Weight *tie = map_get_string(&module->ties, input->port.name);
    if (!tie) {
        Arena *arena = module->shared.arena;
        tie = NEW(arena, Weight);
        tie->name = arena_string(arena, input->port.name);
        tie->state_number = ++module->state_numbers;
        map_put_string(arena, &module->ties, tie->name, tie);
    }
    guard_release(&lock);
    input->tie = tie;
    input->port.next = output;
    input->port.optional = true;
    function->tie_count++;
}

void function_add_ties(irjit_function *function, const char *assignment) {
    Arena *arena = function->shared.arena;
    const char *path = function->module->path;
    require_pointer(assignment, "state[i]");
    const char *equals = strchr(assignment, '=');
    const char *pattern = equals ? arena_substring(arena, assignment, equals - assignment) : NULL;
    if (!equals || count_stars(pattern) != count_stars(equals) || count_stars(pattern) > MOST_STARS)
        fail_in_file(ERROR_INVALID, path,
                     "write the state '%s' as INPUT=OUTPUT, with as many '*' on both sides and at "
                     "most %d",
                     assignment, MOST_STARS);
    size_t tie_count = function->tie_count;
    for (size_t i = 0; i < function->inputs.count; i++) {
        Input *input = &function->inputs.items[i];
        const char *names[] = {input->port.name, input->path};
        for (size_t j = 0; !input->weight && j < COUNT_OF(names); j++) {
            Text output = {.arena = arena};
            if (!names[j] || !substitute(&output, names[j], pattern, equals + 1))
                continue;
            tie_input(function, input, arena_substring(arena, text_string(&output), output.length));
            break;
        }
    }
    if (function->tie_count > tie_count)
        return;
    const Input *container = function_find_container(function, pattern);
    if (container)
        fail_input(function, container, "can be state only as a whole, as in %s=OUTPUT",
                   container->port.name);
    fail_in_file(ERROR_INVALID, path, "there is no input '%s' to be state; the inputs are: %s",
                 pattern, function_list_inputs(arena, function));
}

typedef struct {
    const irjit_function *function;
    irjit_value *const *arguments;
    size_t count;
    const irjit_port *output; /* or NULL, if it is not declared */
} Start;

static bool have_same_name(const char *a, const char *b) {
    return a && b ? !strcmp(a, b) : a == b;
}

/* An open size is that of the same name in another argument. Or else it is 0, since the state is
 * going to grow; but 1 if the output is declared with the same size. */
static int64_t first_size(const Start *start, const irjit_port *port, int32_t axis) {
    const char *name = port->size_names[axis];
    for (size_t i = 0; name && i < start->count; i++) {
        const irjit_port *other = &start->function->inputs.items[i].port;
        const irjit_value *argument = start->arguments[i];
        for (int32_t j = 0; argument && argument->tensor && j < other->rank; j++)
            if (j < argument->tensor->rank && have_same_name(other->size_names[j], name))
                return argument->tensor->sizes[j];
    }
    const irjit_port *output = start->output;
    return output && output->rank == port->rank && have_same_name(output->size_names[axis], name);
}

static irjit_value *make_zeros(const Start *start, const Input *input) {
    const irjit_port *port = &input->port;
    if (port->item_count) {
        size_t width = port->kind == IRJIT_DICT ? 2 : 1;
        Guard guard;
        irjit_value *container = value_of_container(port->kind, width * port->item_count);
        value_guard(&guard, container);
        for (size_t i = 0; i < port->item_count; i++) {
            if (width == 2)
                value_set_item(container, 2 * i, irjit_value_share(port->items[i]->key));
            value_set_item(container, width * i + width - 1,
                           make_zeros(start, input_item(input, i)));
        }
        guard_dismiss(&guard);
        return container;
    }
    if (port->kind == IRJIT_FLOAT)
        return value_of_real(0);
    if (port->kind == IRJIT_INT || port->kind == IRJIT_BOOL)
        return value_of_integer(port->kind, 0);
    if (port->dtype == IRJIT_DTYPE_UNKNOWN || port->rank < 0)
        fail_input(start->function, input,
                   "is state, and is declared only as %s; give it a first value, or a shape like "
                   "%s=f32[batch,8] to start from zeros",
                   port->type, port->name);
    int64_t sizes[MAX_RANK];
    for (int32_t axis = 0; axis < port->rank; axis++)
        sizes[axis] = port->sizes[axis] >= 0 ? port->sizes[axis] : first_size(start, port, axis);
    irjit_value *zeros = value_of_tensor(tensor_create((DType)port->dtype, port->rank, sizes));
    size_t bytes = tensor_bytes(zeros->tensor);
    memory_prefer_huge_pages(zeros->tensor->data, bytes);
    if (bytes)
        memset(zeros->tensor->data, 0, bytes);
    zeros->is_state = true;
    zeros->has_grown = !bytes;
    return zeros;
}

irjit_value *first_tied_value(const irjit_function *function, const Input *input,
                              irjit_value *const *arguments, size_t count) {
    if (tie_has_default(function, input))
        return NULL;
    Start start = {function, arguments, count, NULL};
    for (size_t i = 0; i < function->outputs.count; i++)
        if (have_same_name(function->outputs.items[i].name, input->port.next))
            start.output = &function->outputs.items[i];
    return make_zeros(&start, input);
}

bool tie_has_default(const irjit_function *function, const Input *input) {
    return function->source->parameters[input->position].default_value && !input->is_stated &&
           !input->container;
}
