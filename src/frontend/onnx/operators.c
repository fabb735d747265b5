/* Before any node is emitted, one scan visits all that the main graph reaches. It finds the
 * missing operators, and counts the nodes that inlining would give without making them. */
#include "frontend/onnx/reader.h"

#include <inttypes.h>
#include <string.h>

#include "support/memory.h"

typedef struct {
    const OnnxFunction *function;
    enum { UNSEEN, OPEN, COUNTED } state;
    size_t node_count;
} LocalFunction;

typedef struct {
    const OnnxOperators *operators;
    Map seen; /* operators, with their versions */
    Text missing;
    size_t missing_count;
} Scan;

static const char *canonical_domain(const char *domain) {
    return strcmp(domain, "ai.onnx") ? domain : "";
}

/* The library's namespace for a domain, or NULL. */
static const char *library_namespace(const char *domain) {
    if (!*canonical_domain(domain))
        return "onnx";
    if (!strcmp(domain, "ai.onnx.ml"))
        return "onnx_ml";
    return strcmp(domain, "com.microsoft") ? NULL : "microsoft";
}

Symbol onnx_operator_name(const OnnxOperators *operators, const OnnxNode *node) {
    const char *space = library_namespace(node->domain);
    /* The host may supply any operator of this domain. */
    if (!strcmp(node->domain, "ai.onnx.ml") &&
        registry_find(operators->registry, symbol_in(node->domain, node->op)))
        space = NULL;
    return symbol_in(space ? space : node->domain, node->op);
}

/* Of several imports of one domain, the highest counts. */
static const OnnxOpset *find_opset(OnnxOpset *const *opsets, size_t count, const char *domain) {
    const OnnxOpset *found = NULL;
    for (size_t i = 0; i < count; i++)
        if (!strcmp(canonical_domain(opsets[i]->domain), canonical_domain(domain)) &&
            (!found || opsets[i]->version > found->version))
            found = opsets[i];
    return found;
}

/* A later opset may give any operator another meaning. The host answers for its own domains. */
static void require_known_opset(const char *domain, int64_t version) {
    static const struct {
        const char *domain;
        int64_t newest;
    } known[] = {{"", 29},
                 {"com.microsoft", 1},
                 {"ai.onnx.ml", 5},
                 {"ai.onnx.preview", 1},
                 {"ai.onnx.preview.training", 1},
                 {"ai.onnx.training", 1}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (!strcmp(canonical_domain(domain), known[i].domain) &&
            (version < 1 || version > known[i].newest))
            fail(ERROR_UNSUPPORTED,
                 "opset %" PRId64 " of %s is not supported; the newest is %" PRId64, version,
                 *domain ? domain : "ai.onnx", known[i].newest);
}

int64_t onnx_operator_version(const OnnxOperators *operators, const OnnxFunction *within,
                              const OnnxNode *node) {
    const OnnxOpset *opset =
        within ? find_opset(within->opsets, within->n_opsets, node->domain) : NULL;
    if (!opset)
        opset = find_opset(operators->model->opsets, operators->model->n_opsets, node->domain);
    /* The opsets come last in a file, so this is what a cut between two fields looks like. */
    if (!opset && !*canonical_domain(node->domain))
        fail(ERROR_INVALID, "the model does not state its opset; is the file truncated?");
    if (opset)
        require_known_opset(node->domain, opset->version);
    return opset ? opset->version : 1;
}

static const char *function_key(Arena *arena, const char *domain, const char *name,
                                const char *overload) {
    return arena_format(arena, "%s\n%s\n%s", canonical_domain(domain), name, overload);
}

static LocalFunction *find_local(const OnnxOperators *operators, const OnnxNode *node) {
    if (!operators->model->n_functions)
        return NULL;
    return map_get_string(&operators->functions,
                          function_key(operators->arena, node->domain, node->op, node->overload));
}

const OnnxFunction *onnx_find_function(const OnnxOperators *operators, const OnnxNode *node) {
    const LocalFunction *local = find_local(operators, node);
    return local ? local->function : NULL;
}

/* Any other domain may only name what the host has added, not the library's internals. */
static bool is_registered(const OnnxOperators *operators, const OnnxNode *node, int64_t version) {
    const Overload *overload =
        registry_find(operators->registry, onnx_operator_name(operators, node));
    for (; overload; overload = overload->next) {
        bool is_visible =
            library_namespace(node->domain) || overload->kernel || !overload->function->is_library;
        if (is_visible && overload->function->since_version <= version)
            return true;
    }
    return false;
}

static const char *why_missing(const char *op) {
    if (is_one_of(op, "ImageDecoder RegexFullMatch StringConcat StringNormalizer StringSplit"))
        return ": strings and image decoding are out of scope";
    if (is_one_of(op, "CastMap CategoryMapper DictVectorizer LabelEncoder"))
        return ": strings and maps are out of scope; encode the features as numbers before the "
               "model, and export it without this step";
    return "";
}

static void scan_operator(Scan *scan, const OnnxFunction *within, const OnnxNode *node) {
    const OnnxOperators *operators = scan->operators;
    int64_t version = onnx_operator_version(operators, within, node);
    if (*node->overload)
        fail(ERROR_INVALID, "node '%s' calls the overload '%s' of %s, which the model lacks",
             onnx_node_name(node), node->overload, node->op);
    const char *domain = canonical_domain(node->domain);
    const char *label = arena_format(operators->arena, "%s%s%s (opset %" PRId64 ")", domain,
                                     *domain ? "." : "", node->op, version);
    if (map_get_string(&scan->seen, label))
        return;
    map_put_string(operators->arena, &scan->seen, label, node);
    if (is_registered(operators, node, version))
        return;
    scan->missing_count++;
    text_format(&scan->missing, "\n  %s, first at node '%s'%s", label, onnx_node_name(node),
                why_missing(node->op));
}

static size_t scan_nodes(Scan *scan, const OnnxFunction *within, OnnxNode *const *nodes,
                         size_t count, int depth);

static size_t scan_subgraphs(Scan *scan, const OnnxFunction *within,
                             OnnxAttribute *const *attributes, size_t count, int depth) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        const OnnxGraph *graph = attributes[i]->graph;
        if (graph)
            total += scan_nodes(scan, within, graph->nodes, graph->n_nodes, depth + 1);
    }
    return total;
}

