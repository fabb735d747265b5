/* Translates calls. A function that is not inlined becomes one subroutine for each form of its
 * arguments: their kinds, which views are dense, and the values of Static parameters. */
#include <string.h>

#include "frontend/procedures/translator.h"

typedef struct {
    Subroutine subroutine;
    Quantity result; /* its form */
} Specialization;

typedef VECTOR(Instruction **) ScalarPlaces;

static bool has_dense_rows(const Quantity *view) {
    return view->rank && is_scalar_constant(view->strides[view->rank - 1], 1);
}

/* The scalars that a call passes for the quantity. A tuple first gets items of its own. */
static void list_scalars(Arena *arena, Quantity *quantity, ScalarPlaces *places) {
    if (quantity->count)
        quantity->items = COPY_ARRAY(arena, Quantity, quantity->items, quantity->count);
    for (size_t i = 0; i < quantity->count; i++)
        list_scalars(arena, &quantity->items[i], places);
    for (int i = 0; i < 2 && quantity->parts[i]; i++)
        PUSH(arena, *places, &quantity->parts[i]);
    for (int axis = 0; axis < quantity->rank; axis++) {
        PUSH(arena, *places, &quantity->sizes[axis]);
        if (axis < quantity->rank - 1 || !has_dense_rows(quantity))
            PUSH(arena, *places, &quantity->strides[axis]);
    }
}

static void collect_scalars(Arena *arena, Quantity quantity, InstructionVector *scalars) {
    ScalarPlaces places = {0};
    list_scalars(arena, &quantity, &places);
    for (size_t i = 0; i < places.count; i++)
        PUSH(arena, *scalars, *places.items[i]);
}

/* A quantity of the same form, whose scalars come from the other side of a call. */
static Quantity receive(Translator *translator, Quantity form, InstructionVector *received) {
    ScalarPlaces places = {0};
    list_scalars(translator->arena, &form, &places);
    for (size_t i = 0; i < places.count; i++) {
        ScalarKind kind = (*places.items[i])->kind;
        Instruction *scalar = *places.items[i] = create_instruction(translator, DO_RECEIVE, kind);
        scalar->varies = kind == SCALAR_REAL && translator->request->is_interleaved;
        PUSH(translator->arena, *received, scalar);
    }
    return form;
}

static void spell_form(Text *text, const Quantity *quantity) {
    for (size_t i = 0; i < quantity->count; i++)
        spell_form(text, &quantity->items[i]);
    if (quantity->rank)
        text_format(text, "%c%d", has_dense_rows(quantity) ? 'd' : 's', quantity->rank);
    else if (quantity->parts[0])
        text_format(text, "%c", "irb"[quantity->parts[0]->kind]);
    if (quantity->rank && !dtype_is_float(quantity->dtype))
        text_format(text, "_%s_", dtype_name(quantity->dtype));
    if (quantity->parts[1])
        text_append(text, quantity->is_conjugate ? "h" : "c");
}

static bool is_annotated(const Syntax *parameter, const char *name) {
    const Syntax *annotation = child(parameter, 0);
    return annotation && annotation->kind == SYNTAX_NAME && !strcmp(annotation->text, name);
}

static const Syntax *parameters_of(ProcedureText text) {
    return child(text.syntax, DEF_PARAMETERS);
}

static Quantity expand(const Translator *outer, ProcedureText text, Quantity arguments,
                       bool is_inlined) {
    Expansion expansion = {text, .depth = outer->depth, .is_inlined = is_inlined};
    Translator translator = *outer;
    translator.expansion = &expansion;
    translator.place = text.syntax;
    for (size_t i = 0; i < arguments.count; i++)
        assign_quantity(&translator, child(parameters_of(text), i)->text, arguments.items[i]);
    translate_suite(&translator, child(text.syntax, DEF_BODY));
    return expansion.result;
}

void translate_return(Translator *translator, Quantity result) {
    Expansion *expansion = translator->expansion;
    expansion->has_returned = true;
    expansion->result = result;
    bool is_early = translator->depth != expansion->depth;
    if (is_early && (expansion->is_inlined || translator->lanes || translator->threads))
        refuse_procedure(translator, "there can be no return from this block");
    if (expansion->is_inlined)
        return;
    Subroutine *subroutine = translator->subroutine;
    Instruction *exit = append_instruction(translator, DO_RETURN, SCALAR_BOOL, NULL, 0);
    collect_scalars(translator->arena, result, &exit->operands);
    if (is_early && exit->operands.count)
        refuse_procedure(translator, "only the last return may give a result");
    subroutine->results = exit->operands;
}

static Translator start_subroutine(const Translator *caller, Subroutine *subroutine) {
    Translator translator = *caller;
    translator.subroutine = subroutine;
    translator.block = &subroutine->body;
    translator.depth = 0;
    translator.threads = NULL;
    return translator;
}

static Text start_name(Arena *arena, const ProcedureRequest *request, const char *name) {
    Text text = {.arena = arena};
    text_format(&text, "%s.%s%s%s.", name, dtype_name(request->dtype),
                request->is_complex ? "c" : "", request->is_interleaved ? "i" : "");
    return text;
}

