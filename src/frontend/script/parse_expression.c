/* Expressions, by precedence climbing. A comprehension is rewritten as the loops that it means, and
 * a generator as calls of `map`. */
#include <string.h>

#include "frontend/script/parser.h"
#include "frontend/source_text.h"
#include "support/memory.h"

enum { LEVEL_OR = 1, LEVEL_AND, LEVEL_NOT, LEVEL_COMPARE, LEVEL_BITS, LEVEL_UNARY = 11 };

typedef struct {
    const char *spelling;
    const char *augmented;
    const char *name;
    int level;
} Operator;

static const Operator operators[] = {
    {"or", "", NULL, LEVEL_OR},
    {"and", "", NULL, LEVEL_AND},
    {"==", "", "eq", LEVEL_COMPARE},
    {"!=", "", "ne", LEVEL_COMPARE},
    {"<", "", "lt", LEVEL_COMPARE},
    {"<=", "", "le", LEVEL_COMPARE},
    {">", "", "gt", LEVEL_COMPARE},
    {">=", "", "ge", LEVEL_COMPARE},
    {"is", "", "__is__", LEVEL_COMPARE},
    {"in", "", "__contains__", LEVEL_COMPARE},
    {"not", "", "__contains__", LEVEL_COMPARE},
    {"|", "|=", "__or__", LEVEL_BITS},
    {"^", "^=", "__xor__", 6},
    {"&", "&=", "__and__", 7},
    {"<<", "<<=", "__lshift__", 8},
    {">>", ">>=", "__rshift__", 8},
    {"+", "+=", "add", 9},
    {"-", "-=", "sub", 9},
    {"*", "*=", "mul", 10},
    {"/", "/=", "div", 10},
    {"//", "//=", "floordiv", 10},
    {"%", "%=", "remainder", 10},
    {"@", "@=", "matmul", 10},
    {"**", "**=", "pow", LEVEL_UNARY + 1},
};

static Syntax *binary(Parser *parser, int level);

static const Operator *next_operator(const Parser *parser) {
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (parser_sees(parser, operators[i].spelling))
            return &operators[i];
    }
    return NULL;
}

const char *parse_augmented_operator(Parser *parser) {
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (parser_accept(parser, operators[i].augmented))
            return operators[i].name;
    }
    return NULL;
}

static bool sees_expression(const Parser *parser) {
    static const char *const openers[] = {"(",   "[",   "{",    "-",    "+",     "~",      "*",
                                          "...", "not", "None", "True", "False", "lambda", "await"};
    if (parser->token->kind != TOKEN_RESERVED)
        return parser->token->kind >= TOKEN_NAME;
    for (size_t i = 0; i < COUNT_OF(openers); i++) {
        if (parser_sees(parser, openers[i]))
            return true;
    }
    return false;
}

static Syntax *starred_or(Parser *parser, Syntax *(*rule)(Parser *)) {
    uint32_t start = parser->token->offset;
    if (parser_accept(parser, "*"))
        return syntax_wrap(parser, SYNTAX_STARRED, start, binary(parser, LEVEL_BITS));
    return rule(parser);
}

static Syntax *item(Parser *parser) {
    return starred_or(parser, parse_named_expression);
}

/* `first` alone, or the tuple that it starts. */
static Syntax *tuple_from(Parser *parser, uint32_t start, Syntax *first,
                          Syntax *(*rule)(Parser *)) {
    if (!parser_sees(parser, ",") && first->kind != SYNTAX_STARRED)
        return first;
    Syntax *tuple = syntax_wrap(parser, SYNTAX_TUPLE, start, first);
    while (parser_accept(parser, ",") && sees_expression(parser))
        syntax_add(parser, tuple, starred_or(parser, rule));
    return tuple;
}

static Syntax *target(Parser *parser) {
    return binary(parser, LEVEL_BITS);
}

