#pragma once

#include "compute/device.hpp"
#include "crystal/device_frames.hpp"
#include "reduce/integrate/measure.hpp"

namespace harker {

// These queue their work, and every span and pointer that they are given is in the device's memory.

/// Without `boxes`, counts each column's into `starts`. With them, writes each column's from its start on.
void search_columns(Device& device, const BoxSearch& search, const ReflectionModel& model,
                    std::uint32_t* starts, Shoebox* boxes);

/// What lies off a box's panel is invalid.
void cut_boxes(Device& device, const BoxGrid& grid, const Optics& optics, const FrameBatch& frames);

/// A box to measure, where its result goes, and where its workspace starts.
struct BoxTask {
  std::uint32_t box = 0;
  std::uint32_t result = 0;
  std::uint32_t offset = 0;
};

struct BoxTasks {
  std::span<const BoxTask> tasks;
  std::byte* workspace = nullptr;
  BoxGrid grid;
  ReflectionModel model;
  const char* usable_frames = nullptr;
};

void measure_boxes(Device& device, const BoxTasks& work, Counts* results);
void measure_boxes(Device& device, const BoxTasks& work, BoxSums* results);

}  // namespace harker
