#include "codegen/driver.h"

#include "codegen/merge.h"
#include "codegen/object.h"
#include "support/memory.h"

enum { PART_NODES = 32, OPERANDS_A_NODE = 8 };

/* A bind may have changed any variable, so each size reads them afresh. */
LLVMValueRef driver_size(const Driver *driver, Size size) {
    if (size_is_constant(size))
        return code_int(driver->code, size.constant);
    return kernel_size(kernel_create(driver->code, driver->module->sizes, driver->frame), size);
}

/* For a word that stays the same throughout a run, so that LLVM need not order it among stores. */
static LLVMValueRef load_fixed(const Driver *driver, LLVMValueRef words, size_t index) {
    LLVMValueRef load = load_pointer(driver->code, words, index);
    code_mark(driver->code, load, "invariant.load");
    return load;
}

static void set_slot(const Driver *driver, const Allocation *allocation, LLVMValueRef address) {
    store_word(driver->code, driver->state, driver->module->first_slot + allocation->slot, address);
}

static LLVMValueRef workspace_at(const Driver *driver, Size offset) {
    return code_element(driver->code, DTYPE_U8,
                        load_fixed(driver, driver->frame, FRAME_WORD(workspace)),
                        driver_size(driver, offset));
}

static LLVMValueRef allocation_address(const Driver *driver, Allocation *allocation) {
    static const size_t tables[] = {[ALLOCATION_INPUT] = FRAME_WORD(inputs),
                                    [ALLOCATION_OUTPUT] = FRAME_WORD(outputs),
                                    [ALLOCATION_CONSTANT] = FRAME_WORD(constants)};
    allocation = allocation_root(allocation);
    const uint64_t *offsets = driver->module->constant_offsets;
    if (allocation->kind == ALLOCATION_CONSTANT && offsets)
        return code_advance(driver->code, DTYPE_U8,
                            load_fixed(driver, driver->frame, FRAME_WORD(constants)),
                            (int64_t)offsets[allocation->index]);
    if (allocation->kind < COUNT_OF(tables))
        return load_fixed(driver, load_fixed(driver, driver->frame, tables[allocation->kind]),
                          allocation->index);
    if (allocation->kind == ALLOCATION_WORKSPACE && size_is_constant(allocation->offset))
        return workspace_at(driver, allocation->offset);
    return load_pointer(driver->code, driver->state, driver->module->first_slot + allocation->slot);
}

LLVMValueRef driver_address(const Driver *driver, Location location) {
    LLVMValueRef base = allocation_address(driver, location.allocation);
    return code_element(driver->code, DTYPE_U8, base, driver_size(driver, location.offset));
}

LLVMValueRef value_address(const Driver *driver, const Value *value) {
    return driver_address(driver, driver->plan->locations[value->id]);
}

static LLVMValueRef read_scalar(const Driver *driver, const Value *value) {
    DType dtype = value->type->dtype;
    if (value->node && is_immediate(value->node) && !dtype_is_float(dtype))
        return lanes_constant(driver->code, dtype,
                              element_as_integer(dtype, node_tensor(value->node, ATTR_value)->data),
                              1);
    return load_lanes(driver->code, dtype, value_address(driver, value), ONE_LANE);
}

static LLVMValueRef byte_count(const Driver *driver, Size bytes) {
    return driver_size(driver, size_max(driver->code->arena, bytes, size_constant(0)));
}

/* The size of a tensor whose sizes come from data, or far too much if that would wrap. */
static LLVMValueRef allocation_bytes(const Driver *driver, Size size) {
    Code *code = driver->code;
    LLVMValueRef bytes = byte_count(driver, size);
    LLVMTypeRef real = LLVMDoubleTypeInContext(code->context);
    LLVMValueRef total = LLVMConstNull(real);
    for (size_t i = 0; size.terms && i < size.terms->count; i++) {
        const Term *term = &size.terms->items[i];
        LLVMValueRef product = LLVMConstReal(real, (double)term->coefficient);
        for (size_t j = 0; j < term->atom_count; j++) {
            LLVMValueRef factor = driver_size(driver, size_of_atom(code->arena, term->atoms[j]));
            product = LLVMBuildFMul(code->builder, product,
                                    LLVMBuildSIToFP(code->builder, factor, real, ""), "");
        }
        total = LLVMBuildFAdd(code->builder, total, product, "");
    }
    LLVMValueRef wraps =
        LLVMBuildFCmp(code->builder, LLVMRealOGT, total, LLVMConstReal(real, 0x1p50), "");
    return code_select(code, wraps, code_int(code, INT64_C(1) << 50), bytes);
}

