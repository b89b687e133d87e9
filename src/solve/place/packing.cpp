#include "solve/place/packing.hpp"

#include <algorithm>

namespace harker::place {
namespace {

/// Which of a copy's `points` lie inside `others` or a symmetry mate. It stops at more than `enough`.
std::vector<bool> clashing(const Problem& problem, const Symmetry& symmetry, const Copy& copy,
                           const std::vector<Vector3>& points, std::span<const Copy> others, double enough) {
  constexpr double coincident = 0.8;  // a mere overlap covers about half of a trace
  const bool is_assembly = problem.bodies[copy.body].level == Body::Level::Assembly;
  const double radius =
      std::ranges::max(points, {}, [](const Vector3& point) { return point.squaredNorm(); }).norm();
  std::vector<bool> clashes(points.size());
  std::size_t count = 0;
  std::vector<std::size_t> inside;
  for (std::size_t i = 0; i <= others.size(); ++i) {
    const bool is_self = i == others.size();
    const Copy& other = is_self ? copy : others[i];
    const Envelope& envelope = problem.envelope(other.body);
    for (const Image& image :
         images_near(symmetry, other.pose.centre, copy.pose.centre, radius + envelope.radius())) {
      if (is_self && image.rotation.isIdentity(1e-6) && image.shift.isZero(1e-6)) continue;
      const Matrix3 to_other = (image.rotation * other.pose.rotation).transpose();
      inside.clear();
      envelope.find_inside(points, to_other * copy.pose.rotation,
                           to_other * (copy.pose.centre - image(other.pose.centre)), inside);
      if (is_self && is_assembly && inside.size() > coincident * points.size()) continue;
      for (const std::size_t point : inside) {
        count += !clashes[point];
        clashes[point] = true;
      }
      if (count > enough) return clashes;
    }
  }
  return clashes;
}

struct Cloud {
  std::vector<Vector3> points;

  void add(const Problem& problem, const Copy& copy) {
    for (const Vector3& point : problem.bodies[copy.body].trace)
      points.emplace_back(copy.pose.rotation * point + copy.pose.centre);
  }

  [[nodiscard]] Vector3 centre() const {
    Vector3 sum = Vector3::Zero();
    for (const Vector3& point : points) sum += point;
    return sum / static_cast<double>(points.size());
  }

  [[nodiscard]] double radius() const {
    const Vector3 middle = centre();
    double radius = 0;
    for (const Vector3& point : points) radius = std::max(radius, (point - middle).norm());
    return radius;
  }
};

struct Approach {
  Image image{Matrix3::Identity(), Vector3::Zero()};
  double closeness = -1;
};

/// The image of `moving` with the most contacts to `fixed`; where none touches, the nearest.
Approach closest_approach(const Symmetry& symmetry, const Cloud& fixed, const Cloud& moving) {
  constexpr double contact = 8;  // A between backbones
  const Vector3 centre = moving.centre();
  const Vector3 target = fixed.centre();
  const double radius = moving.radius() + contact;
  std::vector<Image> images;
  for (double reach = fixed.radius() + radius; images.empty(); reach *= 2)
    images = images_near(symmetry, centre, target, reach);
  Approach best;
  for (const Image& image : images) {
    double closeness = 1 / (1 + (image(centre) - target).norm());
    for (const Vector3& point : fixed.points) {
      const Vector3 seen = image.rotation.transpose() * (point - image.shift);
      if ((seen - centre).norm() > radius) continue;
      closeness += std::ranges::any_of(
          moving.points, [&](const Vector3& own) { return (own - seen).squaredNorm() < contact * contact; });
    }
    if (closeness > best.closeness) best = {image, closeness};
  }
  return best;
}

}  // namespace

double clash_of(const Problem& problem, const Symmetry& symmetry, const Copy& copy,
                std::span<const Copy> others) {
  const std::vector<Vector3>& trace = problem.bodies[copy.body].trace;
  const auto size = static_cast<double>(trace.size());
  return std::ranges::count(clashing(problem, symmetry, copy, trace, others, most_clash * size), true) / size;
}

std::vector<bool> clashing_residues(const Problem& problem, const Solution& solution, std::size_t which) {
  const Copy& copy = solution.copies[which];
  std::vector<Copy> others = solution.copies;
  others.erase(others.begin() + which);
  return clashing(problem, problem.groups[solution.group], copy, problem.bodies[copy.body].anchors, others,
                  INFINITY);
}

void gather(const Problem& problem, Solution& solution) {
  const Symmetry& symmetry = problem.groups[solution.group];
  std::vector<std::pair<int, Cloud>> waiting;
  for (const Copy& copy : solution.copies) {
    if (waiting.empty() || waiting.back().first != copy.find) waiting.emplace_back(copy.find, Cloud{});
    waiting.back().second.add(problem, copy);
  }
  Cloud gathered;
  while (!waiting.empty()) {
    Approach best;
    auto next = waiting.begin();
    if (gathered.points.empty()) {
      if (next->first != fixed_find)
        best.image.shift = -symmetry.orthogonalise *
                           (symmetry.fractionalise * next->second.centre()).array().floor().matrix();
    } else {
      for (auto find = waiting.begin(); find != waiting.end(); ++find)
        if (const Approach approach = closest_approach(symmetry, gathered, find->second);
            approach.closeness > best.closeness)
          std::tie(best, next) = std::pair{approach, find};
    }
    for (Copy& copy : solution.copies) {
      if (copy.find != next->first) continue;
      copy.pose = {best.image.rotation * copy.pose.rotation, best.image(copy.pose.centre)};
      gathered.add(problem, copy);
    }
    waiting.erase(next);
  }
}

}  // namespace harker::place
