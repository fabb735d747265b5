// The models as one would write them by hand, with every size known to the compiler.
#include <Eigen/Dense>

template <int Rows, int Columns = 1> using Matrix = Eigen::Matrix<float, Rows, Columns>;

// From a file in row-major order.
template <int Rows, int Columns = 1> static Matrix<Rows, Columns> read_matrix(const char *path) {
    return Eigen::Map<Matrix<Columns, Rows>>(read_floats(path).data()).transpose();
}

// Each layer keeps its history in a long buffer, and moves it back when that is full.
struct Convolutions {
    static constexpr int LAYERS = 10, TAPS = 3, SLACK = 1024;
    Matrix<WIDTH> widen = read_matrix<WIDTH>("widen"), narrow = read_matrix<WIDTH>("narrow");
    Matrix<WIDTH, LAYERS> bias = read_matrix<LAYERS, WIDTH>("bias").transpose();
    Matrix<WIDTH, WIDTH> weight[LAYERS][TAPS];
    Matrix<WIDTH, Eigen::Dynamic> history[LAYERS];
    int position = 0;

    Convolutions() {
        std::vector<float> numbers = read_floats("weight");
        const float *next = numbers.data();
        for (int layer = 0; layer < LAYERS; layer++) {
            history[layer].setZero(WIDTH, (2 << layer) + SLACK);
            for (int i = 0; i < WIDTH * WIDTH * TAPS; i++)
                weight[layer][i % TAPS](i / TAPS / WIDTH, i / TAPS % WIDTH) = *next++;
        }
    }

    void run(const float *x, float *y) {
        if (position + BLOCK > SLACK) {
            for (int layer = 0; layer < LAYERS; layer++)
                history[layer].leftCols(2 << layer) = history[layer].middleCols(position, 2 << layer);
            position = 0;
        }
        Matrix<WIDTH, BLOCK> signal = widen * Eigen::Map<const Matrix<1, BLOCK>>(x);
        for (int layer = 0; layer < LAYERS; layer++) {
            history[layer].middleCols<BLOCK>(position + (2 << layer)) = signal;
            Matrix<WIDTH, BLOCK> sum = bias.col(layer).replicate<1, BLOCK>();
            for (int tap = 0; tap < TAPS; tap++)
                sum.noalias() +=
                    weight[layer][tap] * history[layer].middleCols<BLOCK>(position + (tap << layer));
            signal.array() += sum.array().tanh();
        }
        Eigen::Map<Matrix<1, BLOCK>>{y} = narrow.transpose() * signal;
        position += BLOCK;
    }
};

template <int Gates> struct Recurrent {
    Matrix<Gates * WIDTH> widen = read_matrix<Gates * WIDTH>("widen");
    Matrix<Gates * WIDTH> bias = read_matrix<Gates * WIDTH>("bias");
    Matrix<Gates * WIDTH, WIDTH> weight = read_matrix<Gates * WIDTH, WIDTH>("weight");
    Matrix<WIDTH> narrow = read_matrix<WIDTH>("narrow"), h = Matrix<WIDTH>::Zero();

    static auto gate(const Matrix<Gates * WIDTH> &all, int number) {
        return all.template segment<WIDTH>(number * WIDTH).array();
    }
};

struct Lstm : Recurrent<4> {
    Eigen::Array<float, WIDTH, 1> c = h;

    void run(const float *x, float *y) {
        for (int i = 0; i < BLOCK; i++) {
            Matrix<4 * WIDTH> sum = widen * x[i] + bias;
            sum.noalias() += weight * h;
            c = gate(sum, 1).logistic() * c + gate(sum, 0).logistic() * gate(sum, 2).tanh();
            h = gate(sum, 3).logistic() * c.tanh();
            y[i] = narrow.dot(h);
        }
    }
};

struct Gru : Recurrent<3> {
    void run(const float *x, float *y) {
        for (int i = 0; i < BLOCK; i++) {
            Matrix<3 * WIDTH> fresh = widen * x[i], carried = bias;
            carried.noalias() += weight * h;
            Matrix<3 * WIDTH> sum = fresh + carried;
            Eigen::Array<float, WIDTH, 1> candidate =
                (gate(fresh, 2) + gate(sum, 0).logistic() * gate(carried, 2)).tanh();
            h = (h.array() - candidate) * gate(sum, 1).logistic() + candidate;
            y[i] = narrow.dot(h);
        }
    }
};
