/* The public functions of a compiled model. A run checks its arguments, builds a Frame on the stack
 * and calls the driver. Tables hold offsets and not addresses, so a loader has no data to
 * relocate. If an output is sized by data, the workspace begins with the variables. */
#include <stddef.h>
#include <string.h>

#include "codegen/aot/float_state.h"
#include "codegen/aot/writer.h"
#include "support/memory.h"

static size_t variable_bytes(const Interface *interface) {
    size_t bytes = interface->schedule->graph->variables.count * sizeof(int64_t);
    return interface->has_late_outputs ? bytes + -bytes % MEMORY_ALIGNMENT : 0;
}

static const char *argument(const Writer *writer, const char *name) {
    return arena_format(writer->arena, "%%%s", name);
}

/* As the arguments of a call. */
static const char *pass_on(const Writer *writer, ArgumentVector arguments) {
    Text text = {.arena = writer->arena};
    for (size_t i = 0; i < arguments.count; i++)
        text_format(&text, "%s %%%s, ", arguments.items[i].llvm_type, arguments.items[i].name);
    return text_string(&text);
}

static void refuse_outside(Writer *writer, const char *value, Range range, const char *type) {
    return_if(writer, write_value(writer, "icmp slt i64 %s, %ld", value, range.min), type, "-1");
    return_if(writer, write_value(writer, "icmp sgt i64 %s, %ld", value, range.max), type, "-1");
}

static void refuse_bad_sizes(Writer *writer, const char *type) {
    const Interface *interface = writer->interface;
    for (size_t i = 0; i < interface->sizes.count; i++) {
        size_t variable = interface->sizes.items[i].index;
        refuse_outside(writer, writer->variables[variable],
                       size_range(interface->graph->variables.items[variable].size), type);
    }
}

/* A size is negative only in a call that a check is about to stop. */
static const char *write_extent(Writer *writer, Size size) {
    return write_value(writer, "call i64 @llvm.smax.i64(i64 %s, i64 0)", write_size(writer, size));
}

static const char *write_bytes(Writer *writer, const Type *type) {
    const char *bytes = write_constant(writer, (int64_t)dtype_size(type->dtype));
    for (int axis = 0; axis < type->rank; axis++)
        bytes = write_checked(writer, "mul", write_extent(writer, type->sizes[axis]), bytes);
    return bytes;
}

static void write_workspace_sizes(Text *text, const Interface *interface) {
    ArgumentVector arguments = size_arguments(interface);
    PUSH(interface->arena, arguments, (Argument){.llvm_type = "i64", "thread_count"});
    Writer writer = begin_function(text, interface, "i64", "parallel_workspace_size", arguments);
    refuse_bad_sizes(&writer, "i64");
    refuse_outside(&writer, "%thread_count", (Range){1, AOT_MAX_THREADS}, "i64");
    for (size_t i = 0; i < interface->inputs.count; i++)
        write_bytes(&writer, interface->inputs.items[i].type);
    for (size_t i = 0; i < interface->outputs.count; i++)
        if (!interface->outputs.items[i].is_late)
            write_bytes(&writer, interface->outputs.items[i].type);
    const char *scratch = write_extent(&writer, interface->schedule->scratch_bytes);
    const char *bytes = write_checked(&writer, "mul", scratch, "%thread_count");
    bytes = write_checked(&writer, "add", bytes,
                          write_extent(&writer, interface->schedule->workspace_bytes));
    bytes = write_checked(&writer, "add", bytes,
                          write_constant(&writer, (int64_t)variable_bytes(interface)));
    return_if(&writer, writer.overflowed, "i64", "-1");
    end_function(&writer, "i64", bytes);

    arguments = size_arguments(interface);
    writer = begin_function(text, interface, "i64", "workspace_size", arguments);
    end_function(&writer, "i64",
                 write_value(&writer, "tail call i64 @%s_parallel_workspace_size(%si64 1)",
                             interface->prefix, pass_on(&writer, arguments)));
}

static void store_sizes(Writer *writer, const Size *sizes, int rank, const char *shape) {
    for (int axis = 0; axis < rank; axis++) {
        const char *size = size_is_constant(sizes[axis]) ? write_size(writer, sizes[axis])
                                                         : write_extent(writer, sizes[axis]);
        write_line(writer, "store i64 %s, ptr %s", size, write_word(writer, shape, axis));
    }
}

