#include "runtime/state/windows.h"

#include <string.h>

/* So that a short history is not moved back in every call. */
enum { LEAST_SLACK_BYTES = 2048 };

static void replace_tensors(irjit_value *value, Tensor *tensor, Tensor *room, Tensor *window) {
    tensor_release(value->tensor);
    tensor_release(value->room);
    tensor_release(value->window);
    value->tensor = tensor;
    value->room = room;
    value->window = window;
}

void settle_window(irjit_value *value) {
    if (value->room)
        replace_tensors(value, tensor_clone(value->tensor), NULL, NULL);
}

void unshare_tensor(irjit_value *value) {
    if (value->tensor->references > 1)
        replace_tensors(value, tensor_clone(value->tensor), NULL, NULL);
}

static int64_t row_bytes(const Tensor *room) {
    return room->strides[0] * (int64_t)dtype_size(room->dtype);
}

static const char *last_start(const Tensor *room, int64_t extent) {
    return (char *)room->data + (room->sizes[0] - extent) * row_bytes(room);
}

static bool has_room_for(const irjit_value *value, const Slide *slide, int64_t rows) {
    const Tensor *room = value->room;
    if (!room || value->tensor->references > 1 || room->sizes[0] < rows)
        return false;
    for (int i = 0; i < room->rank; i++)
        if (room->strides[i] != value->tensor->strides[slide->axes[i]] ||
            (i > 0 && room->sizes[i] != value->tensor->sizes[slide->axes[i]]))
            return false;
    return true;
}

/* With slack for as many rows as the state has, each row is copied at most about twice. */
static void make_room(irjit_value *value, const Slide *slide, int64_t extent) {
    const Tensor *old = value->tensor;
    int64_t sizes[MAX_RANK] = {1};
    for (int i = 1; i < old->rank; i++)
        sizes[i] = old->sizes[slide->axes[i]];
    int64_t least = LEAST_SLACK_BYTES / (int64_t)shape_bytes(old->dtype, old->rank, sizes);
    int64_t length = old->sizes[slide->axis];
    sizes[0] = extent + (length > least ? length : least);
    Guard guards[2];
    Tensor *room = tensor_create(old->dtype, old->rank, sizes);
    tensor_guard(&guards[0], room);
    Tensor *window = tensor_view(room, room->rank, room->sizes, room->strides, 0);
    tensor_guard(&guards[1], window);
    int64_t strides[MAX_RANK];
    for (int i = 0; i < old->rank; i++)
        strides[slide->axes[i]] = room->strides[i];
    Tensor *state = tensor_view(room, old->rank, old->sizes, strides, 0);
    guard_dismiss(&guards[1]);
    guard_dismiss(&guards[0]);
    tensor_copy(state, old);
    replace_tensors(value, state, room, window);
}

Tensor *open_window(irjit_value *value, const Slide *slide, const int64_t *variables) {
    int64_t length = value->tensor->sizes[slide->axis];
    int64_t extent = size_evaluate(slide->extent, variables);
    extent = extent < length ? length : extent; /* only if a check is about to fail */
    if (!has_room_for(value, slide, extent))
        make_room(value, slide, extent);
    int64_t row = row_bytes(value->room);
    if ((char *)value->tensor->data > last_start(value->room, extent)) {
        if (has_room_for(value, slide, extent + length / 2))
            value->tensor->data = memmove(value->room->data, value->tensor->data, length * row);
        else
            make_room(value, slide, extent);
    }
    value->window->data = value->tensor->data;
    value->window->sizes[0] = extent;
    return value->window;
}

void advance_window(irjit_value *value, const Slide *slide, const int64_t *variables) {
    int64_t dropped = size_evaluate(slide->dropped, variables);
    value->tensor->data = (char *)value->tensor->data + dropped * row_bytes(value->room);
    value->tensor->sizes[slide->axis] = value->window->sizes[0] - dropped;
}

SteadyWindow steady_window(irjit_value *value, const Slide *slide, const int64_t *variables,
                           void **input) {
    return (SteadyWindow){value, slide, input, last_start(value->room, value->window->sizes[0]),
                          size_evaluate(slide->dropped, variables) * row_bytes(value->room)};
}

void reopen_windows(SteadyWindow *windows, size_t count, const int64_t *variables) {
    for (SteadyWindow *window = windows; window < windows + count; window++) {
        if ((char *)window->value->tensor->data > window->last_start) {
            open_window(window->value, window->slide, variables);
            *window = steady_window(window->value, window->slide, variables, window->input);
        }
        *window->input = window->value->tensor->data;
    }
}

void advance_windows(const SteadyWindow *windows, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Tensor *tensor = windows[i].value->tensor;
        tensor->data = (char *)tensor->data + windows[i].step;
    }
}
