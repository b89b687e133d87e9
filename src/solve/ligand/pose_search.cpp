#include "solve/ligand/pose_search.hpp"

#include <Eigen/Geometry>
#include <algorithm>
#include <ranges>

#include "base/hash.hpp"
#include "base/units.hpp"
#include "solve/ligand/site_field.hpp"

namespace harker {
namespace {

using Vector = Eigen::Vector3f;

/// About 30 degrees apart, which polishing bridges.
constexpr int orientations = 400;
constexpr int turn_steps = 18;
/// The partial poses that are kept, and the best ways of going on from each seat or pose.
constexpr std::size_t beam_width = 60;
constexpr std::size_t offspring = 3;
constexpr int polish_steps = 6;
/// Poses whose atoms are all nearer than this are the same.
constexpr float same_pose = 0.8F;

/// Evenly distributed (Shoemake 1992, Graphics Gems III, 124).
Eigen::Matrix3f random_rotation(int number) {
  const auto random = [&](int k) { return static_cast<float>(hashed_fraction(3 * number + k)); };
  const Complex first = std::polar(std::sqrt(random(0)), static_cast<float>(2 * pi) * random(1));
  const Complex second = std::polar(std::sqrt(1 - random(0)), static_cast<float>(2 * pi) * random(2));
  return Eigen::Quaternionf(first.real(), first.imag(), second.real(), second.imag()).toRotationMatrix();
}

void turn(Points& points, int begin, int end, const Vector& pivot, const Vector& rotation) {
  const Eigen::Matrix3f matrix = Eigen::AngleAxisf(rotation.norm(), rotation.normalized()).toRotationMatrix();
  for (int i = begin; i < end; ++i) points.col(i) = pivot + matrix * (points.col(i) - pivot);
}

Vector axis_of(const Points& points, const Molecule::Joint& joint) {
  return (points.col(joint.b) - points.col(joint.a)).normalized();
}

/// A choice among several, and what it costs.
struct Choice {
  float energy;
  int number;
};

void keep_best(std::vector<Choice>& choices) {
  std::ranges::stable_sort(choices, {}, &Choice::energy);
  choices.resize(std::min(choices.size(), offspring));
}

/// Works on points in the order of a tree, of which only the first `placed_` count.
class Search {
 public:
  Search(const Molecule& molecule, const TorsionTree& tree, const SiteField& field)
      : tree_(tree), field_(field), repelled_(molecule.size()), placed_(tree.anchor_end) {
    for (int a = 0; a < molecule.size(); ++a) {
      worth_.push_back(field_worth * molecule.weights[tree.order[a]]);
      for (int b = 0; b < a; ++b)
        if (molecule.repel(tree.order[a], tree.order[b])) repelled_[a].push_back(b);
    }
  }

  std::vector<Pose> run(const Points& conformer) {
    std::vector<Pose> beam = select(anchors(conformer));
    for (const TorsionTree::Branch& branch : tree_.branches) {
      placed_ = branch.fixed_end;
      std::vector<Pose> next;
      for (const Pose& pose : beam) extend(pose, branch, next);
      beam = select(std::move(next));
    }
    return beam;
  }

 private:
  /// Of the placed atoms from `begin` on. The forces on all are added to `forces`, if it is given.
  float energy(const Points& points, int begin, Points* forces = nullptr) const {
    float sum = 0;
    for (int a = begin; a < placed_; ++a) {
      const SiteField::Sample sample = field_.at(points.col(a));
      sum -= worth_[a] * sample.value;
      if (forces != nullptr) forces->col(a) += worth_[a] * sample.slope;
      for (const int b : repelled_[a]) {
        const Vector r = points.col(a) - points.col(b);
        if (r.squaredNorm() >= square(Molecule::least_distance)) continue;
        const float z = (Molecule::least_distance - r.norm()) / repulsion_sigma;
        sum += z * z / 2;
        if (forces == nullptr) continue;
        forces->col(a) += z / repulsion_sigma * r.normalized();
        forces->col(b) -= z / repulsion_sigma * r.normalized();
      }
    }
    return sum;
  }

  [[nodiscard]] std::vector<Pose> anchors(const Points& conformer) const {
    // The atom nearest to the middle takes the seat, since the middle of a ring is a hole.
    const auto anchor = conformer.leftCols(placed_);
    Eigen::Index pivot = 0;
    (anchor.colwise() - Vector(anchor.rowwise().mean())).colwise().squaredNorm().minCoeff(&pivot);
    std::vector<Points> turned(orientations);
    for (int i = 0; i < orientations; ++i)
      turned[i] = random_rotation(i).lazyProduct(conformer.colwise() - conformer.col(pivot));
    std::vector<Pose> poses;
    for (const Vector& seat : field_.seats()) {
      std::vector<Choice> choices(orientations);
      for (int i = 0; i < orientations; ++i) {
        choices[i].number = i;
        for (int a = 0; a < placed_; ++a)
          choices[i].energy -= worth_[a] * field_.at(seat + turned[i].col(a)).value;
      }
      keep_best(choices);
      for (const Choice& choice : choices)
        poses.push_back({turned[choice.number].colwise() + seat, choice.energy});
    }
    return poses;
  }