static size_t scan_function(Scan *scan, LocalFunction *local, int depth) {
    const OnnxFunction *function = local->function;
    if (local->state == OPEN)
        fail(ERROR_INVALID, "function '%s' calls itself", function->name);
    if (local->state == UNSEEN) {
        local->state = OPEN;
        local->node_count =
            scan_nodes(scan, function, function->nodes, function->n_nodes, depth + 1) +
            scan_subgraphs(scan, function, function->defaults, function->n_defaults, depth);
        local->state = COUNTED;
    }
    return local->node_count;
}

static size_t scan_nodes(Scan *scan, const OnnxFunction *within, OnnxNode *const *nodes,
                         size_t count, int depth) {
    if (depth > MAX_NESTING)
        fail(ERROR_LIMIT, "functions and subgraphs are nested more than %d deep", MAX_NESTING);
    size_t total = count;
    for (size_t i = 0; i < count; i++) {
        const OnnxNode *node = nodes[i];
        LocalFunction *local = find_local(scan->operators, node);
        if (local)
            total += scan_function(scan, local, depth);
        else
            scan_operator(scan, within, node);
        total += scan_subgraphs(scan, within, node->attributes, node->n_attributes, depth);
        if (total > MAX_GRAPH_NODES)
            fail(ERROR_LIMIT, "the model expands to more than %d nodes", MAX_GRAPH_NODES);
    }
    return total;
}

OnnxOperators onnx_operators(Arena *arena, Registry *registry, const OnnxModel *model) {
    OnnxOperators operators = {.arena = arena, .registry = registry, .model = model};
    for (size_t i = 0; i < model->n_functions; i++) {
        const OnnxFunction *function = model->functions[i];
        LocalFunction *local = NEW(arena, LocalFunction);
        local->function = function;
        const char *key = function_key(arena, function->domain, function->name, function->overload);
        if (map_get_string(&operators.functions, key))
            fail(ERROR_INVALID, "function '%s' is defined twice", function->name);
        map_put_string(arena, &operators.functions, key, local);
    }
    const OnnxOpset *standard = find_opset(model->opsets, model->n_opsets, "");
    if (standard)
        require_known_opset("", standard->version);
    Scan scan = {.operators = &operators, .missing.arena = arena};
    scan_nodes(&scan, NULL, model->graph->nodes, model->graph->n_nodes, 0);
    if (scan.missing_count)
        fail(ERROR_UNSUPPORTED, "the model uses %zu unsupported operator%s:%s", scan.missing_count,
             scan.missing_count == 1 ? "" : "s", text_string(&scan.missing));
    return operators;
}
