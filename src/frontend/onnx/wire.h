/* From bytes to the messages of onnx.proto. */
#pragma once

#include "onnx.pb-c.h"
#include "support/file.h"

/* The message lives in the arena. `what` names it for a failure: "an ONNX model". */
void *onnx_decode(Arena *arena, const ProtobufCMessageDescriptor *descriptor, Bytes bytes,
                  const char *what);

/* A tensor's raw data, in place in the bytes that it was decoded from. */
Bytes onnx_raw_data(const OnnxTensor *tensor);