static void allocate(const Driver *driver, const BlockRequest *request) {
    Code *code = driver->code;
    LLVMValueRef bytes = allocation_bytes(driver, request->sizes.items[0]);
    for (size_t i = 1; i < request->sizes.count; i++)
        bytes = int_max(code, bytes, allocation_bytes(driver, request->sizes.items[i]));
    if (request->is_for_each_task)
        bytes = int_mul(code, bytes, load_word(code, driver->frame, FRAME_WORD(thread_count)));
    LLVMValueRef arguments[] = {load_pointer(code, driver->frame, FRAME_WORD(allocator)),
                                code_int(code, (int64_t)request->site),
                                int_max(code, bytes, code_int(code, MEMORY_ALIGNMENT))};
    LLVMValueRef memory =
        code_call(code, code->pointer, load_pointer(code, driver->frame, FRAME_WORD(allocate)),
                  arguments, COUNT_OF(arguments));
    return_if(code, LLVMBuildIsNull(code->builder, memory, ""), code_i32(code, STATUS_NO_MEMORY));
    store_word(code, driver->state, driver->module->first_slot + request->slot, memory);
}

static void copy_bytes(const Driver *driver, LLVMValueRef to, LLVMValueRef from, Size bytes) {
    LLVMBuildMemCpy(driver->code->builder, to, 1, from, 1, byte_count(driver, bytes));
}

static void emit_actions(const Driver *driver, const Node *node) {
    const Actions *actions = &driver->plan->actions[node->id];
    for (size_t i = 0; i < actions->requests.count; i++)
        allocate(driver, &actions->requests.items[i]);
    for (size_t i = 0; i < actions->copies.count; i++) {
        const Copy *copy = &actions->copies.items[i];
        LLVMValueRef to = driver_address(driver, copy->to);
        copy_bytes(driver, to, driver_address(driver, copy->from), copy->bytes);
    }
}

static void emit_check(const Driver *driver, const Node *node) {
    Code *code = driver->code;
    branch_begin(code, LLVMBuildNot(code->builder, read_scalar(driver, node->inputs[0]), ""));
    for (size_t i = 1; i < node->input_count && i <= CHECK_DETAILS; i++)
        store_word(code, driver->frame, FRAME_WORD(details) + i - 1,
                   read_scalar(driver, node->inputs[i]));
    branch_return(code, code_i32(code, (int64_t)++driver->module->checks));
}

static void emit_bind(const Driver *driver, const Node *node) {
    LLVMValueRef value = read_scalar(driver, node->inputs[0]);
    store_word(driver->code, load_pointer(driver->code, driver->frame, FRAME_WORD(variables)),
               size_as_variable(node_size(node, ATTR_value))->variable, value);
}

static void emit_nodes(const Driver *driver, const Block *block);

static void emit_if(const Driver *driver, const Node *node) {
    branch_begin(driver->code, read_scalar(driver, node->inputs[0]));
    emit_nodes(driver, node->blocks[0]);
    emit_actions(driver, node->blocks[0]->end);
    branch_else(driver->code);
    emit_nodes(driver, node->blocks[1]);
    emit_actions(driver, node->blocks[1]->end);
    branch_end(driver->code);
}

static void stop_if_cancelled(const Driver *driver) {
    Code *code = driver->code;
    if (driver->module->options->ahead_of_time)
        return;
    LLVMValueRef flag = load_pointer(code, driver->frame, FRAME_WORD(cancel));
    branch_begin(code, LLVMBuildIsNotNull(code->builder, flag, ""));
    LLVMValueRef is_set = LLVMBuildLoad2(code->builder, code->i32, flag, "");
    LLVMSetOrdering(is_set, LLVMAtomicOrderingMonotonic);
    return_if(code, LLVMBuildIsNotNull(code->builder, is_set, ""),
              code_i32(code, STATUS_CANCELLED));
    branch_end(code);
}

