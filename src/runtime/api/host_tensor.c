/* Tensors as hosts make and read them: new, over their own memory, or through DLPack. */
#include <dlpack/dlpack.h>
#include <string.h>

#include "frontend/tensor_file/tensor_file.h"
#include "runtime/api/engine.h"
#include "runtime/api/value.h"
#include "support/float_state.h"

_Static_assert((int)IRJIT_BOOL8 == DTYPE_BOOL && (int)IRJIT_F4E2M1 == DTYPE_END - 1,
               "the public dtypes are the internal ones");

const char *irjit_dtype_name(irjit_dtype dtype) {
    const DTypeInfo *info = dtype_info(dtype);
    return info ? info->name : NULL;
}

size_t irjit_dtype_size(irjit_dtype dtype) {
    const DTypeInfo *info = dtype_info(dtype);
    return info ? info->size : 0;
}

typedef struct {
    DType dtype;
    int rank;
    const int64_t *sizes;
    const int64_t *strides;
    void *data;
    void (*release)(void *owner);
    void *owner;
} Layout;

static void check_dtype(DType dtype) {
    if (!dtype_info(dtype))
        fail(ERROR_INVALID, "%d is not a dtype", dtype);
}

/* Returns the bytes of the elements. */
static size_t check_shape(const Layout *layout) {
    check_dtype(layout->dtype);
    if (layout->rank < 0 || layout->rank > MAX_RANK)
        fail(layout->rank < 0 ? ERROR_INVALID : ERROR_LIMIT,
             "a tensor's rank must be from 0 to %d, not %d", MAX_RANK, layout->rank);
    if (layout->rank)
        require_pointer(layout->sizes, "sizes");
    return shape_bytes(layout->dtype, layout->rank, layout->sizes);
}

static void check_memory(const Layout *layout) {
    size_t element = dtype_size(dtype_of_part(layout->dtype));
    require_pointer(layout->data, "data");
    if ((uintptr_t)layout->data % element)
        fail(ERROR_INVALID, "the data of a %s tensor must be aligned to %zu bytes",
             dtype_name(layout->dtype), element);
    for (int i = 0; layout->strides && i < layout->rank; i++) {
        int64_t most = (INT64_C(1) << 52) / layout->sizes[i];
        if (layout->sizes[i] > 1 && (layout->strides[i] > most || layout->strides[i] < -most))
            fail(ERROR_LIMIT, "the stride of axis %d reaches beyond any memory", i);
    }
}

static irjit_value *make_zeros(const void *context) {
    const Layout *layout = context;
    size_t bytes = check_shape(layout);
    Tensor *tensor = tensor_create(layout->dtype, layout->rank, layout->sizes);
    if (bytes)
        memset(tensor->data, 0, bytes);
    return value_of_tensor(tensor);
}

irjit_error *irjit_tensor_create(irjit_engine *engine, irjit_dtype dtype, int32_t rank,
                                 const int64_t *sizes, irjit_value **value) {
    Layout layout = {.dtype = (DType)dtype, .rank = rank, .sizes = sizes};
    return value_make(engine, make_zeros, &layout, value);
}

static void release_layout(void *resource) {
    const Layout *layout = resource;
    if (layout->release)
        release_in_host_state(layout->release, layout->owner);
}

static irjit_value *make_wrapper(const void *context) {
    const Layout *layout = context;
    Guard guard;
    guard_push(&guard, release_layout, (void *)layout);
    if (check_shape(layout))
        check_memory(layout);
    guard_dismiss(&guard);
    return value_of_tensor(tensor_wrap(layout->dtype, layout->rank, layout->sizes, layout->strides,
                                       layout->data, layout->release, layout->owner));
}

irjit_error *irjit_tensor_wrap(irjit_engine *engine, irjit_dtype dtype, int32_t rank,
                               const int64_t *sizes, const int64_t *strides, void *data,
                               void (*release)(void *owner), void *owner, irjit_value **value) {
    Layout layout = {(DType)dtype, rank, sizes, strides, data, release, owner};
    return value_make(engine, make_wrapper, &layout, value);
}

static irjit_value *make_loaded(const void *path) {
    require_pointer(path, "path");
    return value_of_tensor(tensor_file_read(path));
}

irjit_error *irjit_tensor_load(irjit_engine *engine, const char *path, irjit_value **value) {
    return value_make(engine, make_loaded, path, value);
}

typedef struct {
    const irjit_value *source;
    DType dtype;
} Conversion;

static void check_convertible(DType dtype) {
    if (!dtype_info(dtype)->computes && !dtype_is_half(dtype))
        fail(ERROR_UNSUPPORTED, "%s is a storage type, which only a model can convert",
             dtype_name(dtype));
}

