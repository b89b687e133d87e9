#include "compute/device_fft.hpp"
#include "compute/launch.hpp"
#include "solve/scattering/cloud_maker.hpp"
#include "solve/scattering/device_spectrum.hpp"

namespace harker {
namespace {

/// Density is summed as integers of this many to the e/A^3, so the order of the atoms cannot matter.
constexpr float fixed_point = 0x1p32F;

/// A point of a cloud's rectangles.
struct CloudPoint {
  std::size_t index;
  float du, dv, dw;
  float q;
};

/// Calls `visit(CloudPoint)` for one thread's share of the points of a cloud.
template <typename Visit>
HARKER_HOST_DEVICE void for_each_point(const Cloud& cloud, const GridSize& size, int lane,
                                       const Visit& visit) {
  const std::array<float, 6>& m = cloud.metric;
  for (int w = cloud.first[2]; w <= cloud.last[2]; ++w) {
    const Rectangle rectangle = rectangle_of(cloud, w);
    const float dw = static_cast<float>(w) - cloud.centre[2];
    for (int i = lane; i < rectangle.columns * rectangle.rows; i += warp_size) {
      const int u = rectangle.first_u + i % rectangle.columns;
      const int v = rectangle.first_v + i / rectangle.columns;
      const float du = static_cast<float>(u) - cloud.centre[0];
      const float dv = static_cast<float>(v) - cloud.centre[1];
      const float q =
          du * (m[0] * du + 2 * (m[3] * dv + m[4] * dw)) + dv * (m[1] * dv + 2 * m[5] * dw) + m[2] * dw * dw;
      visit(CloudPoint{point_index(size, u, v, w), du, dv, dw, q});
    }
  }
}

/// The sums over a cloud's Gaussians g of g, sharpness g and sharpness^2 g.
HARKER_HOST_DEVICE std::array<float, 3> gaussians_at(const Cloud& cloud, float q) {
  std::array<float, 3> sums{};
  for (int i = 0; i < max_gaussians && i < cloud.terms; ++i) {
    const float g = cloud.height[i] * std::exp(-cloud.sharpness[i] * q);
    sums[0] += g;
    sums[1] += g * cloud.sharpness[i];
    sums[2] += g * cloud.sharpness[i] * cloud.sharpness[i];
  }
  return sums;
}

struct ModelView {
  CloudMaker maker;
  const FormFactor* forms;
  const GridAtom* atoms;
  GridSize size;
};

/// One team for each atom.
struct Spread {
  ModelView model;
  std::int64_t* sums;

  HARKER_HOST_DEVICE void operator()(const Team<warp_size>& team) const {
    const GridAtom& atom = model.atoms[team.index()];
    for (int number = 0; number < atom.clouds; ++number) {
      const Cloud cloud = model.maker.cloud(atom, model.forms[atom.form], number, atom.occupancy);
      team.each(warp_size, [&](int lane) {
        for_each_point(cloud, model.size, lane, [&](const CloudPoint& point) {
          atomic_add(sums[point.index], std::llrint(fixed_point * gaussians_at(cloud, point.q)[0]));
        });
      });
    }
  }
};

struct ToDensity {
  const std::int64_t* sums;
  float* values;

  HARKER_HOST_DEVICE void operator()(std::size_t i) const {
    values[i] = static_cast<float>(sums[i]) / fixed_point;
  }
};

/// One team for each atom.
struct Gather {
  ModelView model;
  const float* values;
  AtomSlopes* slopes;

  HARKER_HOST_DEVICE CloudMoments share_of(const Cloud& cloud, int lane) const {
    CloudMoments sums;
    for_each_point(cloud, model.size, lane, [&](const CloudPoint& p) {
      const std::array<float, 3> g = gaussians_at(cloud, p.q);
      const float once = g[1] * values[p.index];
      const float twice = g[2] * values[p.index];
      sums = sums + CloudMoments{g[0] * values[p.index],
                                 once,
                                 {once * p.du, once * p.dv, once * p.dw},
                                 {twice * p.du * p.du, twice * p.dv * p.dv, twice * p.dw * p.dw,
                                  twice * p.du * p.dv, twice * p.du * p.dw, twice * p.dv * p.dw}};
    });
    return sums;
  }

