/* One run of a program. Compiled code sees only contiguous memory, so a tensor that is not, or an
 * output that overlaps an input, goes through a temporary. The usual run has none, keeps its lists
 * and a small workspace on the stack, and allocates only the outputs that it was not given. */
#include <string.h>

#include "runtime/program/private.h"
#include "support/recycler.h"

enum { STACK_WORDS = 128, STACK_WORKSPACE_BYTES = 8192 };

typedef struct {
    const Program *program;
    const Run *run;
    const Resources *resources;
    void **pointers;      /* the frame's inputs, then its outputs */
    Tensor **temporaries; /* the references that we hold, in the same order; or NULLs */
    void **blocks;        /* what each allocation site has now */
    int64_t *variables;   /* the run's, and then those that the optimizer has added */
    void *heap_words;     /* the four above, if the stack was too small for them */
} Invocation;

static void release_invocation(void *resource) {
    const Invocation *call = resource;
    const Program *program = call->program;
    for (size_t i = 0; i < program->input_count + program->result_count; i++)
        if (call->temporaries[i])
            tensor_release(call->temporaries[i]);
    for (size_t i = 0; i < program->schedule->allocation_sites; i++)
        memory_free(call->blocks[i]);
    if (call->heap_words)
        memory_free(call->heap_words);
}

/* Sizes from data seldom repeat, so a block is rounded up to a size that the recycler may have. */
static void *allocate_recycled(const Allocator *recycler, size_t bytes) {
    size_t step = (size_t)1 << (60 - __builtin_clzll(bytes));
    const Allocator *usual = memory_use(recycler);
    void *block = memory_try_allocate((bytes + step - 1) / step * step);
    memory_use(usual);
    if (block)
        memory_prefer_huge_pages(block, bytes);
    return block;
}

static void *allocate_block(void *allocator, int64_t site, size_t bytes) {
    const Invocation *call = allocator;
    const Allocator *recycler = call->resources->recycler;
    void **block = &call->blocks[site];
    memory_free(*block);
    if (bytes > (size_t)MAX_TENSOR_BYTES)
        *block = NULL;
    else if (recycler && bytes >= SMALLEST_RECYCLED_BYTES)
        *block = allocate_recycled(recycler, bytes);
    else
        *block = memory_try_allocate(bytes);
    return *block;
}

static int call_host_kernel(const void *kernel, const HostOperand *inputs, size_t input_count,
                            const HostOperand *outputs, size_t output_count, const Frame *frame) {
    (void)frame;
    return host_kernel_run(kernel, inputs, input_count, outputs, output_count);
}

static void bind_inputs(Invocation *call) {
    for (size_t i = 0; i < call->program->input_count; i++) {
        Tensor *input = call->run->inputs[i];
        if (!tensor_is_contiguous(input))
            input = call->temporaries[i] = tensor_clone(input);
        call->pointers[i] = input->data;
    }
}

_Noreturn static void fail_output(const Tensor *given, size_t index, DType dtype, int rank,
                                  const int64_t *sizes) {
    Tensor result = {.dtype = dtype, .rank = rank};
    memcpy(result.sizes, sizes, rank * sizeof(int64_t));
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    fail(ERROR_INVALID, "output %zu is %s, but the tensor given for it is %s", index,
         type_string(arena, type_of_tensor(arena, &result)),
         type_string(arena, type_of_tensor(arena, given)));
}

void check_given_output(const Tensor *given, size_t index, DType dtype, int rank,
                        const int64_t *sizes) {
    bool fits = given->dtype == dtype && given->rank == rank;
    for (int axis = 0; fits && axis < rank; axis++)
        fits = given->sizes[axis] == sizes[axis];
    if (!fits)
        fail_output(given, index, dtype, rank, sizes);
}

static bool can_write_directly(const Invocation *call, const Tensor *output) {
    if (!tensor_is_contiguous(output))
        return false;
    uintptr_t start = (uintptr_t)output->data;
    uintptr_t end = start + tensor_bytes(output);
    for (size_t i = 0; i < call->program->input_count; i++) {
        uintptr_t input = (uintptr_t)call->pointers[i];
        if (input < end && start < input + tensor_bytes(call->run->inputs[i]))
            return false;
    }
    return true;
}

