/* Both sides of a call from the driver to a kernel, and calls to a host's kernels. */
#include <string.h>

#include "codegen/driver.h"
#include "codegen/kernel/emitter.h"
#include "codegen/kernel/nest.h"
#include "codegen/tile/kernels.h"
#include "support/memory.h"

static LLVMTypeRef procedure_type(LLVMContextRef context, LLVMTypeRef *parameters, size_t count) {
    return LLVMFunctionType(LLVMVoidTypeInContext(context), parameters, count, false);
}

static LLVMTypeRef kernel_type(LLVMContextRef context) {
    LLVMTypeRef parameters[] = {LLVMPointerTypeInContext(context, 0),
                                LLVMInt64TypeInContext(context)};
    return procedure_type(context, parameters, COUNT_OF(parameters));
}

/* Calls a function, or a pointer to one, whose type follows from the arguments. */
static LLVMValueRef call(Code *code, LLVMTypeRef result, LLVMValueRef function,
                         LLVMValueRef *arguments, size_t count) {
    LLVMTypeRef *types = NEW_ARRAY(code->arena, LLVMTypeRef, count);
    for (size_t i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    LLVMTypeRef type = LLVMFunctionType(result ? result : LLVMVoidTypeInContext(code->context),
                                        types, count, false);
    return LLVMBuildCall2(code->builder, type, function, arguments, count, "");
}

static Kernel *start_kernel(Code *code, const DriverModule *module, const KernelPlan *plan,
                            LLVMValueRef frame) {
    ExpressionPool *pool =
        plan->nest ? plan->nest->pool
                   : expression_pool_create(code->arena, module->schedule->graph, code->target);
    Kernel *kernel = kernel_create(code, pool, frame);
    kernel->group = plan->group;
    kernel->inputs =
        NEW_ARRAY(code->arena, LLVMValueRef, plan->group->input_count + plan->group->output_count);
    kernel->outputs = kernel->inputs + plan->group->input_count;
    return kernel;
}

static void emit_body(Kernel *kernel, const KernelPlan *plan) {
    for (const Node *node = plan->group->blocks[0]->first; node->op == PRIM_bind; node = node->next)
        kernel->variables[size_as_variable(node_size(node, ATTR_value))->variable] = code_load_word(
            kernel->code, kernel->code->i64, kernel->inputs[node->inputs[0]->index], 0);
    if (plan->contraction)
        emit_contraction(kernel, plan->contraction);
    else
        emit_nest(kernel, plan->nest);
}

LLVMValueRef emit_kernel_function(const DriverModule *module, const KernelPlan *plan) {
    Guard guard;
    Code *code = code_create(arena_create_guarded(&guard), module->module, module->options->target,
                             plan->name, kernel_type(LLVMGetModuleContext(module->module)));
    LLVMValueRef function = code->function;
    LLVMValueRef state = LLVMGetParam(function, 0);
    Kernel *kernel =
        start_kernel(code, module, plan, code_load_word(code, code->pointer, state, STATE_FRAME));
    for (size_t i = 0; i < plan->group->input_count + plan->group->output_count; i++)
        kernel->inputs[i] = code_load_word(code, code->pointer, state, STATE_OPERANDS + i);
    kernel->scratch = code_load_word(code, code->pointer, state, STATE_SCRATCH);
    if (!plan->is_serial) {
        kernel->task = LLVMGetParam(function, 1);
        kernel->task_count = code_load_word(code, code->i64, state, STATE_TASK_COUNT);
        LLVMValueRef stride = code_load_word(code, code->i64, state, STATE_SCRATCH_STRIDE);
        kernel->scratch = code_element(code, DTYPE_U8, kernel->scratch,
                                       LLVMBuildMul(code->builder, kernel->task, stride, ""));
    }
    emit_body(kernel, plan);
    if (plan->nest)
        code_keep_selects(code);
    LLVMBuildRetVoid(code->builder);
    guard_release(&guard);
    return function;
}

/* `void launch(ptr state, ptr kernel, i64 cycles)` runs a kernel in as many tasks as it repays. */
static LLVMValueRef launch_function(const Code *caller) {
    LLVMValueRef function = LLVMGetNamedFunction(caller->module, "launch");
    if (function)
        return function;
    LLVMTypeRef parameters[] = {caller->pointer, caller->pointer, caller->i64};
    Code *code = code_create(caller->arena, caller->module, caller->target, "launch",
                             procedure_type(caller->context, parameters, COUNT_OF(parameters)));
    LLVMValueRef state = LLVMGetParam(code->function, 0);
    LLVMValueRef kernel = LLVMGetParam(code->function, 1);
    LLVMValueRef frame = code_load_word(code, code->pointer, state, STATE_FRAME);
    LLVMValueRef count = LLVMBuildSDiv(code->builder, LLVMGetParam(code->function, 2),
                                       code_int(code, TASK_CYCLES), "");
    count = int_min(code, count, code_load_word(code, code->i64, frame, FRAME_WORD(thread_count)));
    count = int_max(code, count, code_int(code, 1));
    LLVMBuildStore(code->builder, count, code_word(code, state, STATE_TASK_COUNT));
    branch_begin(code, LLVMBuildICmp(code->builder, LLVMIntEQ, count, code_int(code, 1), ""));
    call(code, NULL, kernel, (LLVMValueRef[]){state, code_int(code, 0)}, 2);
    branch_else(code);
    LLVMValueRef arguments[] = {code_load_word(code, code->pointer, frame, FRAME_WORD(pool)),
                                kernel, state, count};
    call(code, NULL, code_load_word(code, code->pointer, frame, FRAME_WORD(parallel_for)),
         arguments, COUNT_OF(arguments));
    branch_end(code);
    LLVMBuildRetVoid(code->builder);
    return code->function;
}

static LLVMValueRef read_ticks(Code *code) {
    if (code->target->architecture == ARCHITECTURE_X86_64)
        return code_intrinsic(code, "llvm.readcyclecounter", NULL, 0, NULL, 0);
    static const char instruction[] = "mrs $0, cntvct_el0";
    LLVMValueRef read =
        LLVMGetInlineAsm(LLVMFunctionType(code->i64, NULL, 0, false), instruction,
                         strlen(instruction), "=r", 2, true, false, LLVMInlineAsmDialectATT, false);
    return call(code, code->i64, read, NULL, 0);
}

static void add_ticks(const Driver *driver, size_t index, LLVMValueRef start) {
    Code *code = driver->code;
    LLVMValueRef elapsed = LLVMBuildSub(code->builder, read_ticks(code), start, "");
    LLVMValueRef ticks =
        code_load_word(code, code->pointer, driver->frame, FRAME_WORD(kernel_ticks));
    driver_store(
        driver, ticks, index,
        LLVMBuildAdd(code->builder, code_load_word(code, code->i64, ticks, index), elapsed, ""));
}

static LLVMValueRef operand_address(const Driver *driver, const Node *group, size_t index) {
    return value_address(driver, index < group->input_count
                                     ? group->inputs[index]
                                     : group->outputs[index - group->input_count]);
}

static void call_kernel(const Driver *driver, const Node *group, const KernelPlan *plan) {
    Code *code = driver->code;
    DriverModule *module = driver->module;
    for (size_t i = 0; i < group->input_count + group->output_count; i++)
        driver_store(driver, driver->state, STATE_OPERANDS + i, operand_address(driver, group, i));
    LLVMValueRef start = module->options->profile ? read_ticks(code) : NULL;
    LLVMValueRef function = module->functions[plan->index];
    if (plan->is_serial)
        call(code, NULL, function, (LLVMValueRef[]){driver->state, code_int(code, 0)}, 2);
    else
        call(code, NULL, launch_function(code),
             (LLVMValueRef[]){driver->state, function, driver_size(driver, plan->cycles)}, 3);
    if (start)
        add_ticks(driver, module->kernel_calls, start);
    module->kernel_calls++;
}

void emit_kernel_call(const Driver *driver, const Node *group) {
    Code *code = driver->code;
    const KernelPlan *plan = kernel_table_find(&driver->plan->kernel_table, group);
    Allocation *scratch = driver->plan->actions[group->id].scratch;
    if (plan->is_inlined) {
        Kernel *kernel = start_kernel(code, driver->module, plan, driver->frame);
        for (size_t i = 0; i < group->input_count + group->output_count; i++)
            kernel->inputs[i] = operand_address(driver, group, i);
        emit_body(kernel, plan);
    } else if (scratch) {
        LLVMValueRef usual = code_load_word(code, code->pointer, driver->state, STATE_SCRATCH);
        LLVMValueRef stride = code_load_word(code, code->i64, driver->state, STATE_SCRATCH_STRIDE);
        driver_store(driver, driver->state, STATE_SCRATCH,
                     driver_address(driver, (Location){scratch, {0}}));
        driver_store(driver, driver->state, STATE_SCRATCH_STRIDE,
                     driver_size(driver, scratch->bytes));
        call_kernel(driver, group, plan);
        driver_store(driver, driver->state, STATE_SCRATCH, usual);
        driver_store(driver, driver->state, STATE_SCRATCH_STRIDE, stride);
    } else {
        call_kernel(driver, group, plan);
    }
}

/* An array of HostOperand. */
static LLVMValueRef describe_operands(const Driver *driver, Value *const *values, size_t count) {
    Code *code = driver->code;
    size_t words = sizeof(HostOperand) / sizeof(int64_t);
    LLVMValueRef operands = code_local(code, LLVMArrayType2(code->i64, count * words));
    for (size_t i = 0; i < count; i++) {
        const Type *type = values[i]->type;
        LLVMValueRef sizes = code_local(code, LLVMArrayType2(code->i64, type->rank));
        for (int axis = 0; axis < type->rank; axis++)
            driver_store(driver, sizes, axis, driver_size(driver, type->sizes[axis]));
        driver_store(driver, operands, i * words, value_address(driver, values[i]));
        driver_store(driver, operands, i * words + 1, sizes);
        driver_store(driver, operands, i * words + 2,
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
    LLVMTypeRef parameters[] = {code->pointer, code->pointer, code->i64, code->pointer, code->i64};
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
        LLVMValueRef kernels =
            code_load_word(code, code->pointer, driver->frame, FRAME_WORD(host_kernels));
        kernel = code_load_word(code, code->pointer, kernels, index);
    }
    LLVMValueRef arguments[] = {kernel,
                                describe_operands(driver, node->inputs, node->input_count),
                                code_int(code, (int64_t)node->input_count),
                                describe_operands(driver, node->outputs, node->output_count),
                                code_int(code, (int64_t)node->output_count),
                                driver->frame};
    LLVMValueRef function =
        code_load_word(code, code->pointer, driver->frame, FRAME_WORD(call_host_kernel));
    LLVMValueRef status = call(code, code->i32, function, arguments, COUNT_OF(arguments));
    driver_store(driver, driver->frame, FRAME_WORD(details), code_int(code, (int64_t)index));
    driver_fail_if(driver, LLVMBuildIsNotNull(code->builder, status, ""),
                   LLVMConstInt(code->i32, (uint64_t)STATUS_HOST_KERNEL, true));
}
