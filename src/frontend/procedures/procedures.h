/* The compiler of procedures: from the Python of library/procedures/ to ir/procedure.h. */
#pragma once

#include "ir/procedure.h"

enum { MOST_PROCEDURE_MATRICES = 16 };

/* What a procedure is compiled for. */
typedef struct {
    const char *name;
    DType dtype; /* of its reals */
    bool is_complex;
    bool is_interleaved;
    size_t input_count; /* of matrices */
    uint32_t options;   /* a bit for each Static parameter */
    size_t matrix_count;
    DType dtypes[MOST_PROCEDURE_MATRICES]; /* that of the reals, or one of integers or bools */
} ProcedureRequest;

typedef struct {
    const Source *source;
    const struct Syntax *syntax; /* a DEF or an ASSIGN; NULL if there is none of that name */
} ProcedureText;

typedef ProcedureText FindProcedureText(void *context, const char *name);

const Procedure *procedure_compile(Arena *arena, const ProcedureRequest *request,
                                   FindProcedureText *find, void *context);
