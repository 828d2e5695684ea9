// Eigen's sparse algebra: assembly, products and two solvers, all indexing through other arrays.
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <eigen3/Eigen/IterativeLinearSolvers>
#include <eigen3/Eigen/SparseCholesky>

namespace {

using Eigen::VectorXd;
using Matrix = Eigen::SparseMatrix<double>;

// Unoptimized, Eigen is tens of times slower.
#ifdef __OPTIMIZE__
constexpr int sides[] = {120, 160, 180, 220};
#else
constexpr int sides[] = {60, 80};
#endif

// Heat flow on a square grid whose conductivity varies from edge to edge.
Matrix assemble(int side) {
    std::vector<Eigen::Triplet<double>> entries;
    const auto connect = [&](int from, int to) {
        const double conductivity = 1 + (from * 31 + to * 17) % 10 / 10.0;
        entries.emplace_back(from, from, conductivity);
        entries.emplace_back(to, to, conductivity);
        entries.emplace_back(from, to, -conductivity);
        entries.emplace_back(to, from, -conductivity);
    };
    const int nodes = side * side;
    for (int node = 0; node < nodes; node++) {
        entries.emplace_back(node, node, 0.01);
        if (node % side != 0)
            connect(node, node - 1);
        if (node >= side)
            connect(node, node - side);
    }
    Matrix matrix(nodes, nodes);
    matrix.setFromTriplets(entries.begin(), entries.end());
    return matrix;
}

template <class Solver> double solve(const Matrix &matrix, const VectorXd &sources) {
    const Solver solver(matrix);
    const VectorXd solution = solver.solve(sources);
    if (solver.info() != Eigen::Success) {
        std::fputs("a solver failed\n", stderr);
        std::exit(EXIT_FAILURE);
    }
    return solution.norm();
}

} // namespace

int main() {
    using Direct = Eigen::SimplicialLDLT<Matrix>;
    using Iterative = Eigen::ConjugateGradient<Matrix, Eigen::Lower | Eigen::Upper>;
    for (const int side : sides) {
        const Matrix matrix = assemble(side);
        const Matrix square = matrix * matrix;
        const VectorXd sources = VectorXd::LinSpaced(matrix.rows(), -1, 2);
        std::printf("%d: direct %.6g, iterative %.6g, square %.6g\n", side,
                    solve<Direct>(matrix, sources), solve<Iterative>(matrix, sources),
                    square.norm());
    }
}
