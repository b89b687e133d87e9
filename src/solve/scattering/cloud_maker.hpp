#pragma once

#include <Eigen/Core>
#include <Eigen/LU>
#include <vector>

#include "base/units.hpp"
#include "solve/scattering/cloud.hpp"
#include "solve/scattering/cloud_transform.hpp"

namespace harker {

/// A Scatterer on a grid.
struct GridAtom {
  std::array<float, 3> centre;  ///< in grid steps, inside the grid
  float occupancy;
  float b;
  std::array<float, 6> b_anisotropy;
  float tail_relief;  ///< by how much less than the others' the logarithm of its tail must decay
  int form;           ///< its place in GridModel::forms
  int clouds;         ///< the Gaussians of an anisotropic atom differ in shape, so each is a cloud
  bool anisotropic;
};

/// Turns atoms into clouds on one grid, and the moments of clouds into derivatives.
struct CloudMaker {
  static constexpr float four_pi = 4 * pi;
  static constexpr float four_pi2 = 4 * pi * pi;

  Eigen::Matrix3f step;  ///< orthogonal offset for each offset in grid steps
  float blur;
  float max_exponent;

  /// The heights are multiplied by `weight`.
  [[nodiscard]] HARKER_HOST_DEVICE Cloud cloud(const GridAtom& atom, const FormFactor& form, int number,
                                               float weight) const {
    Cloud result;
    const Eigen::Matrix3f quadratic = shape(atom, form, number);
    if (atom.anisotropic) {
      result.terms = 1;
      result.sharpness[0] = four_pi2;
      result.height[0] = weight * form.a[number] * four_pi * std::sqrt(four_pi * quadratic.determinant());
      result.max_q = max_exponent / four_pi2;
    } else {
      set_spheres(result, atom, form, weight);
    }
    const Eigen::Matrix3f metric = step.transpose() * quadratic * step;
    const Eigen::Matrix3f inverse = metric.inverse();
    result.metric = elements_of(metric);
    result.centre = atom.centre;
    for (int i = 0; i < 3; ++i) {
      const float reach = std::sqrt(result.max_q * inverse(i, i));
      result.first[i] = static_cast<int>(std::ceil(atom.centre[i] - reach));
      result.last[i] = static_cast<int>(std::floor(atom.centre[i] + reach));
    }
    return result;
  }

  /// `moments(cloud)` gives the CloudMoments of the map of derivatives.
  template <typename Moments>
  [[nodiscard]] HARKER_HOST_DEVICE AtomSlopes slopes(const GridAtom& atom, const FormFactor& form,
                                                     const Moments& moments) const {
    float by_occupancy = 0;
    Eigen::Vector3f by_position = Eigen::Vector3f::Zero();
    Eigen::Matrix3f by_b = Eigen::Matrix3f::Zero();
    for (int number = 0; number < atom.clouds; ++number) {
      const CloudMoments sums = moments(cloud(atom, form, number, 1));
      const Eigen::Matrix3f quadratic = shape(atom, form, number);
      const Eigen::Matrix3f pull = quadratic * step;
      by_occupancy += sums.plain;
      by_position += pull * Eigen::Vector3f(sums.first[0], sums.first[1], sums.first[2]);
      by_b += pull * matrix_of(sums.second) * pull.transpose() - quadratic * (sums.sharp / 2);
    }
    by_position *= 2 * atom.occupancy;
    by_b *= atom.occupancy / four_pi2;
    return {{by_position[0], by_position[1], by_position[2]}, by_occupancy, elements_of(by_b)};
  }

 private:
  HARKER_HOST_DEVICE static Eigen::Matrix3f matrix_of(const std::array<float, 6>& e) {
    Eigen::Matrix3f matrix;
    for (int i = 0; i < 3; ++i)
      for (int j = 0; j < 3; ++j) matrix(i, j) = e[i == j ? i : 2 + i + j];
    return matrix;
  }
  HARKER_HOST_DEVICE static std::array<float, 6> elements_of(const Eigen::Matrix3f& m) {
    return {m(0, 0), m(1, 1), m(2, 2), m(0, 1), m(0, 2), m(1, 2)};
  }

  /// The quadratic form, in A, that a cloud's sharpnesses multiply.
  [[nodiscard]] HARKER_HOST_DEVICE Eigen::Matrix3f shape(const GridAtom& atom, const FormFactor& form,
                                                         int number) const {
    if (!atom.anisotropic) return Eigen::Matrix3f::Identity();
    Eigen::Matrix3f tensor = matrix_of(atom.b_anisotropy);
    for (int i = 0; i < 3; ++i) tensor(i, i) += atom.b + form.b[number] + blur;
    return tensor.inverse();
  }

  HARKER_HOST_DEVICE void set_spheres(Cloud& result, const GridAtom& atom, const FormFactor& form,
                                      float weight) const {
    float electrons = 0;
    for (const float a : form.a) electrons += a;
    result.terms = form.terms;
    for (int i = 0; i < max_gaussians && i < form.terms; ++i) {
      const float b = atom.b + form.b[i] + blur;
      result.sharpness[i] = four_pi2 / b;
      result.height[i] = weight * form.a[i] * (four_pi / b) * std::sqrt(four_pi / b);
      const float exponent = max_exponent - atom.tail_relief + std::log(std::abs(form.a[i] / electrons));
      result.max_q = std::max(result.max_q, exponent / result.sharpness[i]);
    }
  }
};

struct GridModel {
  CloudMaker maker;
  std::vector<FormFactor> forms;
  std::vector<GridAtom> atoms;
};

}  // namespace harker
