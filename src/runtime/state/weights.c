#include "runtime/state/weights.h"

#include "ir/tensor/overlap.h"
#include "runtime/api/value.h"
#include "runtime/state/stream.h"

typedef VECTOR(const Weight *) WeightVector;

void module_add_state(irjit_module *module) {
    Arena *arena = module->shared.arena;
    Tensor *flag = hold_number(arena, (Datum){.kind = DATUM_BOOL}).tensor;
    module->lost.name = "<lost>";
    module->lost.value = value_give(arena, value_of_tensor(tensor_retain(flag)));
    module->changes.name = "<changes>";
    module->changes.value = value_give(arena, value_of_container(IRJIT_TUPLE, 0));
}

/* The weight, and all that overlap it or each other. */
static WeightVector find_overlapping(Arena *arena, const irjit_module *module,
                                     const Weight *weight) {
    WeightVector group = {0};
    Map found = {0};
    PUSH(arena, group, weight);
    map_put(arena, &found, weight->value->tensor, weight);
    for (size_t i = 0; i < group.count; i++) {
        const Tensor *member = group.items[i]->value->tensor;
        for (size_t j = 0; j < module->weights.count; j++) {
            const Tensor *other = module->weights.items[j]->value->tensor;
            if (other->buffer != member->buffer || map_get(&found, other) ||
                !tensors_overlap(member, other))
                continue;
            PUSH(arena, group, module->weights.items[j]);
            map_put(arena, &found, other, weight);
        }
    }
    return group;
}

static int64_t elements_between(const Tensor *first, const Tensor *second) {
    return ((char *)second->data - (char *)first->data) / (int64_t)dtype_size(first->dtype);
}

/* No weight has a negative stride. */
static int64_t elements_spanned(const Tensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count += (tensor->sizes[axis] - 1) * tensor->strides[axis];
    return count;
}

/* A contiguous weight that covers the group: one of it, if there is such a one. */
static const Weight *cover(irjit_module *module, WeightVector group) {
    const Tensor *first = group.items[0]->value->tensor;
    int64_t start = 0;
    int64_t end = 0;
    for (size_t i = 0; i < group.count; i++) {
        const Tensor *member = group.items[i]->value->tensor;
        if (member->dtype != first->dtype)
            fail_in_file(ERROR_UNSUPPORTED, module->path,
                         "'%s' is written, but shares its memory with '%s', of another dtype",
                         group.items[0]->name, group.items[i]->name);
        int64_t from = elements_between(first, member);
        int64_t to = from + elements_spanned(member);
        start = from < start ? from : start;
        end = to > end ? to : end;
    }
    int64_t count = end - start;
    for (size_t i = 0; i < group.count; i++) {
        const Tensor *member = group.items[i]->value->tensor;
        if (tensor_is_contiguous(member) && tensor_count(member) == count)
            return group.items[i];
    }
    Arena *arena = module->shared.arena;
    Weight *base = NEW(arena, Weight);
    base->name = arena_format(arena, "%s.storage", group.items[0]->name);
    base->value =
        value_give(arena, value_of_tensor(tensor_view(first, 1, &count, &(int64_t){1}, start)));
    return base;
}

/* The caller holds the lock. */
static const Weight *find_storage(irjit_module *module, const Weight *weight) {
    if (weight->base)
        return weight->base;
    Guard guard;
    WeightVector group = find_overlapping(arena_create_guarded(&guard), module, weight);
    const Weight *base = weight;
    if (group.count > 1 || tensor_overlaps_itself(weight->value->tensor)) {
        base = cover(module, group);
        for (size_t i = 0; i < group.count; i++)
            for (size_t j = 0; j < module->weights.count; j++)
                if (module->weights.items[j]->value->tensor == group.items[i]->value->tensor)
                    ((Weight *)module->weights.items[j])->base = base;
    }
    guard_release(&guard);
    return base;
}

const Weight *module_storage_of(irjit_module *module, const Weight *weight) {
    Guard lock;
    mutex_lock_guarded(&lock, &module->state_lock);
    const Weight *storage = find_storage(module, weight);
    guard_release(&lock);
    return storage;
}

int64_t weight_offset(const Weight *weight) {
    return elements_between(weight->base->value->tensor, weight->value->tensor);
}

Tensor *clone_with_strides(const Tensor *tensor) {
    if (tensor_is_contiguous(tensor) || !tensor_count(tensor))
        return tensor_clone(tensor);
    int64_t count = elements_spanned(tensor);
    Guard guard;
    Tensor *memory = tensor_create(tensor->dtype, 1, &count);
    tensor_guard(&guard, memory);
    Tensor *clone = tensor_view(memory, tensor->rank, tensor->sizes, tensor->strides, 0);
    guard_release(&guard);
    tensor_copy(clone, tensor);
    return clone;
}

/* Each other name of the tensor gets the same number. */
static void number_weight(irjit_module *module, const Weight *weight) {
    PUSH(module->shared.arena, module->written, weight);
    ((Weight *)weight)->state_number = ++module->state_numbers;
    for (size_t i = 0; weight->value->tensor && i < module->weights.count; i++)
        if (module->weights.items[i]->value->tensor == weight->value->tensor)
            ((Weight *)module->weights.items[i])->state_number = module->state_numbers;
    module->written_count = module->written.count;
}

void module_make_writable(irjit_module *module, const Weight *weight) {
    Guard lock;
    mutex_lock_guarded(&lock, &module->state_lock);
    const Weight *storage = find_storage(module, weight);
    if (storage == &module->lost && !module->changes.state_number)
        number_weight(module, &module->changes);
    if (!storage->state_number)
        number_weight(module, storage);
    guard_release(&lock);
}

/* The history of a state holds the plans that made it, and those hold the module. */
void module_release_user(irjit_module *module) {
    if (!--module->user_count)
        state_drop_histories(module->state);
}
