/* The Fortran module of a compiled model. Its one procedure takes arrays whose axes are the model's
 * in reverse, finds the sizes from them, checks their shapes and calls the object. In the templates
 * here, `$` stands for the module's name. */
#include <string.h>

#include "codegen/aot/interface.h"

enum { LINE_WIDTH = 100, MAX_FORTRAN_RANK = 15, NAME_PIECE = 42 };

/* What the model's procedure means something by. An argument cannot have such a name. */
static const char procedure_names[] =
    "allocate_slot allocation c_bool c_double c_double_complex c_f_pointer c_float c_float_complex "
    "c_funloc c_funptr c_int "
    "c_int16_t c_int32_t c_int64_t c_int8_t c_loc c_null_funptr c_null_ptr c_ptr c_size_t "
    "check_shape extents failed local memory merge output_shape_c present reserve run_c shape "
    "reserve_state size state_reset_c state_size_c status workspace workspace_size_c";
/* What the rest of the module does. The module itself can have a name from neither list. */
static const char module_names[] =
    "aligned_block allocated any check_weights_c error_c error_unit iso_c_binding "
    "iso_fortran_env len modulo repeat transfer";

typedef struct {
    const Interface *interface;
    Arena *arena;
    Text *text;
    const char *module;
    EntryKind kind;
} FortranWriter;

/* It has the form of an argument's name in C: short, in lower case, with a letter first and no two
 * underscores in a row. The module's local names have two, and so never equal either. */
static const char *module_name(Arena *arena, const char *prefix) {
    const char *name = lower_case_name(arena, prefix);
    bool is_free = *name && !is_digit(*name) && !starts_with(name, "c_") &&
                   !is_one_of(name, procedure_names) && !is_one_of(name, module_names);
    return is_free ? name : arena_format(arena, "model%s%.*s", *name ? "_" : "", NAME_PIECE, name);
}

/* The added underscore makes no other argument's name, since in C only a keyword gets one. */
static const char *name_of(const FortranWriter *writer, const char *c_name) {
    if (is_one_of(c_name, "workspace allocate allocator parallel_for pool thread_count"))
        return c_name;
    const char *rest = starts_with(c_name, writer->module) ? c_name + strlen(writer->module) : "?";
    bool is_taken = !*rest || is_one_of(rest, "_run _workspace _weights _state") ||
                    is_one_of(c_name, procedure_names);
    return is_taken ? arena_format(writer->arena, "%s_", c_name) : c_name;
}

static void put(const FortranWriter *writer, const char *pattern) {
    for (const char *c = pattern; *c; c++) {
        if (*c == '$')
            text_append(writer->text, writer->module);
        else
            text_append_bytes(writer->text, c, 1);
    }
}

/* Continues a long statement on further lines, at a blank or after a bracket. */
static void put_statement(const FortranWriter *writer, int depth, const char *rest) {
    for (int indent = 4 * depth; *rest; indent = 4 * depth + 8) {
        size_t room = LINE_WIDTH - indent - strlen(" &");
        const char *end = strchr(rest, '\0');
        if (strlen(rest) > room) {
            const char *blank = memrchr(rest, ' ', room);
            const char *bracket = memrchr(rest, '(', room);
            end = blank ? blank : bracket ? bracket + 1 : end;
        }
        text_format(writer->text, "%*s%.*s%s\n", indent, "", (int)(end - rest), rest,
                    *end ? " &" : "");
        rest = end + (*end == ' ');
    }
}

#define LINE(writer, depth, ...)                                                                   \
    put_statement(writer, depth, arena_format((writer)->arena, __VA_ARGS__))

static void add_to_list(Text *list, const char *item) {
    text_format(list, "%s%s", list->length ? ", " : "", item);
}

/* Unsigned and storage types are passed as their bits. */
static const char *fortran_type(Arena *arena, DType dtype) {
    if (dtype == DTYPE_BOOL)
        return "logical(c_bool)";
    if (dtype == DTYPE_F32 || dtype == DTYPE_F64)
        return dtype == DTYPE_F32 ? "real(c_float)" : "real(c_double)";
    if (dtype_is_complex(dtype))
        return dtype == DTYPE_C64 ? "complex(c_float_complex)" : "complex(c_double_complex)";
    return arena_format(arena, "integer(c_int%zu_t)", 8 * dtype_size(dtype));
}