static void load_variables(Writer *writer) {
    for (size_t i = 0; i < writer->interface->graph->variables.count; i++)
        writer->variables[i] =
            write_value(writer, "load i64, ptr %s", write_word(writer, "%workspace", i));
}

/* PREFIX_result_shape if `is_exact`, or else PREFIX_output_shape. */
static void write_shape_query(Text *text, const Interface *interface, bool is_exact) {
    Arena *arena = interface->arena;
    ArgumentVector arguments = is_exact ? (ArgumentVector){0} : size_arguments(interface);
    if (is_exact)
        PUSH(arena, arguments, (Argument){.llvm_type = "ptr", "workspace"});
    PUSH(arena, arguments, (Argument){.llvm_type = "i32", "output_index"});
    PUSH(arena, arguments, (Argument){.llvm_type = "ptr", "shape"});
    const char *name = is_exact ? "result_shape" : "output_shape";
    Writer writer = begin_function(text, interface, "i32", name, arguments);
    if (is_exact)
        load_variables(&writer);
    else
        refuse_bad_sizes(&writer, "i32");
    write_line(&writer, "switch i32 %%output_index, label %%no.output [");
    for (size_t i = 0; i < interface->outputs.count; i++)
        write_line(&writer, "i32 %zu, label %%output.%zu", i, i);
    write_line(&writer, "]");
    for (size_t i = 0; i < interface->outputs.count; i++) {
        const Field *output = &interface->outputs.items[i];
        write_line(&writer, "output.%zu:", i);
        writer.overflowed = "false";
        store_sizes(&writer, is_exact ? output->type->sizes : output->capacity, output->type->rank,
                    "%shape");
        /* An int from data wraps here as it did in the call. */
        if (!is_exact)
            return_if(&writer, writer.overflowed, "i32", "-1");
        write_line(&writer, "ret i32 %d", output->type->rank);
    }
    write_line(&writer, "no.output:");
    end_function(&writer, "i32", "-1");
}

static void write_string(Text *text, const char *string) {
    for (const unsigned char *c = (const unsigned char *)string; *c; c++)
        text_format(text, *c < ' ' || *c > '~' || *c == '"' || *c == '\\' ? "\\%02X" : "%c", *c);
    text_append(text, "\\00");
}

static void write_error(Text *text, const Interface *interface) {
    static const char unknown[] = "no such status";
    Arena *arena = interface->arena;
    FailureVector failures = list_failures(interface);
    PUSH(arena, failures, (Failure){0, NULL, "success"});
    size_t count = interface->schedule->checks.count + 1 - LOWEST_STATUS;
    size_t *offsets = NEW_ARRAY(arena, size_t, count);
    Text strings = {.arena = arena};
    write_string(&strings, unknown);
    size_t length = sizeof unknown;
    for (size_t i = 0; i < failures.count; i++) {
        offsets[failures.items[i].status - LOWEST_STATUS] = length;
        write_string(&strings, failures.items[i].message);
        length += strlen(failures.items[i].message) + 1;
    }
    text_format(text, "@error.text = private constant [%zu x i8] c\"%s\"\n", length, strings.data);
    text_format(text, "@error.offsets = private constant [%zu x i32] [", count);
    for (size_t i = 0; i < count; i++)
        text_format(text, "i32 %zu%s", offsets[i], i + 1 < count ? ", " : "]\n");

    ArgumentVector arguments = {&(Argument){.llvm_type = "i32", "status"}, 1, 1};
    Writer writer = begin_function(text, interface, "ptr", "error", arguments);
    const char *index = write_value(&writer, "sub i32 %%status, %d", LOWEST_STATUS);
    return_if(&writer, write_value(&writer, "icmp uge i32 %s, %zu", index, count), "ptr",
              "@error.text");
    const char *entry =
        write_value(&writer, "getelementptr i32, ptr @error.offsets, i32 %s", index);
    const char *offset = write_value(&writer, "load i32, ptr %s", entry);
    end_function(&writer, "ptr",
                 write_value(&writer, "getelementptr i8, ptr @error.text, i32 %s", offset));
}

