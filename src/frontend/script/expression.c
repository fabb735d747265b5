/* Expressions, calls apart. */
#include <string.h>

#include "frontend/script/lower.h"

enum { MAX_EXPRESSION_DEPTH = 6 * MAX_NESTING };

static Value *to_bool(Lowering *lowering, const Syntax *at, Value *value) {
    Symbol op = value_op(value);
    if (value->type->kind == TYPE_BOOL ||
        (op && is_one_of(symbol_text(op), "aten::__is__ aten::__isnot__ aten::__not__ aten::Bool "
                                          "prim::isinstance")))
        return value;
    return emit_aten(lowering, at, "Bool", &value, 1);
}

/* Unless `is_condition`, the result is one of the operands, as in Python. */
static Value *lower_logical(Lowering *lowering, const Syntax *syntax, bool is_condition) {
    const Syntax *first = child(syntax, 0);
    const Syntax *second = child(syntax, 1);
    Value *left =
        is_condition ? lower_condition(lowering, first, false) : lower_expression(lowering, first);
    int side = syntax->kind == SYNTAX_OR;
    if (left == lowering->truth[side])
        return left;
    Conditional conditional = conditional_begin(lowering, first, left, side);
    Value *values[2];
    values[!side] = is_condition ? lowering->truth[side] : left;
    values[side] =
        is_condition ? lower_condition(lowering, second, true) : lower_expression(lowering, second);
    conditional_join(lowering, &conditional);
    return conditional_choose(&conditional, values[0], values[1]);
}

static Value *lower_chain(Lowering *lowering, const Syntax *chain, bool is_condition);

Value *lower_condition(Lowering *lowering, const Syntax *syntax, bool as_bool) {
    if (syntax->kind == SYNTAX_AND || syntax->kind == SYNTAX_OR)
        return lower_logical(lowering, syntax, true);
    bool is_chain = syntax->kind == SYNTAX_COMPARE && syntax->children.count > 2;
    Value *value =
        is_chain ? lower_chain(lowering, syntax, true) : lower_expression(lowering, syntax);
    return as_bool ? to_bool(lowering, syntax, value) : value;
}

static Value *lower_conditional(Lowering *lowering, const Syntax *syntax) {
    const Syntax *condition = child(syntax, 0);
    Conditional conditional =
        conditional_begin(lowering, condition, lower_condition(lowering, condition, false), 0);
    Value *if_true = lower_expression(lowering, child(syntax, 1));
    conditional_switch(lowering, &conditional);
    Value *if_false = lower_expression(lowering, child(syntax, 2));
    conditional_join(lowering, &conditional);
    return conditional_choose(&conditional, if_true, if_false);
}

static Value *lower_display(Lowering *lowering, const Syntax *syntax, Symbol op) {
    return add_output(emit_with_arguments(lowering, syntax, 0, op, NULL));
}

static Value *lower_dict(Lowering *lowering, const Syntax *syntax) {
    Syntax head = *syntax;
    for (head.children.count = 0; head.children.count < syntax->children.count &&
                                  child(syntax, head.children.count)->kind != SYNTAX_KEYWORD;)
        head.children.count += 2;
    Value *dict = lower_display(lowering, &head, PRIM_DictConstruct);
    for (size_t i = head.children.count; i < syntax->children.count; i += 2) {
        const Syntax *key = child(syntax, i);
        bool is_whole = key->kind == SYNTAX_KEYWORD;
        Value *inputs[3] = {dict, lower_expression(lowering, is_whole ? child(key, 0) : key)};
        inputs[2] = lower_expression(lowering, child(syntax, i + 1));
        emit_aten(lowering, key, is_whole ? "update" : "_set_item", inputs, is_whole ? 2 : 3);
    }
    return dict;
}

static Value *lower_comparison(Lowering *lowering, const Syntax *chain, const Syntax *link,
                               Value *left, Value **right) {
    const Syntax *operand = child(link, 0);
    bool is_membership = !strcmp(link->text, "__contains__");
    bool is_set = is_membership && operand->kind == SYNTAX_SET;
    *right = is_set ? lower_display(lowering, operand, PRIM_TupleConstruct)
                    : lower_expression(lowering, operand);
    if (is_set && is_user_script(lowering))
        return emit_builtin(lowering, chain, "_in_set", OPERANDS(*right, left));
    return emit_aten(lowering, chain, link->text,
                     OPERANDS(is_membership ? *right : left, is_membership ? left : *right));
}

/* The links of a chain from `index` on. Unless `is_condition`, the result is that of one link,
 * which may be a tensor. */
static Value *lower_links(Lowering *lowering, const Syntax *chain, size_t index, Value *left,
                          bool is_condition) {
    const Syntax *link = child(chain, index);
    Value *right;
    Value *holds = lower_comparison(lowering, chain, link, left, &right);
    if (link->integer)
        holds = emit_aten(lowering, chain, "__not__", &holds, 1);
    if (index + 1 == chain->children.count)
        return holds;
    Conditional conditional = conditional_begin(lowering, chain, holds, 0);
    Value *rest = lower_links(lowering, chain, index + 1, right, is_condition);
    rest = is_condition ? to_bool(lowering, chain, rest) : rest;
    conditional_join(lowering, &conditional);
    return conditional_choose(&conditional, rest, is_condition ? lowering->truth[0] : holds);
}

static Value *lower_chain(Lowering *lowering, const Syntax *chain, bool is_condition) {
    return lower_links(lowering, chain, 1, lower_expression(lowering, child(chain, 0)),
                       is_condition);
}

