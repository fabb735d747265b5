/* What the parts of the IR text reader share. It reads characters directly, and line ends and
 * indentation mean nothing to it. Functions are named after the rules in docs/ir-text.md. */
#pragma once

#include "frontend/source_text.h"
#include "ir/function.h"

typedef struct {
    Arena *scratch;
    Unit *unit;
    Function *entry;
    const char *next;
    const char *consumed_end; /* where the last token ended */
    int depth;

    /* Of the graph that is being read. */
    Graph *graph;
    const char *function_name;
    Map values;
    Map variables; /* from a name to its Size */
} Reader;

/* tokens.c. Each of these first skips spaces and comments. */
const char *reader_position(Reader *reader);
bool reader_sees(Reader *reader, const char *text);
/* A text that ends in a letter matches only a whole word. */
bool reader_accept(Reader *reader, const char *text);
void reader_expect(Reader *reader, const char *text);
/* For `for (size_t i = 0; reader_has_item(reader, i, ")"); i++)`: reads the comma or the closer. */
bool reader_has_item(Reader *reader, size_t index, const char *closer);
_Noreturn void reader_fail_expected(Reader *reader, const char *what);
/* Points from `start` to the end of the last token. */
_Noreturn void reader_fail(const Reader *reader, const char *start, ErrorKind kind,
                           const char *format, ...) PRINTF_LIKE(4);
const DebugInfo *reader_debug(const Reader *reader, const char *start);
/* Counts one more level of recursion. The caller decrements `depth` afterwards. */
void reader_descend(Reader *reader);
/* A bare or quoted word, in scratch memory. */
const char *read_word(Reader *reader, const char *what);
bool reader_sees_real(Reader *reader);
double read_real(Reader *reader);
int64_t read_integer(Reader *reader);

/* types.c */
Size declare_variable(Reader *reader, const char *name, Range range, bool is_parameter);
const char *read_variable_name(Reader *reader);
Size read_size(Reader *reader);
/* `requires_grad` may be NULL. */
const Type *read_type(Reader *reader, bool *requires_grad);

/* attributes.c */
/* Reads `name=value` into the node. A prim::Constant with a nested value becomes a node that
 * constructs it, from others that go at the end of `block`. */
void read_attribute(Reader *reader, Node *node, Block *block);
/* A prim::Constant or a container of them, at the end of `block`. */
Value *read_constant(Reader *reader, Block *block);

/* pytorch.c: rewrites what only PyTorch's graphs hold. */
void adapt_pytorch_node(Node *node);
void lift_module_attributes(Arena *scratch, Function *function);
