/* What the parts of the reader of torch.export.save share. The program is JSON, in which a value
 * of several possible kinds is an object with one key, such as {"as_int": 3}. */
#pragma once

#include <jansson.h>

#include "frontend/source_builder.h"
#include "frontend/tensor_file/tensor_file.h"
#include "frontend/torch/loading.h"

enum { STRIDED_LAYOUT = 7 };

typedef struct {
    const char *name;
    Tensor *tensor;
    const char *list; /* PARAMETERS_FIELD, BUFFERS_FIELD, or NULL for a constant */
} ProgramWeight;

/* One program of a package. */
typedef struct {
    Loading *loading;
    json_t *json;
    const char *member; /* of the archive, which holds it */
    const char *name;
    const char *function;
    const char *prefix; /* of its weights' names */
    VECTOR(ProgramWeight) weights;
    Text missing; /* the operators that the registry lacks */
    /* Whether some operator got each of these dtypes from PyTorch's default. */
    bool defaults_to_f32;
    bool defaults_to_f64;
} ExportedProgram;

typedef struct DynamicSizes DynamicSizes;
typedef struct MappedRegion MappedRegion;

/* Reads one graph. */
typedef struct {
    Loading *loading;
    ExportedProgram *program;
    Builder builder;
    Map values;           /* by name */
    Map weights;          /* from the name of an input, or "self.NAME", to its NamedTensor */
    Map constants;        /* from a tensor to its value, so that tied weights are one */
    ValueVector inputs;   /* the leaves of the user's arguments */
    DynamicSizes *sizes;  /* NULL for a subgraph */
    MappedRegion *region; /* NULL unless it reads what is under a vmap */
    int depth;
} ExportReader;

/* json.c. Each of these fails if what it asks for is missing or of another kind. */
json_t *parse_json(Arena *arena, Bytes text);
json_t *json_field(json_t *object, const char *key, json_type type);
const char *string_of_json(json_t *value);
int64_t integer_of_json(json_t *value);
const char *string_field(json_t *object, const char *key);
/* The one key of an object, with its value in `*content`. */
const char *json_choice(json_t *object, json_t **content);
DType dtype_of_json(json_t *code);
/* DTYPE_UNKNOWN if no tensor has that dtype here. */
DType find_dtype(int64_t code);
void require_strided(json_t *meta);
/* How the whole module is called, and the tree under its key "in_spec" or "out_spec". */
json_t *call_signature(json_t *module);
json_t *read_structure(Arena *arena, json_t *module, const char *key);

/* schema.c. `type` is "Program" or "Payloads". */
void require_known_fields(json_t *json, const char *type);
bool is_known_overload(const char *name);

/* graph.c */
/* The name of the value that an argument refers to, or NULL. */
const char *argument_name(json_t *argument);
void define_value(ExportReader *reader, const char *name, Value *value);
Value *find_value(ExportReader *reader, const char *name);
Value *read_argument(ExportReader *reader, json_t *argument);
/* The operator for a function of Python's, such as "math.ceil". It may not exist. */
Symbol python_operator(const char *target);
/* Reads the node at that position, or the vmap that starts there. Gives the position after it. */
size_t read_next(ExportReader *reader, json_t *graph, size_t index);
void read_nodes(ExportReader *reader, json_t *graph);
/* Starts a function, and fills in the reader of its nodes. */
Function *begin_subgraph(const ExportReader *outer, ExportReader *reader);
void end_subgraph(ExportReader *reader, Function *function, ValueVector results);

/* vmap.c */
/* As read_next, but it gives `index` itself for a node that is no marker of a vmap. */
size_t read_vmap_marker(ExportReader *reader, json_t *graph, size_t index);
/* The parameter by which the region gets a value from outside. */
Value *capture_value(ExportReader *reader, const char *name);
/* That of the innermost vmap whose row the node uses. */
ExportReader *reader_of_node(ExportReader *reader, json_t *node);

/* dtypes.c */
/* Notes what a node shows of the default dtype under which it was recorded. */
void note_default_dtype(ExportedProgram *program, json_t *graph, json_t *node);
/* An int of over 63 bits is read as a float, which is exact only where the result is a float. */
void require_ints_fit(json_t *graph, json_t *node);
/* Checks each used result of a node against its stated dtype. The graph is complete. */
void check_stated_dtypes(const ExportReader *reader, json_t *graph);

/* inputs.c: the function's parameters, and the checks on them. */
void read_inputs(ExportReader *reader, Function *function);

/* module.c: for a part of a script, once the function has been read. */
void make_method(const ExportReader *reader, Function *function);

/* weights.c: from each name in the module to its tensor. */
Map read_weights(const Loading *loading, const char *model_name);

/* sizes.c. The inputs are read first, then checked, and the results last. */
DynamicSizes *sizes_create(ExportReader *reader, json_t *program);
const Type *read_tensor_type(DynamicSizes *sizes, json_t *meta, Value *tensor);
void read_dynamic_int(DynamicSizes *sizes, json_t *json, Value *input);
void check_dimensions(DynamicSizes *sizes);
void check_stated_shape(const DynamicSizes *sizes, json_t *meta, Value *result);

/* guards.c. `inputs` are the leaves of the user's arguments. */
void check_guards(ExportReader *reader, json_t *program, ValueVector inputs);
/* The keys of a dict, or the fields of a named tuple or a dataclass; or else NULL. */
json_t *keys_of_input(Arena *arena, json_t *module, json_t *tree);
/* Fills in the model's `parameter_paths` for those. */
void note_parameter_paths(ExportReader *reader, json_t *module, ValueVector inputs);