/* Such as "(:, :)". */
static const char *open_shape(Arena *arena, const Field *field) {
    if (field->type->rank > MAX_FORTRAN_RANK)
        fail(ERROR_UNSUPPORTED, "'%s' has more than the %d axes that Fortran allows", field->name,
             MAX_FORTRAN_RANK);
    Text colons = {.arena = arena};
    for (int axis = 0; axis < field->type->rank; axis++)
        add_to_list(&colons, ":");
    return colons.length ? arena_format(arena, "(%s)", colons.data) : "";
}

static const char *intent_of(const Field *input) {
    return input->is_written ? "inout" : "in";
}

static const char *list_names(const FortranWriter *writer, ArgumentVector arguments) {
    Text list = {.arena = writer->arena};
    for (size_t i = 0; i < arguments.count; i++)
        add_to_list(&list, name_of(writer, arguments.items[i].name));
    return text_string(&list);
}

static void begin_binding(const FortranWriter *writer, const char *result, const char *local,
                          const char *arguments, const char *function) {
    const char *label = arena_format(writer->arena, "%s_%s", writer->interface->prefix, function);
    Text pieces = {.arena = writer->arena};
    for (size_t at = 0; at < strlen(label); at += NAME_PIECE)
        text_format(&pieces, "%s\"%.*s\"", at ? " // " : "", NAME_PIECE, label + at);
    LINE(writer, 2, "%s function %s(%s) bind(c, name=%s)", result, local, arguments, pieces.data);
    LINE(writer, 3, "import");
}

static void declare_integers(const FortranWriter *writer, FieldVector fields) {
    for (size_t i = 0; i < fields.count; i++)
        LINE(writer, 3, "integer(c_int64_t), value :: %s", name_of(writer, fields.items[i].name));
}

static void bind_field(const FortranWriter *writer, const Field *field, const char *intent) {
    const char *name = name_of(writer, field->name);
    const char *type = fortran_type(writer->arena, field->type->dtype);
    if (field->by_value) {
        LINE(writer, 3, "%s, value :: %s", type, name);
    } else if (field->is_late) {
        LINE(writer, 3, "type(c_ptr), intent(out) :: %s", name);
        LINE(writer, 3, "integer(c_int64_t), intent(out) :: %s(*)",
             name_of(writer, field->shape_name));
    } else {
        LINE(writer, 3, "%s, intent(%s) :: %s%s", type, intent, name,
             field->type->rank ? "(*)" : "");
    }
}

static void bind_run(const FortranWriter *writer) {
    const Interface *interface = writer->interface;
    bool is_dynamic = writer->kind == ENTRY_DYNAMIC;
    begin_binding(writer, "integer(c_int)", "run_c",
                  list_names(writer, entry_arguments(interface, writer->kind)),
                  is_dynamic ? "run_dynamic" : "run");
    declare_integers(writer, interface->sizes);
    for (size_t i = 0; i < interface->inputs.count; i++)
        bind_field(writer, &interface->inputs.items[i], intent_of(&interface->inputs.items[i]));
    for (size_t i = 0; i < interface->outputs.count; i++)
        bind_field(writer, &interface->outputs.items[i], "out");
    if (interface->has_seed)
        LINE(writer, 3, "integer(c_int64_t), value :: %s", name_of(writer, "seed"));
    if (interface->has_weights_file)
        LINE(writer, 3, "type(c_ptr), value :: %s", name_of(writer, "weights"));
    if (interface->has_state)
        LINE(writer, 3, "integer(c_int64_t), intent(inout) :: %s(*)", name_of(writer, "state"));
    LINE(writer, 3, "type(c_ptr), value :: %s", name_of(writer, "workspace"));
    if (is_dynamic) {
        LINE(writer, 3, "type(c_funptr), value :: allocate, %s", name_of(writer, "parallel_for"));
        LINE(writer, 3, "type(c_ptr), value :: allocator, pool");
        LINE(writer, 3, "integer(c_int64_t), value :: thread_count");
    }
    LINE(writer, 2, "end function");
}

static bool has_checked_output(const Interface *interface) {
    for (size_t i = 0; i < interface->outputs.count; i++)
        if (interface->outputs.items[i].type->rank && !interface->outputs.items[i].is_late)
            return true;
    return false;
}

