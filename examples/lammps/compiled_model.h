// A model that `irc compile --name potential` made, loaded at run time with no header.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct json_t;

// Tensors go by the last part of their names, so `data.positions` is "positions".
// Every failure is a std::runtime_error.
class CompiledModel {
  public:
    struct Tensor {
        const char *dtype;
        std::vector<int64_t> shape;
        const void *elements;
    };
    using Inputs = std::map<std::string, Tensor>;

    explicit CompiledModel(const std::string &path);

    // The size of an input's axis, which must be fixed.
    int64_t fixed_size(const std::string &input, size_t axis) const;

    // Runs the model on those of the inputs that it takes.
    void run(const Inputs &inputs);

    // An output of the last run, which must have that many elements.
    const double *output(const std::string &name, size_t count) const;

  private:
    void bind_input(json_t *described, const Inputs &inputs);
    void bind_output(json_t *described);
    int64_t call(const char *function);

    std::unique_ptr<void, int (*)(void *)> library;
    std::shared_ptr<json_t> description;
    int64_t (*call_by_name)(const char *, void *const *) = nullptr;
    const char *(*explain)(int) = nullptr;

    std::map<std::string, int64_t> sizes;
    std::map<std::string, void *> arguments;
    std::map<std::string, std::vector<double>> outputs;
    std::unique_ptr<void, void (*)(void *)> workspace{nullptr, std::free};
    size_t workspace_size = 0;
};
