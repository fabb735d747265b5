/* Both sides of a call from the driver to a kernel, and calls to a host's kernels. */
#include "codegen/driver.h"
#include "codegen/tile/small_matmul.h"
#include "support/memory.h"

static Kernel *start_kernel(Code *code, const DriverModule *module, const KernelPlan *plan,
                            LLVMValueRef frame) {
    ExpressionPool *pool =
        plan->nest ? plan->nest->pool
                   : expression_pool_create(code->arena, module->schedule->graph, code->target);
    Kernel *kernel = kernel_create(code, pool, frame);
    kernel->inputs =
        NEW_ARRAY(code->arena, LLVMValueRef, plan->group->input_count + plan->group->output_count);
    kernel->outputs = kernel->inputs + plan->group->input_count;
    return kernel;
}

static void emit_body(Kernel *kernel, const KernelPlan *plan) {
    for (const Node *node = plan->group->blocks[0]->first; node->op == PRIM_bind; node = node->next)
        kernel->variables[size_as_variable(node_size(node, ATTR_value))->variable] =
            load_word(kernel->code, kernel->inputs[node->inputs[0]->index], 0);
    const Node *node = plan->contraction;
    SmallMatmulPlan small;
    if (!node)
        emit_nest(kernel, plan->nest);
    else if (node->op == KERNEL_winograd)
        emit_winograd(kernel, node);
    else if (node->op == KERNEL_depthwise || node->op == KERNEL_expand_depthwise)
        emit_depthwise(kernel, node);
    else if (node->op == KERNEL_attention)
        emit_attention(kernel, node);
    else if (node->op == KERNEL_block_matmul)
        emit_block_matmul(kernel, node);
    else if (node->op == KERNEL_byte_matmul)
        emit_byte_matmul(kernel, node);
    else if (node->op == KERNEL_fft)
        emit_fft(kernel, node);
    else if (node->op == KERNEL_integer_winograd)
        emit_integer_winograd(kernel, node);
    else if (node->op == PRIM_forest)
        emit_forest(kernel, node);
    else if (plan_small_matmul(kernel->arena, node, kernel->code->target, &small))
        emit_small_matmul(kernel, node, &small);
    else
        emit_matmul(kernel, node);
}

LLVMValueRef emit_kernel_function(const DriverModule *module, const KernelPlan *plan) {
    LLVMContextRef context = LLVMGetModuleContext(module->module);
    LLVMTypeRef parameters[] = {LLVMPointerTypeInContext(context, 0),
                                LLVMInt64TypeInContext(context)};
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(context), parameters, 2, false);
    Guard guard;
    Code *code = code_create(arena_create_guarded(&guard), module->module, module->options->target,
                             plan->name, type);
    if (module->effort.is_lean[plan->index])
        code_make_lean(code);
    LLVMValueRef function = code->function;
    LLVMValueRef state = LLVMGetParam(function, 0);
    Kernel *kernel = start_kernel(code, module, plan, load_pointer(code, state, STATE_FRAME));
    for (size_t i = 0; i < plan->group->input_count + plan->group->output_count; i++)
        kernel->inputs[i] = load_pointer(code, state, STATE_OPERANDS + i);
    kernel->scratch = load_pointer(code, state, STATE_SCRATCH);
    if (!plan->is_serial) {
        kernel->task = LLVMGetParam(function, 1);
        kernel->task_count = load_word(code, state, STATE_TASK_COUNT);
        LLVMValueRef stride = load_word(code, state, STATE_SCRATCH_STRIDE);
        kernel->scratch = code_step(code, DTYPE_U8, kernel->scratch, kernel->task, stride);
    }
    emit_body(kernel, plan);
    if (plan->nest)
        code_keep_selects(code);
    LLVMBuildRetVoid(code->builder);
    guard_release(&guard);
    return function;
}