static void emit_loop(const Driver *driver, const Node *node) {
    Code *code = driver->code;
    const Block *body = node->blocks[0];
    const Actions *actions = &driver->plan->actions[node->id];
    for (size_t i = 0; i < actions->swaps.count; i++) {
        const Swap *swap = &actions->swaps.items[i];
        set_slot(driver, swap->current, allocation_address(driver, swap->home));
        set_slot(driver, swap->next, allocation_address(driver, swap->other));
    }
    LLVMValueRef goes_on = read_scalar(driver, node->inputs[1]);
    LLVMValueRef iterations =
        code_select(code, goes_on, read_scalar(driver, node->inputs[0]), code_int(code, 0));
    LLVMValueRef iteration = loop_begin(code, code_int(code, 0), iterations, 1);
    stop_if_cancelled(driver);
    LLVMBuildStore(code->builder, iteration, value_address(driver, body->parameters[0]));
    Driver inside = *driver;
    inside.is_in_loop = true;
    driver->module->loops++;
    emit_nodes(&inside, body);
    goes_on = read_scalar(driver, body->end->inputs[0]);
    emit_actions(driver, body->end);
    for (size_t i = 0; i < actions->swaps.count; i++) {
        const Swap *swap = &actions->swaps.items[i];
        LLVMValueRef old = allocation_address(driver, swap->current);
        set_slot(driver, swap->current, allocation_address(driver, swap->next));
        set_slot(driver, swap->next, old);
    }
    loop_end_while(code, goes_on);
    for (size_t i = 0; i < actions->swaps.count; i++) {
        const Swap *swap = &actions->swaps.items[i];
        LLVMValueRef home = allocation_address(driver, swap->home);
        LLVMValueRef current = allocation_address(driver, swap->current);
        branch_begin(code, int_compare(code, LLVMIntNE, home, current));
        copy_bytes(driver, home, current, swap->current->bytes);
        branch_end(code);
    }
}

typedef void NodeEmitter(const Driver *driver, const Node *node);

/* NULL for constants and views, which need no code. */
static NodeEmitter *emitter_of(const Node *node) {
    static NodeEmitter *const emitters[BUILTIN_SYMBOL_COUNT] = {
        [KERNEL_group] = emit_kernel_call,
        [PRIM_check] = emit_check,
        [PRIM_bind] = emit_bind,
        [PRIM_If] = emit_if,
        [PRIM_Loop] = emit_loop,
        [PRIM_host_call] = emit_host_call,
        [PRIM_procedure] = emit_kernel_call,
    };
    return emitters[node->op];
}

/* Emits nodes until a part is full, and returns the next. */
static const Node *emit_run(const Driver *driver, const Node *node) {
    for (size_t count = 0; node && count < PART_NODES; node = node->next) {
        emit_actions(driver, node);
        if (emitter_of(node)) {
            emitter_of(node)(driver, node);
            count += 1 + node->input_count / OPERANDS_A_NODE;
        }
    }
    return node;
}

/* `loops` had been emitted when the function was begun. */
static void finish_function(const Driver *driver, size_t loops) {
    LLVMBuildRet(driver->code->builder, code_i32(driver->code, 0));
    if (driver->module->effort.is_driver_cold && !driver->is_in_loop &&
        driver->module->loops == loops)
        mark_as_cold(driver->code->function);
}

static const Node *emit_part(const Driver *driver, const Node *node) {
    Code *caller = driver->code;
    LLVMTypeRef type =
        LLVMFunctionType(caller->i32, (LLVMTypeRef[]){caller->pointer, caller->pointer}, 2, false);
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    Driver part = *driver;
    part.code = code_create(arena, caller->module, caller->target,
                            arena_format(arena, "driver_%zu", ++driver->module->parts), type);
    part.frame = LLVMGetParam(part.code->function, 0);
    part.state = LLVMGetParam(part.code->function, 1);
    size_t loops = driver->module->loops;
    node = emit_run(&part, node);
    finish_function(&part, loops);
    LLVMValueRef status = code_call(caller, caller->i32, part.code->function,
                                    ARGUMENTS(driver->frame, driver->state));
    guard_release(&guard);
    return_if(driver->code, LLVMBuildIsNotNull(caller->builder, status, ""), status);
    return node;
}

