#include "reduce/scale/scale_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "compute/bulk.hpp"

namespace harker {
namespace {

// Knots lie closer than most data need; the restraints, whose widths the data decide, set the true
// smoothness.
constexpr double scale_spacing_deg = 3, decay_spacing_deg = 15;
constexpr double max_scale_intervals = 160;  // over all sweeps; the time of a cycle grows with its square
constexpr double assumed_step_deg = 0.5;     // where a file gives no angles
constexpr std::size_t max_sweeps = 200;

// Where the restraints start, and what holds when the data say nothing.
constexpr double scale_roughness = 0.02, scale_size = 1;  // of the logarithm
constexpr double decay_roughness = 0.3, decay_size = 20;  // A^2
constexpr double absorption_size = 0.01, response_size = 0.005;

double step_of(const Batch& batch) {
  return std::isnan(batch.start_deg) ? assumed_step_deg : std::abs(batch.end_deg - batch.start_deg);
}

double frames_in(const UnmergedData& data, const std::vector<int>& batches) {
  return std::abs(static_cast<double>(data.batches[batches.back()].number) -
                  data.batches[batches.front()].number) +
         1;
}

}  // namespace

inline ScaleModel::Knots ScaleModel::Spline::at(float progress) const {
  const float place = std::clamp(progress, 0.F, 1.F) * intervals;
  const int interval = std::min(static_cast<int>(place), intervals - 1);
  const float t = place - interval;
  return {first + interval, {square(1 - t) / 2, 0.5F + t * (1 - t), square(t) / 2}};
}

ScaleModel::ScaleModel(const UnmergedData& data)
    : frames_(data.batches.size()),
      reciprocal_metric_(to_eigen(data.cell.reciprocal_metric_tensor().as_mat33()).cast<float>()) {
  std::map<int, std::vector<int>> sweeps;
  for (int i = 0; i < std::ssize(data.batches); ++i) sweeps[data.batches[i].sweep].push_back(i);
  if (sweeps.size() > max_sweeps)
    throw InputError(
        fmt::format("the frames form {} separate sweeps, and {} can be scaled; choose some with --frames",
                    sweeps.size(), max_sweeps));
  const std::vector<std::optional<CrystalView>> views = crystal_views(data);
  for (std::size_t b = 0; b < views.size(); ++b) frames_[b].view = views[b];
  if (std::ranges::any_of(views, [](const auto& view) { return view.has_value(); }))
    absorption_order_ = sweeps.size() <= 3 ? 6 : sweeps.size() <= 8 ? 4 : sweeps.size() <= 30 ? 2 : 0;
  double total_deg = 0;
  for (const auto& [id, batches] : sweeps)
    total_deg += frames_in(data, batches) * step_of(data.batches[batches[0]]);
  for (const auto& [id, batches] : sweeps) add_sweep(data, batches, total_deg);

  // The outline of the detector needs no more than a sample.
  constexpr std::size_t looked_at = 20000;
  std::array<Extent<float>, 2> extents;
  for (std::size_t i = 0; i < data.observations.size(); i += 1 + data.observations.size() / looked_at) {
    extents[0].add(data.observations[i].x_px);
    extents[1].add(data.observations[i].y_px);
  }
  const Eigen::Array2f low(extents[0].low, extents[1].low), high(extents[0].high, extents[1].high);
  if ((high > low).all()) {
    detector_middle_ = (high + low) / 2;
    detector_zoom_ = 2 / (high - low);
    response_degree_ = 4;
  }
  response_ = add_orders(response_degree_, polynomial_count, response_size);
}

void ScaleModel::add_sweep(const UnmergedData& data, const std::vector<int>& batches, double total_deg) {
  const double frames = frames_in(data, batches), range_deg = frames * step_of(data.batches[batches[0]]);
  const double coarsening = std::max(total_deg / scale_spacing_deg / max_scale_intervals, 1.0);
  const auto intervals = [&](double spacing) {
    return static_cast<int>(std::clamp(std::round(range_deg / (spacing * coarsening)), 1.0, frames));
  };
  for (const int index : batches) {
    const Batch& batch = data.batches[index];
    Frame& frame = frames_[index];
    frame.sweep = static_cast<int>(sweeps_.size());
    frame.progress = (std::abs(batch.number - data.batches[batches[0]].number) + 0.5) / frames;
    frame.middle_deg = (batch.start_deg + batch.end_deg) / 2;
    frame.per_deg = 1 / (batch.end_deg - batch.start_deg);
    frame.share = 1 / frames;
  }
  sweeps_.push_back({add_spline(intervals(scale_spacing_deg), scale_roughness, scale_size),
                     add_spline(intervals(decay_spacing_deg), decay_roughness, decay_size),
                     add_orders(absorption_order_, harmonic_count, absorption_size)});
}

int ScaleModel::add_parameters(int count) {
  const int first = size();
  values = Eigen::VectorXd::Zero(first + count);
  return first;
}

ScaleModel::Spline ScaleModel::add_spline(int intervals, double roughness, double size) {
  const int count = intervals + 2, first = add_parameters(count);
  // Together the knots weigh as one belief about the level, however many they are.
  RestraintGroup bends{{}, roughness, roughness}, levels{{}, size, size * std::sqrt(count), false};
  for (int k = first; k < first + count; ++k) {
    levels.sums.push_back({{k, 1}});
    if (k + 2 < first + count) bends.sums.push_back({{k, 1}, {k + 1, -2}, {k + 2, 1}});
  }
  // Without this, a sweep with few equivalents would be free to take any slope.
  restraints.push_back({{{{first, -1}, {first + count - 1, 1}}}, size / 10, size / 10});
  restraints.push_back(std::move(bends));
  restraints.push_back(std::move(levels));
  return {first, intervals};
}

int ScaleModel::add_orders(int orders, int (*count_to)(int), double usual_sigma) {
  const int first = add_parameters(count_to(orders));
  for (int order = 1; order <= orders; ++order) {
    RestraintGroup& group =
        restraints.emplace_back(RestraintGroup{{}, usual_sigma / order, usual_sigma / order});
    for (int term = count_to(order - 1); term < count_to(order); ++term)
      group.sums.push_back({{first + term, 1}});
  }
  return first;
}

ScaleModel::Design ScaleModel::design(std::span<const Observation> observations) const {
  const std::size_t count = observations.size();
  Bulk<Design::Splines> splines(count);
  PointValues rays(count, 3), places(count, 2);
  rays.set_zero();
  places.set_zero();
  for (std::size_t i = 0; i < count; ++i) {
    const Observation& observation = observations[i];
    const Frame& frame = frames_[observation.batch];
    const float from_middle = (observation.rotation_deg - frame.middle_deg) * frame.per_deg;
    const float progress = frame.progress + (std::abs(from_middle) <= 1 ? from_middle * frame.share : 0);
    const Eigen::Vector3f hkl = Eigen::Vector3i(observation.hkl.data()).cast<float>();
    Knots decay = sweeps_[frame.sweep].decay.at(progress);
    const float slope = -hkl.dot(reciprocal_metric_ * hkl) / 2;
    decay.weights = {slope * decay.weights[0], slope * decay.weights[1], slope * decay.weights[2]};
    splines[i] = {sweeps_[frame.sweep].scale.at(progress), decay, frame.sweep};
    if (frame.view) {
      const Eigen::Vector3f ray = frame.view->beam + frame.view->basis * hkl;
      for (int axis = 0; axis < 3; ++axis) rays[axis][i] = ray[axis];
    }
    if (!std::isnan(observation.x_px + observation.y_px)) {
      places[0][i] = (observation.x_px - detector_middle_.x()) * detector_zoom_.x();
      places[1][i] = (observation.y_px - detector_middle_.y()) * detector_zoom_.y();
    }
  }
  return {std::move(splines), spherical_harmonics(rays, absorption_order_),
          plane_polynomials(places, response_degree_)};
}

inline double ScaleModel::value_at(const Knots& knots) const {
  return knots.weights[0] * values[knots.first] + knots.weights[1] * values[knots.first + 1] +
         knots.weights[2] * values[knots.first + 2];
}

Eigen::ArrayXf ScaleModel::scales(const Design& design) const {
  const PointValues response = weighted_sum(design.response, values.data() + response_);
  std::vector<std::optional<PointValues>> absorption(sweeps_.size());
  Eigen::ArrayXf logarithm(design.splines.size());
  for (int i = 0; i < logarithm.size(); ++i) {
    const auto& [scale, decay, sweep] = design.splines[i];
    if (!absorption[sweep])
      absorption[sweep] = weighted_sum(design.absorption, values.data() + sweeps_[sweep].absorption);
    logarithm[i] =
        response[0][i] + (*absorption[sweep])[0][i] + static_cast<float>(value_at(scale) + value_at(decay));
  }
  constexpr float limit = 15;  // keeps the squares of scaled values within a float's range
  return logarithm.max(-limit).min(limit).exp();
}

void ScaleModel::fill_row(const Design& design, int observation, float* row) const {
  const auto& [scale, decay, sweep] = design.splines[observation];
  for (const Knots& knots : {scale, decay}) std::ranges::copy(knots.weights, row + knots.first);
  for (int term = 0; term < design.absorption.count(); ++term)
    row[sweeps_[sweep].absorption + term] = design.absorption[term][observation];
  for (int term = 0; term < design.response.count(); ++term)
    row[response_ + term] = design.response[term][observation];
}

double ScaleModel::scale_of(int batch) const {
  return std::exp(value_at(sweeps_[frames_[batch].sweep].scale.at(frames_[batch].progress)));
}

double ScaleModel::decay_of(int batch) const {
  return value_at(sweeps_[frames_[batch].sweep].decay.at(frames_[batch].progress));
}

void ScaleModel::shift_decay(double b) {
  for (const Sweep& sweep : sweeps_)
    values.segment(sweep.decay.first, sweep.decay.intervals + 2).array() += b;
}

}  // namespace harker
