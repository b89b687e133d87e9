#include "reduce/integrate/profile.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace harker {

HARKER_HOST_DEVICE Matrix3 least_covariance() { return Vector3(1.0 / 12, 1.0 / 12, 1e-4).asDiagonal(); }

HARKER_HOST_DEVICE BlurEffects blur_effects(const Optics& optics, const Passage& passage) {
  const Response response = optics.response(passage);
  const double length = passage.point.norm();
  const Vector3 out_of_plane = Vector3(-passage.ray.y(), passage.ray.x(), 0).normalized();
  BlurEffects effects;
  effects.col(MosaicInPlane) = response.by_point * out_of_plane.cross(passage.point);
  effects.col(DomainOutOfPlane) = response.by_point * out_of_plane;
  effects.col(Strain) = response.by_point * passage.point;
  effects.col(DomainInPlane) = effects.col(MosaicInPlane) / length;
  effects.col(MosaicOutOfPlane) = effects.col(DomainOutOfPlane) * length;
  effects.col(DomainRadial) = effects.col(Strain) / length;
  effects.middleCols<2>(DivergenceX) = response.by_beam.leftCols<2>() * optics.beam().z();
  effects.middleCols<2>(SourceX) = response.by_source.leftCols<2>();
  effects.col(SourceRising) = effects.col(SourceX) + effects.col(SourceY);
  effects.col(SourceFalling) = effects.col(SourceX) - effects.col(SourceY);
  effects.col(SourceZ) = response.by_source.col(2);
  effects.col(SensorDepth) = response.by_depth;
  effects.col(SpindleJitter) = Vector3::UnitZ();
  return effects;
}

HARKER_HOST_DEVICE Matrix3 ProfileModel::covariance(const BlurEffects& effects) const {
  Matrix3 sum = least_covariance();
  for (int i = 0; i < BlurCount; ++i)
    if (variances[i] > 0) sum += variances[i] * effects.col(i) * effects.col(i).transpose();
  return sum;
}

EwaldThickness ProfileModel::thickness(const Sweep& sweep) const {
  const double angular = variances[MosaicInPlane] + variances[Strain] +
                         std::max(variances[DivergenceX], variances[DivergenceY]) +
                         (variances[SpindleJitter] + least_covariance()(2, 2)) * square(sweep.step);
  return {foreground_sigmas * std::sqrt(variances[DomainInPlane] + variances[DomainRadial]),
          foreground_sigmas * std::sqrt(angular)};
}

}  // namespace harker