static void refuse_misaligned(Writer *writer, const char *pointer, int status) {
    const char *address = write_value(writer, "ptrtoint ptr %s to i64", pointer);
    const char *excess = write_value(writer, "and i64 %s, %d", address, MEMORY_ALIGNMENT - 1);
    const char *result = write_constant(writer, status);
    return_if(writer, write_value(writer, "icmp ne i64 %s, 0", excess), "i32", result);
    return_if(writer, write_value(writer, "icmp eq i64 %s, 0", address), "i32", result);
}

static void write_weights_check(Text *text, const Interface *interface) {
    Argument arguments[] = {{.llvm_type = "ptr", "weights"}, {.llvm_type = "i64", "bytes"}};
    Writer writer =
        begin_function(text, interface, "i32", "check_weights", (ArgumentVector){arguments, 2, 2});
    const char *bad = write_constant(&writer, STATUS_BAD_WEIGHTS);
    return_if(&writer, write_value(&writer, "icmp ult i64 %%bytes, %lu", interface->weight_bytes),
              "i32", bad);
    refuse_misaligned(&writer, "%weights", STATUS_BAD_WEIGHTS);
    uint64_t words[WEIGHTS_HEADER_WORDS];
    weights_header(interface, words);
    for (size_t i = 0; i < WEIGHTS_HEADER_WORDS; i++) {
        const char *word =
            write_value(&writer, "load i64, ptr %s", write_word(&writer, "%weights", i));
        return_if(&writer, write_value(&writer, "icmp ne i64 %s, %ld", word, (int64_t)words[i]),
                  "i32", bad);
    }
    end_function(&writer, "i32", "0");
}

static void return_failure(Writer *writer, const char *status) {
    return_if(writer, write_value(writer, "icmp ne i32 %s, 0", status), "i32", status);
}

static void check_cpu(Writer *writer) {
    const char *answer = write_value(writer, "call i32 @%s_supported()", writer->interface->prefix);
    return_if(writer, write_value(writer, "icmp eq i32 %s, 0", answer), "i32",
              write_constant(writer, STATUS_UNSUPPORTED_CPU));
}

static void check_arguments(Writer *writer) {
    const Interface *interface = writer->interface;
    const char *bytes =
        write_value(writer, "call i64 @%s_parallel_workspace_size(%si64 %%thread_count)",
                    interface->prefix, pass_on(writer, size_arguments(interface)));
    return_if(writer, write_value(writer, "icmp eq i64 %s, -1", bytes), "i32",
              write_constant(writer, STATUS_BAD_SIZE));
    const char *is_unused = write_value(writer, "icmp eq i64 %s, 0", bytes);
    const char *checked =
        write_value(writer, "select i1 %s, ptr inttoptr (i64 %d to ptr), ptr %%workspace",
                    is_unused, MEMORY_ALIGNMENT);
    refuse_misaligned(writer, checked, STATUS_BAD_WORKSPACE);
    if (interface->has_weights_file)
        return_failure(writer,
                       write_value(writer, "call i32 @%s_check_weights(ptr %%weights, i64 -1)",
                                   interface->prefix));
}

/* In the entry block, so that the stack frame has a fixed size. */
static void reserve_stack(Writer *writer) {
    const Interface *interface = writer->interface;
    const Schedule *schedule = interface->schedule;
    write_line(writer, "%%the.frame = alloca [%zu x i64]", sizeof(Frame) / sizeof(int64_t));
    write_line(writer, "%%the.host = alloca %%host");
    write_line(writer, "%%the.inputs = alloca [%zu x i64]", interface->inputs.count + 1);
    write_line(writer, "%%the.scalars = alloca [%zu x i64]", interface->inputs.count + 1);
    write_line(writer, "%%the.outputs = alloca [%zu x i64]",
               interface->graph->body->end->input_count + 1);
    write_line(writer, "%%the.constants = alloca [%zu x i64]", schedule->constants.count + 1);
    write_line(writer, "%%the.variables = alloca [%zu x i64]",
               schedule->graph->variables.count + 1);
}

static void store_pointer(Writer *writer, const char *pointer, const char *array, size_t index) {
    write_line(writer, "store ptr %s, ptr %s", pointer, write_word(writer, array, index));
}

