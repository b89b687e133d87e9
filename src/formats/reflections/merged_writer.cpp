#include "formats/reflections/merged_writer.hpp"

#include <algorithm>

#include "formats/reflections/mtz_columns.hpp"

namespace harker {
namespace {

struct ObservedColumn {
  const char* label;
  char type;
  char sigma_type;
  FriedelSet MergedReflection::* set;
  Measurement FriedelSet::* member;
};

constexpr auto observed_columns = std::to_array<ObservedColumn>({
    {"IMEAN", 'J', 'Q', &MergedReflection::intensity, &FriedelSet::mean},
    {"I(+)", 'K', 'M', &MergedReflection::intensity, &FriedelSet::plus},
    {"I(-)", 'K', 'M', &MergedReflection::intensity, &FriedelSet::minus},
    {"F", 'F', 'Q', &MergedReflection::amplitude, &FriedelSet::mean},
    {"F(+)", 'G', 'L', &MergedReflection::amplitude, &FriedelSet::plus},
    {"F(-)", 'G', 'L', &MergedReflection::amplitude, &FriedelSet::minus},
});

std::vector<ExtraColumn> measured_columns(const MergedData& data) {
  std::vector<ExtraColumn> columns;
  const auto add = [&](const std::string& label, char type, const auto& value_of) {
    std::vector<float> values(data.reflections.size());
    std::ranges::transform(data.reflections, values.begin(), value_of);
    if (!std::ranges::all_of(values, [](float value) { return std::isnan(value); }))
      columns.push_back({label, type, std::move(values)});
  };
  for (const ObservedColumn& column : observed_columns) {
    add(column.label, column.type,
        [&](const MergedReflection& r) { return (r.*column.set.*column.member).value; });
    add(std::string("SIG") + column.label, column.sigma_type,
        [&](const MergedReflection& r) { return (r.*column.set.*column.member).sigma; });
  }
  add("FreeR_flag", 'I', [](const MergedReflection& r) {
    return r.free_flag == no_flag ? NAN : static_cast<float>(r.free_flag);
  });
  return columns;
}

/// Appends `value` / 10^decimals, right-aligned; several times faster than a general formatter.
void append_fixed(std::string& text, long value, int width, int decimals) {
  text.append(width, ' ');
  auto place = text.rbegin();
  long rest = std::abs(value);
  for (int digit = 0; digit <= decimals || rest > 0; ++digit, rest /= 10) {
    if (digit == decimals && decimals > 0) *place++ = '.';
    *place++ = static_cast<char>('0' + rest % 10);
  }
  if (value < 0) *place = '-';
}

void append_hklf4(std::string& text, const gemmi::Miller& hkl, long intensity_hundredths,
                  long sigma_hundredths) {
  for (const int index : hkl) append_fixed(text, index, 4, 0);
  append_fixed(text, intensity_hundredths, 8, 2);
  append_fixed(text, sigma_hundredths, 8, 2);
  text += '\n';
}

}  // namespace

void write_merged_mtz(const std::filesystem::path& path, const MergedData& data,
                      std::span<const ExtraColumn> extra) {
  std::vector<ExtraColumn> columns = measured_columns(data);
  columns.insert(columns.end(), extra.begin(), extra.end());
  gemmi::Mtz mtz = empty_mtz(data.cell, data.group, data.wavelength);
  mtz.sort_order = {1, 2, 3, 0, 0};
  for (const ExtraColumn& column : columns) mtz.add_column(column.label, column.type, -1, -1, false);
  mtz.nreflections = static_cast<int>(data.reflections.size());
  mtz.data.reserve(mtz.columns.size() * data.reflections.size());
  for (std::size_t row = 0; row < data.reflections.size(); ++row) {
    for (const int index : data.reflections[row].hkl) mtz.data.push_back(static_cast<float>(index));
    for (const ExtraColumn& column : columns) mtz.data.push_back(column.values.at(row));
  }
  write_mtz(path, mtz);
}

std::string shelx_hkl(const MergedData& data) {
  constexpr double widest = 99999, widest_negative = 9999;  // in F8.2
  constexpr int max_index = 999;                            // in I4, with a sign
  const gemmi::GroupOps operations = data.group->operations();
  std::vector<std::pair<gemmi::Miller, Measurement>> rows;
  rows.reserve(2 * data.reflections.size());
  double excess = 0;
  const auto add = [&](const gemmi::Miller& hkl, const Measurement& intensity) {
    if (!intensity.present() ||
        std::ranges::any_of(hkl, [](int index) { return std::abs(index) > max_index; }))
      return;
    rows.push_back({hkl, {intensity.value, intensity.sigma > 0 ? intensity.sigma : 0}});
    excess = std::max({excess, intensity.value / widest, rows.back().second.sigma / widest,
                       -intensity.value / widest_negative});
  };
  for (const auto& [hkl, intensity, amplitude, flag] : data.reflections) {
    if (operations.is_reflection_centric(hkl) || !(intensity.plus.present() || intensity.minus.present())) {
      add(hkl, intensity.mean);
    } else {
      add(hkl, intensity.plus);
      add({-hkl[0], -hkl[1], -hkl[2]}, intensity.minus);
    }
  }
  const double scale = excess > 0 ? 100 / excess : 1;
  std::string text;
  for (const auto& [hkl, intensity] : rows)
    append_hklf4(text, hkl, std::lround(scale * intensity.value),
                 std::max(std::lround(scale * intensity.sigma), 1L));
  append_hklf4(text, {}, 0, 0);
  return text;
}

}  // namespace harker