Syntax *parse_targets(Parser *parser) {
    uint32_t start = parser->token->offset;
    return tuple_from(parser, start, starred_or(parser, target), target);
}

Syntax *parse_expressions(Parser *parser) {
    uint32_t start = parser->token->offset;
    if (!parser_accept(parser, "yield"))
        return tuple_from(parser, start, starred_or(parser, parse_expression), parse_expression);
    parser_accept(parser, "from");
    parser_descend(parser);
    Syntax *operand = sees_expression(parser) ? parse_expressions(parser) : NULL;
    parser->depth--;
    return syntax_add(parser, syntax_named(parser, SYNTAX_UNSUPPORTED, start, "'yield'"), operand);
}

/* The remaining `for` and `if` clauses, as statements around `innermost`. */
static Syntax *clauses(Parser *parser, Syntax *innermost) {
    uint32_t start = parser->token->offset;
    Syntax *statement;
    if (parser_accept(parser, "for")) {
        Syntax *targets = parse_targets(parser);
        parser_expect(parser, "in");
        statement = syntax_pair(parser, SYNTAX_FOR, start, binary(parser, LEVEL_OR), targets);
    } else if (parser_accept(parser, "if")) {
        statement = syntax_wrap(parser, SYNTAX_IF, start, binary(parser, LEVEL_OR));
    } else {
        return innermost;
    }
    parser_descend(parser);
    syntax_add(parser, statement,
               syntax_wrap(parser, SYNTAX_SUITE, start, clauses(parser, innermost)));
    parser->depth--;
    if (statement->kind == SYNTAX_IF)
        syntax_add(parser, statement, syntax_create(parser, SYNTAX_SUITE, start));
    return statement;
}

/* Gives a list, or with a key a dict. */
static Syntax *comprehension(Parser *parser, uint32_t start, Syntax *key, Syntax *value) {
    Syntax *add = syntax_named(parser, SYNTAX_OPERATOR, start, key ? "_set_item" : "append");
    syntax_add(parser, add, syntax_named(parser, SYNTAX_NAME, start, COMPREHENSION_RESULT));
    if (key)
        syntax_add(parser, add, key);
    syntax_add(parser, add, value);
    Syntax *empty = syntax_create(parser, key ? SYNTAX_DICT : SYNTAX_LIST, start);
    return syntax_pair(parser, SYNTAX_COMPREHENSION, start, empty, clauses(parser, add));
}

static Syntax *suite_of(Parser *parser, Syntax *first, Syntax *second) {
    return syntax_with(parser->arena, first, SYNTAX_SUITE, NULL, (Syntax *[]){first, second},
                       second ? 2 : 1);
}

static Syntax *call_of(Parser *parser, const Syntax *at, const char *name, Syntax *first,
                       Syntax *second) {
    Syntax *parts[] = {syntax_like(parser->arena, at, SYNTAX_NAME, name), first, second};
    return syntax_with(parser->arena, at, SYNTAX_CALL, NULL, parts, second ? 3 : 2);
}

static Syntax *lazy_clauses(Parser *parser, const Syntax *loop);

/* A statement that returns the items of the clauses, if their conditions hold. */
static Syntax *clause_items(Parser *parser, const Syntax *clause) {
    Arena *arena = parser->arena;
    if (clause->kind == SYNTAX_IF)
        return syntax_with(
            arena, clause, SYNTAX_IF, NULL,
            CHILDREN(child(clause, 0),
                     suite_of(parser, clause_items(parser, child(child(clause, 1), 0)), NULL),
                     child(clause, 2)));
    Syntax *items = clause->kind == SYNTAX_FOR ? lazy_clauses(parser, clause)
                                               : syntax_with(arena, clause, SYNTAX_TUPLE, NULL,
                                                             CHILDREN(child(clause, 1)));
    return syntax_with(arena, clause, SYNTAX_RETURN, NULL, CHILDREN(items));
}

