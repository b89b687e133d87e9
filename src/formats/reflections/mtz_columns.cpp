#include "formats/reflections/mtz_columns.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"

namespace harker {

Columns named_columns(const std::filesystem::path& path, const gemmi::Mtz& table,
                      std::span<const std::string> labels) {
  Columns named;
  for (const std::string& label : labels) {
    named.push_back(table.column_with_label(label));
    if (named.back() != nullptr) continue;
    Columns all;
    for (const Column& column : table.columns)
      if (column.type != 'H') all.push_back(&column);
    throw InputError(path,
                     fmt::format("it has no column {}; give --columns some of {}", label, labels_of(all)));
  }
  return named;
}

std::string labels_of(const Columns& columns) {
  std::string text;
  for (const Column* column : columns)
    if (column != nullptr) text += (text.empty() ? "" : ",") + column->label;
  return text;
}

float value_at(const Column* column, std::size_t row) {
  if (column == nullptr) return NAN;
  const float value = (*column)[row];
  return std::isfinite(value) && value != column->parent->valm ? value : NAN;
}

double wavelength_of(const Column& column) {
  double wavelength = 0;
  for (const gemmi::Mtz::Dataset& dataset : column.parent->datasets)
    if (dataset.wavelength > 0 && (wavelength == 0 || dataset.id == column.dataset_id))
      wavelength = dataset.wavelength;
  return wavelength;
}

}  // namespace harker
