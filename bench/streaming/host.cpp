// Streams the file `signal` through a MODEL in blocks of BLOCK, and writes the file `result`.
// It then goes on for argv[1] seconds, and prints the nanoseconds a sample of each pass.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

static std::vector<float> read_floats(const char *path) {
    std::vector<float> numbers;
    FILE *file = std::fopen(path, "rb");
    for (float number; std::fread(&number, sizeof number, 1, file);)
        numbers.push_back(number);
    std::fclose(file);
    return numbers;
}

#include MODEL_HEADER

static double now() {
    auto time = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(time).count();
}

int main(int, char **arguments) {
    static MODEL model;
    std::vector<float> signal = read_floats("signal");
    std::vector<float> result(signal.size());
    auto pass = [&] {
        for (size_t at = 0; at < signal.size(); at += BLOCK)
            model.run(&signal[at], &result[at]);
    };
    pass();
    FILE *file = std::fopen("result", "wb");
    std::fwrite(result.data(), sizeof(float), result.size(), file);
    std::fclose(file);
    for (double end = now() + std::atof(arguments[1]), start; (start = now()) < end;) {
        pass();
        std::printf("%g\n", 1e9 * (now() - start) / double(signal.size()));
    }
}
