#include "crystal/merged.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "crystal/equivalents.hpp"

namespace harker {
namespace {

struct Row {
  MergedReflection reflection;
  bool was_minus = false;
};

void absorb(FriedelSet& kept, const FriedelSet& other) {
  kept = {weighted_mean(kept.mean, other.mean), weighted_mean(kept.plus, other.plus),
          weighted_mean(kept.minus, other.minus)};
}

/// Some files list Friedel mates as two rows of means.
void file_mean_under_its_sign(FriedelSet& set, bool minus) {
  if (!set.plus.present() && !set.minus.present()) (minus ? set.minus : set.plus) = set.mean;
}

MergedReflection combine(Row* first, Row* last) {
  if (std::any_of(first, last, [&](const Row& row) { return row.was_minus != first->was_minus; })) {
    for (auto row = first; row != last; ++row) {
      file_mean_under_its_sign(row->reflection.intensity, row->was_minus);
      file_mean_under_its_sign(row->reflection.amplitude, row->was_minus);
    }
  }
  MergedReflection kept = first->reflection;
  for (auto row = first + 1; row != last; ++row) {
    absorb(kept.intensity, row->reflection.intensity);
    absorb(kept.amplitude, row->reflection.amplitude);
    if (kept.free_flag == no_flag) kept.free_flag = row->reflection.free_flag;
  }
  return kept;
}

}  // namespace

Measurement weighted_mean(const Measurement& a, const Measurement& b) {
  if (!a.present()) return b;
  if (!b.present()) return a;
  if (!(a.sigma > 0 && b.sigma > 0)) return {(a.value + b.value) / 2, NAN};
  const double weight_a = 1 / square<double>(a.sigma), weight_b = 1 / square<double>(b.sigma);
  return {static_cast<float>((weight_a * a.value + weight_b * b.value) / (weight_a + weight_b)),
          static_cast<float>(1 / std::sqrt(weight_a + weight_b))};
}

void gather_in_asu(MergedData& data) {
  const gemmi::GroupOps operations = data.group->operations();
  const gemmi::ReciprocalAsu asu(data.group);
  std::vector<MergedReflection>& reflections = data.reflections;
  const auto is_settled = [&](std::size_t i) {
    return asu.is_in(reflections[i].hkl) && (i == 0 || reflections[i - 1].hkl < reflections[i].hkl);
  };
  if (marked_before(marks_where(reflections.size(), is_settled)).back() == reflections.size()) return;
  Bulk<gemmi::Miller> indices(reflections.size());
  Bulk<Row> rows(reflections.size());
  for_each_index(rows.size(), [&](std::size_t i) {
    MergedReflection reflection = reflections[i];
    const auto [hkl, plus] = asu.to_asu_sign(reflection.hkl, operations);
    reflection.hkl = indices[i] = hkl;
    if (!plus) {
      std::swap(reflection.intensity.plus, reflection.intensity.minus);
      std::swap(reflection.amplitude.plus, reflection.amplitude.minus);
    }
    rows[i] = {reflection, !plus};
  });
  const Bulk<std::uint32_t> order = order_by_index(indices);
  Bulk<Row> sorted(rows.size());
  for_each_index(rows.size(), [&](std::size_t i) { sorted[i] = rows[order[i]]; });
  keep_marked(reflections, marks_where(rows.size(), [&](std::size_t i) {
                const gemmi::Miller& hkl = indices[order[i]];
                if (i > 0 && indices[order[i - 1]] == hkl) return false;
                std::size_t last = i + 1;
                while (last < order.size() && indices[order[last]] == hkl) ++last;
                reflections[i] = combine(&sorted[i], sorted.data() + last);
                return true;
              }));
}

gemmi::UnitCell symmetrised_cell(const gemmi::UnitCell& cell, const std::vector<gemmi::Op>& rotations) {
  gemmi::SMat33<double> metric{};
  for (const gemmi::Op& rotation : rotations)
    metric = metric + cell.metric_tensor().transformed_by(gemmi::rot_as_mat33(rotation).transpose());
  metric = metric.scaled(1.0 / rotations.size());
  // Rounding makes right angles exact and equal axes equal.
  const auto tidy = [](double value) { return std::round(value * 1e6) / 1e6; };
  const double a = std::sqrt(metric.u11), b = std::sqrt(metric.u22), c = std::sqrt(metric.u33);
  return {tidy(a),
          tidy(b),
          tidy(c),
          tidy(degrees(std::acos(metric.u23 / (b * c)))),
          tidy(degrees(std::acos(metric.u13 / (a * c)))),
          tidy(degrees(std::acos(metric.u12 / (a * b))))};
}

gemmi::UnitCell cell_in_setting(gemmi::UnitCell cell, const Setting& setting) {
  if (setting.reindex.det_rot() <= 0) throw std::logic_error("a reindexing must keep the hand of the axes");
  cell = symmetrised_cell(cell.changed_basis_backward(setting.reindex, false),
                          setting.group->operations().sym_ops);
  cell.set_cell_images_from_spacegroup(setting.group);
  return cell;
}

MergedData in_setting(const MergedData& data, const Setting& setting) {
  MergedData result{cell_in_setting(data.cell, setting), setting.group, data.wavelength,
                    large_vector<MergedReflection>(data.reflections.size())};
  for_each_index(data.reflections.size(), [&](std::size_t i) {
    result.reflections[i] = data.reflections[i];
    result.reflections[i].hkl = setting.reindex.apply_to_hkl(data.reflections[i].hkl);
  });
  gather_in_asu(result);
  return result;
}

double resolution_of(const MergedData& data) {
  const auto s2_of = [&](const MergedReflection& reflection) {
    return data.cell.calculate_1_d2(reflection.hkl);
  };
  return 1 / std::sqrt(std::max(extent_of(data.reflections, s2_of).high, 0.0));
}

}  // namespace harker
