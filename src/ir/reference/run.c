/* Runs a graph node by node. Each value has one slot, which holds a reference from the node that
 * makes it until its last user in the same block; a use inside a nested block counts as a use by
 * the block's owner. A tensor that dies at a node and that nothing shares may be overwritten by
 * it, which makes updates in a loop cost the size of the update. */
#include "ir/run.h"

#include <string.h>

#include "ir/reference/operation.h"
#include "ir/tensor/overlap.h"
#include "support/memory.h"

typedef struct {
    Tensor *tensor;
    const Node *last_user;
} Slot;

typedef struct {
    const Graph *graph;
    const Run *run;
    Slot *slots;      /* by value id */
    Tensor **results; /* of the graph */
    Tensor **operands;
    size_t most_operands;
    const Node *node; /* the one at work */
} Machine;

static Tensor **slot_of(const Machine *machine, const Value *value) {
    return &machine->slots[value->id].tensor;
}

static void replace(Tensor **slot, Tensor *tensor) {
    tensor_release(*slot);
    *slot = tensor;
}

static int64_t read_integer(const Machine *machine, const Value *value) {
    const Tensor *tensor = *slot_of(machine, value);
    return element_as_integer(tensor->dtype, tensor->data);
}

static Tensor *create_integer(int64_t value) {
    Tensor *tensor = tensor_create(DTYPE_I64, 0, (int64_t[1]){0});
    *(int64_t *)tensor->data = value;
    return tensor;
}

static void note_use(void *context, Value *operand) {
    Machine *machine = context;
    if (value_block(operand) == machine->node->block)
        machine->slots[operand->id].last_user = machine->node;
}

static void find_last_users(Machine *machine, const Block *block) {
    for (const Node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->block_count; i++)
            find_last_users(machine, node->blocks[i]);
        machine->node = node;
        node_visit_operands(node, note_use, machine);
        if (node->input_count > machine->most_operands)
            machine->most_operands = node->input_count;
    }
    for (size_t i = 0; i < block->end->input_count; i++) {
        const Value *result = block->end->inputs[i];
        if (value_block(result) == block)
            machine->slots[result->id].last_user = block->end;
    }
}

static void release_if_dead(void *context, Value *operand) {
    Machine *machine = context;
    if (machine->slots[operand->id].last_user == machine->node)
        replace(slot_of(machine, operand), NULL);
}

static void release_unused(Machine *machine, Value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!machine->slots[values[i]->id].last_user)
            replace(slot_of(machine, values[i]), NULL);
    }
}

static void copy_values(Machine *machine, Value *const *to, Value *const *from, size_t count) {
    for (size_t i = 0; i < count; i++)
        replace(slot_of(machine, to[i]), tensor_retain(*slot_of(machine, from[i])));
}

static void release_results(Machine *machine, const Block *block) {
    machine->node = block->end;
    for (size_t i = 0; i < block->end->input_count; i++)
        release_if_dead(machine, block->end->inputs[i]);
}

static void run_block(Machine *machine, const Block *block);

static void run_if(Machine *machine, const Node *node) {
    const Block *branch = node->blocks[read_integer(machine, node->inputs[0]) ? 0 : 1];
    run_block(machine, branch);
    copy_values(machine, node->outputs, branch->end->inputs, node->output_count);
    release_results(machine, branch);
}

/* Between iterations, the carried values rest in the slots of the node's outputs. */
static void run_loop(Machine *machine, const Node *node) {
    const Block *body = node->blocks[0];
    int64_t trip_count = read_integer(machine, node->inputs[0]);
    bool goes_on = read_integer(machine, node->inputs[1]);
    copy_values(machine, node->outputs, node->inputs + 2, node->output_count);
    for (int64_t iteration = 0; goes_on && iteration < trip_count; iteration++) {
        if (machine->run->cancel && atomic_load(machine->run->cancel))
            fail_at(ERROR_CANCELLED, node->debug, "the call was cancelled");
        replace(slot_of(machine, body->parameters[0]), create_integer(iteration));
        copy_values(machine, body->parameters + 1, node->outputs, node->output_count);
        for (size_t i = 0; i < node->output_count; i++)
            replace(slot_of(machine, node->outputs[i]), NULL);
        run_block(machine, body);
        goes_on = read_integer(machine, body->end->inputs[0]);
        copy_values(machine, node->outputs, body->end->inputs + 1, node->output_count);
        release_results(machine, body);
    }
}

