#include "codegen/aot/writer.h"

#include <stdio.h>

/* Instructions hold only our own names and numbers, and the prefix. */
static void write_formatted(Writer *writer, const char *format, va_list arguments) {
    va_list measured;
    va_copy(measured, arguments);
    size_t size = vsnprintf(NULL, 0, format, measured) + 1;
    va_end(measured);
    char *line = NEW_ARRAY(writer->arena, char, size);
    vsnprintf(line, size, format, arguments);
    text_format(writer->text, "%s\n", line);
}

const char *write_value(Writer *writer, const char *format, ...) {
    const char *name = arena_format(writer->arena, "%%v.%d", writer->serial++);
    text_format(writer->text, "%s = ", name);
    va_list arguments;
    va_start(arguments, format);
    write_formatted(writer, format, arguments);
    va_end(arguments);
    return name;
}

void write_line(Writer *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_formatted(writer, format, arguments);
    va_end(arguments);
}

Writer begin_function(Text *text, const Interface *interface, const char *result, const char *name,
                      ArgumentVector arguments) {
    Arena *arena = interface->arena;
    text_format(text, "define dso_local %s @%s_%s(", result, interface->prefix, name);
    for (size_t i = 0; i < arguments.count; i++)
        text_format(text, "%s%s %%%s", i ? ", " : "", arguments.items[i].llvm_type,
                    arguments.items[i].name);
    bool is_x86 = interface->target->architecture == ARCHITECTURE_X86_64;
    text_format(text, ") noinline \"target-features\"=\"%s\" {\n", is_x86 ? "+sse2" : "+neon");
    const char **variables = NEW_ARRAY(arena, const char *, interface->graph->variables.count);
    for (size_t i = 0; i < interface->variables.count; i++) {
        const Field *size = &interface->variables.items[i];
        variables[size->index] = arena_format(arena, "%%%s", size->name);
    }
    return (Writer){interface, arena, text, 0, variables, "false"};
}

void end_function(Writer *writer, const char *type, const char *result) {
    write_line(writer, "ret %s %s\n}", type, result);
}

void return_if(Writer *writer, const char *condition, const char *type, const char *result) {
    int label = writer->serial++;
    write_line(writer, "br i1 %s, label %%leave.%d, label %%stay.%d", condition, label, label);
    write_line(writer, "leave.%d:\nret %s %s\nstay.%d:", label, type, result, label);
}

const char *write_constant(const Writer *writer, int64_t value) {
    return arena_format(writer->arena, "%ld", value);
}

const char *write_word(Writer *writer, const char *base, size_t index) {
    return write_value(writer, "getelementptr i64, ptr %s, i64 %zu", base, index);
}

const char *write_checked(Writer *writer, const char *operation, const char *a, const char *b) {
    const char *pair = write_value(
        writer, "call {i64, i1} @llvm.s%s.with.overflow.i64(i64 %s, i64 %s)", operation, a, b);
    const char *overflow = write_value(writer, "extractvalue {i64, i1} %s, 1", pair);
    writer->overflowed = write_value(writer, "or i1 %s, %s", writer->overflowed, overflow);
    return write_value(writer, "extractvalue {i64, i1} %s, 0", pair);
}

static const char *write_atom(Writer *writer, const Atom *atom) {
    if (atom->kind == ATOM_VARIABLE)
        return writer->variables[atom->variable];
    static const char *const helpers[] = {
        [ATOM_FLOORDIV] = "size.floordiv", [ATOM_MOD] = "size.mod",
        [ATOM_MIN] = "llvm.smin.i64",      [ATOM_MAX] = "llvm.smax.i64",
        [ATOM_IS_ZERO] = "size.is_zero",   [ATOM_NONNEGATIVE] = "size.nonnegative",
    };
    const char *left = write_size(writer, atom->left);
    const char *right = write_size(writer, atom->right);
    return write_value(writer, "call i64 @%s(i64 %s, i64 %s)", helpers[atom->kind], left, right);
}

const char *write_size(Writer *writer, Size size) {
    const char *sum = write_constant(writer, size.constant);
    for (size_t i = 0; size.terms && i < size.terms->count; i++) {
        const Term *term = &size.terms->items[i];
        const char *product = write_constant(writer, term->coefficient);
        for (size_t j = 0; j < term->atom_count; j++)
            product = write_checked(writer, "mul", write_atom(writer, term->atoms[j]), product);
        sum = write_checked(writer, "add", product, sum);
    }
    return sum;
}

void write_prelude(Text *text) {
    text_append(text, "declare {i64, i1} @llvm.sadd.with.overflow.i64(i64, i64)\n"
                      "declare {i64, i1} @llvm.smul.with.overflow.i64(i64, i64)\n"
                      "declare i64 @llvm.smin.i64(i64, i64)\n"
                      "declare i64 @llvm.smax.i64(i64, i64)\n"
                      "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)\n"

                      "define internal i64 @size.floordiv(i64 %a, i64 %b) alwaysinline {\n"
                      "  %shifted = add i64 %b, 1\n"
                      "  %is_unit = icmp ule i64 %shifted, 2\n"
                      "  %divisor = select i1 %is_unit, i64 1, i64 %b\n"
                      "  %quotient = sdiv i64 %a, %divisor\n"
                      "  %rest = srem i64 %a, %divisor\n"
                      "  %is_inexact = icmp ne i64 %rest, 0\n"
                      "  %signs = xor i64 %a, %b\n"
                      "  %is_negative = icmp slt i64 %signs, 0\n"
                      "  %went_up = and i1 %is_inexact, %is_negative\n"
                      "  %step = sext i1 %went_up to i64\n"
                      "  %floor = add i64 %quotient, %step\n"
                      "  %product = mul i64 %a, %b\n"
                      "  %result = select i1 %is_unit, i64 %product, i64 %floor\n"
                      "  ret i64 %result\n}\n"

                      "define internal i64 @size.mod(i64 %a, i64 %b) alwaysinline {\n"
                      "  %quotient = call i64 @size.floordiv(i64 %a, i64 %b)\n"
                      "  %whole = mul i64 %quotient, %b\n"
                      "  %result = sub i64 %a, %whole\n"
                      "  ret i64 %result\n}\n"

                      "define internal i64 @size.is_zero(i64 %a, i64) alwaysinline {\n"
                      "  %holds = icmp eq i64 %a, 0\n"
                      "  %result = zext i1 %holds to i64\n"
                      "  ret i64 %result\n}\n"

                      "define internal i64 @size.nonnegative(i64 %a, i64) alwaysinline {\n"
                      "  %holds = icmp sge i64 %a, 0\n"
                      "  %result = zext i1 %holds to i64\n"
                      "  ret i64 %result\n}\n");
}
