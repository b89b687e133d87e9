#include "compute/parallel.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

namespace harker {

void with_threads(int threads, const std::function<void()>& work) {
  const int available = tbb::this_task_arena::max_concurrency();
  tbb::task_arena(threads > 0 ? std::min(threads, available) : available).execute(work);
}

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& task) {
  if (count == 1) return task(0);
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(std::size_t{0}, count, task); });
}

}  // namespace harker
