#pragma once

#include <optional>

#include "reduce/scale/readings.hpp"

namespace harker {

/// The readings of unscaled observations. Where a program has already added a term in I^2 to the variances,
/// it is taken out again.
Bulk<Reading> take_readings(const GroupedData& grouped);

/// ErrorModel::own_noise, from how the variance follows the noise among weak equivalents.
/// It needs no knowledge of gain or profile fitting, and is 0 for sigmas that are already free of their own
/// noise.
float measure_own_noise(const ReadingTable& table);

/// One step towards the error model that explains the scatter of the kept readings, of every `stride`th
/// unique reflection. Nothing if too few have an equivalent.
std::optional<ErrorModel> improve_error_model(const ReadingTable& table, const ErrorModel& errors,
                                              std::size_t stride = 1);

}  // namespace harker
