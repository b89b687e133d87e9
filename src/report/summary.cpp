#include "report/summary.hpp"

#include <fmt/ranges.h>

namespace harker {
namespace {

/// One line of the summary. What a stage did not measure is left out.
class Line {
 public:
  explicit Line(const Json& values) : values_(values) {}

  Line& add(const char* key, fmt::format_string<double> format, double factor = 1) {
    if (values_.contains(key) && values_[key].is_number())
      parts_.push_back(fmt::format(format, factor * values_[key].get<double>()));
    return *this;
  }
  Line& add_text(const char* key) {
    if (values_.contains(key)) parts_.push_back(values_[key].get<std::string>());
    return *this;
  }
  [[nodiscard]] std::string text(std::string_view label) const {
    return parts_.empty() ? "" : fmt::format("{:<13}{}\n", label, fmt::join(parts_, ", "));
  }

 private:
  const Json& values_;
  std::vector<std::string> parts_;
};

std::string quality_line(std::string_view label, const Json& statistics) {
  return Line(statistics)
      .add("d_min", "to {:.2f} A")
      .add("completeness", "{:.1f}% complete", 100)
      .add("multiplicity", "multiplicity {:.1f}")
      .add("i_over_sigma", "I/sigma {:.1f}")
      .add("cc_half", "CC1/2 {:.3f}")
      .add("r_meas", "Rmeas {:.3f}")
      .add("isa", "ISa {:.1f}")
      .text(label);
}

}  // namespace

std::string closing_summary(const Json& report) {
  const auto part = [&](const char* key) { return report.value(key, Json::object()); };
  std::string text;
  if (const Json crystal = part("crystal"); crystal.contains("cell"))
    text += fmt::format("{:<13}{}, {:.2f}\n", "Crystal", crystal.value("space_group", ""),
                        fmt::join(crystal["cell"].get<std::vector<double>>(), " "));
  const Json merge = part("merge");
  text += quality_line("Data", merge);
  if (const Json shells = merge.value("shells", Json::array()); !shells.empty())
    text += quality_line("  last shell", shells.back());
  text += Line(part("placement"))
              .add_text("verdict")
              .add("copies", "copies {:.0f}")
              .add("llg", "LLG {:.0f}")
              .add("tfz", "TFZ {:.1f}")
              .text("Placement");
  text += Line(part("refinement"))
              .add("r_work", "R-work {:.3f}")
              .add("r_free", "R-free {:.3f}")
              .add("rmsz_bond", "r.m.s. Z of bonds {:.2f}")
              .add("rmsz_angle", "of angles {:.2f}")
              .add("waters", "{:.0f} waters")
              .text("Refinement");
  if (const Json blobs = report.value("blobs", Json::array()); !blobs.empty())
    text += fmt::format("{:<13}{} unmodelled; the strongest, of {:.0f} A^3, is at {:.1f}\n", "Blobs",
                        blobs.size(), blobs[0]["volume"].get<double>(),
                        fmt::join(blobs[0]["xyz"].get<std::vector<double>>(), " "));
  for (const Json& finding : report["findings"])
    if (finding["level"] == "warning")
      text += fmt::format("{:<13}{}\n", "Warning", finding["message"].get<std::string>());
  text += fmt::format("{:<13}{}", "Verdict", report["verdict"].get<std::string>());
  if (report.contains("failure")) text += ". " + report["failure"].get<std::string>();
  return text;
}

std::string json_text(const Json& json) {
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace harker
