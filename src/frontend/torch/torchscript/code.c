#include "frontend/torch/torchscript/code.h"

#include <stdlib.h>
#include <string.h>

#include "support/memory.h"

enum { OLDEST_VERSION = 1, NEWEST_VERSION = 10, EVERY_VERSION };

/* Each operator that has another meaning in TorchScript, or had one before some version, with the
 * function that has that meaning. PyTorch writes the oldest version that its code allows, so new
 * files have old versions too. The other changes made arguments required (`steps`, in 8 and 9) or
 * added them (10). */
static const struct {
    const char *op;
    int before;
    const char *replacement;
} replacements[] = {
    {"aten::div", 4, "archive::truncating_div"},
    {"aten::div_", 4, "archive::truncating_div_"},
    {"aten::full", 5, "archive::floating_full"},
    {"aten::view", EVERY_VERSION, "archive::view_by_code"},
    {"aten::pow", EVERY_VERSION, "archive::real_pow"},
    {"aten::fmod", EVERY_VERSION, "archive::real_fmod"},
    {"builtin::min", EVERY_VERSION, "archive::promoting_min"},
    {"builtin::max", EVERY_VERSION, "archive::promoting_max"},
};

int read_operator_version(Container *container) {
    const char *text = container_text(container, ".data/version");
    text = text ? text : container_text(container, "version");
    if (!text)
        fail(ERROR_INVALID, "the archive lacks its member 'version'");
    char *end;
    long version = strtol(text, &end, 10);
    if (*end || version < OLDEST_VERSION || version > NEWEST_VERSION)
        fail(ERROR_UNSUPPORTED, "the archive has version %.20s, and versions %d to %d can be read",
             text, OLDEST_VERSION, NEWEST_VERSION);
    return (int)version;
}

static bool has_keyword(const Node *node, const char *name) {
    const Attribute *keywords = node_find(node, ATTR_keywords);
    for (size_t i = 0; keywords && i < keywords->count; i++)
        if (!strcmp(keywords->strings[i], name))
            return true;
    return false;
}

/* `int(n ** 2)` stays a formula in sizes if it never passes through a float. */
static bool is_power_of_size(const Node *node) {
    if (node->op != symbol_in("aten", "pow") || node->output_count != 1)
        return false;
    for (const Use *use = node->outputs[0]->uses; use; use = use->next)
        if (use->user->op != symbol_in("aten", "Int"))
            return false;
    return true;
}

static void replace_operator(Node *node, int version) {
    for (size_t i = 0; i < COUNT_OF(replacements); i++) {
        if (version >= replacements[i].before || has_keyword(node, "rounding_mode") ||
            strcmp(symbol_text(node->op), replacements[i].op) != 0 || is_power_of_size(node))
            continue;
        DebugInfo *debug = NEW(node->graph->arena, DebugInfo);
        *debug = node->debug ? *node->debug : (DebugInfo){0};
        debug->operator_name = node->op;
        node->debug = debug;
        node->op = symbol_intern(replacements[i].replacement);
    }
}

static void adapt_block(const Block *block, const Enumerations *enumerations, int version) {
    for (Node *node = block->first, *next; node; node = next) {
        next = node->next;
        for (size_t i = 0; i < node->block_count; i++)
            adapt_block(node->blocks[i], enumerations, version);
        replace_operator(node, version);
        adapt_to_enumerations(enumerations, node);
    }
}

void adapt_code(Loading *loading, const Enumerations *enumerations, int version) {
    const Unit *unit = loading->model.unit;
    for (size_t i = 0; i < unit->functions.count; i++)
        adapt_block(unit->functions.items[i]->graph->body, enumerations, version);
}
