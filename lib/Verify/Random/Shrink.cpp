//===- Shrink.cpp - A smaller case that still fails -----------------------===//
//
// Shrinking edits the text of the flags, so it serves every operator. An edit
// that makes the problem invalid simply does not fail.
//
//===----------------------------------------------------------------------===//

#include "ckc/Support/Options.h"
#include "ckc/Verify/Cases.h"

#include <algorithm>
#include <set>

namespace ckc::sweep {
namespace {

/// Flags whose digits are part of a name, or whose value does not matter.
bool hasNumbers(const std::string &flag) {
  return !flag.ends_with("dtype") && flag != "target" && flag != "schedule" &&
         flag != "bias-shape" && flag != "seed" && flag != "scale";
}

/// Simpler values for a flag, boldest first.
std::vector<std::string> simplify(const std::string &flag,
                                  const std::string &value) {
  std::vector<std::string> values;
  std::vector<std::string> items = splitText(value, ',');
  for (ptrdiff_t i = 0; items.size() > 1 && i < std::ssize(items); ++i) {
    std::vector<std::string> fewer = items;
    fewer.erase(fewer.begin() + i);
    values.push_back(joinText(fewer, ","));
  }
  constexpr const char *kDigits = "0123456789";
  size_t begin =
      hasNumbers(flag) ? value.find_first_of(kDigits) : std::string::npos;
  while (begin != std::string::npos) {
    size_t end =
        std::min(value.find_first_not_of(kDigits, begin), value.size());
    uint64_t number = std::stoull(value.substr(begin, end - begin));
    for (uint64_t lower : {uint64_t{1}, number / 2, number / 2 + 1, number - 1})
      if (lower > 0 && lower < number)
        values.push_back(value.substr(0, begin) + std::to_string(lower) +
                         value.substr(end));
    begin = value.find_first_of(kDigits, end);
  }
  return values;
}

} // namespace

Case shrink(Case failing, const std::function<bool(const Case &)> &fails,
            int budget) {
  std::set<std::vector<std::string>> tried;
  auto adopt = [&](const Case &candidate) {
    if (std::ssize(tried) >= budget || !tried.insert(candidate.args()).second ||
        !fails(candidate))
      return false;
    failing = candidate;
    return true;
  };
  for (bool progress = true; progress;) {
    progress = false;
    // From the end, where the options are, so that sizes shrink last.
    for (size_t i = failing.flags.size(); i-- > 0;) {
      Case candidate = failing;
      candidate.erase(failing.flags[i].first);
      progress |= failing.flags[i].first != "target" && adopt(candidate);
    }
    for (size_t i = 0; i < failing.flags.size(); ++i) {
      auto [flag, value] = failing.flags[i];
      progress |= std::ranges::any_of(simplify(flag, value),
                                      [&](const std::string &simpler) {
                                        Case candidate = failing;
                                        candidate.flags[i].second = simpler;
                                        return adopt(candidate);
                                      });
    }
  }
  return failing;
}

} // namespace ckc::sweep
