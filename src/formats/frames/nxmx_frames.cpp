#include "formats/frames/nxmx_frames.hpp"

#include <fmt/format.h>

#include <fstream>

#include "base/errors.hpp"
#include "formats/frames/header.hpp"

namespace harker {
namespace {

namespace fs = std::filesystem;
using hdf5::Handle;

PixelType pixel_type(const Handle& dataset, const fs::path& file) {
  const Handle type(H5Dget_type(dataset.id()));
  const auto bytes = static_cast<int>(H5Tget_size(type.id()));
  if (H5Tget_class(type.id()) != H5T_INTEGER || bytes > 4 || bytes == 3 ||
      H5Tget_order(type.id()) == H5T_ORDER_BE)
    throw InputError(
        file, "the pixels are not little-endian integers of 8, 16 or 32 bits; give the detector's own files");
  return {bytes, H5Tget_sign(type.id()) == H5T_SGN_2};
}

/// Our codec for a dataset whose chunks are single frames; nothing if it must go through the library.
std::optional<Codec> direct_codec(const Handle& layout, const std::vector<hsize_t>& shape,
                                  const fs::path& file) {
  constexpr H5Z_filter_t bitshuffle_filter = 32008;
  constexpr H5Z_filter_t lz4_filter = 32004;
  constexpr unsigned bitshuffle_with_lz4 = 2;
  std::array<hsize_t, 3> chunk{};
  if (H5Pget_layout(layout.id()) != H5D_CHUNKED || H5Pget_chunk(layout.id(), 3, chunk.data()) != 3) return {};
  const bool chunk_is_frame = chunk == std::array<hsize_t, 3>{1, shape[1], shape[2]};
  const int filters = H5Pget_nfilters(layout.id());
  if (chunk_is_frame && filters == 0) return Codec::Raw;
  for (int i = 0; i < filters; ++i) {
    std::array<unsigned, 8> settings{};
    std::size_t count = settings.size();
    const H5Z_filter_t filter =
        H5Pget_filter2(layout.id(), i, nullptr, &count, settings.data(), 0, nullptr, nullptr);
    if (chunk_is_frame && filters == 1 && filter == lz4_filter) return Codec::Lz4;
    if (chunk_is_frame && filters == 1 && filter == bitshuffle_filter && settings[4] == bitshuffle_with_lz4)
      return Codec::BitshuffleLz4;
    if (filter >= H5Z_FILTER_RESERVED)
      throw InputError(file,
                       fmt::format("HDF5 filter {} is not read in this form; repack the frames with gzip, or "
                                   "with bitshuffle-LZ4 and one frame to a chunk",
                                   filter));
  }
  return {};
}

/// First and last index of a selection along each of three dimensions.
struct Bounds {
  std::array<hsize_t, H5S_MAX_RANK> first{};
  std::array<hsize_t, H5S_MAX_RANK> last{};
  explicit Bounds(const Handle& space) { H5Sget_select_bounds(space.id(), first.data(), last.data()); }
};

template <typename Getter>
std::string virtual_name(Getter get, const Handle& layout, std::size_t mapping) {
  std::string name(std::max<ssize_t>(0, get(layout.id(), mapping, nullptr, 0)), '\0');
  get(layout.id(), mapping, name.data(), name.size() + 1);
  return name;
}

/// Links name files from the master's folder, or by an absolute path that was only right at the beamline.
fs::path beside(const fs::path& master, const fs::path& linked) {
  const fs::path neighbour = master.parent_path() / linked.filename();
  return linked.is_absolute() && fs::exists(neighbour) ? neighbour : master.parent_path() / linked;
}

}  // namespace

NxmxFrames::NxmxFrames(const Handle& data_group, fs::path master) : master_(std::move(master)) {
  const bool is_linked = hdf5::external_target(data_group, "data").has_value();
  const Handle dataset = is_linked ? Handle() : hdf5::open(data_group, "data");
  if (dataset && H5Pget_layout(Handle(H5Dget_create_plist(dataset.id())).id()) == H5D_VIRTUAL) {
    add_virtual(data_group, dataset);
  } else if (dataset || is_linked) {
    frames_ = index_stack(locate(data_group, "data"));
  } else {
    add_series(data_group);
  }
}

hdf5::Location NxmxFrames::locate(const Handle& group, const std::string& name) const {
  if (const auto target = hdf5::external_target(group, name))
    return {beside(master_, target->file), target->object};
  return {master_, fs::path(hdf5::path_of(group)) / name};
}

void NxmxFrames::note_size(const std::vector<hsize_t>& shape, const fs::path& file) {
  if (shape.size() != 3 || shape[0] > max_frame_count)
    throw InputError(file, fmt::format("its data are not a stack of up to {} frames; give a rotation sweep",
                                       max_frame_count));
  const PixelPair size =
      checked_frame_size(file, static_cast<double>(shape[2]), static_cast<double>(shape[1]));
  if (size_px_[0] != 0 && size != size_px_)
    throw InputError(
        file, "its frames differ in size from the rest of the sweep; check that the files belong together");
  size_px_ = size;
}

void NxmxFrames::add_virtual(const Handle& group, const Handle& dataset) {
  note_size(hdf5::shape(dataset), master_);
  frames_.resize(hdf5::shape(dataset)[0]);
  const Handle layout(H5Dget_create_plist(dataset.id()));
  std::size_t mappings = 0;
  H5Pget_virtual_count(layout.id(), &mappings);
  for (std::size_t mapping = 0; mapping < mappings; ++mapping) {
    const std::string file = virtual_name(H5Pget_virtual_filename, layout, mapping);
    const std::string object = virtual_name(H5Pget_virtual_dsetname, layout, mapping);
    const Handle target(H5Pget_virtual_vspace(layout.id(), mapping));
    const Handle source(H5Pget_virtual_srcspace(layout.id(), mapping));
    const Bounds to(target);
    const hsize_t count = to.last[0] - to.first[0] + 1;
    if (to.last[0] >= frames_.size() ||
        H5Sget_select_npoints(target.id()) != static_cast<hssize_t>(count * size_px_[0] * size_px_[1]))
      throw InputError(master_,
                       "the virtual dataset is not made of runs of whole frames; repack it with h5repack");
    const hsize_t from = H5Sget_select_type(source.id()) == H5S_SEL_ALL ? 0 : Bounds(source).first[0];
    const std::vector<Frame> stack =
        index_stack(file == "." ? locate(group, object) : hdf5::Location{beside(master_, file), object});
    for (hsize_t i = 0; i < count && from + i < stack.size(); ++i) frames_[to.first[0] + i] = stack[from + i];
  }
}

void NxmxFrames::add_series(const Handle& group) {
  std::vector<std::vector<Frame>> stacks;
  std::size_t usual_size = 0;
  for (const std::string& name : hdf5::children(group)) {
    if (!name.starts_with("data_")) continue;
    stacks.push_back(index_stack(locate(group, name)));
    usual_size = std::max(usual_size, stacks.back().size());
  }
  while (!stacks.empty() && stacks.back().empty()) stacks.pop_back();
  // Every file but the last holds the same number of frames, so one that is missing or short leaves a known
  // hole.
  for (std::size_t i = 0; i < stacks.size(); ++i) {
    frames_.resize(i * usual_size);
    frames_.insert(frames_.end(), stacks[i].begin(), stacks[i].end());
  }
}

std::vector<NxmxFrames::Frame> NxmxFrames::index_stack(const hdf5::Location& location) {
  const Handle dataset = hdf5::open(hdf5::open_file(location.file), location.object);
  if (!dataset) {
    missing_files_.push_back(location.file);
    return {};
  }
  const std::vector<hsize_t> shape = hdf5::shape(dataset);
  note_size(shape, location.file);
  const Handle layout(H5Dget_create_plist(dataset.id()));
  if (H5Pget_layout(layout.id()) == H5D_VIRTUAL)
    throw InputError(location.file, "a virtual dataset is linked from another file; repack it with h5repack");
  const auto stack = static_cast<int>(stacks_.size());
  stacks_.push_back(
      {location, pixel_type(dataset, location.file), direct_codec(layout, shape, location.file)});

  std::vector<Frame> frames(shape[0]);
  std::array<hsize_t, 3> chunk{shape[0]};
  auto note_chunk = [&](hsize_t first, unsigned skipped_filters, haddr_t address, hsize_t size) {
    for (hsize_t i = first; i < std::min(first + chunk[0], shape[0]); ++i)
      frames[i] = {stack, i, address, size, skipped_filters == 0};
  };
  if (H5Pget_chunk(layout.id(), 3, chunk.data()) != 3) {
    note_chunk(0, 0, 0, 0);
    return frames;
  }
  // A chunk that was never written is not visited, so its frames stay missing rather than read as zeros.
  const auto visit = [](const hsize_t* offset, unsigned skipped, haddr_t address, hsize_t size,
                        void* note) -> int {
    (*static_cast<decltype(note_chunk)*>(note))(offset[0], skipped, address, size);
    return H5_ITER_CONT;
  };
  H5Dchunk_iter(dataset.id(), H5P_DEFAULT, visit, &note_chunk);
  return frames;
}

std::vector<bool> NxmxFrames::present() const {
  std::vector<bool> present;
  present.reserve(frames_.size());
  for (const Frame& frame : frames_) present.push_back(frame.stack >= 0);
  return present;
}

bool NxmxFrames::read_with_library(const Frame& frame, std::string& storage) const {
  const std::scoped_lock lock(library_);
  const Stack& stack = stacks_[frame.stack];
  const Handle dataset = hdf5::open(hdf5::open_file(stack.location.file), stack.location.object);
  const std::array<hsize_t, 3> first{frame.index, 0, 0};
  const std::array<hsize_t, 3> count{1, static_cast<hsize_t>(size_px_[1]), static_cast<hsize_t>(size_px_[0])};
  const Handle in_file(H5Dget_space(dataset.id()));
  H5Sselect_hyperslab(in_file.id(), H5S_SELECT_SET, first.data(), nullptr, count.data(), nullptr);
  storage.resize(count[1] * count[2] * stack.type.bytes);
  return H5Dread(dataset.id(), Handle(H5Dget_type(dataset.id())).id(),
                 Handle(H5Screate_simple(3, count.data(), nullptr)).id(), in_file.id(), H5P_DEFAULT,
                 storage.data()) >= 0;
}

std::optional<EncodedPixels> NxmxFrames::read(int number, std::string& storage) const {
  if (number < 1 || number > std::ssize(frames_) || frames_[number - 1].stack < 0) return {};
  const Frame& frame = frames_[number - 1];
  const Stack& stack = stacks_[frame.stack];
  if (!stack.codec) {
    if (!read_with_library(frame, storage)) return {};
    return EncodedPixels{Codec::Raw, stack.type, storage};
  }
  if (frame.size > hsize_t{8} * size_px_[0] * size_px_[1] + 1024)
    return {};  // no codec doubles 32-bit pixels
  storage.resize(frame.size);
  std::ifstream file(stack.location.file, std::ios::binary);
  if (!file.seekg(static_cast<std::streamoff>(frame.address)).read(storage.data(), std::ssize(storage)))
    return {};
  return EncodedPixels{frame.filtered ? *stack.codec : Codec::Raw, stack.type, storage};
}

}  // namespace harker