static void run_check(Machine *machine, const Node *node) {
    if (read_integer(machine, node->inputs[0]))
        return;
    uint64_t details[CHECK_DETAILS] = {0};
    for (size_t i = 1; i < node->input_count && i <= CHECK_DETAILS; i++)
        memcpy(&details[i - 1], (*slot_of(machine, node->inputs[i]))->data, sizeof(uint64_t));
    fail_check(node, details);
}

static void run_bind(Machine *machine, const Node *node) {
    const Atom *variable = size_as_variable(node_size(node, ATTR_value));
    machine->run->variables[variable->variable] = read_integer(machine, node->inputs[0]);
}

static void run_seed(Machine *machine, const Node *node) {
    replace(slot_of(machine, node->outputs[0]), create_integer(machine->run->seed));
}

static void run_custom_gradient(Machine *machine, const Node *node) {
    copy_values(machine, node->outputs, node->inputs, node->output_count);
}

static Tensor *create_output(Machine *machine, const Value *output) {
    Tensor shape = evaluate_type(output->type, machine->run->variables);
    replace(slot_of(machine, output), create_like(&shape));
    return *slot_of(machine, output);
}

static HostOperand host_operand(const Tensor *tensor) {
    return (HostOperand){tensor->data, tensor->sizes, tensor->rank, tensor->dtype};
}

static void run_host_call(Machine *machine, const Node *node) {
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    HostOperand *inputs = NEW_ARRAY(arena, HostOperand, node->input_count);
    HostOperand *outputs = NEW_ARRAY(arena, HostOperand, node->output_count);
    for (size_t i = 0; i < node->input_count; i++) {
        Tensor *input = tensor_contiguous(*slot_of(machine, node->inputs[i]));
        inputs[i] = host_operand(tensor_give(arena, input));
    }
    for (size_t i = 0; i < node->output_count; i++)
        outputs[i] = host_operand(create_output(machine, node->outputs[i]));
    const HostKernel *kernel = node_pointer(node, ATTR_kernel);
    if (host_kernel_run(kernel, inputs, node->input_count, outputs, node->output_count) != 0)
        fail(ERROR_INVALID, "the host's kernel reported a failure");
    guard_release(&guard);
}

static void run_procedure(Machine *machine, const Node *node) {
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    Tensor **tensors = NEW_ARRAY(arena, Tensor *, node->input_count + node->output_count);
    for (size_t i = 0; i < node->input_count; i++)
        tensors[i] = tensor_give(arena, tensor_contiguous(*slot_of(machine, node->inputs[i])));
    for (size_t i = 0; i < node->output_count; i++)
        tensors[node->input_count + i] = create_output(machine, node->outputs[i]);
    watch_cancel_flag(machine->run->cancel);
    compute_procedure(arena, node, tensors);
    watch_cancel_flag(NULL);
    guard_release(&guard);
}

static void run_operation(Machine *machine, const Node *node) {
    Tensor *spare = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        const Slot *slot = &machine->slots[node->inputs[i]->id];
        machine->operands[i] = slot->tensor;
        if (!spare && slot->last_user == node && tensor_is_exclusive(slot->tensor))
            spare = slot->tensor;
    }
    watch_cancel_flag(machine->run->cancel);
    Tensor *result = evaluate_operation(node, machine->operands, machine->run->variables, spare);
    watch_cancel_flag(NULL);
    replace(slot_of(machine, node->outputs[0]), result);
}

static void run_block(Machine *machine, const Block *block) {
    static void (*const runners[BUILTIN_SYMBOL_COUNT])(Machine *, const Node *) = {
        [PRIM_If] = run_if,
        [PRIM_Loop] = run_loop,
        [PRIM_check] = run_check,
        [PRIM_bind] = run_bind,
        [PRIM_seed] = run_seed,
        [PRIM_host_call] = run_host_call,
        [PRIM_procedure] = run_procedure,
        [PRIM_custom_gradient] = run_custom_gradient,
    };
    release_unused(machine, block->parameters, block->parameter_count);
    for (const Node *node = block->first; node; node = node->next) {
        machine->node = node;
        if (node->op < BUILTIN_SYMBOL_COUNT && runners[node->op])
            runners[node->op](machine, node);
        else
            run_operation(machine, node);
        machine->node = node;
        node_visit_operands(node, release_if_dead, machine);
        release_unused(machine, node->outputs, node->output_count);
    }
}

