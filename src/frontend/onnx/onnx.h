/* Reads ONNX models. The result has one function, "main", whose parameters are the graph's inputs
 * and whose results are its outputs; a result's value has the output's name. Each node becomes a
 * call of the library's onnx:: or microsoft:: operator, and those that `registry` lacks are all
 * listed in one error. The model lives in `arena`, and failures name the file. */
#pragma once

#include "frontend/model.h"
#include "frontend/operators/registry.h"
#include "support/file.h"

/* Weights point into a mapped file, and into the external data beside it, which is opened in the
 * same mode. Borrowed bytes are copied instead, `path` only names them in messages, and external
 * data is refused. */
Model onnx_read(Arena *arena, Registry *registry, const char *path, const Mapping *file);
