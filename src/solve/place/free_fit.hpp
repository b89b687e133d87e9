#pragma once

#include <gemmi/model.hpp>

#include "crystal/merged.hpp"

namespace harker {

/// How well a model predicts the free reflections, which neither the search nor the refinement has fitted.
struct FreeFit {
  double gain = 0;     ///< of log-likelihood, over what their neighbours foretell
  double sigma_a = 0;  ///< at 4 A

  /// Whether a wrong placement could not do as well, both here and in a search that gave these odds.
  [[nodiscard]] bool is_beyond_chance(double search_log_odds = 0) const;
  /// Whether the model accounts for most of the scattering.
  [[nodiscard]] bool leaves_little_out() const;
  /// Whether the scatter of the free set could not turn the order of the two around.
  [[nodiscard]] bool clearly_beats(const FreeFit& other) const;
};

/// The model must lie in the cell and space group of the data.
FreeFit free_fit_of(const gemmi::Model& model, const MergedData& data);

}  // namespace harker
