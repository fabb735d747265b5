/* ONNX's tensors as ours. Elements smaller than a byte are unpacked to one a byte. */
#pragma once

#include "frontend/onnx/wire.h"
#include "frontend/tensor_file/mapping.h"
#include "support/map.h"
#include "support/vector.h"

/* Where the data of one model's tensors is. */
typedef struct {
    Arena *arena; /* holds the mappings, and one reference to each tensor that is made */
    Mapping file;
    const char *path; /* of the model; NULL if there is no folder to find external data in */
    Map external;     /* from a location to its Mapping */
    VECTOR(const char *) files; /* of those */
} OnnxStorage;

/* Fails for strings and float6. */
DType onnx_dtype(int element_type);

Tensor *onnx_tensor(OnnxStorage *storage, const OnnxTensor *message);
Tensor *onnx_sparse_tensor(OnnxStorage *storage, const OnnxSparseTensor *message); /* made dense */
