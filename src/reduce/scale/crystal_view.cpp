#include "reduce/scale/crystal_view.hpp"

#include <map>

#include "base/units.hpp"
#include "statistics/normal_equations.hpp"

namespace harker {
namespace {

/// Seen from the crystal, the beam's wave vector is k = u cos(angle) + v sin(angle) + w, and reflection s
/// lies on the Ewald sphere when k.s = -s.s / 2. That is linear in u, v and w.
struct BeamPath {
  static constexpr int parameters = 9;
  NormalEquations equations{parameters};
  int count = 0;

  void add(const Vector3& s, double angle) {
    const std::array<double, 3> factors{std::cos(angle), std::sin(angle), 1};
    std::array<Term, parameters> terms;
    for (int i = 0; i < parameters; ++i) terms[i] = {i, factors[i / 3] * s[i % 3]};
    equations.add(terms, -s.squaredNorm() / 2, 1);
    ++count;
  }
};

Vector3 wave_vector(const Eigen::VectorXd& path, double angle) {
  return path.segment<3>(0) * std::cos(angle) + path.segment<3>(3) * std::sin(angle) + path.segment<3>(6);
}

void recover_missing_views(const UnmergedData& data, std::vector<std::optional<CrystalView>>& views) {
  constexpr int enough = 100;
  constexpr double tolerance = 0.05;  // radians from the Ewald sphere, on average
  const Matrix3 basis = to_eigen(data.cell.frac.mat).transpose();
  std::map<int, BeamPath> paths;
  std::vector<const Observation*> witnesses(views.size());
  for (const Observation& observation : data.observations) {
    if (views[observation.batch] || std::isnan(observation.rotation_deg)) continue;
    paths[data.batches[observation.batch].sweep].add(basis * to_eigen(gemmi::Vec3(observation.hkl)),
                                                     radians(observation.rotation_deg));
    witnesses[observation.batch] = &observation;
  }
  for (const auto& [sweep, path] : paths) {
    if (path.count < enough) continue;
    const Eigen::VectorXd solution = path.equations.solve();
    std::vector<std::pair<std::size_t, CrystalView>> found;
    double misfit = 0;
    for (std::size_t b = 0; b < views.size(); ++b) {
      if (data.batches[b].sweep != sweep || witnesses[b] == nullptr) continue;
      const Vector3 k = wave_vector(solution, radians(witnesses[b]->rotation_deg));
      const Vector3 s = basis * to_eigen(gemmi::Vec3(witnesses[b]->hkl));
      misfit += std::abs((k + s).norm() - k.norm()) / s.norm();
      found.emplace_back(b, CrystalView{(basis / k.norm()).cast<float>(), k.normalized().cast<float>()});
    }
    if (misfit < tolerance * found.size())
      for (const auto& [b, view] : found) views[b] = view;
  }
}

}  // namespace

std::vector<std::optional<CrystalView>> crystal_views(const UnmergedData& data) {
  std::vector<std::optional<CrystalView>> views(data.batches.size());
  bool complete = true;
  for (std::size_t b = 0; b < views.size(); ++b) {
    const Batch& batch = data.batches[b];
    if (batch.geometry && batch.wavelength > 0 && !std::isnan(batch.start_deg)) {
      const Matrix3 back =
          rotation_about(batch.geometry->axis, -radians(batch.start_deg + batch.end_deg) / 2);
      views[b] = {(batch.wavelength * batch.geometry->reciprocal_basis).cast<float>(),
                  (back * batch.geometry->beam).cast<float>()};
    } else {
      complete = false;
    }
  }
  if (!complete) recover_missing_views(data, views);
  return views;
}

}  // namespace harker
