#pragma once

#include <gemmi/model.hpp>
#include <optional>
#include <vector>

#include "crystal/merged.hpp"
#include "solve/place/body.hpp"
#include "solve/place/symmetry.hpp"

// The indexings and origins that bring data and a model of one crystal form together. A basis holds new axes
// as columns of whole numbers, in terms of the data's.

namespace harker::place {

/// Right-handed bases of a lattice with about the lengths and angles of `wanted`; nearest to the present
/// basis first.
std::vector<Matrix3> similar_bases(const gemmi::UnitCell& cell, const gemmi::UnitCell& wanted);

gemmi::Op reindexing_to(const Matrix3& basis);

gemmi::UnitCell cell_in(gemmi::UnitCell cell, const Matrix3& basis);

/// The rotation from the Cartesian frame of the reindexed cell to that of the data.
Matrix3 to_data_frame(const gemmi::UnitCell& cell, const Matrix3& basis);

/// Another description of the same crystal.
struct Homecoming {
  Setting setting;
  gemmi::Transform motion;
};

/// The indexing, origin and symmetry mate in which a placed body lies about where `file` has it. Nothing
/// unless the file is of the same crystal form.
std::optional<Homecoming> way_home(const MergedData& data, const Symmetry& symmetry, const Body& body,
                                   const Pose& pose, const gemmi::Structure& file, bool may_reindex);

}  // namespace harker::place