/* The existing tensor that a result is written to, or NULL. */
static Tensor *destination_of(const Machine *machine, size_t result) {
    for (size_t i = 0; i < machine->graph->updates.count; i++) {
        if (machine->graph->updates.items[i].output == result)
            return machine->run->inputs[machine->graph->updates.items[i].input];
    }
    return machine->run->outputs[result];
}

static bool needs_own_memory(const Machine *machine, Tensor *const *destinations, size_t index) {
    const Tensor *result = machine->results[index];
    if (result == destinations[index] || tensor_is_exclusive(result))
        return false;
    if (!destinations[index] && !machine->run->may_alias)
        return true;
    for (size_t i = 0; i < machine->graph->body->end->input_count; i++) {
        if (destinations[i] && tensors_overlap(result, destinations[i]))
            return true;
    }
    return false;
}

/* All that can fail happens before the first write. */
static void deliver_results(Machine *machine) {
    const Node *end = machine->graph->body->end;
    Tensor **results = machine->results;
    Tensor **destinations = machine->operands;
    for (size_t i = 0; i < end->input_count; i++) {
        results[i] = tensor_retain(*slot_of(machine, end->inputs[i]));
        destinations[i] = destination_of(machine, i);
    }
    release_results(machine, machine->graph->body);
    for (size_t i = 0; i < end->input_count; i++) {
        if (needs_own_memory(machine, destinations, i))
            replace(&results[i], tensor_clone(results[i]));
    }
    for (size_t i = 0; i < end->input_count; i++) {
        if (destinations[i] && destinations[i] != results[i])
            convert_elements(destinations[i], results[i]);
    }
    for (size_t i = 0; i < end->input_count; i++) {
        if (!destinations[i])
            machine->run->outputs[i] = tensor_retain(results[i]);
    }
}

static void run_machine(void *context) {
    Machine *machine = context;
    const Block *body = machine->graph->body;
    machine->slots = memory_allocate_zeroed(machine->graph->value_count * sizeof(Slot));
    machine->results = memory_allocate_zeroed(body->end->input_count * sizeof(Tensor *));
    machine->most_operands = body->end->input_count;
    find_last_users(machine, body);
    machine->operands = memory_allocate(machine->most_operands * sizeof(Tensor *));
    for (size_t i = 0; i < body->parameter_count; i++)
        *slot_of(machine, body->parameters[i]) = tensor_retain(machine->run->inputs[i]);
    run_block(machine, body);
    deliver_results(machine);
}

void reference_run(const Graph *graph, const Run *run) {
    Machine machine = {.graph = graph, .run = run};
    Error *error = attempt(run_machine, &machine);
    watch_cancel_flag(NULL);
    for (size_t i = 0; machine.slots && i < graph->value_count; i++)
        replace(&machine.slots[i].tensor, NULL);
    for (size_t i = 0; machine.results && i < graph->body->end->input_count; i++)
        replace(&machine.results[i], NULL);
    memory_free(machine.slots);
    memory_free(machine.results);
    memory_free(machine.operands);
    if (error)
        fail_with(machine.node ? debug_locate(error, machine.node->debug) : error);
}

static void append_detail(Text *text, DType dtype, const uint64_t *bits) {
    double real;
    memcpy(&real, bits, sizeof(real));
    if (dtype_is_float(dtype))
        text_append_real(text, real);
    else
        text_format(text, "%lld", (long long)*bits);
}

_Noreturn void fail_check(const Node *check, const uint64_t *details) {
    Guard guard;
    Text text = {.arena = arena_create_guarded(&guard)};
    const char *message = node_string(check, ATTR_message);
    for (size_t i = 1; i < check->input_count; i++) {
        const char *place = strstr(message, "{}");
        if (!place)
            break;
        text_append_bytes(&text, message, place - message);
        append_detail(&text, check->inputs[i]->type->dtype, &details[i - 1]);
        message = place + 2;
    }
    text_append(&text, message);
    fail_at(ERROR_INVALID, check->debug, "%s", text_string(&text));
}
