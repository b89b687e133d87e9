#pragma once

#include <functional>
#include <memory>

namespace harker {

/// Work that goes on beside the caller's, on the same threads. If none is free, `finish` does it.
class BackgroundTask {
 public:
  explicit BackgroundTask(std::function<void()> work);
  BackgroundTask(const BackgroundTask&) = delete;
  BackgroundTask& operator=(const BackgroundTask&) = delete;
  /// Waits for work that has begun, and drops any error.
  ~BackgroundTask();

  /// Waits for the work, and throws what it threw.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace harker
