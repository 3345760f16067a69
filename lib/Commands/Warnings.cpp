//===- Warnings.cpp - What the tools say of a problem that they accept ----===//

#include "ckc/Commands/Warnings.h"

#include "ckc/Target/Chips.h"

#include <iomanip>
#include <iostream>
#include <mutex>
#include <set>
#include <sstream>

namespace ckc {

std::string findWarning(const Problem &problem, std::string_view target) {
  // Gradients are often smaller than f16's least normal number. That of bf16 is
  // the same as f32's, so flushing bf16 loses nothing that training needs.
  float limit = dotRounding(target, DataType::F16).flushesBelow;
  if (limit == 0 || problem.kind().forward.empty() ||
      problem.multipliedType() != DataType::F16)
    return "";
  std::ostringstream text;
  text << "the matrix instructions of " << findChip(target)->name
       << " read f16 values below " << std::setprecision(2) << limit
       << " as zero, and gradients are often that small; use bf16, or "
          "scale the loss up so that they are larger";
  return text.str();
}

void warnOnce(const std::string &warning) {
  static std::mutex mutex;
  static std::set<std::string> printed;
  std::scoped_lock lock(mutex);
  if (!warning.empty() && printed.insert(warning).second)
    std::cerr << "ckc: warning: " << warning << '\n';
}

} // namespace ckc
