#include "formats/reflections/xds.hpp"

#include <algorithm>
#include <gemmi/intensit.hpp>
#include <gemmi/xds2mtz.hpp>

#include "base/errors.hpp"
#include "formats/anode.hpp"

namespace harker {

gemmi::Mtz parse_xds(const std::filesystem::path& path, const std::string& text) {
  if (text.rfind("!END_OF_DATA") == std::string::npos)
    throw InputError(path, "it is truncated (there is no !END_OF_DATA); let XDS finish, or copy it again");
  gemmi::XdsAscii xds;
  gemmi::MemoryStream stream(text.data(), text.size());
  xds.read_stream(stream, path.filename().string());
  // INTEGRATE corrects for an unpolarised beam and its file does not tell the true state. A synchrotron's
  // beam is polarised in the horizontal plane, which in XDS's usual frame is normal to y.
  constexpr double synchrotron_polarisation = 0.99;
  if (xds.generated_by == "INTEGRATE" && !is_anode_line(xds.wavelength))
    xds.apply_polarization_correction(synchrotron_polarisation, {0, 1, 0});
  // Nor does it give the detector's limit. That shows as a greatest pixel value which several reflections
  // share.
  if (xds.generated_by == "INTEGRATE" && !xds.data.empty()) {
    const double greatest = std::ranges::max(xds.data, {}, &gemmi::XdsAscii::Refl::maxc).maxc;
    if (greatest > 0 && std::ranges::count(xds.data, greatest, &gemmi::XdsAscii::Refl::maxc) > 2)
      xds.eliminate_overloads(greatest - 1);
  }
  gemmi::Mtz table = gemmi::xds_to_mtz(xds);
  if (table.spacegroup != nullptr) table.symops = table.spacegroup->operations().sym_ops;
  return table;
}

}  // namespace harker