static void emit_nodes(const Driver *driver, const Block *block) {
    for (const Node *node = emit_run(driver, block->first); node;)
        node = emit_part(driver, node);
}

static size_t most_operands(const KernelTable *kernel_table) {
    size_t most = 0;
    for (size_t i = 0; i < kernel_table->kernels.count; i++) {
        const Node *group = kernel_table->kernels.items[i]->group;
        if (group->input_count + group->output_count > most)
            most = group->input_count + group->output_count;
    }
    return most;
}

static void start_state(Driver *driver) {
    const Schedule *schedule = driver->module->schedule;
    const MemoryPlan *plan = driver->plan;
    Code *code = driver->code;
    driver->state = local_words(code, driver->module->first_slot + plan->slot_count);
    store_word(code, driver->state, STATE_FRAME, driver->frame);
    store_word(code, driver->state, STATE_SCRATCH, workspace_at(driver, schedule->workspace_bytes));
    store_word(code, driver->state, STATE_SCRATCH_STRIDE,
               driver_size(driver, schedule->scratch_bytes));
    for (size_t i = 0; i < plan->dynamic_partitions.count; i++)
        set_slot(driver, plan->dynamic_partitions.items[i],
                 workspace_at(driver, plan->dynamic_partitions.items[i]->offset));
}

static void emit_kernels(Arena *arena, DriverModule *module) {
    const KernelTable *table = &module->schedule->memory->kernel_table;
    size_t count = table->kernels.count;
    module->functions = NEW_ARRAY(arena, LLVMValueRef, count);
    module->tables = NEW_ARRAY(arena, LLVMValueRef, count);
    LLVMValueRef *lean = NEW_ARRAY(arena, LLVMValueRef, count);
    for (size_t i = 0; i < count; i++) {
        if (!table->kernels.items[i]->is_inlined && !module->effort.inlines_kernels)
            module->functions[i] = emit_kernel_function(module, table->kernels.items[i]);
        lean[i] = module->effort.is_lean[i] ? module->functions[i] : NULL;
    }
    merge_kernels(arena, module->options->target, lean, module->tables, count, STATE_TABLE);
    Map warm = {0}; /* a merged function is cold only if all its kernels are */
    for (size_t i = 0; i < count; i++) {
        module->functions[i] = lean[i] ? lean[i] : module->functions[i];
        if (lean[i] && !module->effort.is_cold[i])
            map_put(arena, &warm, lean[i], lean[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (lean[i] && !map_get(&warm, lean[i]))
            mark_as_cold(lean[i]);
}

LLVMValueRef emit_schedule(LLVMModuleRef llvm_module, const Schedule *schedule,
                           const CompileOptions *options, const uint64_t *constant_offsets) {
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    const MemoryPlan *plan = schedule->memory;
    DriverModule module = {schedule,
                           options,
                           llvm_module,
                           constant_offsets,
                           .effort = plan_effort(arena, schedule, options),
                           .sizes = expression_pool_create(arena, schedule->graph, options->target),
                           .first_slot = STATE_OPERANDS + most_operands(&plan->kernel_table)};
    emit_kernels(arena, &module);

    LLVMContextRef context = LLVMGetModuleContext(llvm_module);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(context, 0);
    Code *code = code_create(arena, llvm_module, options->target, "driver",
                             LLVMFunctionType(LLVMInt32TypeInContext(context), &pointer, 1, false));
    LLVMValueRef function = code->function;
    Driver driver = {&module, plan, code, .frame = LLVMGetParam(function, 0)};
    start_state(&driver);
    const Block *body = schedule->graph->body;
    emit_nodes(&driver, body);
    emit_actions(&driver, body->end);
    for (size_t i = 0; i < body->end->input_count; i++)
        if (plan->late_results[i].allocation) {
            LLVMValueRef address = driver_address(&driver, plan->late_results[i]);
            store_word(code, load_pointer(code, driver.frame, FRAME_WORD(outputs)), i, address);
        }
    finish_function(&driver, 0);
    guard_release(&guard);
    return function;
}