/* `map` of a function that takes one item of the loop's sequence. */
static Syntax *lazy_clauses(Parser *parser, const Syntax *loop) {
    Arena *arena = parser->arena;
    const Syntax *inner = child(child(loop, 2), 0);
    bool is_last = inner->kind == SYNTAX_OPERATOR;
    Syntax *empty = syntax_like(arena, loop, SYNTAX_TUPLE, NULL);
    Syntax *unpack =
        syntax_with(arena, loop, SYNTAX_ASSIGN, NULL,
                    CHILDREN(syntax_like(arena, loop, SYNTAX_NAME, "<item>"), child(loop, 1)));
    Syntax *body = suite_of(parser, unpack, is_last ? NULL : clause_items(parser, inner));
    PUSH(arena, body->children,
         syntax_with(arena, inner, SYNTAX_RETURN, NULL,
                     CHILDREN(is_last ? child(inner, 1) : empty)));
    body->height += inner->height;
    Syntax *parameter = syntax_like(arena, loop, SYNTAX_PARAMETER, "<item>");
    Syntax *function =
        syntax_with(arena, loop, SYNTAX_LAMBDA, "<genexpr>",
                    CHILDREN(syntax_with(arena, loop, SYNTAX_TUPLE, NULL, CHILDREN(parameter)),
                             NULL, body, empty));
    function->integer = true;
    Syntax *mapped = call_of(parser, loop, "<map>", function, child(loop, 0));
    return is_last ? mapped : call_of(parser, loop, "<_flattened>", mapped, NULL);
}

typedef bool SyntaxTest(const Parser *parser, const Syntax *syntax);

static bool mentions_any(const Parser *parser, const Syntax *syntax, SyntaxTest *matches) {
    for (size_t i = 0; syntax && i < syntax->children.count; i++)
        if (mentions_any(parser, child(syntax, i), matches))
            return true;
    return syntax && matches(parser, syntax);
}

bool defines_function(const Source *source, Arena *arena, const char *name) {
    return strstr(source->text, arena_format(arena, "def %s(", name));
}

bool is_changing_method(const char *name) {
    return ends_with(name, "_") ||
           is_one_of(name, "append extend insert pop popitem remove clear update "
                           "setdefault sort reverse backward");
}

static bool calls_own_function(const Parser *parser, const Syntax *syntax) {
    return syntax->kind == SYNTAX_CALL && child(syntax, 0)->kind == SYNTAX_ATTRIBUTE &&
           defines_function(parser->source, parser->arena, child(syntax, 0)->text);
}

static bool may_have_effect(const Parser *parser, const Syntax *syntax) {
    (void)parser;
    const Syntax *callee = syntax->kind == SYNTAX_CALL ? child(syntax, 0) : NULL;
    if (!callee)
        return syntax->kind == SYNTAX_NAMED;
    if (callee->kind == SYNTAX_NAME)
        return !is_one_of(callee->text,
                          "abs all any bool float int isinstance len max min range sum zip");
    return callee->kind != SYNTAX_ATTRIBUTE || is_changing_method(callee->text);
}

static bool is_lambda(const Parser *parser, const Syntax *syntax) {
    (void)parser;
    return syntax->kind == SYNTAX_LAMBDA && !syntax->integer;
}

/* A list does as well as a generator if nothing can happen between one item and the next. */
static bool takes_list(const Parser *parser, const char *consumer, const Syntax *body) {
    if (is_one_of(consumer, "list tuple sorted dict join"))
        return !defines_function(parser->source, parser->arena, consumer);
    return is_one_of(consumer, "sum min max any all prod fsum") &&
           !defines_function(parser->source, parser->arena, consumer) &&
           !mentions_any(parser, body, may_have_effect) &&
           !(is_one_of(consumer, "any all") && mentions_any(parser, body, calls_own_function));
}

