#include "solve/refine/header.hpp"

#include <fmt/format.h>

#include <gemmi/atox.hpp>

namespace harker {
namespace {

gemmi::RefinementInfo statistics_of(const Refinement& result) {
  gemmi::RefinementInfo info;
  info.id = "X-RAY DIFFRACTION";
  info.cross_validation_method = "THROUGHOUT";
  info.resolution_low = std::round(result.shells.front().d_max * 100) / 100;
  info.resolution_high = std::round(result.shells.back().d_min * 100) / 100;
  info.work_set_count = info.rfree_set_count = 0;
  for (const ShellFit& shell : result.shells) {
    info.work_set_count += shell.working;
    info.rfree_set_count += shell.free;
  }
  info.reflection_count = info.work_set_count + info.rfree_set_count;
  info.r_work = std::round(result.r.work * 1e4) / 1e4;
  info.r_free = std::round(result.r.free * 1e4) / 1e4;
  info.mean_b = std::round(result.mean_b * 100) / 100;
  info.tls_groups = result.tls;
  return info;
}

/// In the layout of the archive's entries.
void add_tls_remarks(const gemmi::TlsGroup& group, std::vector<std::string>& remarks) {
  const auto add = [&](const std::string& text) { remarks.push_back("REMARK   3   " + text); };
  const gemmi::TlsGroup::Selection& range = group.selections.front();
  add(fmt::format("TLS GROUP : {:>5}", group.id));
  add(" NUMBER OF COMPONENTS GROUP :    1");
  add(" COMPONENTS        C SSSEQI   TO  C SSSEQI");
  add(fmt::format(" RESIDUE RANGE : {0:>3}{1:6}{2}     {0:>3}{3:6}{4}", range.chain, *range.res_begin.num,
                  range.res_begin.icode, *range.res_end.num, range.res_end.icode));
  add(fmt::format(" ORIGIN FOR THE GROUP (A):{:9.4f}{:9.4f}{:9.4f}", group.origin.x, group.origin.y,
                  group.origin.z));
  for (const auto& [name, m] : {std::pair{'T', group.T}, {'L', group.L}}) {
    add(fmt::format(" {} TENSOR", name));
    add(fmt::format("   {0}11:{1:9.4f} {0}22:{2:9.4f}", name, m.u11, m.u22));
    add(fmt::format("   {0}33:{1:9.4f} {0}12:{2:9.4f}", name, m.u33, m.u12));
    add(fmt::format("   {0}13:{1:9.4f} {0}23:{2:9.4f}", name, m.u13, m.u23));
  }
  add(" S TENSOR");
  for (int i = 0; i < 3; ++i)
    add(fmt::format("   S{0}1:{1:9.4f} S{0}2:{2:9.4f} S{0}3:{3:9.4f}", i + 1, group.S[i][0], group.S[i][1],
                    group.S[i][2]));
}

}  // namespace

void rewrite_header(Refinement& result) {
  gemmi::Structure& model = result.model;
  const gemmi::RefinementInfo info = statistics_of(result);
  model.resolution = info.resolution_high;
  model.meta.refinement = {info};
  std::erase_if(model.meta.software, [](const gemmi::SoftwareItem& item) {
    return item.classification == gemmi::SoftwareItem::Refinement;
  });
  model.meta.software.push_back(
      {.name = "Harker", .version = HARKER_VERSION, .classification = gemmi::SoftwareItem::Refinement});
  for (const gemmi::CRA site : model.first_model().all()) site.atom->tls_group_id = -1;

  const auto number = [](const std::string& remark) {
    return remark.size() < 10 ? 0 : gemmi::string_to_int(remark.substr(7, 3), false);
  };
  std::erase_if(model.raw_remarks, [&](const std::string& remark) {
    return gemmi::in_vector(number(remark), {2, 3, 290, 375, 500, 525});
  });
  std::vector<std::string> remarks{
      fmt::format("REMARK   2 RESOLUTION. {:7.2f} ANGSTROMS.", info.resolution_high),
      "REMARK   3 REFINEMENT.",
      fmt::format("REMARK   3   PROGRAM     : HARKER {}", HARKER_VERSION),
      "REMARK   3  DATA USED IN REFINEMENT.",
      fmt::format("REMARK   3   RESOLUTION RANGE HIGH (ANGSTROMS) : {:.2f}", info.resolution_high),
      fmt::format("REMARK   3   RESOLUTION RANGE LOW  (ANGSTROMS) : {:.2f}", info.resolution_low),
      fmt::format("REMARK   3   R VALUE            (WORKING SET) : {:.4f}", info.r_work)};
  if (info.rfree_set_count > 0)
    remarks.push_back(fmt::format("REMARK   3   FREE R VALUE                     : {:.4f}", info.r_free));
  if (result.riding_hydrogens)
    remarks.emplace_back("REMARK   3   RIDING HYDROGENS WERE COUNTED BUT ARE NOT LISTED.");
  if (result.twin_law)
    remarks.push_back(fmt::format("REMARK   3   TWIN LAW {}, FRACTION {:.3f}",
                                  result.twin_law->as_hkl().triplet(), result.scale.twin_fraction));
  if (!result.tls.empty())
    remarks.insert(remarks.end(),
                   {"REMARK   3  TLS DETAILS",
                    fmt::format("REMARK   3   NUMBER OF TLS GROUPS  : {:4}", result.tls.size()),
                    "REMARK   3   ATOM RECORD CONTAINS SUM OF TLS AND RESIDUAL B FACTORS"});
  for (const gemmi::TlsGroup& group : result.tls) add_tls_remarks(group, remarks);
  model.raw_remarks.insert(
      std::ranges::find_if(model.raw_remarks, [&](const std::string& remark) { return number(remark) > 3; }),
      remarks.begin(), remarks.end());
}

}  // namespace harker
