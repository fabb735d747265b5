/* Shows that the checker catches faults. Each is planted in one stage of the compiler, through the
 * linker, and must be reported as what it is. A program that is saved here passes without it. */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/math/math.h"
#include "evaluator/specialize.h"
#include "ir/passes/simplify/rules.h"
#include "random/program.h"
#include "runtime/plans/ahead.h"
#include "runtime/program/executable.h"
#include "support/memory.h"
#include "transform/autodiff/derivative.h"

typedef enum {
    FAULT_NONE,
    FAULT_LOST_WRITE,
    FAULT_INTERNAL_ERROR,
    FAULT_NOTHING_COMPILES,
    FAULT_OBJECTS_REFUSE,
    FAULT_LOST_CHECK,
    FAULT_WRONG_GRADIENT,
    FAULT_LOST_TRANSPOSE,
    FAULT_LOW_BIT,
    FAULT_TAIL_ELEMENT,
    FAULT_SPREAD_NAN,
    FAULT_WRITE_PAST_THE_END,
} Fault;

static const struct {
    const char *name;
    Fault fault;
    const char *program; /* or NULL for the first seeds */
    const char *report;
} trials[] = {
    {"the specializer loses a write", FAULT_LOST_WRITE, "arithmetic", "JIT, binding 0: tensor 1"},
    {"the specializer breaks on symbolic sizes", FAULT_INTERNAL_ERROR, "arithmetic", "planted"},
    {"the JIT interprets everything", FAULT_NOTHING_COMPILES, NULL, "interpreted by the JIT"},
    {"objects refuse everything", FAULT_OBJECTS_REFUSE, NULL, "refused by an object"},
    {"objects check no index", FAULT_LOST_CHECK, "index", "did not fail"},
    {"a derivative is 0.01% off", FAULT_WRONG_GRADIENT, "gradient", "tensor 0"},
    {"the simplifier drops a transpose", FAULT_LOST_TRANSPOSE, "arithmetic", "tensor 0"},
    {"a product of i64 has a wrong last bit", FAULT_LOW_BIT, "hash", "tensor 0, i64"},
    {"the last element is 0.1% off", FAULT_TAIL_ELEMENT, "arithmetic", "at 360"},
    {"so it is beside a shape that rounding decides", FAULT_TAIL_ELEMENT, "unstable_shape",
     "at 132"},
    {"so it is where rounding could overflow", FAULT_TAIL_ELEMENT, "near_overflow", "at 18"},
    {"a NaN spreads to its neighbour", FAULT_SPREAD_NAN, "roots", "nan at"},
    {"a kernel writes past its output", FAULT_WRITE_PAST_THE_END, "roots", "Segmentation"},
};

static Fault planted;
static bool is_specializing;
static bool is_ahead_of_time;

static void end_specializing(void *unused) {
    (void)unused;
    is_specializing = is_ahead_of_time = false;
}

static void spread_nan(float *elements, int64_t count) {
    for (int64_t i = count - 1; i > 0; i--)
        elements[i] = isnan(elements[i - 1]) ? elements[i - 1] : elements[i];
}

// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(specialize) __real_specialize;
__typeof__(specialize_ahead) __real_specialize_ahead;
__typeof__(build_check) __real_build_check;
__typeof__(*(DerivativeRules){0}.apply) __real_apply_derivative_rule;
__typeof__(simplify_permute) __real_simplify_permute;
__typeof__(emit_elementwise) __real_emit_elementwise;
__typeof__(executable_run) __real_executable_run;

void __wrap_specialize(const Call *call, Specialization *out) {
    if (planted == FAULT_NOTHING_COMPILES && !call->is_ahead_of_time)
        fail(ERROR_DYNAMIC, "planted");
    if (planted == FAULT_INTERNAL_ERROR && !call->is_ahead_of_time && out->graph->variables.count)
        fail(ERROR_INTERNAL, "planted");
    Guard guard;
    guard_push(&guard, end_specializing, NULL);
    is_specializing = true;
    is_ahead_of_time = call->is_ahead_of_time;
    __real_specialize(call, out);
    guard_release(&guard);
    if (planted == FAULT_LOST_WRITE)
        out->graph->updates.count = 0;
}

