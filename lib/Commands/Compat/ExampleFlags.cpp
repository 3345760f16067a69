//===- ExampleFlags.cpp - The -name=value flags of CK's tile examples -----===//

#include "ExampleFlags.h"

#include <charconv>

namespace ckc::compat {

int64_t leadingInteger(const std::string &name, std::string_view text) {
  consumePrefix(text, "+");
  int32_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec ==
      std::errc::result_out_of_range)
    throw InputError("-", name, " is ", text, ", but may be at most ",
                     kMaxSize);
  return value;
}

ExampleFlags::ExampleFlags(std::string_view program,
                           std::span<const Flag> flags, Words args) {
  std::string usage = concat("usage: ", program, " [-name=value]...\n");
  for (const Flag &flag : flags) {
    std::string line = concat("\n  -", flag.name, "=", flag.fallback);
    line.resize(std::max<size_t>(25, line.size() + 1), ' ');
    usage += line + flag.help;
    values[flag.name] = flag.fallback;
  }
  offerHelp(args, usage);
  for (const std::string &word : args) {
    size_t equals = word.find('=');
    if (!word.starts_with('-') || equals >= word.size() - 1)
      throw InputError("'", word,
                       "' is not of the form -name=value; -? lists the names");
    auto known = values.find(word.substr(1, equals - 1));
    if (known == values.end())
      throw InputError("unknown flag '", word.substr(0, equals),
                       "'; -? lists the flags");
    known->second = word.substr(equals + 1);
  }
}

int64_t ExampleFlags::item(const std::string &name, size_t index) const {
  std::vector<std::string> all = items(name);
  return leadingInteger(name, all[std::min(index, all.size() - 1)]);
}

std::vector<std::string> ExampleFlags::items(const std::string &name) const {
  std::vector<std::string> all = splitText(text(name), ',');
  if (all.size() > 1 && all.back().empty())
    all.pop_back();
  return all;
}

std::string ExampleFlags::lookUp(const std::string &name,
                                 std::span<const Meaning> meanings) const {
  std::vector<std::string_view> spellings;
  for (const Meaning &meaning : meanings)
    spellings.push_back(meaning.first);
  return std::string(
      meanings[parseChoice("-" + name, text(name), spellings)].second);
}

} // namespace ckc::compat
