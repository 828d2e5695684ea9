// Eigen's dense algebra: vectorized products, factorizations, a stencil, and small fixed matrices.
#include <cstdio>
#include <random>

#include <eigen3/Eigen/Cholesky>
#include <eigen3/Eigen/Core>
#include <eigen3/Eigen/LU>

namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// Unoptimized, Eigen is about a hundred times slower.
#ifdef __OPTIMIZE__
constexpr int order = 320, point_count = 20000, rounds = 8;
#else
constexpr int order = 128, point_count = 3000, rounds = 1;
#endif
constexpr int power_steps = 400;
constexpr int heat_steps = 200;
constexpr int turns = 100;

MatrixXd random_matrix(int rows, int columns, std::minstd_rand &random) {
    MatrixXd matrix(rows, columns);
    for (int column = 0; column < columns; column++)
        for (int row = 0; row < rows; row++)
            matrix(row, column) = static_cast<double>(random() % 2001) / 1000 - 1;
    return matrix;
}

// A ridge regression, solved in two ways.
double fit(const MatrixXd &samples, const VectorXd &targets) {
    const MatrixXd normal = samples.transpose() * samples + MatrixXd::Identity(order, order);
    const VectorXd moments = samples.transpose() * targets;
    return normal.llt().solve(moments).norm() + normal.partialPivLu().solve(moments).norm();
}

double largest_eigenvalue(const MatrixXd &matrix) {
    VectorXd vector = VectorXd::Ones(order);
    for (int step = 0; step < power_steps; step++)
        vector = (matrix * vector).normalized();
    return vector.dot(matrix * vector);
}

double diffuse(MatrixXd plate) {
    constexpr int inner = order - 2;
    MatrixXd next = plate;
    for (int step = 0; step < heat_steps; step++) {
        next.block(1, 1, inner, inner) =
            0.25 * (plate.block(0, 1, inner, inner) + plate.block(2, 1, inner, inner) +
                    plate.block(1, 0, inner, inner) + plate.block(1, 2, inner, inner));
        plate.swap(next);
    }
    return plate.norm();
}

double spin(Eigen::Matrix3Xd points) {
    Eigen::Matrix3d rotation;
    rotation << 0.36, 0.48, -0.8, -0.8, 0.6, 0, 0.48, 0.64, 0.6;
    const Eigen::Vector3d shift(0.01, 0.02, 0.03);
    for (int turn = 0; turn < turns; turn++)
        for (int point = 0; point < points.cols(); point++)
            points.col(point) = rotation * points.col(point) + shift;
    return points.norm();
}

} // namespace

int main() {
    std::minstd_rand random;
    for (int round = 0; round < rounds; round++) {
        const MatrixXd samples = random_matrix(2 * order, order, random);
        const VectorXd targets = random_matrix(2 * order, 1, random);
        const MatrixXd square = random_matrix(order, order, random);
        std::printf("fit %.6g, eigenvalue %.6g, heat %.6g, points %.6g\n", fit(samples, targets),
                    largest_eigenvalue(square.cwiseAbs()), diffuse(square),
                    spin(random_matrix(3, point_count, random)));
    }
}
