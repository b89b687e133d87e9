#pragma once

#include "reduce/scale/readings.hpp"
#include "reduce/scale/scale_model.hpp"

namespace harker {

/// Puts the readings on the model's scale. `observations` run parallel to them.
void apply_scales(const ScaleModel& model, std::span<const Observation> observations,
                  std::span<Reading> readings);

/// One Gauss-Newton step with the true intensities eliminated (Fox & Holmes 1966, Acta Cryst. 20, 886), from
/// readings that are on the model's scale and weighed. The width of each restraint moves towards that of
/// greatest evidence (MacKay 1992, Neural Comput. 4, 415), so terms that the data cannot support fade away.
/// Returns the gain in chi-squared that the step promises.
double improve_scales(ScaleModel& model, std::span<const Observation> observations, const ReadingTable& table,
                      const ErrorModel& errors);

}  // namespace harker
