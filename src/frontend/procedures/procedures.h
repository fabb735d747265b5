/* The compiler of procedures: from the Python of library/procedures/ to ir/procedure.h. */
#pragma once

#include "ir/procedure.h"

/* What a procedure is compiled for. */
typedef struct {
    const char *name;
    DType dtype;
    bool is_complex;
    bool is_interleaved;
    size_t input_count; /* of matrices */
    uint32_t options;   /* a bit for each Static parameter */
} ProcedureRequest;

typedef struct {
    const Source *source;
    const struct Syntax *syntax; /* a DEF or an ASSIGN; NULL if there is none of that name */
} ProcedureText;

typedef ProcedureText FindProcedureText(void *context, const char *name);

const Procedure *procedure_compile(Arena *arena, const ProcedureRequest *request,
                                   FindProcedureText *find, void *context);
