#include "compute/background_task.hpp"

#include <oneapi/tbb/task_group.h>

#include <exception>
#include <utility>

namespace harker {

struct BackgroundTask::State {
  tbb::task_group group;
  std::exception_ptr error;
};

BackgroundTask::BackgroundTask(std::function<void()> work) : state_(std::make_unique<State>()) {
  state_->group.run([work = std::move(work), &error = state_->error] {
    try {
      work();
    } catch (...) {
      error = std::current_exception();
    }
  });
}

BackgroundTask::~BackgroundTask() {
  state_->group.cancel();
  state_->group.wait();
}

void BackgroundTask::finish() {
  state_->group.wait();
  if (state_->error) std::rethrow_exception(std::exchange(state_->error, nullptr));
}

}  // namespace harker
