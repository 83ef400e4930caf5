// Reads samples "x0 x1 y", and prints the autotuner's mean and variance half a unit beside each.
#include "horovod/common/optim/gaussian_process.cc"

int main() {
  Eigen::MatrixXd x(20, 2), y(20, 1), covariance;
  for (int i = 0; i < 20; ++i) std::cin >> x(i, 0) >> x(i, 1) >> y(i, 0);
  Eigen::MatrixXd beside = x.array() + 0.5;
  Eigen::VectorXd mean;
  horovod::common::GaussianProcessRegressor(0.8).PosteriorPrediction(beside, x, y, mean, covariance, 2.0, 1.5, 0.8);
  std::cout.precision(17);
  for (int i = 0; i < 20; ++i) std::cout << mean(i) << " " << covariance(i, i) << "\n";
}