/* `consumer` is the function whose first argument it is, or NULL. */
static Syntax *generator(Parser *parser, uint32_t start, Syntax *value, const Syntax *consumer) {
    Syntax *list = comprehension(parser, start, NULL, value);
    Syntax *loop = child(list, 1);
    const char *name = consumer && consumer->text ? consumer->text : "";
    if (parser->source->is_library)
        return list;
    if (takes_list(parser, name, child(loop, 2))) {
        SyntaxKind kind = child(loop, 0)->kind;
        if (is_one_of(name, "any all") && (kind == SYNTAX_NAME || kind == SYNTAX_ATTRIBUTE))
            loop->children.items[0] =
                call_of(parser, child(loop, 0), "<_searched>", child(loop, 0), NULL);
        return list;
    }
    Syntax *lazy = lazy_clauses(parser, loop);
    lazy->offset = start;
    if (!mentions_any(parser, child(loop, 2), is_lambda))
        return lazy;
    return syntax_add(parser,
                      syntax_named(parser, SYNTAX_UNSUPPORTED, start,
                                   "a lambda in a generator that is used lazily"),
                      lazy);
}

static Syntax *close_bracket(Parser *parser, Syntax *syntax, const char *closer) {
    parser_expect(parser, closer);
    syntax->length = parser->consumed_end - syntax->offset;
    return syntax;
}

static Syntax *parenthesized(Parser *parser, uint32_t start) {
    if (parser_accept(parser, ")"))
        return syntax_create(parser, SYNTAX_TUPLE, start);
    Syntax *first = parser_sees(parser, "yield") ? parse_expressions(parser) : item(parser);
    Syntax *whole = parser_sees(parser, "for")
                        ? generator(parser, start, first, NULL)
                        : tuple_from(parser, start, first, parse_named_expression);
    if (whole != first)
        return close_bracket(parser, whole, ")");
    parser_expect(parser, ")");
    return first;
}

static Syntax *list(Parser *parser, uint32_t start) {
    Syntax *syntax = syntax_create(parser, SYNTAX_LIST, start);
    while (!parser_sees(parser, "]")) {
        Syntax *value = item(parser);
        if (!syntax->children.count && parser_sees(parser, "for"))
            return close_bracket(parser, comprehension(parser, start, NULL, value), "]");
        syntax_add(parser, syntax, value);
        if (!parser_accept(parser, ","))
            break;
    }
    return close_bracket(parser, syntax, "]");
}

static Syntax *double_starred(Parser *parser) {
    uint32_t start = parser_advance(parser)->offset;
    Syntax *keywords = syntax_wrap(parser, SYNTAX_KEYWORD, start, parse_expression(parser));
    keywords->text = "**";
    return keywords;
}

static Syntax *dict_or_set(Parser *parser, uint32_t start) {
    Syntax *syntax = syntax_create(parser, SYNTAX_DICT, start);
    while (!parser_sees(parser, "}")) {
        Syntax *key = parser_sees(parser, "**") ? double_starred(parser) : item(parser);
        Syntax *value = parser_accept(parser, ":") ? parse_expression(parser) : NULL;
        if (parser_sees(parser, "for")) {
            Syntax *whole = comprehension(parser, start, value ? key : NULL, value ? value : key);
            if (!value)
                whole = syntax_add(parser, syntax_named(parser, SYNTAX_UNSUPPORTED, start, "a set"),
                                   whole);
            return close_bracket(parser, whole, "}");
        }
        syntax_add(parser, syntax, key);
        if (value || key->kind == SYNTAX_KEYWORD)
            syntax_add(parser, syntax, value ? value : syntax_create(parser, SYNTAX_NONE, start));
        else
            syntax->kind = SYNTAX_SET;
        if (!parser_accept(parser, ","))
            break;
    }
    return close_bracket(parser, syntax, "}");
}