static void bind_state(const FortranWriter *writer) {
    const Interface *interface = writer->interface;
    begin_binding(writer, "integer(c_size_t)", "state_size_c",
                  list_names(writer, integer_arguments(writer->arena, interface->state_sizes)),
                  "state_size");
    declare_integers(writer, interface->state_sizes);
    LINE(writer, 2, "end function");
    begin_binding(writer, "integer(c_int)", "state_reset_c",
                  list_names(writer, reset_arguments(interface)), "state_reset");
    declare_integers(writer, interface->state_sizes);
    if (interface->has_weights_file)
        LINE(writer, 3, "type(c_ptr), value :: %s", name_of(writer, "weights"));
    LINE(writer, 3, "integer(c_int64_t), intent(out) :: %s(*)", name_of(writer, "state"));
    LINE(writer, 2, "end function");
}

static void write_bindings(const FortranWriter *writer) {
    const Interface *interface = writer->interface;
    const char *sizes = list_names(writer, size_arguments(interface));
    LINE(writer, 1, "interface");
    bind_run(writer);
    if (interface->has_state)
        bind_state(writer);
    begin_binding(writer, "integer(c_size_t)", "workspace_size_c", sizes, "workspace_size");
    declare_integers(writer, interface->variables);
    LINE(writer, 2, "end function");
    begin_binding(writer, "integer(c_int)", "output_shape_c",
                  arena_format(writer->arena, "%s%soutput_index, shape", sizes, *sizes ? ", " : ""),
                  "output_shape");
    declare_integers(writer, interface->variables);
    put(writer, "            integer(c_int), value :: output_index\n"
                "            integer(c_int64_t), intent(out) :: shape(*)\n"
                "        end function\n");
    begin_binding(writer, "type(c_ptr)", "error_c", "status", "error");
    put(writer, "            integer(c_int), value :: status\n"
                "        end function\n");
    if (interface->has_weights_file) {
        begin_binding(writer, "integer(c_int)", "check_weights_c", "memory, size", "check_weights");
        put(writer, "            type(c_ptr), value :: memory\n"
                    "            integer(c_size_t), value :: size\n"
                    "        end function\n");
    }
    LINE(writer, 1, "end interface");
}

static void write_specification(const FortranWriter *writer) {
    const Interface *interface = writer->interface;
    put(writer,
        "! Written by irjit, beside the C header that lists the model's sizes and checks. An "
        "array has the\n"
        "! model's axes in reverse order, so the model's [n, 3] is (3, n) here.\n"
        "module $\n"
        "    use, intrinsic :: iso_c_binding\n"
        "    use, intrinsic :: iso_fortran_env, only: error_unit\n"
        "    implicit none\n"
        "    private\n"
        "    public :: $_run\n"
        "    public :: $_error\n");
    if (interface->has_weights_file)
        put(writer, "    public :: $_load_weights\n");
    if (interface->has_state)
        put(writer, "    public :: $_reset\n");
    put(writer, "\n"
                "    ! The status of a call in which an array has the wrong shape.\n"
                "    integer, parameter, public :: $_bad_shape = -100\n"
                "\n"
                "    type :: aligned_block\n"
                "        integer(c_int8_t), allocatable :: bytes(:)\n"
                "    end type\n"
                "\n"
                "    ! Memory that calls can use again, one at a time. It grows as they need.\n"
                "    type, public :: $_workspace\n"
                "        private\n"
                "        type(aligned_block) :: scratch\n");
    if (interface->slot_count)
        LINE(writer, 2, "type(aligned_block) :: slots(%zu)", interface->slot_count);
    put(writer, "    end type\n\n");
    if (interface->has_weights_file)
        put(writer, "    ! The content of the weights file. Do not copy it.\n"
                    "    type, public :: $_weights\n"
                    "        private\n"
                    "        type(aligned_block) :: content\n"
                    "        type(c_ptr) :: address = c_null_ptr\n"
                    "    end type\n\n");
    if (interface->has_state)
        put(writer,
            "    ! One stream of calls. A new one is at the start, and assigning one copies it.\n"
            "    type, public :: $_state\n"
            "        private\n"
            "        integer(c_int64_t), allocatable :: words(:)\n"
            "        logical :: is_started = .false.\n"
            "    end type\n\n");
    write_bindings(writer);
}