AotModel __wrap_specialize_ahead(Arena *arena, const AheadRequest *request) {
    if (planted == FAULT_OBJECTS_REFUSE)
        fail(ERROR_UNSUPPORTED, "planted");
    return __real_specialize_ahead(arena, request);
}

void __wrap_build_check(Builder *builder, Value *condition, const char *message,
                        Value *const *details, size_t detail_count) {
    if (planted != FAULT_LOST_CHECK || !is_ahead_of_time)
        __real_build_check(builder, condition, message, details, detail_count);
}

void __wrap_apply_derivative_rule(const DerivativeRules *rules, const Node *node,
                                  Value *const *seeds, Value **contributions) {
    __real_apply_derivative_rule(rules, node, seeds, contributions);
    if (planted != FAULT_WRONG_GRADIENT || !is_specializing || node->op != PRIM_tanh)
        return;
    Builder *builder = rules->builder;
    Value *factor = build_filled(builder, contributions[0]->type, 1.0001);
    contributions[0] = build_binary(builder, PRIM_mul, contributions[0], factor);
}

Value *__wrap_simplify_permute(Builder *builder, Node *node) {
    bool is_square = type_equal(node->inputs[0]->type, node->outputs[0]->type);
    return planted == FAULT_LOST_TRANSPOSE && is_square ? node->inputs[0]
                                                        : __real_simplify_permute(builder, node);
}

LLVMValueRef __wrap_emit_elementwise(Code *code, Symbol op, DType from, DType to,
                                     const LLVMValueRef *operands) {
    LLVMValueRef result = __real_emit_elementwise(code, op, from, to, operands);
    if (planted != FAULT_LOW_BIT || op != PRIM_mul || to != DTYPE_I64)
        return result;
    LLVMValueRef one = LLVMConstNeg(LLVMConstAllOnes(LLVMTypeOf(result)));
    return LLVMBuildOr(code->builder, result, one, "");
}

void __wrap_executable_run(const Executable *executable, const Run *run) {
    __real_executable_run(executable, run);
    if (planted < FAULT_TAIL_ELEMENT)
        return;
    float *elements = run->outputs[0]->data;
    int64_t count = tensor_count(run->outputs[0]);
    if (planted == FAULT_TAIL_ELEMENT)
        elements[count - 1] *= 0.999F;
    else if (planted == FAULT_SPREAD_NAN)
        spread_nan(elements, count);
    else
        elements[count] = 0;
}
// NOLINTEND(bugprone-reserved-identifier)

static bool passes(Progress *progress, const char *program, Fault fault) {
    enum { SEED_COUNT = 12 };
    progress->tally = (Tally){0};
    planted = fault;
    if (!program)
        return check_seeds(progress, 1, 1 + SEED_COUNT) && check_caps(&progress->tally);
    char path[sizeof PLANTED_FOLDER + 64];
    snprintf(path, sizeof path, "%s/%s.txt", PLANTED_FOLDER, program);
    load_program(&progress->program, path);
    return check_apart(&progress->program, &progress->tally, CPU_SECONDS);
}

static bool is_first_use_of_program(size_t trial) {
    for (size_t i = 0; trials[trial].program && i < trial; i++)
        if (trials[i].program && !strcmp(trials[i].program, trials[trial].program))
            return false;
    return trials[trial].program;
}

int main(void) {
    signal(SIGSEGV, SIG_DFL); /* a sanitizer would report the planted crash as ours */
    make_back_end_quick();
    begin_campaign();
    Progress *progress = progress_create();
    const char *report = progress->tally.disagreement;
    int missed = 0;
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        bool is_false_alarm =
            is_first_use_of_program(i) && !passes(progress, trials[i].program, FAULT_NONE);
        bool is_caught = !is_false_alarm && !passes(progress, trials[i].program, trials[i].fault) &&
                         strstr(report, trials[i].report);
        printf("%s: %s\n    %.*s\n",
               is_false_alarm ? "FALSE ALARM"
               : is_caught    ? "caught"
                              : "MISSED",
               trials[i].name, (int)strcspn(report, "\n"), report);
        missed += !is_caught;
    }
    end_campaign();
    return missed > 0;
}
