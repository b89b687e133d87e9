#pragma once

#include "reduce/scale/readings.hpp"

namespace harker {

/// Decides afresh which readings of one unique reflection are outliers, and updates its weights and mean.
///
/// The largest party of readings that agree wins, and a tie goes to the likelier intensity. Near the beam
/// stop a plausible strong reading beats any number of weak ones. Friedel mates may differ by the anomalous
/// signal.
void judge_readings(ReadingTable& table, std::size_t unique, const ErrorModel& errors);

}  // namespace harker
