#include "common/testing.h"
#include "frontend/operators/library_index.h"

typedef struct {
    Registry *registry;
    Symbol name;
} Lookup;

static void compile_and_verify(void *context) {
    const Lookup *lookup = context;
    for (const Overload *overload = registry_find(lookup->registry, lookup->name); overload;
         overload = overload->next) {
        const Function *function = overload->function;
        verify_graph(function->graph, false);
        if (function->derivative && !registry_has(lookup->registry, function->derivative))
            fail(ERROR_INVALID, "there is no %s", symbol_text(function->derivative));
    }
}

Test(library, every_function_compiles) {
    Registry *registry = registry_create(test_arena());
    SymbolVector names = {0};
    library_create(test_arena(), registry, &names);
    cr_assert_gt(names.count, 0);
    for (size_t i = 0; i < names.count; i++) {
        Error *error = attempt(compile_and_verify, &(Lookup){registry, names.items[i]});
        cr_expect_null(error, "%s: %s", symbol_text(names.items[i]), error ? error->message : "");
        error_destroy(error);
    }
}

Test(library, only_the_helpers_of_core_have_plain_names) {
    Registry *registry = registry_create(test_arena());
    cr_assert(registry_has(registry, symbol_intern("helper::wrap_dim")));
    cr_assert(registry_has(registry, symbol_intern("helper::aten/lstm_step")));
    cr_assert_not(registry_has(registry, symbol_intern("helper::lstm_step")));
    cr_assert_not(registry_has(registry, symbol_intern("helper::onnx/lstm_step")));
}
