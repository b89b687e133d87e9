#pragma once

#include "solve/scattering/model_fit.hpp"

namespace harker {

/// Fourier coefficients in electrons (Read 1986, Acta Cryst. A42, 140), one of each kind for each index.
struct MapCoefficients {
  std::vector<gemmi::Miller> indices;
  std::vector<Complex> model;  ///< DFc
  /// 2mFo - DFc, or mFo if centric. Free and unmeasured reflections have DFc.
  std::vector<Complex> density;
  /// mFo - DFc. Free and unmeasured reflections have zero.
  std::vector<Complex> difference;
  /// The model's phase, with the figure of merit over the data's scale as its length.
  std::vector<Complex> phase_weights;
};

/// Adds an unmeasured reflection for each of these distinct indices that the data lack and the group allows.
void add_unmeasured(MergedData& data, std::vector<gemmi::Miller> indices);

/// The reflections that the space group allows, with an unmeasured one for each low-resolution index that is
/// missing. A map without those has ripples as long as the molecule.
MergedData with_every_low_resolution_index(MergedData data);

MapCoefficients map_coefficients(const ModelFit& fit);

/// m (F(+) - F(-)) with the model's phase less 90 degrees, which shows f'' as positive density (Kraut 1968,
/// J. Mol. Biol. 35, 511). NaN where a Friedel mate is missing; empty if that is everywhere. `data` has the
/// indices of `maps`.
std::vector<Complex> anomalous_coefficients(const MapCoefficients& maps, const MergedData& data);

}  // namespace harker
