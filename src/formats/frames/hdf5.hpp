#pragma once

#include <hdf5.h>

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace harker::hdf5 {

/// Owns any HDF5 identifier. One that failed to open is false, and every question to it has an empty answer.
class Handle {
 public:
  Handle() = default;
  explicit Handle(hid_t id) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }
  [[nodiscard]] hid_t id() const { return id_; }
  explicit operator bool() const { return id_ >= 0; }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

bool has_signature(std::string_view start_of_file);

/// Keeps the library from printing errors on this thread; failures are reported by its callers.
void silence_errors();

/// Opens a file to read, without locking it.
Handle open_file(const std::filesystem::path& path);
Handle open(const Handle& parent, const std::string& name);
Handle attribute(const Handle& object, const char* name);

std::string path_of(const Handle& object);
/// Names of a group's links, sorted.
std::vector<std::string> children(const Handle& group);
/// Paths of all the datasets that a file itself holds.
std::vector<std::string> datasets(const Handle& file);

struct Location {
  std::filesystem::path file;
  std::string object;
};
/// Where a link leads, if it leads to another file.
std::optional<Location> external_target(const Handle& group, const std::string& name);

// These take a dataset or an attribute.
std::vector<hsize_t> shape(const Handle& value);
/// All elements, converted; none if they are not numbers or are more than a sweep can have.
std::vector<double> numbers(const Handle& value);
/// The first string, of fixed or variable length, without trailing blanks.
std::string text(const Handle& value);

}  // namespace harker::hdf5
