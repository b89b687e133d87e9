#pragma once

#include <filesystem>
#include <mutex>
#include <vector>

#include "crystal/experiment.hpp"
#include "crystal/frames.hpp"
#include "formats/frames/hdf5.hpp"

namespace harker {

/// The frames of an NXdata group: one dataset, a virtual dataset, or a series data_000001, data_000002, ...
/// Frames are numbered from 1. A frame that is a chunk of its own is read straight from its file, outside the
/// HDF5 library and its lock, and no file stays open.
class NxmxFrames : public FrameSource {
 public:
  NxmxFrames(const hdf5::Handle& data_group, std::filesystem::path master);

  std::optional<EncodedPixels> read(int number, std::string& storage) const override;

  /// Zero if no dataset tells.
  [[nodiscard]] PixelPair size_px() const { return size_px_; }
  /// For each frame that the group announces, whether it was written.
  [[nodiscard]] std::vector<bool> present() const;
  [[nodiscard]] const std::vector<std::filesystem::path>& missing_files() const { return missing_files_; }

 private:
  struct Stack {
    hdf5::Location location;
    PixelType type;
    std::optional<Codec> codec;  ///< nothing if only the library can decode it
  };
  struct Frame {
    int stack = -1;     ///< -1 if the frame is missing
    hsize_t index = 0;  ///< within the stack
    haddr_t address = 0;
    hsize_t size = 0;
    bool filtered = true;
  };

  void add_virtual(const hdf5::Handle& group, const hdf5::Handle& dataset);
  void add_series(const hdf5::Handle& group);
  /// The frames of one dataset; none if it cannot be opened.
  std::vector<Frame> index_stack(const hdf5::Location& location);
  [[nodiscard]] hdf5::Location locate(const hdf5::Handle& group, const std::string& name) const;
  void note_size(const std::vector<hsize_t>& shape, const std::filesystem::path& file);
  bool read_with_library(const Frame& frame, std::string& storage) const;

  std::filesystem::path master_;
  PixelPair size_px_{};
  std::vector<Stack> stacks_;
  std::vector<Frame> frames_;
  std::vector<std::filesystem::path> missing_files_;
  mutable std::mutex library_;
};

}  // namespace harker