/* A size that only the state has, such as its capacity, is an argument. */
static bool is_size_of_array(const Interface *interface, const Field *size) {
    for (size_t i = 0; i < interface->inputs.count; i++) {
        const Type *type = interface->inputs.items[i].type;
        for (int axis = 0; axis < type->rank; axis++)
            if (size_mentions(type->sizes[axis], size->index))
                return true;
    }
    return false;
}

static void write_run_opening(const FortranWriter *writer) {
    const Interface *interface = writer->interface;
    Arena *arena = writer->arena;
    Text list = {.arena = arena};
    for (size_t i = 0; i < interface->inputs.count; i++)
        add_to_list(&list, name_of(writer, interface->inputs.items[i].name));
    for (size_t i = 0; i < interface->outputs.count; i++)
        add_to_list(&list, name_of(writer, interface->outputs.items[i].name));
    if (interface->has_seed)
        add_to_list(&list, name_of(writer, "seed"));
    if (interface->has_weights_file)
        add_to_list(&list, name_of(writer, "weights"));
    if (interface->has_state)
        add_to_list(&list, name_of(writer, "state"));
    for (size_t i = 0; i < interface->sizes.count; i++)
        if (!is_size_of_array(interface, &interface->sizes.items[i]))
            add_to_list(&list, name_of(writer, interface->sizes.items[i].name));
    add_to_list(&list, "status, workspace");
    put(writer, "    ! Runs the model. Without `status`, a failure stops the program. Without "
                "`workspace`, the call\n"
                "    ! allocates its own. An output that the data sizes is allocated too.\n");
    LINE(writer, 1, "recursive subroutine %s_run(%s)", writer->module, list.data);
    for (size_t i = 0; i < interface->inputs.count; i++) {
        const Field *input = &interface->inputs.items[i];
        LINE(writer, 2, "%s, intent(%s) :: %s%s", fortran_type(arena, input->type->dtype),
             intent_of(input), name_of(writer, input->name), open_shape(arena, input));
    }
    for (size_t i = 0; i < interface->outputs.count; i++) {
        const Field *output = &interface->outputs.items[i];
        LINE(writer, 2, "%s, intent(out)%s :: %s%s", fortran_type(arena, output->type->dtype),
             output->is_late ? ", allocatable" : "", name_of(writer, output->name),
             open_shape(arena, output));
    }
    if (interface->has_seed)
        LINE(writer, 2, "integer(c_int64_t), intent(in) :: %s", name_of(writer, "seed"));
    if (interface->has_weights_file)
        LINE(writer, 2, "type(%s_weights), intent(in) :: %s", writer->module,
             name_of(writer, "weights"));
    if (interface->has_state)
        LINE(writer, 2, "type(%s_state), intent(inout) :: %s", writer->module,
             name_of(writer, "state"));
    put(writer, "        integer, intent(out), optional :: status\n"
                "        type($_workspace), intent(inout), optional, target :: workspace\n"
                "        type($_workspace), target :: local\n"
                "        type($_workspace), pointer :: memory\n"
                "        type(c_ptr) :: allocation\n");
}

static void write_run_locals(const FortranWriter *writer) {
    const Interface *interface = writer->interface;
    if (has_checked_output(interface))
        LINE(writer, 2, "integer(c_int64_t) :: extents(%d)", MAX_FORTRAN_RANK);
    for (size_t i = 0; i < interface->sizes.count; i++)
        LINE(writer, 2, "integer(c_int64_t)%s :: %s",
             is_size_of_array(interface, &interface->sizes.items[i]) ? "" : ", intent(in)",
             name_of(writer, interface->sizes.items[i].name));
    for (size_t i = 0; i < interface->outputs.count; i++) {
        const Field *output = &interface->outputs.items[i];
        if (!output->is_late)
            continue;
        LINE(writer, 2, "type(c_ptr) :: address__%zu", i);
        LINE(writer, 2, "integer(c_int64_t) :: extents__%zu(%d)", i, output->type->rank);
        LINE(writer, 2, "%s, pointer :: result__%zu%s",
             fortran_type(writer->arena, output->type->dtype), i,
             open_shape(writer->arena, output));
    }
    put(writer, "\n");
}

static void check_shape(const FortranWriter *writer, const Field *field, const char *expected) {
    const char *name = name_of(writer, field->name);
    LINE(writer, 2, "if (failed(check_shape(shape(%s, c_int64_t), %s), \"%s\", status)) return",
         name, expected, name);
}

