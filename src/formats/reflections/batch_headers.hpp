#pragma once

#include <gemmi/mtz.hpp>

#include "crystal/unmerged.hpp"

namespace harker {

// MTZ batch headers use the "Cambridge" frame: z along the spindle, x as near to the beam as it can be.

/// What a header says, turned into the laboratory frame. Its sweep is left at 0.
Batch from_batch_header(const gemmi::Mtz::Batch& header, const gemmi::UnitCell& cell);

/// The header of a batch; `cell` serves if it has no geometry. Its data set is left at 0.
gemmi::Mtz::Batch to_batch_header(const Batch& batch, const gemmi::UnitCell& cell);

}  // namespace harker
