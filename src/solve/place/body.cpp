#include "solve/place/body.hpp"

#include <gemmi/eig3.hpp>

namespace harker::place {

void move_to_principal_axes(Body& body) {
  double weight = 0;
  Vector3 first = Vector3::Zero();
  Matrix3 second = Matrix3::Zero();
  for (const Scatterer& atom : body.atoms) {
    const Vector3 position = to_eigen(atom.position);
    weight += atom.occupancy;
    first += atom.occupancy * position;
    second += atom.occupancy * position * position.transpose();
  }
  body.centre = first / weight;
  const Matrix3 m = second / weight - body.centre * body.centre.transpose();
  double spread[3];
  body.axes =
      to_eigen(gemmi::eigen_decomposition({m(0, 0), m(1, 1), m(2, 2), m(0, 1), m(0, 2), m(1, 2)}, spread));
  body.axes.col(2) = body.axes.col(0).cross(body.axes.col(1));
  body.spread = Vector3(spread).cwiseMax(1);
  const auto moved = [&](const Vector3& point) -> Vector3 {
    return body.axes.transpose() * (point - body.centre);
  };
  for (Scatterer& atom : body.atoms)
    atom.position = gemmi::Position(to_gemmi_vector(moved(to_eigen(atom.position))));
  for (Vector3& point : body.anchors) point = moved(point);
  for (Vector3& point : body.trace) point = moved(point);
}

Pose pose_of_part(const Body& whole, const Pose& pose, const Body& part) {
  const Matrix3 from_file = pose.rotation * whole.axes.transpose();
  return {from_file * part.axes, from_file * (part.centre - whole.centre) + pose.centre};
}

}  // namespace harker::place
