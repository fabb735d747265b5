/* One object for several CPUs. Each CPU gets a whole model, a variant, under private names. The
 * public functions call those of the best variant that can run, and all share their weights. */
#include "codegen/aot/variants.h"

#include <string.h>
#include <xxhash.h>

#include "codegen/aot/entry.h"
#include "codegen/driver.h"
#include "optimize/optimize.h"
#include "support/memory.h"

typedef struct {
    const Tensor *tensor;
    uint64_t offset;
} StoredWeight;

/* Gives each variant the weights of all, with equal ones stored once. */
static void share_weights(Arena *arena, Variants variants) {
    Interface *first = variants.items[0];
    Interface all = {.weight_bytes = first->has_weights_file ? WEIGHTS_HEADER_BYTES : 0};
    Map stored = {0};
    for (size_t i = 0; i < variants.count; i++) {
        Interface *variant = variants.items[i];
        variant->weight_offsets = NEW_ARRAY(arena, uint64_t, variant->weights.count);
        for (size_t j = 0; j < variant->weights.count; j++) {
            const Tensor *tensor = variant->weights.items[j];
            size_t bytes = tensor_bytes(tensor);
            const char *key =
                arena_format(arena, "%zu %lx", bytes, XXH3_64bits(tensor->data, bytes));
            StoredWeight *weight = (StoredWeight *)map_get_string(&stored, key);
            if (!weight || (bytes && memcmp(weight->tensor->data, tensor->data, bytes) != 0)) {
                weight =
                    COPY_ARRAY(arena, StoredWeight, (&(StoredWeight){tensor, all.weight_bytes}), 1);
                map_put_string(arena, &stored, key, weight);
                PUSH(arena, all.weights, tensor);
                all.weight_bytes += bytes + -bytes % MEMORY_ALIGNMENT;
            }
            variant->weight_offsets[j] = weight->offset;
        }
        all.fingerprint = XXH3_64bits_withSeed(
            variant->weight_offsets, variant->weights.count * sizeof(uint64_t), all.fingerprint);
    }
    for (size_t i = 0; i < variants.count; i++) {
        variants.items[i]->weights = all.weights;
        variants.items[i]->weight_bytes = all.weight_bytes;
        variants.items[i]->fingerprint = all.fingerprint;
    }
}

static bool same_checks(const Interface *a, const Interface *b) {
    FailureVector first = list_failures(a);
    FailureVector second = list_failures(b);
    bool is_same = first.count == second.count;
    for (size_t i = 0; is_same && i < first.count; i++)
        is_same = !strcmp(first.items[i].message, second.items[i].message);
    return is_same;
}

static bool same_functions(const Interface *a, const Interface *b) {
    bool is_same =
        a->has_static_entry == b->has_static_entry && a->variables.count == b->variables.count;
    for (size_t i = 0; is_same && i < a->variables.count; i++)
        is_same = a->variables.items[i].index == b->variables.items[i].index;
    return is_same;
}

/* The header is written from the first variant, and must hold for all. */
static void widen_first(Interface *first, const Interface *other) {
    if (!same_functions(first, other))
        fail(ERROR_UNSUPPORTED,
             "the memory of this model depends on other inputs for %s than for %s; compile an "
             "object for each",
             other->target->cpu, first->target->cpu);
    first->cpu_names = arena_format(first->arena, "%s, %s", first->cpu_names, other->target->cpu);
    first->has_other_checks |= !same_checks(first, other);
    if (other->slot_count > first->slot_count)
        first->slot_count = other->slot_count;
    if (other->fixed_workspace_bytes > first->fixed_workspace_bytes)
        first->fixed_workspace_bytes = other->fixed_workspace_bytes;
}

Variants describe_variants(Arena *arena, const AotModel *model, const AotOptions *options) {
    Variants variants = {0};
    for (size_t i = 0; i < options->targets.count; i++) {
        AotOptions own = *options;
        own.compile.target = options->targets.items[i];
        const Schedule *schedule = optimize(arena, model->graph, &own.compile);
        PUSH(arena, variants, describe_interface(arena, model, &own, schedule));
        if (i)
            widen_first(variants.items[0], variants.items[i]);
    }
    share_weights(arena, variants);
    for (size_t i = 0; i < variants.count; i++)
        variants.items[i]->slot_count = variants.items[0]->slot_count;
    return variants;
}

static void add_prefix(Arena *arena, LLVMValueRef value, const char *prefix) {
    size_t length;
    const char *old = LLVMGetValueName2(value, &length);
    const char *name = arena_format(arena, "%s_.%s", prefix, old);
    LLVMSetValueName2(value, name, strlen(name));
}

/* Where a module ends, so that what is added after it can be found. */
typedef struct {
    LLVMValueRef function;
    LLVMValueRef global;
} ModuleEnd;