static const Specialization *specialize(Translator *caller, ProcedureText callee,
                                        Quantity arguments, const char *name) {
    Specialization *known = map_get_string(caller->specializations, name);
    if (known)
        return known;
    known = NEW(caller->arena, Specialization);
    known->subroutine.name = name;
    map_put_string(caller->arena, caller->specializations, name, known);
    Translator translator = start_subroutine(caller, &known->subroutine);
    arguments.items = COPY_ARRAY(caller->arena, Quantity, arguments.items, arguments.count);
    for (size_t i = 0; i < arguments.count; i++)
        if (!is_annotated(child(parameters_of(callee), i), "Static"))
            arguments.items[i] =
                receive(&translator, arguments.items[i], &known->subroutine.parameters);
    known->result = expand(&translator, callee, arguments, false);
    return known;
}

/* Hides that a stride is 1, so that one subroutine serves all layouts. */
static void forget_density(Translator *translator, Quantity *view) {
    if (!has_dense_rows(view))
        return;
    Instruction **stride = &view->strides[view->rank - 1];
    *stride = apply_scalar(translator, PRIM_max, SCALARS(*stride, *stride));
}

Quantity translate_call(Translator *translator, ProcedureText callee, Quantity arguments) {
    const Syntax *parameters = parameters_of(callee);
    if (parameters->children.count != arguments.count)
        refuse_procedure(translator, "the number of arguments is wrong");
    if (child(callee.syntax, DEF_DECORATORS)->children.count)
        return expand(translator, callee, arguments, true);
    if (translator->lanes)
        refuse_procedure(translator, "lanes can call only what is @inline");
    Text name = start_name(translator->arena, translator->request, callee.syntax->text);
    InstructionVector scalars = {0};
    for (size_t i = 0; i < arguments.count; i++) {
        Quantity *argument = &arguments.items[i];
        if (is_annotated(child(parameters, i), "Static")) {
            const Instruction *flag = scalar_of(translator, *argument, SCALAR_BOOL);
            if (flag->opcode != DO_CONSTANT)
                refuse_procedure(translator, "a Static argument must be a constant");
            text_append(&name, flag->integer ? "T" : "F");
            continue;
        }
        if (is_annotated(child(parameters, i), "Strided"))
            forget_density(translator, argument);
        spell_form(&name, argument);
        collect_scalars(translator->arena, *argument, &scalars);
    }
    const Specialization *known = specialize(translator, callee, arguments, text_string(&name));
    Instruction *call =
        append_instruction(translator, DO_CALL, SCALAR_BOOL, scalars.items, scalars.count);
    call->callee = &known->subroutine;
    return receive(translator, known->result, &call->defined);
}

/* The rows of an output are dense, unless it is interleaved. */
static Quantity receive_matrix(Translator *translator, size_t position) {
    const ProcedureRequest *request = translator->request;
    Quantity view = {QUANTITY_VIEW, .rank = 2, .dtype = request->dtypes[position]};
    if (view.dtype != request->dtype &&
        (dtype_is_float(view.dtype) || request->is_complex || request->is_interleaved))
        fail(ERROR_INTERNAL, "the procedure '%s' cannot take a matrix of %s", request->name,
             dtype_name(view.dtype));
    for (int part = 0; part <= request->is_complex; part++) {
        Instruction **places[MATRIX_PARAMETERS] = {
            &view.parts[part], &view.sizes[0], &view.sizes[1], &view.strides[0], &view.strides[1]};
        for (int i = 0; i < MATRIX_PARAMETERS; i++) {
            *places[i] = create_instruction(translator, DO_RECEIVE,
                                            i == MATRIX_ADDRESS ? SCALAR_ADDRESS : SCALAR_INTEGER);
            PUSH(translator->arena, translator->subroutine->parameters, *places[i]);
        }
    }
    if (position >= request->input_count && !request->is_interleaved)
        view.strides[1] = scalar_constant(translator, SCALAR_INTEGER, 1);
    return view;
}

static const char *entry_name(Arena *arena, const ProcedureRequest *request) {
    Text name = start_name(arena, request, request->name);
    text_format(&name, "%u", request->options);
    for (size_t i = 0; i < request->matrix_count; i++)
        if (request->dtypes[i] != request->dtype)
            text_format(&name, ".%zu%s", i, dtype_name(request->dtypes[i]));
    return text_string(&name);
}

const Procedure *procedure_compile(Arena *arena, const ProcedureRequest *request,
                                   FindProcedureText *find, void *context) {
    ProcedureText text = find(context, request->name);
    if (!text.syntax || text.syntax->kind != SYNTAX_DEF)
        fail(ERROR_INTERNAL, "there is no procedure '%s'", request->name);
    Subroutine *entry = NEW(arena, Subroutine);
    Procedure *procedure = NEW(arena, Procedure);
    *procedure = (Procedure){text.syntax->text, request->dtype, request->is_complex,
                             request->is_interleaved, .entry = entry};
    Translator outer = {arena, request, procedure, find, context, .specializations = &(Map){0}};
    Translator translator = start_subroutine(&outer, entry);
    entry->name = entry_name(arena, request);
    Quantity arguments = {QUANTITY_TUPLE, .count = parameters_of(text)->children.count};
    arguments.items = NEW_ARRAY(arena, Quantity, arguments.count);
    uint32_t options = request->options;
    for (size_t i = 0; i < arguments.count; i++) {
        bool is_option = is_annotated(child(parameters_of(text), i), "Static");
        arguments.items[i] =
            is_option
                ? number_quantity(scalar_constant(&translator, SCALAR_BOOL, options & 1), NULL)
                : receive_matrix(&translator, i);
        options >>= is_option;
    }
    expand(&translator, text, arguments, false);
    return procedure;
}
