/* Failures of a script: at once where a condition is known, and otherwise as a run-time check. A
 * message may show numbers that only come at run time. */
#include <string.h>

#include "evaluator/value/value.h"

/* The text, with each run-time number known or else named. */
static const char *string_text(Evaluator *evaluator, Object string) {
    if (!string.details)
        return string.string;
    Text text = {.arena = evaluator->heap};
    const char *rest = string.string;
    const char *gap;
    for (size_t i = 0; i < string.details->state.count && (gap = strstr(rest, "{}")); i++) {
        Object detail = string.details->state.items[i];
        int64_t hint;
        text_append_bytes(&text, rest, (size_t)(gap - rest));
        if (!is_integral(detail) || size_comes_from_data(evaluator, detail.size))
            text_append(&text, "?");
        else
            size_print(&text, size_hint(evaluator, detail.size, &hint) ? size_constant(hint)
                                                                       : detail.size);
        rest = gap + 2;
    }
    text_append(&text, rest);
    return text_string(&text);
}

const char *known_string(Evaluator *evaluator, Object string) {
    if (string.details)
        fail(ERROR_DYNAMIC, "the string \"%s\" is not known when this is compiled",
             string_text(evaluator, string));
    return string.string;
}

void raise_error(Evaluator *evaluator, Object message) {
    const char *text = string_text(evaluator, message);
    evaluator->raised = message;
    fail(ERROR_INVALID, "%s", text);
}

void emit_check(Evaluator *evaluator, Value *condition, Object message) {
    Value *details[CHECK_DETAILS];
    size_t count = message.details ? message.details->state.count : 0;
    const char *text = count > CHECK_DETAILS ? string_text(evaluator, message) : message.string;
    count = count > CHECK_DETAILS ? 0 : count;
    for (size_t i = 0; i < count; i++) {
        Object detail = message.details->state.items[i];
        details[i] = build_cast(&evaluator->builder, number_value(evaluator, detail),
                                is_integral(detail) ? DTYPE_I64 : DTYPE_F64);
    }
    build_check(&evaluator->builder, condition, text, details, count);
}

void require(Evaluator *evaluator, Size condition, Object message) {
    Decision decision = decide(evaluator, condition);
    if (decision == DECIDED_FALSE)
        raise_error(evaluator, message);
    if (decision == DECIDED_TRUE)
        return;
    emit_check(evaluator, condition_value(evaluator, condition), message);
    PUSH(evaluator->heap, evaluator->facts, condition);
}
