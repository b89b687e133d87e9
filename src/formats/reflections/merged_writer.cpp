#include "formats/reflections/merged_writer.hpp"

#include <algorithm>

#include "compute/bulk.hpp"
#include "formats/reflections/mtz_writer.hpp"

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

/// A column of measurements that some reflection has.
struct MeasuredColumn {
  const ObservedColumn* observed;
  float Measurement::* part;

  [[nodiscard]] float of(const MergedReflection& reflection) const {
    return reflection.*observed->set.*observed->member.*part;
  }
};

std::vector<MeasuredColumn> add_measured_columns(gemmi::Mtz& mtz, const MergedData& data) {
  std::vector<MeasuredColumn> columns;
  const auto add = [&](const std::string& label, char type, const MeasuredColumn& column) {
    if (std::ranges::all_of(data.reflections,
                            [&](const MergedReflection& each) { return std::isnan(column.of(each)); }))
      return;
    mtz.add_column(label, type, -1, -1, false);
    columns.push_back(column);
  };
  for (const ObservedColumn& column : observed_columns) {
    add(column.label, column.type, {&column, &Measurement::value});
    add(std::string("SIG") + column.label, column.sigma_type, {&column, &Measurement::sigma});
  }
  return columns;
}

constexpr std::size_t hklf4_bytes = 3 * 4 + 2 * 8 + 1;

/// Puts `value` / 10^decimals, right-aligned, into blanks, and returns their end; several times faster than a
/// general formatter.
char* put_fixed(char* field, int value, int width, int decimals) {
  char* place = field + width;
  unsigned rest = std::abs(value);
  for (int digit = 0; digit <= decimals || rest > 0; ++digit, rest /= 10) {
    if (digit == decimals && decimals > 0) *--place = '.';
    *--place = static_cast<char>('0' + rest % 10);
  }
  if (value < 0) place[-1] = '-';
  return field + width;
}

void put_hklf4(char* line, const gemmi::Miller& hkl, int intensity_hundredths, int sigma_hundredths) {
  for (const int index : hkl) line = put_fixed(line, index, 4, 0);
  *put_fixed(put_fixed(line, intensity_hundredths, 8, 2), sigma_hundredths, 8, 2) = '\n';
}

struct ShelxRow {
  gemmi::Miller hkl{};
  float intensity = 0, sigma = 0;
};

std::vector<ShelxRow> shelx_rows(const MergedData& data) {
  constexpr int max_index = 999;  // in I4, with a sign
  const gemmi::GroupOps operations = data.group->operations();
  return parallel_collect<ShelxRow>(data.reflections.size(), [&](std::vector<ShelxRow>& rows, std::size_t i) {
    const gemmi::Miller& hkl = data.reflections[i].hkl;
    const FriedelSet& set = data.reflections[i].intensity;
    if (std::ranges::any_of(hkl, [](int index) { return std::abs(index) > max_index; })) return;
    const auto add = [&](const gemmi::Miller& mate, const Measurement& intensity) {
      if (intensity.present())
        rows.push_back({mate, intensity.value, intensity.sigma > 0 ? intensity.sigma : 0});
    };
    if (operations.is_reflection_centric(hkl) || !(set.plus.present() || set.minus.present())) {
      add(hkl, set.mean);
    } else {
      add(hkl, set.plus);
      add({-hkl[0], -hkl[1], -hkl[2]}, set.minus);
    }
  });
}

}  // namespace

void write_merged_mtz(const std::filesystem::path& path, const MergedData& data,
                      std::span<const ExtraColumn> extra) {
  constexpr std::size_t rows_per_piece = 4096;
  const std::vector<MergedReflection>& reflections = data.reflections;
  gemmi::Mtz mtz = empty_mtz(data.cell, data.group, {&data.wavelength, 1});
  mtz.sort_order = {1, 2, 3, 0, 0};
  const std::vector<MeasuredColumn> measured = add_measured_columns(mtz, data);
  const bool has_flags = std::ranges::any_of(
      reflections, [](const MergedReflection& each) { return each.free_flag != no_flag; });
  if (has_flags) mtz.add_column("FreeR_flag", 'I', -1, -1, false);
  for (const ExtraColumn& column : extra) mtz.add_column(column.label, column.type, -1, -1, false);
  std::vector<std::size_t> first_rows;
  for (std::size_t row = 0; row < reflections.size(); row += rows_per_piece) first_rows.push_back(row);
  first_rows.push_back(reflections.size());
  write_mtz(path, std::move(mtz), first_rows, [&](std::size_t piece, float* out) {
    for (std::size_t row = first_rows[piece]; row < first_rows[piece + 1]; ++row) {
      const MergedReflection& reflection = reflections[row];
      for (const int index : reflection.hkl) *out++ = static_cast<float>(index);
      for (const MeasuredColumn& column : measured) *out++ = column.of(reflection);
      if (has_flags)
        *out++ = reflection.free_flag == no_flag ? NAN : static_cast<float>(reflection.free_flag);
      for (const ExtraColumn& column : extra) *out++ = column.values.at(row);
    }
  });
}

std::string shelx_hkl(const MergedData& data) {
  constexpr double widest = 99999, widest_negative = 9999;  // in F8.2
  const std::vector<ShelxRow> rows = shelx_rows(data);
  const double excess =
      extent_of(rows, [](const ShelxRow& row) {
        return std::max({row.intensity / widest, row.sigma / widest, -row.intensity / widest_negative});
      }).high;
  const double scale = excess > 0 ? 100 / excess : 1;
  const auto hundredths = [&](float value) { return static_cast<int>(std::lround(scale * value)); };
  std::string text;
  text.reserve((rows.size() + 1) * hklf4_bytes);
  touch_pages(text.data(), text.capacity());
  text.resize((rows.size() + 1) * hklf4_bytes, ' ');
  for_each_index(rows.size(), [&](std::size_t i) {
    put_hklf4(&text[i * hklf4_bytes], rows[i].hkl, hundredths(rows[i].intensity),
              std::max(hundredths(rows[i].sigma), 1));
  });
  put_hklf4(&text[rows.size() * hklf4_bytes], {}, 0, 0);
  return text;
}

}  // namespace harker
