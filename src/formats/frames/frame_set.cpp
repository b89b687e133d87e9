#include "formats/frames/frame_set.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/errors.hpp"
#include "formats/file_bytes.hpp"
#include "formats/frames/cbf.hpp"
#include "formats/frames/cbf_series.hpp"
#include "formats/frames/hdf5.hpp"
#include "formats/frames/nxmx.hpp"

namespace harker {
namespace {

namespace fs = std::filesystem;

enum class Kind { Other, Cbf, Hdf5 };

Kind kind_of(const fs::path& file) {
  const std::string start = read_file_start(file, 16);
  if (hdf5::has_signature(start)) return Kind::Hdf5;
  return is_cbf(start) ? Kind::Cbf : Kind::Other;
}

/// One file for each sweep among `files`: its master file, or one of its frames.
std::vector<fs::path> sweeps_among(const std::vector<fs::path>& files) {
  std::vector<fs::path> sweeps;
  std::set<std::string> series_seen;
  for (const fs::path& file : files) {
    if (series_seen.contains(series_template(file))) continue;
    Kind kind = Kind::Other;
    try {
      kind = kind_of(file);
    } catch (const InputError&) {
      continue;  // a folder may hold anything beside its frames
    }
    if (kind == Kind::Cbf) series_seen.insert(series_template(file));
    if (kind == Kind::Cbf || (kind == Kind::Hdf5 && is_nxmx_master(file))) sweeps.push_back(file);
  }
  // Some beamlines describe each sweep twice, as NAME.nxs and NAME_master.h5.
  std::erase_if(sweeps, [&](const fs::path& file) {
    const std::string name = file.string();
    constexpr std::string_view ending = "_master.h5";
    return name.ends_with(ending) &&
           std::ranges::count(files, fs::path(name.substr(0, name.size() - ending.size()) + ".nxs")) > 0;
  });
  return sweeps;
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> files(fs::directory_iterator(folder.empty() ? "." : folder, error),
                              fs::directory_iterator());
  if (error) throw InputError(folder, fmt::format("cannot be listed ({}); check the path", error.message()));
  std::erase_if(files, [](const fs::path& file) { return file.filename().string().starts_with('.'); });
  std::ranges::sort(files);
  return files;
}

fs::path only_sweep(const std::vector<fs::path>& files, const fs::path& named) {
  const std::vector<fs::path> sweeps = sweeps_among(files);
  if (sweeps.empty())
    throw InputError(
        named,
        "no NXmx master file and no CBF frames were found there; name the sweep's master file or a frame");
  if (sweeps.size() > 1)
    throw InputError(named,
                     fmt::format("there are {} sweeps, among them {} and {}; name one of them", sweeps.size(),
                                 sweeps[0].filename().string(), sweeps[1].filename().string()));
  return sweeps.front();
}

/// The master file beside a file of frames whose name shares the most with its own.
fs::path master_of(const fs::path& data_file) {
  fs::path best = data_file;
  std::size_t best_length = 0;
  for (const fs::path& sweep : sweeps_among(files_in(data_file.parent_path()))) {
    std::string stem = sweep.stem().string();
    if (stem.ends_with("_master")) stem.resize(stem.rfind('_'));
    if (stem.size() > best_length && data_file.filename().string().starts_with(stem + "_") &&
        kind_of(sweep) == Kind::Hdf5) {
      best = sweep;
      best_length = stem.size();
    }
  }
  return best;
}

}  // namespace

bool holds_frames(const fs::path& path) { return fs::is_directory(path) || kind_of(path) != Kind::Other; }

FrameSet open_frames(const std::vector<fs::path>& inputs, const FrameOptions& options) {
  fs::path file = inputs.front();
  if (inputs.size() > 1) {
    for (const fs::path& input : inputs)
      if (!fs::is_regular_file(input))
        throw InputError(input, "there is no such file; list the frames of one sweep");
    file = only_sweep(inputs, file);
  } else if (fs::is_directory(file)) {
    file = only_sweep(files_in(file), file);
  }
  switch (kind_of(file)) {
    case Kind::Cbf:
      return open_cbf_series(inputs.size() > 1 ? inputs : series_of(file), options);
    case Kind::Hdf5:
      for (const fs::path& input : inputs)
        if (inputs.size() > 1 && kind_of(input) != Kind::Hdf5)
          throw InputError(input, fmt::format("it is no part of {}; give one sweep to a run", file.string()));
      return open_nxmx(is_nxmx_master(file) ? file : master_of(file), options);
    default:
      throw InputError(file,
                       "it holds no NXmx or miniCBF frames; name a master file, a frame or their folder");
  }
}

}  // namespace harker