static const int64_t *result_sizes(const Result *result, const int64_t *variables,
                                   int64_t *buffer) {
    if (result->kind == RESULT_FIXED)
        return result->sizes;
    for (int axis = 0; axis < result->type->rank; axis++)
        buffer[axis] = size_evaluate(result->type->sizes[axis], variables);
    return buffer;
}

static void restore_allocator(void *allocator) {
    memory_use(allocator);
}

static Tensor *create_result(const Invocation *call, const Type *type, const int64_t *sizes) {
    const Allocator *recycler = call->resources->recycler;
    if (!recycler || shape_bytes(type->dtype, type->rank, sizes) < SMALLEST_RECYCLED_BYTES)
        return tensor_create(type->dtype, type->rank, sizes);
    Guard guard;
    guard_push(&guard, restore_allocator, (void *)memory_use(recycler));
    Tensor *result = tensor_create(type->dtype, type->rank, sizes);
    guard_release(&guard);
    return result;
}

static void bind_output(Invocation *call, size_t index) {
    const Result *result = &call->program->results[index];
    const Type *type = result->type;
    size_t word = call->program->input_count + index;
    int64_t buffer[MAX_RANK];
    const int64_t *sizes = result_sizes(result, call->run->variables, buffer);
    /* A check stops the run before it writes an output of negative size, and says why. */
    for (int axis = 0; sizes == buffer && axis < type->rank; axis++)
        if (sizes[axis] < 0)
            return;
    Tensor *output = call->run->outputs[index];
    if (output)
        check_given_output(output, index, type->dtype, type->rank, sizes);
    if (!output || !can_write_directly(call, output))
        output = call->temporaries[word] = create_result(call, type, sizes);
    call->pointers[word] = output->data;
}

/* Copies a result whose size depends on data out of the memory that the code chose for it. */
static void collect_late_output(Invocation *call, size_t index) {
    const Result *result = &call->program->results[index];
    size_t word = call->program->input_count + index;
    int64_t buffer[MAX_RANK];
    const int64_t *sizes = result_sizes(result, call->run->variables, buffer);
    if (call->run->outputs[index])
        check_given_output(call->run->outputs[index], index, result->type->dtype,
                           result->type->rank, sizes);
    Tensor *output = create_result(call, result->type, sizes);
    call->temporaries[word] = output;
    if (tensor_bytes(output))
        memcpy(output->data, call->pointers[word], tensor_bytes(output));
}

static void deliver(Invocation *call) {
    const Program *program = call->program;
    const Run *run = call->run;
    for (size_t i = 0; i < program->graph->variables.count; i++)
        run->variables[i] = call->variables[i];
    for (size_t i = 0; i < program->result_count; i++)
        if (program->results[i].kind == RESULT_LATE)
            collect_late_output(call, i);
    for (size_t i = 0; i < program->graph->updates.count; i++) {
        size_t input = program->graph->updates.items[i].input;
        if (call->temporaries[input])
            tensor_copy(run->inputs[input], call->temporaries[input]);
    }
    Tensor **results = call->temporaries + program->input_count;
    for (size_t i = 0; i < program->result_count; i++) {
        if (results[i] && run->outputs[i]) {
            tensor_copy(run->outputs[i], results[i]);
        } else if (results[i]) {
            run->outputs[i] = results[i];
            results[i] = NULL;
        }
    }
}

static _Noreturn void fail_status(const Program *program, int32_t status, const Frame *frame) {
    if (status > 0)
        fail_check(program->schedule->checks.items[status - 1], frame->details);
    if (status == STATUS_NO_MEMORY)
        fail_out_of_memory();
    if (status == STATUS_CANCELLED)
        fail(ERROR_CANCELLED, "the call was cancelled");
    fail_at(ERROR_INVALID, program->schedule->host_calls.items[frame->details[0]]->debug,
            "the host's kernel reported a failure");
}

static int64_t count_threads(const Resources *resources) {
    return resources->parallel_for && resources->thread_count > 1 ? resources->thread_count : 1;
}

void program_prepare(DirectRun *run) {
    const Schedule *schedule = run->program->schedule;
    run->workspace_bytes =
        evaluate_bytes(schedule->workspace_bytes, run->variables) +
        count_threads(run->resources) * evaluate_bytes(schedule->scratch_bytes, run->variables);
}

