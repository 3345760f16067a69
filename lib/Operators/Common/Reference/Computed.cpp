//===- Computed.cpp - A reference's results, as another's inputs ----------===//

#include "Computed.h"

#include <algorithm>
#include <utility>

namespace ckc::reference {

class ComputedResults::Result final : public Array {
public:
  Result(DataType type, int64_t size, ComputedResults &owner)
      : Array(type, size), owner(owner) {}

  double at(int64_t offset) const override { return owner.read(*this, offset); }

private:
  ComputedResults &owner;
};

struct ComputedResults::Block {
  std::once_flag isComputed;
  /// By array: each element's offset and value, in the order of the offsets.
  std::map<const Array *, std::vector<std::pair<int64_t, float>>> elements;
};

std::shared_ptr<const Array> ComputedResults::add(DataType type, int64_t size) {
  results.push_back(std::make_unique<Result>(type, size, *this));
  // Each array keeps all the others alive, since the reference names them.
  return {shared_from_this(), results.back().get()};
}

float ComputedResults::read(const Array &array, int64_t offset) {
  std::optional<int64_t> number = reference->blockOf(array, offset);
  if (!number)
    return 0;
  Block *block = nullptr;
  {
    std::scoped_lock lock(mutex);
    std::shared_ptr<Block> &slot = blocks[*number];
    if (!slot)
      slot = std::make_shared<Block>();
    block = slot.get();
  }
  std::call_once(block->isComputed, [&] {
    reference->compute(*number, [&](const Array &output, int64_t at,
                                    int64_t stride, auto run) {
      auto &elements = block->elements[&output];
      for (const Expected &each : run)
        elements.emplace_back(std::exchange(at, at + stride),
                              roundToType(output.type, each.value));
    });
    for (auto &[output, elements] : block->elements)
      std::ranges::sort(elements, {}, &std::pair<int64_t, float>::first);
  });
  return std::ranges::lower_bound(block->elements.at(&array), offset, {},
                                  &std::pair<int64_t, float>::first)
      ->second;
}

} // namespace ckc::reference