/* Each size of an input is a constant or a symbolic size, which the first axis that has it sets. */
static void write_input_checks(const FortranWriter *writer) {
    const Interface *interface = writer->interface;
    Map found = {0};
    for (size_t i = 0; i < interface->inputs.count; i++) {
        const Field *input = &interface->inputs.items[i];
        const Type *type = input->type;
        Text expected = {.arena = writer->arena};
        for (int axis = type->rank; axis-- > 0;) {
            const Field *size = find_size_field(interface, type->sizes[axis]);
            if (size && !map_get(&found, size)) {
                LINE(writer, 2, "%s = size(%s, %d, c_int64_t)", name_of(writer, size->name),
                     name_of(writer, input->name), type->rank - axis);
                map_put(writer->arena, &found, size, size);
            }
            add_to_list(&expected, size ? name_of(writer, size->name)
                                        : arena_format(writer->arena, "%ld_c_int64_t",
                                                       type->sizes[axis].constant));
        }
        if (type->rank)
            check_shape(writer, input, arena_format(writer->arena, "[%s]", expected.data));
    }
}

static void write_output_checks(const FortranWriter *writer, const char *sizes) {
    FieldVector outputs = writer->interface->outputs;
    for (size_t i = 0; i < outputs.count; i++) {
        int rank = outputs.items[i].type->rank;
        if (!rank || outputs.items[i].is_late)
            continue;
        LINE(writer, 2,
             "if (failed(merge(%d, 0, output_shape_c(%s%s%zu, extents) < 0), \"\", status)) return",
             STATUS_BAD_SIZE, sizes, *sizes ? ", " : "", i);
        check_shape(writer, &outputs.items[i],
                    arena_format(writer->arena, "extents(%d:1:-1)", rank));
    }
}

static void write_call(const FortranWriter *writer) {
    const Interface *interface = writer->interface;
    Arena *arena = writer->arena;
    Text list = {.arena = arena};
    for (size_t i = 0; i < interface->sizes.count; i++)
        add_to_list(&list, name_of(writer, interface->sizes.items[i].name));
    for (size_t i = 0; i < interface->inputs.count; i++)
        add_to_list(&list, name_of(writer, interface->inputs.items[i].name));
    for (size_t i = 0; i < interface->outputs.count; i++)
        add_to_list(&list, interface->outputs.items[i].is_late
                               ? arena_format(arena, "address__%zu, extents__%zu", i, i)
                               : name_of(writer, interface->outputs.items[i].name));
    if (interface->has_seed)
        add_to_list(&list, name_of(writer, "seed"));
    if (interface->has_weights_file)
        add_to_list(&list, arena_format(arena, "%s%%address", name_of(writer, "weights")));
    if (interface->has_state)
        add_to_list(&list, arena_format(arena, "%s%%words", name_of(writer, "state")));
    add_to_list(&list, "allocation");
    if (writer->kind == ENTRY_DYNAMIC) {
        add_to_list(&list, interface->slot_count ? "c_funloc(allocate_slot)" : "c_null_funptr");
        add_to_list(&list, "c_loc(memory), c_null_funptr, c_null_ptr, 1_c_int64_t");
    }
    LINE(writer, 2, "if (failed(run_c(%s), \"\", status)) return", list.data);
    for (size_t i = 0; i < interface->outputs.count; i++) {
        const Field *output = &interface->outputs.items[i];
        if (!output->is_late)
            continue;
        LINE(writer, 2, "call c_f_pointer(address__%zu, result__%zu, extents__%zu(%d:1:-1))", i, i,
             i, output->type->rank);
        LINE(writer, 2, "allocate(%s, source=result__%zu)", name_of(writer, output->name), i);
    }
}

static void write_state_start(const FortranWriter *writer) {
    const Interface *interface = writer->interface;
    const char *state = name_of(writer, "state");
    const char *sizes =
        list_names(writer, integer_arguments(writer->arena, interface->state_sizes));
    const char *weights = interface->has_weights_file ? arena_format(writer->arena, "%s%%address, ",
                                                                     name_of(writer, "weights"))
                                                      : "";
    LINE(writer, 2, "if (.not. %s%%is_started) then", state);
    LINE(writer, 3, "if (failed(reserve_state(%s, state_size_c(%s)), \"\", status)) return", state,
         sizes);
    LINE(writer, 3, "if (failed(state_reset_c(%s%s%s%s%%words), \"\", status)) return", sizes,
         *sizes ? ", " : "", weights, state);
    LINE(writer, 3, "%s%%is_started = .true.", state);
    LINE(writer, 2, "end if");
}