static Syntax *atom(Parser *parser) {
    uint32_t start = parser->token->offset;
    if (parser->token->kind == TOKEN_NAME)
        return syntax_named(parser, SYNTAX_NAME, start, parser_expect_name(parser));
    if (parser->token->kind == TOKEN_NUMBER)
        return parse_number(parser);
    if (parser->token->kind == TOKEN_STRING)
        return parse_strings(parser);
    if (parser_accept(parser, "("))
        return parenthesized(parser, start);
    if (parser_accept(parser, "["))
        return list(parser, start);
    if (parser_accept(parser, "{"))
        return dict_or_set(parser, start);
    if (parser_accept(parser, "None"))
        return syntax_create(parser, SYNTAX_NONE, start);
    if (parser_accept(parser, "..."))
        return syntax_create(parser, SYNTAX_ELLIPSIS, start);
    bool is_true = parser_accept(parser, "True");
    if (!is_true && !parser_accept(parser, "False"))
        parser_fail_expected(parser, "an expression");
    Syntax *syntax = syntax_create(parser, SYNTAX_BOOL, start);
    syntax->integer = is_true;
    return syntax;
}

static Syntax *argument(Parser *parser, const Syntax *consumer) {
    uint32_t start = parser->token->offset;
    if (parser_sees(parser, "**"))
        return double_starred(parser);
    if (parser->token->kind == TOKEN_NAME && token_is(parser, parser->token + 1, "=")) {
        Syntax *keyword = syntax_named(parser, SYNTAX_KEYWORD, start, parser_expect_name(parser));
        parser_advance(parser);
        return syntax_add(parser, keyword, parse_expression(parser));
    }
    if (parser_accept(parser, "*"))
        return syntax_wrap(parser, SYNTAX_STARRED, start, parse_expression(parser));
    Syntax *value = parse_named_expression(parser);
    return parser_sees(parser, "for") ? generator(parser, start, value, consumer) : value;
}

Syntax *parse_arguments(Parser *parser, Syntax *call) {
    bool has_keyword = false;
    while (!parser_sees(parser, ")")) {
        Syntax *next = argument(parser, call->children.count == 1 ? child(call, 0) : NULL);
        has_keyword |= next->kind == SYNTAX_KEYWORD;
        if (has_keyword && next->kind != SYNTAX_KEYWORD && next->kind != SYNTAX_STARRED &&
            next->kind != SYNTAX_UNSUPPORTED)
            fail_in_source(ERROR_INVALID, parser->source, next->offset, next->length,
                           "a positional argument cannot follow a keyword argument");
        syntax_add(parser, call, next);
        if (!parser_accept(parser, ","))
            break;
    }
    return close_bracket(parser, call, ")");
}

static Syntax *slice_or_index(Parser *parser) {
    uint32_t start = parser->token->offset;
    Syntax *first = parser_sees(parser, ":") ? NULL : item(parser);
    if (!parser_sees(parser, ":"))
        return first;
    Syntax *slice = syntax_wrap(parser, SYNTAX_SLICE, start, first);
    while (slice->children.count < 3 && parser_accept(parser, ":"))
        syntax_add(parser, slice, sees_expression(parser) ? parse_expression(parser) : NULL);
    return slice;
}

static Syntax *subscript(Parser *parser) {
    uint32_t start = parser->token->offset;
    Syntax *index = slice_or_index(parser);
    if (parser_sees(parser, ",") || index->kind == SYNTAX_STARRED) {
        index = syntax_wrap(parser, SYNTAX_TUPLE, start, index);
        while (parser_accept(parser, ",") && !parser_sees(parser, "]"))
            syntax_add(parser, index, slice_or_index(parser));
    }
    parser_expect(parser, "]");
    return index;
}

