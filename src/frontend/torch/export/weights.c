/* The tensors that an exported program's parameters, buffers and constants hold. */
#include "frontend/torch/export/reader.h"
#include "frontend/torch/pickle.h"

static Window window_of(json_t *meta) {
    json_t *sizes = json_field(meta, "sizes", JSON_ARRAY);
    json_t *strides = json_field(meta, "strides", JSON_ARRAY);
    if (json_array_size(sizes) > MAX_RANK)
        fail(ERROR_LIMIT, "a weight has more than %d axes", MAX_RANK);
    require_strided(meta);
    Window window = {.dtype = dtype_of_json(json_object_get(meta, "dtype")),
                     .rank = (int)json_array_size(sizes)};
    window.offset =
        integer_of_json(json_object_get(json_object_get(meta, "storage_offset"), "as_int"));
    for (int i = 0; i < window.rank; i++) {
        window.sizes[i] = integer_of_json(json_object_get(json_array_get(sizes, i), "as_int"));
        window.strides[i] = integer_of_json(json_object_get(json_array_get(strides, i), "as_int"));
    }
    return window;
}

static void read_raw_weights(const Loading *loading, Map *weights, const char *folder,
                             const char *member) {
    Container *container = loading->container;
    json_t *config = parse_json(loading->scratch, container_read(container, member));
    require_known_fields(config, "Payloads");
    json_t *entries = json_field(config, "config", JSON_OBJECT);
    const char *name;
    json_t *entry;
    json_object_foreach (entries, name, entry) {
        if (json_is_true(json_object_get(entry, "use_pickle")))
            fail(ERROR_UNSUPPORTED,
                 "the weight '%s' is not a plain tensor: if torchao quantized it, call "
                 "torchao.utils.unwrap_tensor_subclass before the export",
                 name);
        Window window = window_of(json_field(entry, "tensor_meta", JSON_OBJECT));
        const char *storage =
            arena_format(loading->scratch, "data/%s/%s", folder, string_field(entry, "path_name"));
        map_put_string(loading->scratch, weights, name,
                       container_tensor(container, storage, &window));
    }
}

/* Before PyTorch 2.9, a member held them all as torch.save writes a dict. */
static void read_pickled_weights(const Loading *loading, Map *weights, const char *member) {
    Bytes bytes = container_read(loading->container, member);
    if (!bytes.size)
        return;
    Container *inner = container_open(loading->scratch, bytes);
    Datum dict = pickle_read(loading->scratch, inner, "data/", container_read(inner, "data.pkl"));
    for (size_t i = 0; dict.kind == DATUM_DICT && i < dict.count; i += 2)
        if (dict.items[i].kind == DATUM_STRING)
            map_put_string(loading->scratch, weights, dict.items[i].string,
                           dict.items[i + 1].tensor);
}

static void read_folder(const Loading *loading, Map *weights, const char *model_name,
                        const char *folder, const char *oldest_name) {
    const Container *container = loading->container;
    const char *stem = arena_format(loading->scratch, "data/%s/%s", folder, model_name);
    const char *config = arena_format(loading->scratch, "%s_%s_config.json", stem, folder);
    const char *pickled = arena_format(loading->scratch, "%s.pt", stem);
    if (container_has(container, config))
        read_raw_weights(loading, weights, folder, config);
    else if (container_has(container, pickled) || container_has(container, oldest_name))
        read_pickled_weights(loading, weights,
                             container_has(container, pickled) ? pickled : oldest_name);
}

Map read_weights(const Loading *loading, const char *model_name) {
    Map weights = {0};
    read_folder(loading, &weights, model_name, "weights", "serialized_state_dict.pt");
    read_folder(loading, &weights, model_name, "constants", "serialized_constants.pt");
    return weights;
}
