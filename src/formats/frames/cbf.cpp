#include "formats/frames/cbf.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <gemmi/atof.hpp>
#include <gemmi/util.hpp>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "codecs/byte_offset.hpp"

namespace harker {
namespace {

constexpr std::string_view start_of_pixels = "\x0c\x1a\x04\xd5";

/// The rest of the first line that holds `key`, in any letter case, with a blank, ':' or '=' after it.
std::string_view after_key(std::string_view text, std::string_view key) {
  for (auto found = text.substr(0, 0); !text.empty();
       text.remove_prefix(found.data() + found.size() - text.data())) {
    const auto match = std::ranges::search(text, key, {}, gemmi::lower, gemmi::lower);
    found = {match.begin(), match.end()};
    const std::string_view rest(match.end(), text.end());
    if (rest.find_first_of(" \t:=") != 0) continue;
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    return line.substr(std::min(line.size(), line.find_first_not_of(" \t:=")));
  }
  return {};
}

/// The numbers after a key, whatever brackets, commas and units stand between them.
std::vector<double> numbers_after(std::string_view text, std::string_view key) {
  const std::string_view line = after_key(text, key);
  std::vector<double> numbers;
  for (const char* at = line.data(); at < line.data() + line.size();) {
    double number = 0;
    const auto [next, error] = gemmi::fast_from_chars(at, line.data() + line.size(), number);
    if (error == std::errc()) numbers.push_back(number);
    at = error == std::errc() ? next : at + 1;
  }
  return numbers;
}

Stated<double> number(std::string_view text, std::string_view key, double factor = 1) {
  const std::vector<double> numbers = numbers_after(text, key);
  if (numbers.empty()) return {};
  return {numbers[0] * factor, std::string(key)};
}

Stated<Vector2> pair(std::string_view text, std::string_view key, double factor = 1) {
  const std::vector<double> numbers = numbers_after(text, key);
  if (numbers.size() < 2) return {};
  return {Vector2(numbers[0], numbers[1]) * factor, std::string(key)};
}

/// Lengths are in metres unless the line says millimetres.
double to_mm(std::string_view text, std::string_view key) {
  return after_key(text, key).find("mm") == std::string_view::npos ? 1000 : 1;
}

}  // namespace

bool is_cbf(std::string_view start_of_file) {
  return gemmi::istarts_with(std::string(start_of_file), "###cbf");
}

CbfFrame parse_cbf(std::string_view bytes, const std::filesystem::path& path) {
  const std::size_t end_of_text = bytes.find(start_of_pixels);
  const std::size_t section = bytes.rfind("--CIF-BINARY-FORMAT-SECTION--", end_of_text);
  if (end_of_text == std::string_view::npos || section == std::string_view::npos)
    throw InputError(path, "this CBF file holds no pixels; check that it was written or copied whole");
  const std::string_view mime = bytes.substr(section, end_of_text - section);
  const std::string codec = gemmi::to_upper(std::string(after_key(mime, "conversions")));
  if (codec.find("BYTE_OFFSET") == std::string::npos)
    throw InputError(path,
                     "the pixels are not byte-offset compressed, the only CBF codec that is read; "
                     "convert the frames with cif2cbf -c byte_offset");
  const auto value = [&](std::string_view key) { return number(mime, key).value.value_or(0); };
  const auto size =
      static_cast<std::size_t>(std::max(0.0, std::min<double>(value("X-Binary-Size"), bytes.size())));
  return {.text = bytes.substr(0, end_of_text),
          .pixels = {Codec::ByteOffset, {}, bytes.substr(end_of_text + start_of_pixels.size(), size)},
          .size_px = checked_frame_size(path, value("X-Binary-Size-Fastest-Dimension"),
                                        value("X-Binary-Size-Second-Dimension"))};
}

Header read_cbf_header(const CbfFrame& frame, const std::filesystem::path& path) {
  const std::string_view text = frame.text;
  if (text.find("_axis.depends_on") != std::string_view::npos)
    throw InputError(path,
                     "this is a full imgCIF file, whose axes are not read yet; give miniCBF or NXmx frames");
  if (std::abs(number(text, "Detector_2theta").value.value_or(0)) > 0.1)
    throw InputError(path,
                     "the detector is swung out, and a miniCBF header does not say about which axis; "
                     "give the frames as NXmx");
  const auto length = [&](std::string_view key) { return number(text, key, to_mm(text, key)); };
  return {.size_px = frame.size_px,
          .wavelength = number(text, "Wavelength"),
          .polarisation = number(text, "Polarization"),
          .pixel_mm = pair(text, "Pixel_size", to_mm(text, "Pixel_size")),
          .beam_px = pair(text, "Beam_xy"),
          .distance_mm = length("Detector_distance"),
          .thickness_mm = length("sensor, thickness"),
          .sensor_material = after_key(text, "CdTe sensor,").empty() ? "Si" : "CdTe",
          .saturation = number(text, "Count_cutoff"),
          .start_deg = number(text, "Start_angle").value.value_or(0),
          .step_deg = number(text, "Angle_increment")};
}

std::string cbf_detector_name(const CbfFrame& frame) {
  return std::string(after_key(frame.text, "# Detector"));
}

std::string format_mini_cbf(const Sweep& sweep, int index, std::span<const std::int32_t> pixels) {
  const Detector& detector = sweep.detector;
  const std::string packed = encode_byte_offset(pixels);
  const std::string text = fmt::format(
      R"(###CBF: VERSION 1.5

data_frame_{}

_array_data.header_convention "PILATUS_1.2"
_array_data.header_contents
;
# Detector: PILATUS, simulated by Harker
# 2000-01-01T00:00:00.000
# Pixel_size {:.0f}e-6 m x {:.0f}e-6 m
# Silicon sensor, thickness {:.6f} m
# Exposure_time 0.1 s
# Exposure_period 0.1 s
# Count_cutoff {} counts
# Wavelength {:.5f} A
# Detector_distance {:.6f} m
# Beam_xy ({:.3f}, {:.3f}) pixels
# Start_angle {:.4f} deg.
# Angle_increment {:.4f} deg.
# Polarization {:.3f}
;

_array_data.data
;
--CIF-BINARY-FORMAT-SECTION--
Content-Type: application/octet-stream;
     conversions="x-CBF_BYTE_OFFSET"
Content-Transfer-Encoding: BINARY
X-Binary-Size: {}
X-Binary-ID: 1
X-Binary-Element-Type: "signed 32-bit integer"
X-Binary-Element-Byte-Order: LITTLE_ENDIAN
X-Binary-Number-of-Elements: {}
X-Binary-Size-Fastest-Dimension: {}
X-Binary-Size-Second-Dimension: {}

)",
      sweep.first_number + index, 1000 * detector.panels[0].fast.norm(),
      1000 * detector.panels[0].slow.norm(), detector.thickness_mm / 1000, detector.saturation,
      sweep.wavelength, detector.distance_mm() / 1000, detector.beam_px().x(), detector.beam_px().y(),
      degrees(sweep.angle_at(index)), degrees(sweep.step), sweep.horizontal_polarisation, packed.size(),
      pixels.size(), detector.size_px[0], detector.size_px[1]);
  return fmt::format("{}{}{}\n--CIF-BINARY-FORMAT-SECTION----\n;\n", text, start_of_pixels, packed);
}

}  // namespace harker
