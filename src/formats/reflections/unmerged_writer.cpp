#include "formats/reflections/unmerged_writer.hpp"

#include <algorithm>

#include "compute/parallel.hpp"
#include "formats/reflections/batch_headers.hpp"
#include "formats/reflections/mtz_columns.hpp"

namespace harker {
namespace {

struct ValueColumn {
  const char* label;
  char type;
  float Observation::* member;
};

constexpr auto value_columns = std::to_array<ValueColumn>({
    {"I", 'J', &Observation::intensity},
    {"SIGI", 'Q', &Observation::sigma},
    {"FRACTIONCALC", 'R', &Observation::fraction},
    {"XDET", 'R', &Observation::x_px},
    {"YDET", 'R', &Observation::y_px},
    {"ROT", 'R', &Observation::rotation_deg},
    {"LP", 'R', &Observation::lp},
});

std::vector<gemmi::Mtz::Batch> batch_headers(const UnmergedData& data) {
  constexpr int block = 1000;
  std::vector<gemmi::Mtz::Batch> headers;
  int offset = 0, previous = 0;
  for (Batch batch : data.batches) {
    if (batch.number + offset <= previous) offset = (previous - batch.number + block) / block * block;
    previous = batch.number += offset;
    headers.push_back(to_batch_header(batch, data.cell));
  }
  return headers;
}

}  // namespace

void write_unmerged_mtz(const std::filesystem::path& path, const GroupedData& grouped) {
  const UnmergedData& data = grouped.data;
  gemmi::Mtz mtz = empty_mtz(data.cell, data.group, data.batches.front().wavelength);
  mtz.sort_order = {1, 2, 3, 4, 5};
  mtz.batches = batch_headers(data);
  mtz.add_column("M/ISYM", 'Y', -1, -1, false);
  mtz.add_column("BATCH", 'B', -1, -1, false);
  std::vector<float Observation::*> members;
  for (const ValueColumn& column : value_columns) {
    if (std::ranges::all_of(data.observations, [](float value) { return std::isnan(value); }, column.member))
      continue;
    mtz.add_column(column.label, column.type, -1, -1, false);
    members.push_back(column.member);
  }
  mtz.nreflections = static_cast<int>(data.observations.size());
  mtz.data.resize(mtz.columns.size() * data.observations.size());
  parallel_chunks(grouped.uniques.size(), uniques_per_task, [&](std::size_t begin, std::size_t end) {
    std::vector<std::array<std::uint32_t, 3>> rows;
    for (const Unique& unique : std::span(grouped.uniques).subspan(begin, end - begin)) {
      rows.clear();
      for (std::uint32_t i = unique.first; i < unique.first + unique.count; ++i)
        rows.push_back({grouped.members[i].isym, static_cast<std::uint32_t>(data.observations[i].batch), i});
      std::ranges::sort(rows);
      float* out = &mtz.data[unique.first * mtz.columns.size()];
      for (const auto& [isym, batch, i] : rows) {
        for (const int index : unique.hkl) *out++ = static_cast<float>(index);
        *out++ = static_cast<float>(isym);
        *out++ = static_cast<float>(mtz.batches[batch].number);
        for (const auto member : members) *out++ = data.observations[i].*member;
      }
    }
  });
  write_mtz(path, mtz);
}

}  // namespace harker
