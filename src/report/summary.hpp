#pragma once

#include <string>

#include "report/record.hpp"

namespace harker {

/// A few lines on each stage that ran, then the findings and the verdict, all from a finished record.
std::string closing_summary(const Json& report);

/// Indented JSON. Bytes of a file name that are not UTF-8 become replacement characters.
std::string json_text(const Json& json);

}  // namespace harker