static void store_tensors(Writer *writer, EntryKind kind) {
    const Interface *interface = writer->interface;
    ArgumentVector arguments = entry_arguments(interface, kind);
    for (size_t i = 0; i < interface->inputs.count; i++) {
        const Field *input = &interface->inputs.items[i];
        if (input->is_variable)
            continue;
        const char *pointer = argument(writer, input->name);
        if (input->by_value) {
            const char *place = write_word(writer, "%the.scalars", i);
            write_line(writer, "store %s %s, ptr %s",
                       arguments.items[interface->sizes.count + i].llvm_type, pointer, place);
            pointer = place;
        }
        store_pointer(writer, pointer, "%the.inputs", input->index);
    }
    for (size_t i = 0; i < interface->outputs.count; i++) {
        const Field *output = &interface->outputs.items[i];
        store_pointer(writer, output->is_late ? "null" : argument(writer, output->name),
                      "%the.outputs", output->index);
    }
}

static void store_constants(Writer *writer) {
    size_t count = writer->interface->schedule->constants.count;
    if (count)
        write_line(writer, "call void @weights.locate(ptr %s, ptr %%the.constants)",
                   writer->interface->has_weights_file ? "%weights" : "@weights.data");
}

static void write_weights_table(Text *text, const Interface *interface) {
    size_t count = interface->schedule->constants.count;
    if (!count)
        return;
    if (!interface->has_weights_file)
        text_append(text, "@weights.data = private externally_initialized constant [64 x i8] "
                          "zeroinitializer, section \"" AOT_WEIGHTS_SECTION "\", align 64\n");
    text_format(text, "@weights.offsets = private constant [%zu x i64] [", count);
    for (size_t i = 0; i < count; i++)
        text_format(text, "i64 %lu%s", interface->weight_offsets[i], i + 1 < count ? ", " : "]\n");
    text_format(text,
                "define internal void @weights.locate(ptr %%base, ptr %%table) alwaysinline {\n"
                "entry:\n  br label %%loop\nloop:\n"
                "  %%i = phi i64 [0, %%entry], [%%next, %%loop]\n"
                "  %%from = getelementptr i64, ptr @weights.offsets, i64 %%i\n"
                "  %%offset = load i64, ptr %%from\n"
                "  %%address = getelementptr i8, ptr %%base, i64 %%offset\n"
                "  %%to = getelementptr ptr, ptr %%table, i64 %%i\n"
                "  store ptr %%address, ptr %%to\n"
                "  %%next = add i64 %%i, 1\n"
                "  %%is_done = icmp eq i64 %%next, %zu\n"
                "  br i1 %%is_done, label %%done, label %%loop\n"
                "done:\n  ret void\n}\n",
                count);
}

static void store_variables(Writer *writer, FieldVector fields, const char *variables) {
    for (size_t i = 0; i < fields.count; i++)
        if (fields.items[i].is_variable)
            write_line(writer, "store i64 %%%s, ptr %s", fields.items[i].name,
                       write_word(writer, variables, fields.items[i].index));
}

