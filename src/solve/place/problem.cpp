#include "solve/place/problem.hpp"

namespace harker::place {

Problem::Problem(Reflections observations, std::vector<Symmetry> candidates, std::vector<Body> pieces,
                 Device* accelerator)
    : reflections(std::move(observations)),
      groups(std::move(candidates)),
      bodies(std::move(pieces)),
      device(accelerator),
      made_(std::make_shared<std::vector<Made>>(bodies.size())) {
  if (device == nullptr) return;
  std::vector<float> columns;
  for (const Floats* column :
       {&reflections.h, &reflections.k, &reflections.l, &reflections.e, &reflections.d_obs,
        &reflections.freedom, &reflections.s2, &reflections.scale, &reflections.solvent})
    columns.insert(columns.end(), column->begin(), column->end());
  columns_.emplace(*device, columns);
  device->wait();
}

Problem::Problem(const Problem& other, Reflections observations, std::vector<Symmetry> candidates)
    : Problem(std::move(observations), std::move(candidates), other.bodies, other.device) {
  made_ = other.made_;
}

Scene Problem::scene(Range range) const {
  const auto column = [&](int i) { return columns_->data() + i * reflections.size() + range.begin; };
  return {{column(0), column(1), column(2), range.count},
          {column(3), column(4), column(5), range.count},
          column(6),
          column(7),
          column(8),
          nullptr};
}

const Problem::Made& Problem::made(std::size_t body) const {
  Made& entry = (*made_)[body];
  std::call_once(entry.once, [&] {
    entry.transform.emplace(bodies[body], reflections.d_min(reflections.all()), device);
    entry.envelope.emplace(bodies[body].trace);
  });
  return entry;
}

}  // namespace harker::place