  HARKER_HOST_DEVICE void operator()(const Team<warp_size>& team) const {
    const GridAtom& atom = model.atoms[team.index()];
    const AtomSlopes result = model.maker.slopes(atom, model.forms[atom.form], [&](const Cloud& cloud) {
      return team.sum<CloudMoments>(warp_size, [&](int lane) { return share_of(cloud, lane); });
    });
    team.once([&] { slopes[team.index()] = result; });
  }
};

/// WaveList::collect or WaveList::scatter, with one item for each index that centring allows.
template <bool collect>
struct ApplySymmetry {
  std::span<const WaveOperation> operations;
  const WaveOperation::Index* indices;
  const std::uint32_t* order;
  const Wave* turns;
  DeviceSpectrum spectrum;
  Wave* waves;

  HARKER_HOST_DEVICE void operator()(std::size_t n) const {
    const std::uint32_t i = order[n];
    Wave sum;
    for (const WaveOperation& operation : operations) {
      const WaveOperation::Index mate = operation.mate(indices[i]);
      const Wave factor = turns[operation.phase_steps(indices[i])];
      if constexpr (collect)
        sum += factor * spectrum.coefficient(mate);
      else
        spectrum.add_wave(mate, waves[i] * factor.conjugate());
    }
    if constexpr (collect) waves[i] = sum;
  }
};

class DeviceTransform : public CloudTransform {
 public:
  DeviceTransform(Device& device, const GridSize& size, const WaveList& waves)
      : device_(device),
        size_(size),
        operations_(device, waves.operations),
        indices_(device, waves.indices),
        order_(device, waves.order),
        turns_(device, waves.turns),
        waves_(device, waves.indices.size()),
        forms_(device),
        atoms_(device),
        slopes_(device),
        sums_(device, point_count(size)),
        values_(device, point_count(size)),
        spectrum_(device, coefficient_count(size)),
        forward_(device, DeviceFft::Kind::RealToComplex, size),
        backward_(device, DeviceFft::Kind::ComplexToReal, size) {}

  std::vector<Complex> calculate(const GridModel& model) override {
    sums_.set_to_zero();
    waves_.set_to_zero();
    for_each_team<warp_size>(device_, model.atoms.size(), 0, Spread{upload(model), sums_.data()});
    for_each_item(device_, sums_.size(), ToDensity{sums_.data(), values_.data()});
    forward_(values_.data(), floats_in(spectrum_));
    apply_symmetry<true>();
    return waves_.download();
  }

  std::vector<AtomSlopes> gradient(const GridModel& model, std::span<const Complex> waves) override {
    spectrum_.set_to_zero();
    waves_.assign(waves);
    apply_symmetry<false>();
    backward_(floats_in(spectrum_), values_.data());
    slopes_.resize(model.atoms.size());
    for_each_team<warp_size>(device_, model.atoms.size(), 0,
                             Gather{upload(model), values_.data(), slopes_.data()});
    return slopes_.download();
  }

 private:
  ModelView upload(const GridModel& model) {
    forms_.assign(model.forms);
    atoms_.assign(model.atoms);
    return {model.maker, forms_.data(), atoms_.data(), size_};
  }

  template <bool collect>
  void apply_symmetry() {
    for_each_item(device_, order_.size(),
                  ApplySymmetry<collect>{operations_.span(), indices_.data(), order_.data(), waves_in(turns_),
                                         DeviceSpectrum{waves_in(spectrum_), size_}, waves_in(waves_)});
  }

  Device& device_;
  GridSize size_;
  DeviceArray<WaveOperation> operations_;
  DeviceArray<WaveOperation::Index> indices_;
  DeviceArray<std::uint32_t> order_;
  DeviceArray<Complex> turns_;
  DeviceArray<Complex> waves_;
  DeviceArray<FormFactor> forms_;
  DeviceArray<GridAtom> atoms_;
  DeviceArray<AtomSlopes> slopes_;
  DeviceArray<std::int64_t> sums_;
  DeviceArray<float> values_;
  DeviceArray<Complex> spectrum_;
  DeviceFft forward_;
  DeviceFft backward_;
};

}  // namespace

std::unique_ptr<CloudTransform> cloud_transform_on(Device& device, const GridSize& size,
                                                   const WaveList& waves) {
  return std::make_unique<DeviceTransform>(device, size, waves);
}

}  // namespace harker
