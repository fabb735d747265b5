/* The registry, as hosts read and extend it. */
#include "evaluator/specialize.h"
#include "runtime/api/engine.h"
#include "support/float_state.h"

_Static_assert(sizeof(irjit_operand) == sizeof(HostOperand) &&
                   offsetof(irjit_operand, sizes) == offsetof(HostOperand, sizes) &&
                   offsetof(irjit_operand, dtype) == offsetof(HostOperand, dtype),
               "kernels get the operands that compiled code makes");

typedef struct {
    irjit_engine *engine;
    void (*visit)(void *context, const irjit_operator_info *info);
    void *context;
} Listing;

static void list_operators(void *context) {
    const Listing *listing = context;
    require_pointer(listing->engine, "engine");
    require_pointer((const void *)listing->visit, "visit");
    Guard guard;
    Arena *arena = arena_create_guarded(&guard);
    OperatorList list = registry_list(listing->engine->registry, arena);
    list_native_operators(listing->engine->registry, arena, &list);
    for (size_t i = 0; i < list.count; i++) {
        const OperatorInfo *info = &list.items[i];
        FloatScope *scope = float_scope_suspend();
        listing->visit(listing->context,
                       &(irjit_operator_info){symbol_text(info->name), info->schema,
                                              info->is_compound, info->is_overridden,
                                              info->since_version});
        float_scope_resume(scope);
    }
    guard_release(&guard);
}

irjit_error *irjit_operator_list(irjit_engine *engine,
                                 void (*visit)(void *context, const irjit_operator_info *info),
                                 void *context) {
    return engine_enter(engine, list_operators, &(Listing){engine, visit, context});
}

typedef struct {
    irjit_engine *engine;
    const irjit_operator_options *options;
    bool overrides;
} Addition;

static void add_operator(void *context) {
    const Addition *addition = context;
    require_pointer(addition->engine, "engine");
    irjit_operator_options options = {0};
    options_read(&options, sizeof options, addition->options);
    require_pointer(options.schema, "schema");
    if (addition->overrides && (!options.kernel || options.script))
        fail(ERROR_INVALID, "an override has a kernel, and no script");
    if (!options.kernel && !options.script)
        fail(ERROR_INVALID, "an operator needs a script or a kernel");
    HostKernel kernel = {.symbol = options.symbol, .context = options.context};
    kernel.run = (__typeof__(kernel.run))options.kernel;
    HostOperator definition = {options.schema, options.script, options.kernel ? &kernel : NULL,
                               options.derivative};
    if (addition->overrides)
        registry_override(addition->engine->registry, &definition);
    else
        registry_define(addition->engine->registry, &definition);
}

irjit_error *irjit_operator_define(irjit_engine *engine, const irjit_operator_options *options) {
    return engine_enter_deeply(engine, add_operator, &(Addition){engine, options, false});
}

irjit_error *irjit_operator_override(irjit_engine *engine, const irjit_operator_options *options) {
    return engine_enter_deeply(engine, add_operator, &(Addition){engine, options, true});
}
