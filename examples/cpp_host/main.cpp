// Holds irjit's handles in smart pointers, and calls one function from several threads.
#include <irjit.h>

#include <future>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace {

constexpr std::string_view script = "def main(x, power: int):\n"
                                    "    return (x**power).sum().item()\n";

template <typename T> using Owned = std::unique_ptr<T, void (*)(T *)>;

// Calls a function whose last parameter gets a handle. A failure becomes an exception.
template <typename T, typename Create, typename... Arguments>
Owned<T> make(void (*destroy)(T *), Create create, Arguments... arguments) {
    T *handle;
    if (Owned<irjit_error> error{create(arguments..., &handle), irjit_error_destroy})
        throw std::runtime_error(irjit_error_message(error.get()));
    return {handle, destroy};
}

double sum_of_powers(irjit_function *function, std::vector<double> numbers, int64_t power) {
    auto size = static_cast<int64_t>(numbers.size());
    auto x = make(irjit_value_destroy, irjit_tensor_wrap, nullptr, IRJIT_F64, 1, &size, nullptr,
                  numbers.data(), nullptr, nullptr);
    auto exponent = make(irjit_value_destroy, irjit_int_create, nullptr, power);
    irjit_value *arguments[] = {x.get(), exponent.get()};
    auto result = make(irjit_value_destroy, irjit_call, function, arguments, 2, nullptr);
    return irjit_value_float(result.get());
}

} // namespace

int main() try {
    auto engine = make(irjit_engine_destroy, irjit_engine_create, nullptr);
    auto module = make(irjit_module_destroy, irjit_module_parse, engine.get(), "powers.py",
                       script.data(), script.size());
    auto function = make(irjit_function_destroy, irjit_function_create, module.get(), nullptr);

    std::vector<std::future<double>> sums;
    for (int64_t power : {1, 2, 3})
        sums.push_back(std::async(std::launch::async, sum_of_powers, function.get(),
                                  std::vector<double>{1, 2, 3}, power));
    std::cout << "sums:";
    for (auto &sum : sums)
        std::cout << ' ' << sum.get();
    std::cout << '\n';
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
