/* The syntax tree. One struct serves every construct; the comments list its text and its children,
 * of which those marked `?` may be NULL. */
#pragma once

#include "ir/debug.h"
#include "support/vector.h"

typedef enum {
    SYNTAX_UNSUPPORTED, /* text: what it is; its parts.. It is an error only if it is compiled */

    SYNTAX_NAME,
    SYNTAX_NONE,
    SYNTAX_BOOL,
    SYNTAX_INT,
    SYNTAX_FLOAT,
    SYNTAX_STRING, /* integer: whether `text` cannot hold what it spells */
    SYNTAX_ELLIPSIS,
    SYNTAX_FORMAT,     /* text, as str.format takes it; values.. */
    SYNTAX_LIST,       /* items.. */
    SYNTAX_TUPLE,      /* items.. */
    SYNTAX_SET,        /* items.. */
    SYNTAX_DICT,       /* key, value, key, value.. */
    SYNTAX_STARRED,    /* sequence */
    SYNTAX_KEYWORD,    /* text, or "**" for a dict of them, which may also be a DICT's key; value */
    SYNTAX_ATTRIBUTE,  /* text; object */
    SYNTAX_SUBSCRIPT,  /* object, index */
    SYNTAX_SLICE,      /* start?, stop?, step? */
    SYNTAX_CALL,       /* callee, arguments.. */
    SYNTAX_OPERATOR,   /* text: its name in aten; operands.. */
    SYNTAX_COMPARE,    /* first operand, COMPARISON.. */
    SYNTAX_COMPARISON, /* text: its name in aten; integer: whether it is negated; operand */
    SYNTAX_AND,        /* left, right */
    SYNTAX_OR,         /* left, right */
    SYNTAX_CONDITIONAL,   /* condition, if true, if false */
    SYNTAX_NAMED,         /* value, target: `target := value` */
    SYNTAX_LAMBDA,        /* as DEF; integer: whether it gives the items of a generator */
    SYNTAX_COMPREHENSION, /* an empty LIST or DICT, and the FOR that fills COMPREHENSION_RESULT */

    SYNTAX_SUITE,   /* statements.., of which any may be an expression */
    SYNTAX_ASSIGN,  /* value, targets..; integer, in a class: whether code assigns to it later */
    SYNTAX_DECLARE, /* value?, target, annotation */
    SYNTAX_AUGMENT, /* text: the operator's name in aten; value, target */
    SYNTAX_IF,      /* condition, suite, suite */
    SYNTAX_WHILE,   /* condition, NULL, suite, else? */
    SYNTAX_FOR,     /* sequence, target, suite, else? */
    SYNTAX_WITH,    /* context, target?, suite */
    SYNTAX_RETURN,  /* value? */
    SYNTAX_BREAK,
    SYNTAX_CONTINUE,
    SYNTAX_PASS,
    SYNTAX_ASSERT,    /* condition, message? */
    SYNTAX_RAISE,     /* exception? */
    SYNTAX_DELETE,    /* target */
    SYNTAX_GLOBAL,    /* names */
    SYNTAX_NONLOCAL,  /* names */
    SYNTAX_IMPORT,    /* text: the name that it binds, or "*"; a STRING with the dotted path */
    SYNTAX_DEF,       /* text; see the DEF_ positions */
    SYNTAX_PARAMETER, /* text; integer: a ParameterKind; annotation?, default? */
    SYNTAX_CLASS,     /* text; as DEF, with its bases for parameters */
} SyntaxKind;

/* Parameters and decorators are each a TUPLE. A function's body always ends in a RETURN. */
enum { DEF_PARAMETERS, DEF_RESULT, DEF_BODY, DEF_DECORATORS };

typedef enum {
    PARAMETER_PLAIN,
    PARAMETER_VARIADIC,
    PARAMETER_KEYWORD_ONLY,
    PARAMETER_KEYWORDS, /* `**name` */
} ParameterKind;

/* No script can spell this name. */
#define COMPREHENSION_RESULT "<result>"

typedef struct Syntax Syntax;
typedef VECTOR(Syntax *) SyntaxVector;

struct Syntax {
    SyntaxKind kind;
    uint32_t offset;
    uint32_t length;
    uint32_t height; /* bounded, so that the tree can be walked by recursion */
    const char *text;
    int64_t integer;
    double real;
    SyntaxVector children;
};

static inline Syntax *child(const Syntax *syntax, size_t index) {
    return index < syntax->children.count ? syntax->children.items[index] : NULL;
}

/* The value of the keyword argument of that name, if `call` is a CALL that has one; or NULL. */
const Syntax *keyword_argument(const Syntax *call, const char *name);

/* A node that no text spells, with the span of `place`. */
Syntax *syntax_like(Arena *arena, const Syntax *place, SyntaxKind kind, const char *text);
Syntax *syntax_with(Arena *arena, const Syntax *place, SyntaxKind kind, const char *text,
                    Syntax *const *children, size_t count);
/* Expands to the last two arguments of syntax_with. */
#define CHILDREN(...)                                                                              \
    (Syntax *[]){__VA_ARGS__}, sizeof((Syntax *[]){__VA_ARGS__}) / sizeof(Syntax *)

/* The statements in a span of the source, as a SUITE. */
Syntax *parse_statements(Arena *arena, const Source *source, size_t start, size_t end);
/* The one expression in a span of the source. */
Syntax *parse_fragment(Arena *arena, const Source *source, size_t start, size_t end);

/* Both guess from a name alone, and may say yes in vain. */
bool defines_function(const Source *source, Arena *arena, const char *name);
bool is_changing_method(const char *name);