  void extend(const Pose& pose, const TorsionTree::Branch& branch, std::vector<Pose>& poses) const {
    const int steps = branch.joint.flat ? 2 : turn_steps;
    const Vector pivot = pose.points.col(branch.joint.b);
    const Vector step = static_cast<float>(2 * pi / steps) * axis_of(pose.points, branch.joint);
    std::vector<float> energies;
    for (Points points = pose.points; std::ssize(energies) < steps;
         turn(points, branch.begin, placed_, pivot, step))
      energies.push_back(energy(points, branch.begin));
    std::vector<Choice> minima;
    for (int i = 0; i < steps; ++i)
      if (branch.joint.flat ||
          energies[i] <= std::min(energies[wrapped(i - 1, steps)], energies[wrapped(i + 1, steps)]))
        minima.push_back({pose.energy + energies[i], i});
    keep_best(minima);
    for (const Choice& choice : minima)
      turn(poses.emplace_back(pose.points, choice.energy).points, branch.begin, branch.end, pivot,
           static_cast<float>(choice.number) * step);
  }

  /// Each joint, and then the whole, gives way to the forces as if it alone could move.
  [[nodiscard]] Points moved(const Points& points, const Points& forces, float compliance) const {
    Points result = points;
    const auto twist = [&](int begin, int end, const Vector& pivot, const Eigen::Matrix3f& allowed) {
      Vector torque = Vector::Zero();
      float inertia = 1;
      for (int i = begin; i < std::min(end, placed_); ++i) {
        const Vector arm = points.col(i) - pivot;
        torque += arm.cross(Vector(forces.col(i)));
        inertia += (allowed.trace() * arm.squaredNorm() - arm.dot(allowed * arm)) / allowed.trace();
      }
      turn(result, begin, end, pivot, compliance / inertia * (allowed * torque));
    };
    // From the outside in, so that no axis has moved before it is used.
    for (const TorsionTree::Branch& branch : std::views::reverse(tree_.branches)) {
      if (branch.joint.flat || branch.begin >= placed_) continue;
      const Vector axis = axis_of(points, branch.joint);
      twist(branch.begin, branch.end, points.col(branch.joint.b), axis * axis.transpose());
    }
    twist(0, static_cast<int>(points.cols()), points.leftCols(placed_).rowwise().mean(),
          Eigen::Matrix3f::Identity());
    result.colwise() += compliance * Vector(forces.leftCols(placed_).rowwise().mean());
    return result;
  }

  void polish(Pose& pose) const {
    // A peak of height 1 has a curvature near 2 / A^2, and several motions act on each atom.
    float compliance = 0.3F / field_worth;
    Points forces = Points::Zero(3, pose.points.cols());
    pose.energy = energy(pose.points, 0, &forces);
    for (int step = 0; step < polish_steps; ++step) {
      Pose trial{moved(pose.points, forces, compliance)};
      Points trial_forces = Points::Zero(3, forces.cols());
      trial.energy = energy(trial.points, 0, &trial_forces);
      compliance *= trial.energy < pose.energy ? 1.3F : 0.4F;
      if (!(trial.energy < pose.energy)) continue;
      pose = std::move(trial);
      forces = std::move(trial_forces);
    }
  }

  [[nodiscard]] std::vector<Pose> select(std::vector<Pose> poses) const {
    for (Pose& pose : poses) polish(pose);
    std::ranges::stable_sort(poses, {}, &Pose::energy);
    std::vector<Pose> beam;
    for (Pose& pose : poses) {
      const auto is_same = [&](const Pose& other) {
        for (int i = placed_ - 1; i >= 0; --i)
          if ((pose.points.col(i) - other.points.col(i)).squaredNorm() > square(same_pose)) return false;
        return true;
      };
      if (beam.size() < beam_width && std::ranges::none_of(beam, is_same)) beam.push_back(std::move(pose));
    }
    return beam;
  }

  const TorsionTree& tree_;
  const SiteField& field_;
  std::vector<float> worth_;
  std::vector<std::vector<int>> repelled_;  ///< for each atom, the earlier ones
  int placed_;
};

}  // namespace

std::vector<Pose> search_poses(const Molecule& molecule, const Points& conformer, const TorsionTree& tree,
                               const SiteField& field) {
  Points ordered(3, molecule.size());
  for (int i = 0; i < molecule.size(); ++i) ordered.col(i) = conformer.col(tree.order[i]);
  std::vector<Pose> poses = Search(molecule, tree, field).run(ordered);
  for (Pose& pose : poses) {
    ordered = pose.points;
    for (int i = 0; i < molecule.size(); ++i) pose.points.col(tree.order[i]) = ordered.col(i);
  }
  return poses;
}

}  // namespace harker