static irjit_value *make_converted(const void *context) {
    const Conversion *conversion = context;
    const Tensor *source = value_require_tensor(conversion->source, "tensor");
    if (source->dtype == conversion->dtype) {
        Tensor *copy = tensor_clone(source);
        tensor_forget(source); /* a weight that is copied to be trained is not read again */
        return value_of_tensor(copy);
    }
    check_dtype(conversion->dtype);
    DType part = dtype_of_part(conversion->dtype);
    check_convertible(dtype_of_part(source->dtype));
    check_convertible(part);
    if (source->pairs && part == conversion->dtype)
        fail(ERROR_INVALID, "converting %s to %s would drop the imaginary parts",
             dtype_name(source->dtype), dtype_name(part));
    Tensor *result = tensor_create(conversion->dtype, source->rank, source->sizes);
    size_t step = dtype_size(source->pairs ? part : result->dtype);
    if (step > dtype_size(part))
        memset(result->data, 0, tensor_bytes(result));
    source = source->pairs ? source->pairs : source;
    bool is_real = dtype_is_float(source->dtype);
    char *to = result->data;
    for (int64_t i = 0, count = tensor_count(source); i < count; i++, to += step) {
        const void *from = tensor_element(source, i);
        if (is_real)
            element_from_real(part, to, element_as_real(source->dtype, from));
        else
            element_from_integer(part, to, element_as_integer(source->dtype, from));
    }
    return value_of_tensor(result);
}

irjit_error *irjit_tensor_convert(irjit_engine *engine, const irjit_value *tensor,
                                  irjit_dtype dtype, irjit_value **value) {
    return value_make(engine, make_converted, &(Conversion){tensor, (DType)dtype}, value);
}

irjit_dtype irjit_tensor_dtype(const irjit_value *tensor) {
    return tensor->kind == IRJIT_TENSOR ? (irjit_dtype)tensor->tensor->dtype : IRJIT_DTYPE_UNKNOWN;
}

int32_t irjit_tensor_rank(const irjit_value *tensor) {
    return tensor->kind == IRJIT_TENSOR ? tensor->tensor->rank : 0;
}

const int64_t *irjit_tensor_sizes(const irjit_value *tensor) {
    return tensor->kind == IRJIT_TENSOR ? tensor->tensor->sizes : NULL;
}

const int64_t *irjit_tensor_strides(const irjit_value *tensor) {
    return tensor->kind == IRJIT_TENSOR ? tensor->tensor->strides : NULL;
}

void *irjit_tensor_data(const irjit_value *tensor) {
    return tensor->kind == IRJIT_TENSOR ? tensor->tensor->data : NULL;
}

/* DLPack's type codes. Those from 6 on are newer than some installed headers. */
static const struct {
    DType dtype;
    uint8_t code;
} dlpack_types[] = {
    {DTYPE_I8, kDLInt},      {DTYPE_I16, kDLInt},      {DTYPE_I32, kDLInt},
    {DTYPE_I64, kDLInt},     {DTYPE_U8, kDLUInt},      {DTYPE_U16, kDLUInt},
    {DTYPE_U32, kDLUInt},    {DTYPE_U64, kDLUInt},     {DTYPE_F16, kDLFloat},
    {DTYPE_F32, kDLFloat},   {DTYPE_F64, kDLFloat},    {DTYPE_BF16, kDLBfloat},
    {DTYPE_BOOL, 6},         {DTYPE_F8E4M3FN, 10},     {DTYPE_F8E4M3FNUZ, 11},
    {DTYPE_F8E5M2, 12},      {DTYPE_F8E5M2FNUZ, 13},   {DTYPE_F8E8M0, 14},
    {DTYPE_C64, kDLComplex}, {DTYPE_C128, kDLComplex},
};

static DType dtype_from_dlpack(DLDataType type) {
    for (size_t i = 0; i < COUNT_OF(dlpack_types); i++)
        if (dlpack_types[i].code == type.code && type.lanes == 1 &&
            8 * dtype_size(dlpack_types[i].dtype) == type.bits)
            return dlpack_types[i].dtype;
    fail(ERROR_UNSUPPORTED, "no dtype matches DLPack's type code %d with %d bits and %d lanes",
         type.code, type.bits, type.lanes);
}

static DLDataType dtype_to_dlpack(DType dtype) {
    for (size_t i = 0; i < COUNT_OF(dlpack_types); i++)
        if (dlpack_types[i].dtype == dtype)
            return (DLDataType){dlpack_types[i].code, 8 * dtype_size(dtype), 1};
    fail(ERROR_UNSUPPORTED, "DLPack has no type for %s", dtype_name(dtype));
}

static void delete_managed(void *owner) {
    DLManagedTensor *managed = owner;
    FloatScope *scope = float_scope_suspend();
    if (managed->deleter)
        managed->deleter(managed);
    float_scope_resume(scope);
}

static irjit_value *wrap_dlpack(const DLTensor *tensor, void (*release)(void *owner), void *owner) {
    Guard guard;
    guard_push(&guard, release, owner);
    if (tensor->device.device_type != kDLCPU && tensor->device.device_type != kDLCUDAHost)
        fail(ERROR_UNSUPPORTED, "the tensor is on DLPack's device type %d, not on the CPU",
             (int)tensor->device.device_type);
    DType dtype = dtype_from_dlpack(tensor->dtype);
    guard_dismiss(&guard);
    char *data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    return make_wrapper(
        &(Layout){dtype, tensor->ndim, tensor->shape, tensor->strides, data, release, owner});
}