static void write_state_procedures(const FortranWriter *writer) {
    put(writer, "\n"
                "    ! Takes a stream back to its start.\n"
                "    recursive subroutine $_reset(state__)\n"
                "        type($_state), intent(inout) :: state__\n"
                "\n"
                "        state__%is_started = .false.\n"
                "    end subroutine\n"
                "\n"
                "    recursive integer function reserve_state(state__, count__)\n"
                "        type($_state), intent(out) :: state__\n"
                "        integer(c_size_t), intent(in) :: count__\n"
                "        integer :: status\n"
                "\n");
    LINE(writer, 2, "reserve_state = %d", STATUS_BAD_SIZE);
    put(writer, "        if (count__ < 0) return\n"
                "        allocate(state__%words(count__ / 8), stat=status)\n");
    LINE(writer, 2, "reserve_state = merge(0, %d, status == 0)", STATUS_NO_MEMORY);
    put(writer, "    end function\n");
}

static void write_run(const FortranWriter *writer) {
    const char *sizes = list_names(writer, size_arguments(writer->interface));
    write_run_opening(writer);
    write_run_locals(writer);
    write_input_checks(writer);
    write_output_checks(writer, sizes);
    put(writer, "        memory => local\n"
                "        if (present(workspace)) memory => workspace\n");
    LINE(writer, 2,
         "if (failed(reserve(memory%%scratch, workspace_size_c(%s), allocation), \"\", status)) "
         "return",
         sizes);
    if (writer->interface->has_state)
        write_state_start(writer);
    write_call(writer);
    put(writer, "    end subroutine\n");
}

static const char error_procedures[] =
    "\n"
    "    ! Explains any status.\n"
    "    recursive function $_error(status) result(message__)\n"
    "        integer, intent(in) :: status\n"
    "        character(len=:), allocatable :: message__\n"
    "        character(kind=c_char), pointer :: text__(:)\n"
    "        integer :: length__\n"
    "\n"
    "        message__ = \"an array has the wrong shape\"\n"
    "        if (status == $_bad_shape) return\n"
    "        length__ = 0\n"
    "        do\n"
    "            call c_f_pointer(error_c(status), text__, [length__ + 1])\n"
    "            if (text__(length__ + 1) == c_null_char) exit\n"
    "            length__ = length__ + 1\n"
    "        end do\n"
    "        message__ = transfer(text__(:length__), repeat(\" \", length__))\n"
    "    end function\n"
    "\n"
    "    recursive logical function failed(code__, subject__, status)\n"
    "        integer, intent(in) :: code__\n"
    "        character(len=*), intent(in) :: subject__\n"
    "        integer, intent(out), optional :: status\n"
    "        character(len=:), allocatable :: message__\n"
    "\n"
    "        failed = code__ /= 0\n"
    "        if (present(status)) status = code__\n"
    "        if (present(status) .or. .not. failed) return\n"
    "        message__ = $_error(code__)\n"
    "        if (len(subject__) > 0) message__ = message__ // \": \" // subject__\n"
    "        write (error_unit, \"(2a)\") \"$: \", message__\n"
    "        error stop 1\n"
    "    end function\n";

static const char shape_procedure[] =
    "\n"
    "    recursive integer function check_shape(actual__, expected__)\n"
    "        integer(c_int64_t), intent(in) :: actual__(:), expected__(:)\n"
    "\n"
    "        check_shape = 0\n"
    "        if (any(actual__ /= expected__)) check_shape = $_bad_shape\n"
    "    end function\n";

static const char slot_procedure[] =
    "\n"
    "    recursive type(c_ptr) function allocate_slot(owner__, slot__, size) bind(c, name=\"\")\n"
    "        type(c_ptr), value :: owner__\n"
    "        integer(c_int64_t), value :: slot__\n"
    "        integer(c_size_t), value :: size\n"
    "        type($_workspace), pointer :: memory\n"
    "        type(c_ptr) :: allocation\n"
    "\n"
    "        call c_f_pointer(owner__, memory)\n"
    "        allocate_slot = c_null_ptr\n"
    "        if (reserve(memory%slots(slot__ + 1), size, allocation) == 0) allocate_slot = "
    "allocation\n"
    "    end function\n";

