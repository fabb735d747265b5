// Binds tensors to a model's arguments, as its description lists them.
#include "compiled_model.h"

#include <dlfcn.h>
#include <jansson.h>

#include <stdexcept>

namespace {

std::vector<json_t *> items(json_t *object, const char *key) {
    std::vector<json_t *> result(json_array_size(json_object_get(object, key)));
    for (size_t i = 0; i < result.size(); i++)
        result[i] = json_array_get(json_object_get(object, key), i);
    return result;
}

std::string text(json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

std::string short_name(json_t *described) {
    std::string name = text(described, "name");
    return name.substr(name.rfind('.') + 1);
}

template <typename Function> void find_function(void *library, const char *name, Function &found) {
    found = reinterpret_cast<Function>(dlsym(library, name));
    if (!found)
        throw std::runtime_error(dlerror() + std::string("; compile it with --name potential"));
}

} // namespace

CompiledModel::CompiledModel(const std::string &path) : library(nullptr, dlclose) {
    // dlopen would look for a bare name among the system's libraries.
    library.reset(dlopen((path.find('/') == path.npos ? "./" + path : path).c_str(), RTLD_NOW));
    if (!library)
        throw std::runtime_error(dlerror());
    const char *(*describe)() = nullptr;
    find_function(library.get(), "potential_describe", describe);
    find_function(library.get(), "potential_call_by_name", call_by_name);
    find_function(library.get(), "potential_error", explain);
    description.reset(json_loads(describe(), JSON_ALLOW_NUL, nullptr), json_decref);
}

int64_t CompiledModel::fixed_size(const std::string &input, size_t axis) const {
    for (json_t *described : items(description.get(), "inputs")) {
        json_t *size = json_array_get(json_object_get(described, "shape"), axis);
        if (short_name(described) == input && json_is_integer(size))
            return json_integer_value(size);
    }
    throw std::runtime_error("the model needs an input " + input + " whose axis " +
                             std::to_string(axis) + " is fixed");
}

void CompiledModel::bind_input(json_t *described, const Inputs &inputs) {
    auto found = inputs.find(short_name(described));
    if (found == inputs.end())
        throw std::runtime_error("the model has an unknown input, " + text(described, "name"));
    const Tensor &tensor = found->second;
    std::vector<json_t *> shape = items(described, "shape");
    bool fits = text(described, "dtype") == tensor.dtype && shape.size() == tensor.shape.size();
    for (size_t axis = 0; fits && axis < shape.size(); axis++) {
        // The first axis that names a size gives its value.
        int64_t size = json_integer_value(shape[axis]);
        if (json_is_string(shape[axis]))
            size = sizes.emplace(json_string_value(shape[axis]), tensor.shape[axis]).first->second;
        fits = size == tensor.shape[axis];
    }
    if (!fits)
        throw std::runtime_error("the model's input " + text(described, "name") +
                                 " has the wrong dtype or shape");
    arguments[text(described, "argument")] = const_cast<void *>(tensor.elements);
}

void CompiledModel::bind_output(json_t *described) {
    if (text(described, "dtype") != "f64")
        throw std::runtime_error("the model's output " + text(described, "name") + " is not f64");
    size_t count = 1;
    for (json_t *size : items(described, "shape")) {
        if (json_is_null(size))
            throw std::runtime_error("the shape of " + text(described, "name") + " is not plain");
        count *= json_is_string(size) ? sizes[json_string_value(size)] : json_integer_value(size);
    }
    std::vector<double> &elements = outputs[short_name(described)];
    elements.resize(count);
    arguments[text(described, "argument")] = elements.data();
}

int64_t CompiledModel::call(const char *function) {
    json_t *functions = json_object_get(description.get(), "functions");
    if (!json_object_get(functions, function))
        throw std::runtime_error(std::string("the model has no function ") + function);
    std::vector<void *> pointers;
    for (json_t *argument : items(functions, function)) {
        std::string name = json_string_value(argument);
        if (!arguments.count(name))
            throw std::runtime_error("the model has an unknown argument, " + name);
        pointers.push_back(arguments[name]);
    }
    return call_by_name(function, pointers.data());
}

void CompiledModel::run(const Inputs &inputs) {
    sizes.clear();
    for (json_t *described : items(description.get(), "inputs"))
        bind_input(described, inputs);
    for (json_t *described : items(description.get(), "sizes"))
        arguments[text(described, "argument")] = &sizes[text(described, "name")];
    for (json_t *described : items(description.get(), "outputs"))
        bind_output(described);

    auto needed = static_cast<size_t>(call("workspace_size"));
    if (needed == SIZE_MAX)
        throw std::runtime_error("a size is outside the model's range");
    if (!workspace || needed > workspace_size) {
        // The number of pairs drifts, so leave room to grow.
        workspace_size = (needed + needed / 8) / 64 * 64 + 64;
        workspace.reset(std::aligned_alloc(64, workspace_size));
        if (!workspace)
            throw std::runtime_error("there is no memory for the model's workspace");
    }
    arguments["workspace"] = workspace.get();
    if (int64_t status = call("run"))
        throw std::runtime_error(explain(static_cast<int>(status)));
}

const double *CompiledModel::output(const std::string &name, size_t count) const {
    auto found = outputs.find(name);
    if (found == outputs.end() || found->second.size() != count)
        throw std::runtime_error("the model needs an output " + name + " of " +
                                 std::to_string(count) + " elements");
    return found->second.data();
}