static irjit_value *make_from_dlpack(const void *context) {
    DLManagedTensor *managed = (DLManagedTensor *)context;
    require_pointer(managed, "managed");
    return wrap_dlpack(&managed->dl_tensor, delete_managed, managed);
}

irjit_error *irjit_tensor_from_dlpack(irjit_engine *engine, DLManagedTensor *managed,
                                      irjit_value **value) {
    return value_make(engine, make_from_dlpack, managed, value);
}

static void delete_export(DLManagedTensor *managed) {
    tensor_release(managed->manager_ctx);
    memory_free(managed);
}

typedef struct {
    const irjit_value *value;
    void *out; /* where the pointer to either kind of managed tensor goes */
} Export;

static DLTensor describe_tensor(Tensor *tensor) {
    return (DLTensor){.data = tensor->data,
                      .device = {kDLCPU, 0},
                      .ndim = tensor->rank,
                      .dtype = dtype_to_dlpack(tensor->dtype),
                      .shape = tensor->sizes,
                      .strides = tensor->strides};
}

static void export_tensor(void *context) {
    const Export *export = context;
    DLManagedTensor **out = (DLManagedTensor **)export->out;
    require_pointer(export->out, "managed");
    *out = NULL;
    Tensor *tensor = value_require_tensor(export->value, "tensor");
    DLTensor described = describe_tensor(tensor);
    DLManagedTensor *managed = memory_allocate(sizeof *managed);
    *managed = (DLManagedTensor){described, tensor_retain(tensor), delete_export};
    *out = managed;
}

irjit_error *irjit_tensor_to_dlpack(const irjit_value *tensor, DLManagedTensor **managed) {
    return engine_enter(NULL, export_tensor, &(Export){tensor, (void *)managed});
}

/* DLManagedTensorVersioned, which some installed headers lack. Every major version keeps the fields
 * up to the deleter. */
typedef struct VersionedTensor {
    uint32_t major;
    uint32_t minor;
    void *context;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor tensor;
} VersionedTensor;

enum { VERSIONED_MAJOR = 1, VERSIONED_MINOR = 1, FLAG_READ_ONLY = 1 };

static void delete_versioned(void *owner) {
    const VersionedTensor *managed = owner;
    FloatScope *scope = float_scope_suspend();
    if (managed->deleter)
        managed->deleter(owner);
    float_scope_resume(scope);
}

static void release_value(void *value) {
    irjit_value_destroy(value);
}

static irjit_value *make_from_versioned(const void *context) {
    VersionedTensor *managed = (VersionedTensor *)context;
    require_pointer(managed, "managed");
    unsigned major = managed->major;
    if (major != VERSIONED_MAJOR) {
        delete_versioned(managed);
        fail(ERROR_UNSUPPORTED, "the tensor is of DLPack %u; ask its producer for version %d",
             major, VERSIONED_MAJOR);
    }
    irjit_value *value = wrap_dlpack(&managed->tensor, delete_versioned, managed);
    if (!(managed->flags & FLAG_READ_ONLY))
        return value;
    Guard guard;
    guard_push(&guard, release_value, value);
    irjit_value *copy = value_of_tensor(tensor_clone(value->tensor));
    guard_release(&guard);
    return copy;
}

irjit_error *irjit_tensor_from_dlpack_versioned(irjit_engine *engine,
                                                struct DLManagedTensorVersioned *managed,
                                                irjit_value **value) {
    return value_make(engine, make_from_versioned, managed, value);
}

static void delete_versioned_export(struct DLManagedTensorVersioned *managed) {
    tensor_release(((VersionedTensor *)managed)->context);
    memory_free(managed);
}

static void export_versioned(void *context) {
    const Export *export = context;
    struct DLManagedTensorVersioned **out = (struct DLManagedTensorVersioned **)export->out;
    require_pointer(export->out, "managed");
    *out = NULL;
    Tensor *tensor = value_require_tensor(export->value, "tensor");
    DLTensor described = describe_tensor(tensor);
    VersionedTensor *managed = memory_allocate(sizeof *managed);
    *managed = (VersionedTensor){.major = VERSIONED_MAJOR,
                                 .minor = VERSIONED_MINOR,
                                 .context = tensor_retain(tensor),
                                 .deleter = delete_versioned_export,
                                 .flags = tensor->buffer->is_mapped ? FLAG_READ_ONLY : 0,
                                 .tensor = described};
    *out = (struct DLManagedTensorVersioned *)managed;
}

irjit_error *irjit_tensor_to_dlpack_versioned(const irjit_value *tensor,
                                              struct DLManagedTensorVersioned **managed) {
    return engine_enter(NULL, export_versioned, &(Export){tensor, (void *)managed});
}