/* `call` serves the requests for memory, and may be NULL if there are none. */
static void enter_code(const DirectRun *run, void *workspace, Invocation *call) {
    const Program *program = run->program;
    const Resources *resources = run->resources;
    Frame frame;
    frame.inputs = run->pointers;
    frame.outputs = run->pointers + program->input_count;
    frame.constants = program->constants;
    frame.host_kernels = program->schedule->host_kernels.items;
    frame.variables = run->variables;
    frame.workspace = workspace;
    frame.thread_count = count_threads(resources);
    frame.parallel_for = resources->parallel_for;
    frame.pool = resources->pool;
    frame.partition = NULL;
    frame.allocate = allocate_block;
    frame.allocator = call;
    frame.cancel = run->cancel;
    frame.seed = run->seed;
    frame.kernel_ticks = NULL;
    memset(frame.details, 0, sizeof frame.details);
    frame.call_host_kernel = call_host_kernel;
    int64_t partition[MAX_BALANCED_TASKS + 1];
    if (frame.thread_count > 1 && resources->get_partition) {
        resources->get_partition(resources->pool, partition);
        frame.partition = partition;
    }
    int32_t status =
        program->timings ? program_call_profiled(program, &frame) : program->code.entry(&frame);
    if (status)
        fail_status(program, status, &frame);
}

typedef struct {
    WorkspacePool *pool;
    Workspace *workspace;
} Loan;

static void return_loan(void *resource) {
    const Loan *loan = resource;
    workspace_return(loan->pool, loan->workspace);
}

/* Results whose sizes depend on data are still in the workspace when the call gets them. */
static void run_in_workspace(const DirectRun *run, Invocation *call) {
    _Alignas(MEMORY_ALIGNMENT) char stack_workspace[STACK_WORKSPACE_BYTES];
    const Resources *resources = run->resources;
    Loan loan = {resources->workspaces, NULL};
    Guard guard;
    if (run->workspace_bytes > sizeof stack_workspace) {
        loan.workspace = workspace_borrow(loan.pool, run->workspace_bytes);
        guard_push(&guard, return_loan, &loan);
    }
    enter_code(run, loan.workspace ? loan.workspace->data : stack_workspace, call);
    if (call)
        deliver(call);
    if (loan.workspace)
        guard_release(&guard);
}

static void age_resources(const Resources *resources) {
    if (resources->workspaces)
        workspace_pool_age(resources->workspaces);
    if (resources->recycler)
        recycler_age(resources->recycler);
}

void program_run_directly(const DirectRun *run) {
    run_in_workspace(run, NULL);
    age_resources(run->resources);
}

static void invoke(Invocation *call) {
    const Program *program = call->program;
    const Run *run = call->run;
    bind_inputs(call);
    for (size_t i = 0; i < program->result_count; i++)
        if (program->results[i].kind == RESULT_FIXED || program->results[i].kind == RESULT_SYMBOLIC)
            bind_output(call, i);
    for (size_t i = 0; i < program->graph->variables.count; i++)
        call->variables[i] = run->variables[i];
    DirectRun direct = {program,         call->resources, 0,          call->pointers,
                        call->variables, run->seed,       run->cancel};
    program_prepare(&direct);
    run_in_workspace(&direct, call);
}

void program_run(const Program *program, const Run *run, const Resources *resources) {
    size_t tensor_count = program->input_count + program->result_count;
    size_t pointer_count = 2 * tensor_count + program->schedule->allocation_sites;
    size_t word_count = pointer_count + program->schedule->graph->variables.count;
    void *stack_words[STACK_WORDS];
    void **heap_words =
        word_count > STACK_WORDS ? (void **)memory_allocate(word_count * sizeof(void *)) : NULL;
    void **words = heap_words ? heap_words : stack_words;
    memset((void *)words, 0, word_count * sizeof(void *));
    Invocation call = {
        .program = program,
        .run = run,
        .resources = resources,
        .pointers = words,
        .temporaries = (Tensor **)(words + tensor_count),
        .blocks = words + 2 * tensor_count,
        .variables = (int64_t *)(words + pointer_count),
        .heap_words = (void *)heap_words,
    };
    Guard guard;
    guard_push(&guard, release_invocation, &call);
    invoke(&call);
    guard_release(&guard);
    age_resources(resources);
}
