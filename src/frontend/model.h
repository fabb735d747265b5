/* The readers of models, and what they give. */
#pragma once

#include "frontend/operators/registry.h"
#include "frontend/tensor_file/mapping.h"
#include "ir/datum.h"
#include "support/metadata.h"

typedef enum {
    FORMAT_UNKNOWN,
    FORMAT_ONNX,
    FORMAT_SCRIPT,
    FORMAT_IR_TEXT,
    FORMAT_ARCHIVE, /* one of the next two */
    FORMAT_TORCHSCRIPT,
    FORMAT_EXPORTED,
} Format;

enum { MOST_PARTS = 256 };

typedef struct Model {
    Unit *unit;
    /* The function to call unless the user names one, or NULL if there is no plain choice. */
    Function *entry;
    /* The first argument of every method, for an archive of a module; otherwise NULL. Its tensors
     * are the weights, named by their paths. In a graph, a weight is a prim::Constant tensor whose
     * value has a name. */
    Datum *self;
    Metadata metadata;
    /* torch.export flattens nested inputs, and names each result after its operator. */
    Map parameter_paths; /* from a parameter's Value to its place, such as "data.positions" */
    bool has_generated_names;
    VECTOR(const char *) files;         /* that were read for it, other than its own */
    VECTOR(const struct Model *) parts; /* the models that a script has loaded; see parts.h */
    /* These two are set only for such a part. The second takes an exported program's arguments as
     * its Python function did. */
    Format format;
    Function *nested_entry;
} Model;

/* For a size that has no name, or one that its exporter made up: as in "x_size_0". */
const char *readable_size_name(Arena *arena, const char *input, int axis);
/* Does nothing if the model lists it already. Copies the path. */
void model_add_file(Arena *arena, Model *model, const char *path);

/* These choose a reader by the file's content and extension. A file that is no model is named for
 * what it is. The model lives in `arena`. */
Model model_load_file(Arena *arena, Registry *registry, const char *path, MappingMode mode);
/* For a script. An archive then always has a `self`, whose numbers are not yet held in weights, and
 * its functions are all methods. Refuses another script. */
Model model_load_part(Arena *arena, Registry *registry, const char *path, MappingMode mode);
/* Keeps no pointer into `bytes`. */
Model model_load_bytes(Arena *arena, Registry *registry, const char *name, Bytes bytes);

/* Reads ONNX models. The result has one function, "main", whose parameters are the graph's inputs
 * and whose results are its outputs; a result's value has the output's name. Each node becomes a
 * call of the library's onnx::, onnx_ml:: or microsoft:: operator, and those that `registry` lacks
 * are all listed in one error. The model lives in `arena`, and failures name the file.
 *
 * Weights point into a mapped file, and into the external data beside it, which is opened in the
 * same mode. Borrowed bytes are copied instead, `path` only names them in messages, and external
 * data is refused. */
Model onnx_read(Arena *arena, Registry *registry, const char *path, const Mapping *file);

/* Reads a .pt or a .pt2. Tells the two kinds apart by their content. The methods of `self` are the
 * unit's functions named "CLASS.method", where CLASS is `self->class_name`. */
Model torch_archive_load(Arena *arena, Registry *registry, const char *path, Bytes bytes,
                         bool is_part);
