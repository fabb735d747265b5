/* What the parts of the reader of torch.export.save share. The program is JSON, in which a value
 * of several possible kinds is an object with one key, such as {"as_int": 3}. */
#pragma once

#include <jansson.h>

#include "frontend/torch/loading.h"
#include "frontend/torch/writer.h"

typedef struct {
    Loading *loading;
    Writer writer;
    Map values;    /* by name */
    Map weights;   /* from the name of an input, or "self.NAME", to its Weight */
    Map constants; /* from a tensor to its value, so that tied weights are one */
    Text *missing; /* the operators that the registry lacks */
    int depth;
} ExportReader;

typedef struct {
    const char *name;
    Tensor *tensor;
} Weight;

/* export_json.c. Each of these fails if what it asks for is missing or of another kind. */
json_t *parse_json(Arena *arena, Bytes text);
json_t *json_field(json_t *object, const char *key, json_type type);
const char *string_of_json(json_t *value);
int64_t integer_of_json(json_t *value);
const char *string_field(json_t *object, const char *key);
/* The one key of an object, with its value in `*content`. */
const char *json_choice(json_t *object, json_t **content);
DType dtype_of_json(json_t *code);

/* export_graph.c */
/* The name of the value that an argument refers to, or NULL. */
const char *argument_name(json_t *argument);
void define_value(ExportReader *reader, const char *name, Value *value);
Value *find_value(ExportReader *reader, const char *name);
Value *read_argument(ExportReader *reader, json_t *argument);
void read_nodes(ExportReader *reader, json_t *graph);

/* export_inputs.c: the function's parameters, the checks on them, and the weights. */
void read_inputs(ExportReader *reader, Function *function, json_t *program, const char *model_name);