static Value *lower_comprehension(Lowering *lowering, const Syntax *syntax) {
    Value *result = lower_expression(lowering, child(syntax, 0));
    Scope *outer = lowering->scope;
    size_t trail_mark = lowering->trail.count;
    open_scope(lowering, syntax);
    set_local(lowering, declare_local(lowering, COMPREHENSION_RESULT), result);
    lower_loop(lowering, child(syntax, 1), (Rest){0});
    undo_assignments(lowering, trail_mark);
    lowering->scope = outer;
    return result;
}

static Value *lower_reference(Lowering *lowering, const Syntax *syntax) {
    const Definition *definition = resolve(lowering, syntax, true);
    if (definition)
        return lower_definition(lowering, syntax, definition);
    if (syntax->kind == SYNTAX_NAME)
        return read_local(lowering, syntax);
    Value *object = lower_expression(lowering, child(syntax, 0));
    return emit_named(lowering, syntax, PRIM_GetAttr, syntax->text, &object, 1);
}

static Value *lower_slice(Lowering *lowering, const Syntax *syntax) {
    Value *bounds[3];
    for (size_t i = 0; i < 3; i++)
        bounds[i] = child(syntax, i) ? lower_expression(lowering, child(syntax, i))
                                     : emit_none(lowering, syntax);
    return emit_value(lowering, syntax, PRIM_Slice, bounds, 3);
}

static Value *lower_operator(Lowering *lowering, const Syntax *syntax) {
    if (strcmp(syntax->text, "__not__") != 0)
        return lower_display(lowering, syntax, symbol_in("aten", syntax->text));
    Value *operand = lower_condition(lowering, child(syntax, 0), false);
    if (operand == lowering->truth[0] || operand == lowering->truth[1])
        return lowering->truth[operand == lowering->truth[0]];
    return emit_aten(lowering, syntax, syntax->text, &operand, 1);
}

static Value *lower_by_kind(Lowering *lowering, const Syntax *syntax) {
    Value *value;
    switch (syntax->kind) {
    case SYNTAX_NAME:
    case SYNTAX_ATTRIBUTE:
        return lower_reference(lowering, syntax);
    case SYNTAX_NONE:
        return emit_none(lowering, syntax);
    case SYNTAX_BOOL:
        return lowering->truth[syntax->integer];
    case SYNTAX_INT:
        return emit_int(lowering, syntax, syntax->integer);
    case SYNTAX_FLOAT:
        return emit_float(lowering, syntax, syntax->real);
    case SYNTAX_STRING:
        if (syntax->integer)
            fail_at(ERROR_UNSUPPORTED, debug_of(lowering, syntax),
                    "bytes, \\N{...} and the character \\0 are not supported");
        return emit_string(lowering, syntax, syntax->text);
    case SYNTAX_ELLIPSIS:
        return lower_display(lowering, syntax, PRIM_Ellipsis);
    case SYNTAX_FORMAT:
        value = lower_display(lowering, syntax, PRIM_Format);
        node_set(value->node, attribute_string(ATTR_message, syntax->text));
        return value;
    case SYNTAX_LIST:
        return lower_display(lowering, syntax, PRIM_ListConstruct);
    case SYNTAX_TUPLE:
        return lower_display(lowering, syntax, PRIM_TupleConstruct);
    case SYNTAX_DICT:
        return lower_dict(lowering, syntax);
    case SYNTAX_SUBSCRIPT:
        return lower_display(lowering, syntax, symbol_in("aten", "__getitem__"));
    case SYNTAX_SLICE:
        return lower_slice(lowering, syntax);
    case SYNTAX_CALL:
        return lower_call(lowering, syntax);
    case SYNTAX_OPERATOR:
        return lower_operator(lowering, syntax);
    case SYNTAX_COMPARE:
        return lower_chain(lowering, syntax, !is_user_script(lowering));
    case SYNTAX_AND:
    case SYNTAX_OR:
        return lower_logical(lowering, syntax, false);
    case SYNTAX_CONDITIONAL:
        return lower_conditional(lowering, syntax);
    case SYNTAX_NAMED:
        value = lower_expression(lowering, child(syntax, 0));
        lower_assignment(lowering, child(syntax, 1), value);
        return value;
    case SYNTAX_LAMBDA:
        return lower_closure(lowering, syntax);
    case SYNTAX_COMPREHENSION:
        return lower_comprehension(lowering, syntax);
    case SYNTAX_SET:
        fail_at(ERROR_UNSUPPORTED, debug_of(lowering, syntax),
                "a set is supported only after 'in'");
    case SYNTAX_CLASS:
        fail_at(ERROR_UNSUPPORTED, debug_of(lowering, syntax), "a class must be at the top level");
    case SYNTAX_UNSUPPORTED:
        fail_at(ERROR_UNSUPPORTED, debug_of(lowering, syntax), "%s is not supported", syntax->text);
    default:
        fail_at(ERROR_INVALID, debug_of(lowering, syntax), "this cannot stand here");
    }
}

Value *lower_expression(Lowering *lowering, const Syntax *syntax) {
    if (++lowering->expression_depth > MAX_EXPRESSION_DEPTH)
        fail_at(ERROR_LIMIT, debug_of(lowering, syntax), "this expression is nested too deeply");
    Value *value = lower_by_kind(lowering, syntax);
    lowering->expression_depth--;
    return value;
}

Value *lower_detached(Lowering *lowering, const Module *module, const Syntax *syntax) {
    const Module *outer_module = lowering->module;
    Scope *outer_scope = lowering->scope;
    lowering->module = module;
    lowering->scope = NEW(lowering->arena, Scope);
    Value *value = lower_expression(lowering, syntax);
    lowering->module = outer_module;
    lowering->scope = outer_scope;
    return value;
}
