#pragma once

#include <functional>
#include <optional>
#include <string>

#include "compute/device.hpp"
#include "pipeline/run.hpp"

namespace harker {

/// What decides where a stage runs. Both follow from the size of its problem alone, never from the thread
/// count or from what happens to be free, so a run repeats exactly.
struct DeviceNeed {
  /// Whether a card is faster at this size, for `--device auto`. Starting CUDA takes a while, so a smaller
  /// problem pays if `run.card` is open already.
  bool pays = false;
  std::size_t bytes = 0;  ///< of the card's memory, at the peak
};

/// Opens the card if `--device cuda` asks for one. Throws InputError if there is none.
void open_required_card(Run& run);

/// Calls `work` with the card if this stage is to run there, else with null. If the card fails, that becomes
/// a finding and `work` is called again with null, so it must leave no trace until it has succeeded. `stage`
/// names the Record::Stage that is running.
void run_on_device(Run& run, const std::string& stage, DeviceNeed need,
                   const std::function<void(Device*)>& work);

/// Likewise, and returns what `work` returns.
template <typename Work>
auto on_device(Run& run, const std::string& stage, DeviceNeed need, const Work& work) {
  std::optional<decltype(work(nullptr))> result;
  run_on_device(run, stage, need, [&](Device* device) { result.emplace(work(device)); });
  return std::move(*result);
}

}  // namespace harker