/* (state, kernel, estimated cycles) runs a kernel in as many tasks as its work repays. */
static void emit_launch(Code *code, const void *unused, const LLVMValueRef *parameters) {
    (void)unused;
    LLVMValueRef state = parameters[0];
    LLVMValueRef kernel = parameters[1];
    LLVMValueRef frame = load_pointer(code, state, STATE_FRAME);
    LLVMValueRef count = int_binary(code, LLVMSDiv, parameters[2], code_int(code, TASK_CYCLES));
    count = int_min(code, count, load_word(code, frame, FRAME_WORD(thread_count)));
    count = int_max(code, count, code_int(code, 1));
    store_word(code, state, STATE_TASK_COUNT, count);
    branch_begin(code, int_equal(code, count, code_int(code, 1)));
    code_call(code, NULL, kernel, ARGUMENTS(state, code_int(code, 0)));
    branch_else(code);
    LLVMValueRef pool = load_pointer(code, frame, FRAME_WORD(pool));
    code_call(code, NULL, load_pointer(code, frame, FRAME_WORD(parallel_for)),
              ARGUMENTS(pool, kernel, state, count));
    branch_end(code);
}

void launch_kernel(Code *code, LLVMValueRef state, LLVMValueRef kernel, LLVMValueRef cycles) {
    call_routine(code, NULL, "launch", emit_launch, NULL, ARGUMENTS(state, kernel, cycles));
}

static LLVMValueRef read_ticks(Code *code) {
    if (code->target->platform.architecture == ARCHITECTURE_X86_64)
        return code_intrinsic(code, "llvm.readcyclecounter", NULL, 0, NULL, 0);
    return code_assembly(code, code->i64, "mrs $0, cntvct_el0", "=r", NULL, 0);
}

static void add_ticks(const Driver *driver, size_t index, LLVMValueRef start) {
    Code *code = driver->code;
    LLVMValueRef elapsed = int_sub(code, read_ticks(code), start);
    LLVMValueRef ticks = load_pointer(code, driver->frame, FRAME_WORD(kernel_ticks));
    store_word(code, ticks, index, int_add(code, load_word(code, ticks, index), elapsed));
}

LLVMValueRef operand_address(const Driver *driver, const Node *node, size_t index) {
    return value_address(driver, index < node->input_count
                                     ? node->inputs[index]
                                     : node->outputs[index - node->input_count]);
}

static void launch_group(const Driver *driver, const Node *group, const KernelPlan *plan) {
    Code *code = driver->code;
    for (size_t i = 0; i < group->input_count + group->output_count; i++)
        store_word(code, driver->state, STATE_OPERANDS + i, operand_address(driver, group, i));
    LLVMValueRef function = driver->module->functions[plan->index];
    if (driver->module->tables[plan->index])
        store_word(code, driver->state, STATE_TABLE, driver->module->tables[plan->index]);
    if (plan->is_serial)
        code_call(code, NULL, function, ARGUMENTS(driver->state, code_int(code, 0)));
    else
        launch_kernel(code, driver->state, function, driver_size(driver, plan->cycles));
}

/* A procedure has no plan. */
static void call_kernel(const Driver *driver, const Node *node, const KernelPlan *plan) {
    DriverModule *module = driver->module;
    LLVMValueRef start = module->options->profile ? read_ticks(driver->code) : NULL;
    if (plan)
        launch_group(driver, node, plan);
    else
        launch_procedure(driver, node);
    if (start)
        add_ticks(driver, module->kernel_calls, start);
    module->kernel_calls++;
}

