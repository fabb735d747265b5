#include "support/error.h"

#include <setjmp.h>
#include <stdio.h>

#include "support/memory.h"

typedef struct Attempt {
    struct Attempt *outer;
    Guard *guards; /* the innermost guard when the attempt began */
    Error *volatile error;
    jmp_buf target;
} Attempt;

static _Thread_local Attempt *innermost_attempt;
static _Thread_local Guard *innermost_guard;

static const Error out_of_memory = {ERROR_MEMORY, true, "error: out of memory"};

Error *error_create_v(ErrorKind kind, bool located, const char *format, va_list arguments) {
    va_list measured;
    va_copy(measured, arguments);
    int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    Error *error = length < 0 ? NULL : memory_try_allocate(sizeof(Error) + length + 1);
    if (!error)
        return (Error *)&out_of_memory;
    char *message = (char *)(error + 1);
    vsnprintf(message, (size_t)length + 1, format, arguments);
    *error = (Error){kind, located, message};
    return error;
}

Error *error_create(ErrorKind kind, bool located, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Error *error = error_create_v(kind, located, format, arguments);
    va_end(arguments);
    return error;
}

void error_destroy(Error *error) {
    if (error != &out_of_memory)
        memory_free(error);
}

void error_release(void *error) {
    error_destroy(error);
}

bool is_recoverable(const Error *error) {
    return error->kind == ERROR_INVALID || error->kind == ERROR_UNSUPPORTED ||
           error->kind == ERROR_LIMIT || error->kind == ERROR_DYNAMIC;
}

void fail_with(Error *error) {
    Attempt *current = innermost_attempt;
    /* Every public entry point makes an attempt, so only a test can be without one. */
    if (!current) {
        fprintf(stderr, "failure outside any attempt: %s\n", error->message);
        __builtin_trap();
    }
    while (innermost_guard != current->guards)
        guard_release(innermost_guard);
    current->error = error;
    longjmp(current->target, 1);
}

void fail(ErrorKind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Error *error = error_create_v(kind, false, format, arguments);
    va_end(arguments);
    fail_with(error);
}

void fail_in_file(ErrorKind kind, const char *path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Error *cause = error_create_v(kind, false, format, arguments);
    va_end(arguments);
    if (cause->located)
        fail_with(cause);
    Error *error = error_create(kind, true, "%s: error: %s", path, cause->message);
    error_destroy(cause);
    fail_with(error);
}

void fail_out_of_memory(void) {
    fail_with((Error *)&out_of_memory);
}

void require_pointer(const void *pointer, const char *name) {
    if (!pointer)
        fail(ERROR_INVALID, "`%s` is NULL", name);
}

Error *attempt(void (*body)(void *context), void *context) {
    Attempt current;
    current.outer = innermost_attempt;
    current.guards = innermost_guard;
    current.error = NULL;
    innermost_attempt = &current;
    if (!setjmp(current.target))
        body(context);
    innermost_attempt = current.outer;
    return current.error;
}

void guard_push(Guard *guard, void (*release)(void *resource), void *resource) {
    *guard = (Guard){innermost_guard, release, resource, &innermost_guard};
    innermost_guard = guard;
}

void guard_dismiss(Guard *guard) {
    *guard->innermost = guard->outer;
}

void guard_release(Guard *guard) {
    guard_dismiss(guard);
    guard->release(guard->resource);
}
