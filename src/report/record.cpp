#include "report/record.hpp"

#include <algorithm>
#include <cmath>

namespace harker {
namespace {

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Json entry_for(const Finding& finding, const char* level) {
  return {{"code", finding.code}, {"level", level}, {"message", finding.message}};
}

}  // namespace

Record::Record(Console& console)
    : console_(console),
      json_{{"schema", 1}, {"version", HARKER_VERSION}, {"verdict", "failed"}, {"findings", Json::array()}} {
  detail("Harker {}", HARKER_VERSION);
}

void Record::add(const Finding& finding) { json_["findings"].push_back(entry_for(finding, "warning")); }

void Record::note(const Finding& finding) {
  json_["findings"].push_back(entry_for(finding, "note"));
  say("{}", finding.message);
}

void Record::add(const Findings& findings) {
  for (const Finding& finding : findings) add(finding);
}

void Record::finish(const std::string& failure) {
  if (failure.empty()) {
    const auto warns = [](const Json& finding) { return finding["level"] == "warning"; };
    json_["verdict"] = std::ranges::any_of(json_["findings"], warns) ? "warnings" : "ok";
  } else {
    json_["failure"] = failure;
  }
  seconds_["total"] = seconds_since(start_);
  for (const auto& [name, seconds] : seconds_) json_["seconds"][name] = std::round(seconds * 1000) / 1000;
}

Record::Stage::Stage(Record& record, std::string name)
    : record_(record), name_(std::move(name)), seconds_(&record.seconds_[name_]) {
  record_.json_["device"].emplace(name_, "cpu");
  record_.console_.show_progress(name_, 0);
}

Record::Stage::~Stage() {
  *seconds_ += seconds_since(start_);
  record_.console_.clear_progress();
}

Progress Record::Stage::progress() const {
  return [this](double fraction) { record_.console_.show_progress(name_, fraction); };
}

}  // namespace harker