static Syntax *primary(Parser *parser) {
    uint32_t start = parser->token->offset;
    Syntax *syntax = atom(parser);
    for (;;) {
        if (parser_accept(parser, "(")) {
            syntax = parse_arguments(parser, syntax_wrap(parser, SYNTAX_CALL, start, syntax));
        } else if (parser_accept(parser, "[")) {
            syntax = syntax_pair(parser, SYNTAX_SUBSCRIPT, start, syntax, subscript(parser));
        } else if (parser_accept(parser, ".")) {
            const char *name = parser_expect_name(parser);
            syntax = syntax_wrap(parser, SYNTAX_ATTRIBUTE, start, syntax);
            syntax->text = name;
        } else {
            return syntax;
        }
    }
}

static Syntax *operation(Parser *parser, uint32_t start, const char *name, Syntax *operand) {
    return syntax_add(parser, syntax_named(parser, SYNTAX_OPERATOR, start, name), operand);
}

static Syntax *negation(Parser *parser, uint32_t start) {
    Syntax *operand = binary(parser, LEVEL_UNARY);
    /* The lowest int has no positive form, and TorchScript has no wider ints. */
    if (operand->kind == SYNTAX_OPERATOR && operand->length == strlen("9223372036854775808") &&
        starts_with(parser->source->text + operand->offset, "9223372036854775808"))
        *operand = (Syntax){.kind = SYNTAX_INT, .integer = INT64_MIN};
    if (operand->kind != SYNTAX_INT && operand->kind != SYNTAX_FLOAT)
        return operation(parser, start, "neg", operand);
    Syntax *number = syntax_create(parser, operand->kind, start);
    number->integer = (int64_t)(0 - (uint64_t)operand->integer);
    number->real = -operand->real;
    return number;
}

static Syntax *unary(Parser *parser, int level) {
    uint32_t start = parser->token->offset;
    if (level <= LEVEL_NOT && parser_accept(parser, "not"))
        return operation(parser, start, "__not__", binary(parser, LEVEL_NOT));
    if (parser_accept(parser, "-"))
        return negation(parser, start);
    if (parser_accept(parser, "+")) {
        Syntax *operand = binary(parser, LEVEL_UNARY);
        bool is_number = operand->kind == SYNTAX_INT || operand->kind == SYNTAX_FLOAT;
        return is_number ? operand : operation(parser, start, "positive", operand);
    }
    if (parser_accept(parser, "~"))
        return operation(parser, start, "bitwise_not", binary(parser, LEVEL_UNARY));
    if (!parser_accept(parser, "await"))
        return primary(parser);
    primary(parser);
    return syntax_named(parser, SYNTAX_UNSUPPORTED, start, "'await'");
}

static Syntax *comparisons(Parser *parser, uint32_t start, Syntax *first) {
    Syntax *chain = syntax_wrap(parser, SYNTAX_COMPARE, start, first);
    for (const Operator *next; (next = next_operator(parser)) && next->level == LEVEL_COMPARE;) {
        Syntax *link = syntax_named(parser, SYNTAX_COMPARISON, start, next->name);
        const Token *token = parser_advance(parser);
        link->integer = token_is(parser, token, "not");
        if (link->integer)
            parser_expect(parser, "in");
        if (token_is(parser, token, "is") && parser_accept(parser, "not"))
            link->text = "__isnot__";
        syntax_add(parser, chain, syntax_add(parser, link, binary(parser, LEVEL_BITS)));
    }
    return chain;
}

static Syntax *infix(Parser *parser, uint32_t start, Syntax *left, const Operator *op) {
    if (op->level == LEVEL_COMPARE)
        return comparisons(parser, start, left);
    parser_advance(parser);
    Syntax *right = binary(parser, op->level > LEVEL_UNARY ? LEVEL_UNARY : op->level + 1);
    if (!op->name)
        return syntax_pair(parser, op->level == LEVEL_OR ? SYNTAX_OR : SYNTAX_AND, start, left,
                           right);
    if (left->kind == SYNTAX_STRING && op->spelling[0] == '%')
        return percent_format(parser, left, right);
    return syntax_add(parser, operation(parser, start, op->name, left), right);
}