static ModuleEnd module_end(LLVMModuleRef module) {
    return (ModuleEnd){LLVMGetLastFunction(module), LLVMGetLastGlobal(module)};
}

/* What is private gets names that no entry point, LLVM intrinsic or later variant can have, and
 * that tell two models apart in a profile. */
static void finish_part(Compilation *compilation, ModuleEnd start, const Interface *variant) {
    LLVMModuleRef module = compilation->module;
    for (LLVMValueRef function = LLVMGetLastFunction(module); function != start.function;
         function = LLVMGetPreviousFunction(function))
        if (LLVMGetLinkage(function) == LLVMInternalLinkage)
            add_prefix(variant->arena, function, variant->prefix);
    for (LLVMValueRef global = LLVMGetLastGlobal(module); global != start.global;
         global = LLVMGetPreviousGlobal(global))
        if (global != LLVMGetNamedGlobal(module, AOT_WEIGHTS_GLOBAL))
            add_prefix(variant->arena, global, variant->prefix);
    compilation_assign(compilation, variant->target);
}

static void emit_entries(LLVMModuleRef module, const Interface *variant, LLVMValueRef driver) {
    emit_supported(module, variant);
    emit_queries(module, variant);
    emit_state_functions(module, variant);
    emit_runs(module, variant, driver);
    emit_description(module, variant);
}

/* The first variant is the last resort, and finds out for itself whether it can run. */
static void emit_dispatcher(Variants variants, const char *prefix, LLVMValueRef first,
                            const char *name) {
    const Interface *interface = variants.items[0];
    Arena *arena = interface->arena;
    LLVMModuleRef module = LLVMGetGlobalParent(first);
    LLVMTypeRef type = LLVMGlobalGetValueType(first);
    Code *code =
        begin_public_function(module, interface, arena_format(arena, "%s%s", prefix, name), type);
    size_t count = LLVMCountParams(first);
    LLVMValueRef *arguments = NEW_ARRAY(arena, LLVMValueRef, count);
    LLVMGetParams(code->function, arguments);
    const Target **targets = NEW_ARRAY(arena, const Target *, variants.count);
    for (size_t i = 0; i < variants.count; i++)
        targets[i] = variants.items[i]->target;
    LLVMValueRef choice = choose_target(code, targets + 1, variants.count - 1);
    for (size_t i = variants.count; i--;) {
        LLVMValueRef callee = LLVMGetNamedFunction(
            module, arena_format(arena, "%s%s", variants.items[i]->prefix, name));
        LLVMSetLinkage(callee, LLVMInternalLinkage);
        if (i)
            branch_begin(code, int_equal(code, choice, code_i32(code, (int64_t)i)));
        LLVMValueRef result = code_call(code, LLVMGetReturnType(type), callee, arguments, count);
        if (i)
            branch_return(code, result);
        else
            LLVMBuildRet(code->builder, result);
    }
}

static void emit_dispatchers(LLVMModuleRef module, Variants variants, const char *prefix) {
    const char *own = arena_format(variants.items[0]->arena, "%s_", variants.items[0]->prefix);
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
         function = LLVMGetNextFunction(function)) {
        size_t length;
        const char *name = LLVMGetValueName2(function, &length);
        if (LLVMGetLinkage(function) == LLVMExternalLinkage && !strncmp(name, own, strlen(own)))
            emit_dispatcher(variants, prefix, function, name + strlen(own) - 1);
    }
}

Compilation *emit_variants(Variants variants, CompileOptions options) {
    Interface *first = variants.items[0];
    Arena *arena = first->arena;
    const char *prefix = first->prefix;
    Compilation *compilation = compilation_create(arena, first->target);
    LLVMModuleRef module = compilation->module;
    LLVMValueRef *drivers = NEW_ARRAY(arena, LLVMValueRef, variants.count);
    for (size_t i = 0; i < variants.count; i++) {
        Interface *variant = variants.items[i];
        if (variants.count > 1)
            variant->prefix = arena_format(arena, "%s.%zu", prefix, i);
        options.target = variant->target;
        ModuleEnd start = module_end(module);
        drivers[i] = emit_schedule(module, variant->schedule, &options, variant->weight_offsets);
        finish_part(compilation, start, variant);
    }
    uint64_t fingerprint = first->fingerprint;
    if (first->has_weights_file || first->has_state) {
        Bytes code = compilation_bitcode(compilation);
        fingerprint = XXH3_64bits_withSeed(code.data, code.size, fingerprint);
    }
    for (size_t i = 0; i < variants.count; i++) {
        variants.items[i]->fingerprint = fingerprint;
        ModuleEnd start = module_end(module);
        emit_entries(module, variants.items[i], drivers[i]);
        finish_part(compilation, start, variants.items[i]);
    }
    if (variants.count > 1)
        emit_dispatchers(module, variants, prefix);
    first->prefix = prefix;
    follow_conventions(module, &first->target->platform);
    compilation_seal(compilation);
    return compilation;
}
