/* Failure inside the library.
 *
 * `fail` unwinds to the nearest `attempt` on this thread. Almost all state lives in arenas, so
 * there is little to undo; whatever else a function holds across a call that may fail, it puts
 * under a Guard. Never fail across a host's or LLVM's stack frame, or on a pool thread. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

typedef enum {
    ERROR_INVALID = 1, /* the model, an input or a call is wrong */
    ERROR_UNSUPPORTED, /* right, but beyond what we do */
    ERROR_IO,
    ERROR_MEMORY,
    ERROR_LIMIT, /* past one of support/limits.h */
    ERROR_CANCELLED,
    ERROR_INTERNAL,
    ERROR_DYNAMIC, /* the specializer cannot make this static; the interpreter can run it */
} ErrorKind;

typedef struct {
    ErrorKind kind;
    bool located; /* the message already names its file and place */
    const char *message;
} Error;

/* Never NULL: without memory, the result is a shared ERROR_MEMORY. */
Error *error_create(ErrorKind kind, bool located, const char *format, ...) PRINTF_LIKE(3);
Error *error_create_v(ErrorKind kind, bool located, const char *format, va_list arguments);
void error_destroy(Error *error);
/* The same, as a callback for a guard or an arena. */
void error_release(void *error);
/* Whether the error is about the program, so that another way to run it may do better. Any other
 * must reach the caller: a retry would hide a fault of ours. */
bool is_recoverable(const Error *error);

_Noreturn void fail(ErrorKind kind, const char *format, ...) PRINTF_LIKE(2);
/* Fails with "PATH: error: ...". */
_Noreturn void fail_in_file(ErrorKind kind, const char *path, const char *format, ...)
    PRINTF_LIKE(3);
/* Fails with an existing error, and takes it over. */
_Noreturn void fail_with(Error *error);
_Noreturn void fail_out_of_memory(void);
/* Fails, naming the parameter, if the host passed NULL. */
void require_pointer(const void *pointer, const char *name);

/* Runs `body`. Returns NULL, or the error that it failed with, which the caller then owns. */
Error *attempt(void (*body)(void *context), void *context);

/* Lives on the stack. Guards are popped in the reverse order of their pushes. */
typedef struct Guard {
    struct Guard *outer;
    void (*release)(void *resource);
    void *resource;
    struct Guard **innermost; /* its thread's, which costs a call to look up in a shared library */
} Guard;

/* Calls `release`, which must not fail, if a failure unwinds past this point. */
void guard_push(Guard *guard, void (*release)(void *resource), void *resource);
/* Pops the guard and keeps the resource. */
void guard_dismiss(Guard *guard);
/* Pops the guard and releases the resource. */
void guard_release(Guard *guard);