/* An expression whose operators bind at least as tightly as `level`. */
static Syntax *binary(Parser *parser, int level) {
    uint32_t start = parser->token->offset;
    parser_descend(parser);
    Syntax *left = unary(parser, level);
    for (const Operator *next; (next = next_operator(parser)) && next->level >= level;)
        left = infix(parser, start, left, next);
    parser->depth--;
    return left;
}

static Syntax *parameter(Parser *parser, uint32_t start, ParameterKind kind, bool is_annotated) {
    Syntax *syntax = syntax_named(parser, SYNTAX_PARAMETER, start, parser_expect_name(parser));
    syntax->integer = kind;
    syntax_add(parser, syntax,
               is_annotated && parser_accept(parser, ":") ? parse_expression(parser) : NULL);
    bool has_default = kind != PARAMETER_KEYWORDS && parser_accept(parser, "=");
    return syntax_add(parser, syntax, has_default ? parse_expression(parser) : NULL);
}

Syntax *parse_parameters(Parser *parser, const char *closer) {
    Syntax *parameters = syntax_create(parser, SYNTAX_TUPLE, parser->token->offset);
    ParameterKind usual = PARAMETER_PLAIN;
    while (!parser_sees(parser, closer)) {
        uint32_t start = parser->token->offset;
        ParameterKind kind = parser_accept(parser, "**") ? PARAMETER_KEYWORDS : usual;
        if (kind == PARAMETER_PLAIN && parser_accept(parser, "*")) {
            kind = PARAMETER_VARIADIC;
            usual = PARAMETER_KEYWORD_ONLY;
        }
        bool is_bare_star = kind == PARAMETER_VARIADIC && parser_sees(parser, ",");
        if (kind == PARAMETER_KEYWORDS || (!is_bare_star && !parser_accept(parser, "/")))
            syntax_add(parser, parameters, parameter(parser, start, kind, closer[0] == ')'));
        if (!parser_accept(parser, ",") || kind == PARAMETER_KEYWORDS)
            break;
    }
    parser_expect(parser, closer);
    return parameters;
}

static Syntax *lambda(Parser *parser, uint32_t start) {
    Syntax *syntax = syntax_pair(parser, SYNTAX_LAMBDA, start, parse_parameters(parser, ":"), NULL);
    syntax->text = "lambda";
    Syntax *result = syntax_wrap(parser, SYNTAX_RETURN, start, parse_expression(parser));
    syntax_add(parser, syntax, syntax_wrap(parser, SYNTAX_SUITE, start, result));
    return syntax_add(parser, syntax, syntax_create(parser, SYNTAX_TUPLE, start));
}

static Syntax *conditional(Parser *parser, uint32_t start, Syntax *if_true) {
    Syntax *syntax =
        syntax_pair(parser, SYNTAX_CONDITIONAL, start, binary(parser, LEVEL_OR), if_true);
    parser_expect(parser, "else");
    return syntax_add(parser, syntax, parse_expression(parser));
}

Syntax *parse_expression(Parser *parser) {
    uint32_t start = parser->token->offset;
    bool is_lambda = parser_accept(parser, "lambda");
    Syntax *syntax = is_lambda ? NULL : binary(parser, LEVEL_OR);
    if (!is_lambda && !parser_accept(parser, "if"))
        return syntax;
    parser_descend(parser);
    syntax = is_lambda ? lambda(parser, start) : conditional(parser, start, syntax);
    parser->depth--;
    return syntax;
}

Syntax *parse_named_expression(Parser *parser) {
    Syntax *syntax = parse_expression(parser);
    if (syntax->kind != SYNTAX_NAME || !parser_accept(parser, ":="))
        return syntax;
    return syntax_pair(parser, SYNTAX_NAMED, syntax->offset, parse_expression(parser), syntax);
}
