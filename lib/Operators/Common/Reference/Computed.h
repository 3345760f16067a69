//===- Computed.h - A reference's results, as another's inputs ------------===//

#pragma once

#include "ckc/Operators/Reference.h"

#include <mutex>

namespace ckc::reference {

/// Arrays that hold what a reference computes, rounded to their types. A block
/// is computed when it is first read, so a sampled run of a huge problem pays
/// only for what it touches. What no block computes reads as zero.
class ComputedResults : public std::enable_shared_from_this<ComputedResults> {
public:
  /// An array for the reference to name as an output.
  std::shared_ptr<const Array> add(DataType type, int64_t size);

  /// Must be set before any array is read.
  std::unique_ptr<Reference> reference;

private:
  class Result;
  struct Block;

  float read(const Array &array, int64_t offset);

  std::vector<std::unique_ptr<Array>> results;
  std::mutex mutex;
  std::map<int64_t, std::shared_ptr<Block>> blocks;
};

} // namespace ckc::reference
