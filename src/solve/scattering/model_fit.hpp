#pragma once

#include <optional>

#include "solve/scattering/model_scale.hpp"
#include "solve/scattering/sigma_a.hpp"
#include "solve/scattering/solvent_mask.hpp"
#include "solve/scattering/structure_factors.hpp"
#include "statistics/shells.hpp"

namespace harker {

/// NaN where a set is empty.
struct RFactors {
  double work = NAN;
  double free = NAN;
};

struct ShellFit {
  double d_max = 0;
  double d_min = 0;
  int working = 0;
  int free = 0;
  RFactors r;
  double sigma_a = 0;
};

/// What the data say about the true structure factor of one reflection, in electrons, with the anisotropy of
/// the data taken out.
struct MapTerms {
  Complex model;         ///< D Fc
  Complex difference;    ///< m Fo - D Fc; zero unless it is a working reflection
  Complex phase_weight;  ///< m exp(i phase), times what turns an observed amplitude into electrons
};

/// A model set against data: its structure factors, bulk solvent, scales and sigma-A, and their likelihood.
class ModelFit {
 public:
  /// There must be at least one reflection. Density, mask, transforms and gradients are `device`'s work, if
  /// there is one.
  ModelFit(Amplitudes data, std::span<const Scatterer> atoms, Device* device = nullptr);

  /// The same against the reflections out to `limit` alone, without making the solvent mask again.
  [[nodiscard]] ModelFit to_resolution(double limit, std::span<const Scatterer> atoms) const;

  /// Recalculates the atoms' structure factors, and nothing else.
  void set_atoms(std::span<const Scatterer> atoms);
  void update_solvent(std::span<const Scatterer> atoms);
  /// Refits scales and sigma-A, which changes the likelihood function.
  void update_scales();

  /// Minus the log-likelihood of the working set.
  [[nodiscard]] double target() const;
  /// The derivatives of `target`, for the atoms that were last set.
  std::vector<ScattererGradient> gradient(std::span<const Scatterer> atoms);

  /// The expected second derivatives of `target` for one atom alone: by a coordinate, by B and by the
  /// occupancy.
  struct Curvature {
    float position = 0;
    float b = 0;
    float occupancy = 0;
  };
  [[nodiscard]] std::vector<Curvature> curvatures(std::span<const Scatterer> atoms) const;

  [[nodiscard]] RFactors r_factors() const;
  [[nodiscard]] std::vector<ShellFit> shell_fits() const;
  [[nodiscard]] std::vector<MapTerms> map_terms() const;
  [[nodiscard]] const Amplitudes& data() const { return data_; }
  [[nodiscard]] double sigma_a_at(double d) const { return sigma_a_.at(static_cast<float>(1 / (d * d))); }
  [[nodiscard]] const ModelScale& scale() const { return *scale_; }

 private:
  /// What stays fixed for a reflection between updates.
  struct Factors {
    Complex solvent;  ///< on the scale of the atoms
    float overall = 0;
    float to_e = 0;  ///< turns F(atoms) + solvent into a normalised structure factor
    float sigma_a = 0;
    float weight = 0;  ///< in the target: 0 if not working, below 1 for an outlier
    int shell = 0;
  };
  struct RSums;

  ModelFit(Amplitudes data, std::span<const Scatterer> atoms, Device* device, std::vector<Complex> f_mask,
           std::optional<ModelScale> scale);

  [[nodiscard]] Complex model_factor(std::size_t i) const { return f_atoms_[i] + factors_[i].solvent; }
  [[nodiscard]] float model_amplitude(std::size_t i) const {
    const float own = std::norm(model_factor(i));
    const int mate = data_.reflections[i].twin_mate;
    if (mate < 0) return std::sqrt(own);
    return std::sqrt(
        std::lerp(own, std::norm(model_factor(mate)), static_cast<float>(scale_->twin_fraction)));
  }
  [[nodiscard]] AmplitudePair<float> pair(std::size_t i) const {
    return pair_of(data_.reflections[i], factors_[i].to_e * model_amplitude(i), factors_[i].sigma_a);
  }
  void normalise_by_shell();
  [[nodiscard]] std::vector<RSums> r_sums() const;

  Amplitudes data_;
  Shells shells_;
  Device* device_;
  StructureFactorCalculator calculator_;
  SolventCalculator solvent_;
  std::vector<Complex> f_atoms_;
  std::vector<Complex> f_mask_;
  std::optional<ModelScale> scale_;
  SigmaA sigma_a_;
  std::vector<Factors> factors_;
};

/// R factors of a model as it stands, with bulk solvent and anisotropic scaling, out to `d_min` if one is
/// given. The cell and space group are the data's.
RFactors r_factors(const gemmi::Model& model, const MergedData& data, double d_min = 0);

}  // namespace harker