static void fill_frame(Writer *writer, EntryKind kind) {
    const Interface *interface = writer->interface;
    const char *variables = interface->has_late_outputs ? "%workspace" : "%the.variables";
    store_variables(writer, interface->sizes, variables);
    store_variables(writer, interface->inputs, variables);
    const char *workspace = write_value(writer, "getelementptr i8, ptr %%workspace, i64 %zu",
                                        variable_bytes(interface));
    const char *is_serial = write_value(writer, "icmp eq ptr %%parallel_for, null");
    const char *threads = write_value(writer, "select i1 %s, i64 1, i64 %%thread_count", is_serial);
    bool allocates = kind == ENTRY_DYNAMIC;
    bool calls_kernels = interface->schedule->host_calls.count;
    write_line(writer,
               "call void @host.describe(ptr %%the.host, ptr %%parallel_for, ptr %%pool, %s)",
               allocates ? "ptr %allocate, ptr %allocator" : "ptr null, ptr null");
    const struct {
        size_t offset;
        const char *type;
        const char *value;
    } fields[] = {
        {offsetof(Frame, inputs), "ptr", "%the.inputs"},
        {offsetof(Frame, outputs), "ptr", "%the.outputs"},
        {offsetof(Frame, constants), "ptr", "%the.constants"},
        {offsetof(Frame, variables), "ptr", variables},
        {offsetof(Frame, workspace), "ptr", workspace},
        {offsetof(Frame, thread_count), "i64", threads},
        {offsetof(Frame, parallel_for), "ptr", "@host.parallel_for"},
        {offsetof(Frame, pool), "ptr", "%the.host"},
        {offsetof(Frame, allocate), "ptr", allocates ? "@host.allocate" : "null"},
        {offsetof(Frame, allocator), "ptr", allocates ? "%the.host" : "null"},
        {offsetof(Frame, call_host_kernel), "ptr", calls_kernels ? "@host.kernel" : "null"},
        {offsetof(Frame, seed), "i64", interface->has_seed ? "%seed" : "0"},
    };
    write_line(writer, "store [%zu x i64] zeroinitializer, ptr %%the.frame",
               sizeof(Frame) / sizeof(int64_t));
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        write_line(writer, "store %s %s, ptr %s", fields[i].type, fields[i].value,
                   write_word(writer, "%the.frame", fields[i].offset / sizeof(int64_t)));
}

static void deliver_late_outputs(Writer *writer, EntryKind kind) {
    const Interface *interface = writer->interface;
    load_variables(writer);
    for (size_t i = 0; i < interface->outputs.count; i++) {
        const Field *output = &interface->outputs.items[i];
        if (!output->is_late)
            continue;
        const char *data = write_value(writer, "load ptr, ptr %s",
                                       write_word(writer, "%the.outputs", output->index));
        if (kind == ENTRY_DYNAMIC) {
            write_line(writer, "store ptr %s, ptr %%%s", data, output->name);
            store_sizes(writer, output->type->sizes, output->type->rank,
                        argument(writer, output->shape_name));
        } else {
            write_line(writer,
                       "call void @llvm.memcpy.p0.p0.i64(ptr %%%s, ptr %s, i64 %s, i1 false)",
                       output->name, data, write_bytes(writer, output->type));
        }
    }
}

static void write_run(Text *text, const Interface *interface, EntryKind kind, const char *name) {
    Writer writer = begin_function(text, interface, "i32", name, entry_arguments(interface, kind));
    reserve_stack(&writer);
    check_cpu(&writer);
    check_arguments(&writer);
    store_tensors(&writer, kind);
    store_constants(&writer);
    fill_frame(&writer, kind);
    write_line(&writer, "call void @float.enter(ptr %%the.host)");
    const char *status = write_value(&writer, "call i32 @" AOT_DRIVER "(ptr %%the.frame)");
    write_line(&writer, "call void @float.leave(ptr %%the.host)");
    return_failure(&writer, status);
    if (interface->has_late_outputs)
        deliver_late_outputs(&writer, kind);
    end_function(&writer, "i32", "0");
}

static void write_serial_run(Text *text, const Interface *interface) {
    ArgumentVector arguments = entry_arguments(interface, ENTRY_SERIAL);
    Writer writer = begin_function(text, interface, "i32", "run", arguments);
    end_function(&writer, "i32",
                 write_value(&writer, "call i32 @%s_run_parallel(%sptr null, ptr null, i64 1)",
                             interface->prefix, pass_on(&writer, arguments)));
}

void write_entries(Text *text, const Interface *interface) {
    write_prelude(text);
    text_append(text, "declare i32 @" AOT_DRIVER "(ptr)\n");
    write_float_state(text, interface->target);
    write_weights_table(text, interface);
    write_supported(text, interface);
    write_error(text, interface);
    write_workspace_sizes(text, interface);
    write_shape_query(text, interface, false);
    if (interface->has_late_outputs)
        write_shape_query(text, interface, true);
    if (interface->has_weights_file)
        write_weights_check(text, interface);
    if (interface->has_static_entry) {
        write_run(text, interface, ENTRY_PARALLEL, "run_parallel");
        write_serial_run(text, interface);
    }
    if (interface->has_dynamic_entry)
        write_run(text, interface, ENTRY_DYNAMIC, "run_dynamic");
}
