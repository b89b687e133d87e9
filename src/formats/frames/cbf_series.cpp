#include "formats/frames/cbf_series.hpp"

#include <fmt/format.h>

#include <charconv>
#include <gemmi/util.hpp>
#include <map>
#include <ranges>

#include "base/errors.hpp"
#include "formats/file_bytes.hpp"
#include "formats/frames/cbf.hpp"

namespace harker {
namespace {

namespace fs = std::filesystem;

struct NumberedName {
  std::string name_template;
  int number = 1;
};

/// Compression is no part of the template: a series may be only partly compressed.
NumberedName split_name(const fs::path& frame) {
  fs::path plain = frame.filename();
  if (gemmi::iends_with(plain, ".gz") || gemmi::iends_with(plain, ".bz2")) plain = plain.stem();
  NumberedName split{plain.string()};
  const std::size_t last = plain.stem().string().find_last_of("0123456789");
  if (last == std::string::npos) return split;
  const std::size_t first = split.name_template.find_last_not_of("0123456789", last) + 1;
  std::from_chars(&split.name_template[first], &split.name_template[last + 1], split.number);
  split.name_template.replace(first, last + 1 - first, "#");
  return split;
}

class CbfSeries : public FrameSource {
 public:
  CbfSeries(std::map<int, fs::path> files, int reference_number, Header reference)
      : files_(std::move(files)), reference_number_(reference_number), reference_(std::move(reference)) {}

  std::optional<EncodedPixels> read(int number, std::string& storage) const override {
    const auto file = files_.find(number);
    if (file == files_.end()) return {};
    CbfFrame frame;
    try {
      read_file_into(file->second, storage);
      frame = parse_cbf(storage, file->second);
    } catch (const InputError&) {
      return {};  // one unreadable frame is a hole in the sweep, and is reported as such
    }
    check_belongs(number, read_cbf_header(frame, file->second));
    return frame.pixels;
  }

 private:
  void check_belongs(int number, const Header& header) const {
    const double step = *reference_.step_deg.value;
    const int frames_on = number - reference_number_;
    const double angle_error =
        std::remainder(header.start_deg - reference_.start_deg - frames_on * step, 360.0);
    constexpr double rounding_of_step_deg = 5e-5;
    const bool on_course =
        step == 0 || std::abs(angle_error) < std::abs(step) / 2 + std::abs(frames_on) * rounding_of_step_deg;
    if (on_course && header.size_px == reference_.size_px) return;
    throw InputError(
        files_.at(number),
        fmt::format("its {} does not continue the sweep of frame {}; choose one sweep with --frames",
                    on_course ? "size" : "start angle", reference_number_));
  }

  std::map<int, fs::path> files_;
  int reference_number_;
  Header reference_;
};

std::map<int, fs::path> selected_by_number(const std::vector<fs::path>& files, const FrameOptions& options) {
  const std::string name_template = series_template(files.front());
  std::map<int, fs::path> numbered;
  for (const fs::path& file : files) {
    const NumberedName name = split_name(file);
    if (name.name_template != name_template || file.parent_path() != files.front().parent_path())
      throw InputError(file, fmt::format("it is not of the series of {}; give one sweep to a run",
                                         files.front().string()));
    if (selects(options.frames, name.number)) numbered.emplace(name.number, file);
  }
  if (numbered.empty())
    throw InputError(files.front(), "no frame of this series is among --frames; check the numbers");
  if (numbered.rbegin()->first - numbered.begin()->first >= max_frame_count)
    throw InputError(numbered.rbegin()->second,
                     fmt::format("its number makes a sweep of over {} frames; choose some with --frames",
                                 max_frame_count));
  return numbered;
}

}  // namespace

std::string series_template(const fs::path& frame) { return split_name(frame).name_template; }

std::vector<fs::path> series_of(const fs::path& frame) {
  const std::string name_template = series_template(frame);
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(frame.has_parent_path() ? frame.parent_path() : "."))
    if (series_template(entry.path()) == name_template)
      files.push_back(frame.parent_path() / entry.path().filename());
  std::ranges::sort(files);
  return files;
}

FrameSet open_cbf_series(const std::vector<fs::path>& files, const FrameOptions& options) {
  const std::map<int, fs::path> numbered = selected_by_number(files, options);
  const int first = numbered.begin()->first;
  const int last = numbered.rbegin()->first;

  // The first readable frame speaks for the sweep.
  FrameSet frames{.format = "miniCBF"};
  std::string bytes;
  CbfFrame frame;
  auto reference = numbered.begin();
  for (;; ++reference) {
    try {
      read_file_into(reference->second, bytes);
      frame = parse_cbf(bytes, reference->second);
      break;
    } catch (const InputError&) {
      if (reference->first == last) throw;
    }
  }
  frames.path = reference->second;
  frames.detector_name = cbf_detector_name(frame);
  const Header header = read_cbf_header(frame, frames.path);
  apply_header(header, options, frames);

  frames.sweep.first_number = first;
  frames.sweep.start -= (reference->first - first) * frames.sweep.step;
  frames.sweep.present.resize(last - first + 1);
  for (const int number : std::views::keys(numbered)) frames.sweep.present[number - first] = true;
  frames.source = std::make_unique<CbfSeries>(numbered, reference->first, header);
  frames.source->read(last, bytes);  // a second wedge under the same name is refused now, not at the end
  return frames;
}

}  // namespace harker