void emit_kernel_call(const Driver *driver, const Node *group) {
    Code *code = driver->code;
    const KernelPlan *plan = kernel_table_find(&driver->plan->kernel_table, group);
    Allocation *scratch = driver->plan->actions[group->id].scratch;
    if (plan && (plan->is_inlined || driver->module->effort.inlines_kernels)) {
        Kernel *kernel = start_kernel(code, driver->module, plan, driver->frame);
        for (size_t i = 0; i < group->input_count + group->output_count; i++)
            kernel->inputs[i] = operand_address(driver, group, i);
        kernel->scratch = load_pointer(code, driver->state, STATE_SCRATCH);
        emit_body(kernel, plan);
    } else if (scratch) {
        LLVMValueRef usual = load_pointer(code, driver->state, STATE_SCRATCH);
        LLVMValueRef stride = load_word(code, driver->state, STATE_SCRATCH_STRIDE);
        store_word(code, driver->state, STATE_SCRATCH,
                   driver_address(driver, (Location){scratch, {0}}));
        store_word(code, driver->state, STATE_SCRATCH_STRIDE, driver_size(driver, scratch->bytes));
        call_kernel(driver, group, plan);
        store_word(code, driver->state, STATE_SCRATCH, usual);
        store_word(code, driver->state, STATE_SCRATCH_STRIDE, stride);
    } else {
        call_kernel(driver, group, plan);
    }
}

/* An array of HostOperand. */
static LLVMValueRef describe_operands(const Driver *driver, Value *const *values, size_t count) {
    Code *code = driver->code;
    /* Each is two pointers, and then one word. */
    size_t words = 2 * dtype_size(code->target->platform.size_dtype) / sizeof(int64_t) + 1;
    LLVMValueRef operands = local_words(code, count * words);
    for (size_t i = 0; i < count; i++) {
        const Type *type = values[i]->type;
        LLVMValueRef sizes = local_words(code, type->rank);
        for (int axis = 0; axis < type->rank; axis++)
            store_word(code, sizes, axis, driver_size(driver, type->sizes[axis]));
        LLVMValueRef operand = code_advance(code, DTYPE_I64, operands, (int64_t)(i * words));
        store_word(code, operand, 0, value_address(driver, values[i]));
        store_word(code, host_pointer_at(code, operand, 1), 0, sizes);
        store_word(code, operand, words - 1,
                   code_int(code, (int64_t)type->dtype << 32 | type->rank));
    }
    return operands;
}

static LLVMValueRef import_host_kernel(Code *code, const Node *node) {
    const char *symbol = ((const HostKernel *)node_pointer(node, ATTR_kernel))->symbol;
    if (!symbol)
        fail_at(ERROR_UNSUPPORTED, node->debug,
                "a host's kernel needs a symbol name to be compiled ahead of time");
    LLVMValueRef function = LLVMGetNamedFunction(code->module, symbol);
    if (function && LLVMIsDeclaration(function))
        return function;
    /* One of our own functions gives the name up. */
    if (function)
        LLVMSetValueName2(function, "", 0);
    LLVMTypeRef size = lanes_type(code, code->target->platform.size_dtype, 1);
    LLVMTypeRef parameters[] = {code->pointer, code->pointer, size, code->pointer, size};
    return LLVMAddFunction(code->module, symbol,
                           LLVMFunctionType(code->i32, parameters, COUNT_OF(parameters), false));
}

void emit_host_call(const Driver *driver, const Node *node) {
    Code *code = driver->code;
    size_t index = driver->module->host_calls++;
    LLVMValueRef kernel;
    if (driver->module->options->ahead_of_time) {
        kernel = import_host_kernel(code, node);
    } else {
        LLVMValueRef kernels = load_pointer(code, driver->frame, FRAME_WORD(host_kernels));
        kernel = load_pointer(code, kernels, index);
    }
    LLVMValueRef arguments[] = {kernel,
                                describe_operands(driver, node->inputs, node->input_count),
                                code_int(code, (int64_t)node->input_count),
                                describe_operands(driver, node->outputs, node->output_count),
                                code_int(code, (int64_t)node->output_count),
                                driver->frame};
    LLVMValueRef function = load_pointer(code, driver->frame, FRAME_WORD(call_host_kernel));
    LLVMValueRef status = code_call(code, code->i32, function, arguments, COUNT_OF(arguments));
    store_word(code, driver->frame, FRAME_WORD(details), code_int(code, (int64_t)index));
    return_if(code, LLVMBuildIsNotNull(code->builder, status, ""),
              code_i32(code, STATUS_HOST_KERNEL));
}
