#include "simulate/simulated_sweep.hpp"

#include <algorithm>
#include <random>
#include <utility>

#include "base/hash.hpp"
#include "base/units.hpp"
#include "compute/parallel.hpp"
#include "crystal/sensor.hpp"
#include "reduce/geometry/diffractometer.hpp"

namespace harker {
namespace {

constexpr double pixel_mm = 0.172;
constexpr double crystal_sigma_mm = 0.08;
constexpr double beam_stop_resolution = 40;

/// Independent random numbers for each piece of work, whichever thread does it.
class Random {
 public:
  enum Purpose : std::uint64_t { Mount, Photons, Noise };
  Random(const Recipe& recipe, Purpose purpose, std::uint64_t piece)
      : engine_(scramble(scramble(recipe.seed) + 3 * piece + purpose)) {}

  Vector3 gaussian() {
    Vector3 vector;
    for (double& element : vector) element = normal_(engine_);
    return vector;
  }
  double uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  int poisson(double mean) {
    if (mean > 20) return std::poisson_distribution(mean)(engine_);
    int count = 0;
    double term = std::exp(-mean);
    double rest = uniform();
    while (rest > term && term > 0) {
      rest -= term;
      term *= mean / ++count;
    }
    return count;
  }

 private:
  std::mt19937_64 engine_;
  std::normal_distribution<double> normal_;
};

}  // namespace

Sweep plan_sweep(const gemmi::UnitCell& cell, const Recipe& recipe) {
  constexpr double spot_spacing_px = 8;
  constexpr double least_side_px = 400;
  const double tan_edge = std::tan(2 * std::asin(recipe.wavelength / (2 * recipe.d_min)));
  const double distance_px = std::max(
      spot_spacing_px * std::max({cell.a, cell.b, cell.c}) / recipe.wavelength, least_side_px / 2 / tan_edge);
  const int side = static_cast<int>(std::min(2 * distance_px * tan_edge, 1e6)) + 10;
  Sweep sweep{
      .wavelength = recipe.wavelength,
      .detector = flat_detector({side, side}, {pixel_mm, pixel_mm}, {side / 2.0 + 2.3, side / 2.0 - 3.6},
                                distance_px * pixel_mm),
      .step = radians(recipe.step_deg),
      .present = std::vector<bool>(std::max(1L, std::lround(recipe.rotation_deg / recipe.step_deg)), true)};
  sweep.detector.thickness_mm = 0.45;
  sweep.detector.attenuation_per_mm = attenuation_per_mm("Si", recipe.wavelength);
  sweep.detector.saturation = 1'000'000;
  return sweep;
}

SimulatedSweep::SimulatedSweep(const gemmi::UnitCell& cell, std::span<const TrueIntensity> reflections,
                               const Recipe& recipe)
    : recipe_(recipe),
      truth_{plan_sweep(cell, recipe), rotation_by(2 * Random(recipe, Random::Mount, 0).gaussian()) *
                                           to_eigen(cell.frac.mat).transpose()} {
  double edge_sum = 0;
  double edge_count = 0;
  for (const TrueIntensity& reflection : reflections)
    if (std::abs(cell.calculate_d(reflection.hkl) / recipe.d_min - 1) < 0.05)
      edge_sum += reflection.intensity, ++edge_count;
  const double lorentz_at_edge = recipe.d_min / recipe.wavelength;
  if (edge_sum > 0) scale_ = recipe.edge_counts * edge_count / (edge_sum * lorentz_at_edge);
  light_detector();

  constexpr std::size_t chunk = 512;
  std::vector<std::vector<Photon>> traced((reflections.size() + chunk - 1) / chunk);
  parallel_chunks(reflections.size(), chunk, [&](std::size_t begin, std::size_t end) {
    traced[begin / chunk] = trace(reflections.subspan(begin, end - begin), begin / chunk);
  });
  photons_.resize(truth_.sweep.frame_count());
  for (auto& photons : traced)
    for (const Photon& photon : std::exchange(photons, {})) photons_[photon.frame].push_back(photon.pixel);
}

double SimulatedSweep::scale_at(double frame) const {
  return scale_ * (1 + 0.15 * std::sin(2 * truth_.sweep.angle_at(frame)));
}

void SimulatedSweep::light_detector() {
  const Detector& detector = truth_.sweep.detector;
  const Diffractometer diffractometer(truth_.sweep);
  const int side = detector.size_px[0];
  background_.resize(std::size_t{1} * side * side);
  parallel_for(side, [&](std::size_t row) {
    for (int column = 0; column < side; ++column) {
      const Vector3 ray = diffractometer.ray_to({column + 0.5, static_cast<double>(row) + 0.5});
      const double s = (ray - diffractometer.beam()).norm();
      const bool shaded =
          s < 1 / beam_stop_resolution || (ray.x() > 0 && std::abs(ray.y()) < 0.4 / beam_stop_resolution);
      const double water_ring = std::exp(-square((s - 0.3) / 0.08));
      const double level = recipe_.background * (1 + water_ring) * diffractometer.polarisation(ray) *
                           std::pow(ray.normalized().z(), 3);
      background_[row * side + column] = shaded ? 0 : static_cast<float>(level);
    }
  });
}

std::vector<SimulatedSweep::Photon> SimulatedSweep::trace(std::span<const TrueIntensity> reflections,
                                                          std::size_t stream) const {
  constexpr double most_photons = 3e5;  // bounds the time spent on a reflection that grazes the sphere
  const Sweep& sweep = truth_.sweep;
  const Panel& panel = sweep.detector.panels.front();
  const Matrix3 to_pixel = panel.pixel_to_laboratory().inverse();
  const Diffractometer diffractometer(sweep);
  const double frames_per_turn = 2 * pi / sweep.step;
  const double margin = radians(3) / sweep.step;
  Random random(recipe_, Random::Photons, stream);
  std::vector<Photon> photons;

  const auto trace_one = [&](const Vector3& point, Side side, double frame) {
    const Vector3 block = point + radians(recipe_.mosaicity_deg) * random.gaussian().cross(point);
    const std::optional<Passage> passage = diffractometer.passage(block, side, frame);
    if (!passage || passage->centre.z() < 0 || passage->centre.z() >= sweep.frame_count()) return;
    const Vector3 direction = passage->ray.normalized();
    const Vector3 source = crystal_sigma_mm * random.gaussian();
    const double path = -std::log1p(-random.uniform()) / sweep.detector.attenuation_per_mm;
    if (path * direction.z() > sweep.detector.thickness_mm) return;
    Vector3 hit = source + direction * ((panel.origin.z() - source.z()) / direction.z() + path);
    hit.z() = panel.origin.z();
    const Vector2 pixel = (to_pixel * hit).hnormalized();
    if (pixel.minCoeff() < 0 || pixel.maxCoeff() >= panel.size_px[0]) return;
    const auto index = static_cast<std::uint32_t>(static_cast<int>(pixel.y()) * panel.size_px[0] +
                                                  static_cast<int>(pixel.x()));
    if (background_[index] > 0) photons.push_back({static_cast<int>(passage->centre.z()), index});
  };

  for (const auto& [hkl, intensity] : reflections)
    for (const Side side : {Side::Leaving, Side::Entering}) {
      const Vector3 point = truth_.reciprocal_basis * Vector3(hkl[0], hkl[1], hkl[2]);
      const std::optional<Passage> first = diffractometer.passage(point, side, frames_per_turn / 2 - margin);
      for (int turn = 0; first && first->centre.z() + turn * frames_per_turn < sweep.frame_count() + margin;
           ++turn) {
        const double frame = first->centre.z() + turn * frames_per_turn;
        const Vector3 slipped =
            rotation_about(Vector3(2, 3, 6) / 7, radians(recipe_.slip_deg) * frame / sweep.frame_count()) *
            point;
        const double mean = intensity * scale_at(frame) * diffractometer.lorentz(first->ray) *
                            diffractometer.polarisation(first->ray);
        for (int photon = random.poisson(std::min(mean, most_photons)); photon > 0; --photon)
          trace_one(slipped, side, frame);
      }
    }
  return photons;
}

std::vector<std::int32_t> SimulatedSweep::frame(int index) const {
  Random random(recipe_, Random::Noise, index);
  std::vector<std::int32_t> pixels(background_.size());
  std::ranges::transform(background_, pixels.begin(), [&](float mean) { return random.poisson(mean); });
  for (const std::uint32_t pixel : photons_[index]) ++pixels[pixel];
  return pixels;
}

}  // namespace harker