static void write_reserve(const FortranWriter *writer) {
    put(writer,
        "\n"
        "    ! Gives the address of so many bytes, on a 64-byte boundary, and returns a status.\n"
        "    recursive integer function reserve(memory, count__, allocation)\n"
        "        type(aligned_block), intent(inout), target :: memory\n"
        "        integer(c_size_t), intent(in) :: count__\n"
        "        type(c_ptr), intent(out) :: allocation\n"
        "        integer(c_intptr_t) :: start__\n"
        "        integer :: status\n"
        "\n"
        "        allocation = c_null_ptr\n");
    LINE(writer, 2, "reserve = %d", STATUS_BAD_SIZE);
    put(writer, "        if (count__ < 0 .or. count__ > 2_c_size_t**62) return\n");
    LINE(writer, 2, "reserve = %d", STATUS_NO_MEMORY);
    put(writer,
        "        if (allocated(memory%bytes)) then\n"
        "            if (size(memory%bytes, 1, c_size_t) < count__ + 64) deallocate(memory%bytes)\n"
        "        end if\n"
        "        if (.not. allocated(memory%bytes)) then\n"
        "            allocate(memory%bytes(count__ + 64), stat=status)\n"
        "            if (status /= 0) return\n"
        "        end if\n"
        "        start__ = transfer(c_loc(memory%bytes), 0_c_intptr_t)\n"
        "        allocation = c_loc(memory%bytes(1 + modulo(-start__, 64_c_intptr_t)))\n"
        "        reserve = 0\n"
        "    end function\n");
}

static void write_weights_loader(const FortranWriter *writer) {
    put(writer, "\n"
                "    ! Reads the weights file, and checks that it is this model's.\n");
    LINE(writer, 1, "recursive subroutine %s_load_weights(path__, weights__, status)",
         writer->module);
    put(writer, "        character(len=*), intent(in) :: path__\n"
                "        type($_weights), intent(out), target :: weights__\n"
                "        integer, intent(out), optional :: status\n"
                "        integer(c_int8_t), pointer :: bytes__(:)\n"
                "        type(c_ptr) :: allocation\n"
                "        integer :: unit__, problem__\n");
    LINE(writer, 2, "integer(c_size_t), parameter :: count__ = %lu_c_size_t",
         writer->interface->weight_bytes);
    put(writer,
        "\n"
        "        if (failed(reserve(weights__%content, count__, allocation), path__, status)) "
        "return\n"
        "        call c_f_pointer(allocation, bytes__, [count__])\n"
        "        open (newunit=unit__, file=path__, access=\"stream\", action=\"read\", "
        "status=\"old\", &\n"
        "                iostat=problem__)\n"
        "        if (problem__ == 0) then\n"
        "            read (unit__, iostat=problem__) bytes__\n"
        "            close (unit__)\n"
        "        end if\n");
    LINE(writer, 2, "if (failed(merge(%d, 0, problem__ /= 0), path__, status)) return",
         STATUS_BAD_WEIGHTS);
    put(writer, "        if (failed(check_weights_c(allocation, count__), path__, status)) return\n"
                "        weights__%address = allocation\n"
                "    end subroutine\n");
}

static bool has_checked_input(const Interface *interface) {
    for (size_t i = 0; i < interface->inputs.count; i++)
        if (interface->inputs.items[i].type->rank)
            return true;
    return false;
}

/* Only the procedures that are used, since compilers warn of the others. */
void write_fortran_module(Text *text, const Interface *interface) {
    FortranWriter writer = {.interface = interface,
                            .arena = interface->arena,
                            .text = text,
                            .module = module_name(interface->arena, interface->prefix),
                            .kind = interface->has_dynamic_entry ? ENTRY_DYNAMIC : ENTRY_SERIAL};
    write_specification(&writer);
    put(&writer, "\ncontains\n\n");
    write_run(&writer);
    if (interface->has_weights_file)
        write_weights_loader(&writer);
    if (interface->has_state)
        write_state_procedures(&writer);
    put(&writer, error_procedures);
    if (has_checked_input(interface) || has_checked_output(interface))
        put(&writer, shape_procedure);
    write_reserve(&writer);
    if (interface->slot_count)
        put(&writer, slot_procedure);
    put(&writer, "end module\n");
}
