/* From bytes to the messages of onnx.proto. */
#pragma once

#include "onnx.pb-c.h"
#include "support/file.h"

/* The message lives in the arena, but its fields of bytes, such as a tensor's raw data, point into
 * `bytes`. `what` names it for a failure: "an ONNX model". */
void *onnx_decode(Arena *arena, const ProtobufCMessageDescriptor *descriptor, Bytes bytes,
                  const char *what);
