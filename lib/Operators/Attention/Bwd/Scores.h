//===- Scores.h - The reference's blocks of P and dS ----------------------===//
//
// The formulas take the forward pass's O and LSE as they are given. So each
// score's probability and gradient follow from its own rows alone, and each
// comes with a bound on how far a kernel's may be from it.
//
//===----------------------------------------------------------------------===//

#pragma once

#include "Reference.h"
#include "lib/Operators/Common/Reference/Multiply.h"

namespace ckc::reference {

/// A number, and how far a kernel's may be from it.
struct Bounded {
  double value = 0, error = 0;
};

/// A run of an entry's queries, or of its keys.
struct Run {
  int64_t first, count;
};

/// One head of one entry.
class HeadScores {
public:
  /// Elements of Q, K, V and dO that are smaller than `flushesBelow` enter the
  /// products as zeros.
  HeadScores(const GradientSpec &spec, int64_t entry, const EntryRows &rows,
             int64_t head, float flushesBelow);

  /// Rows of Q and dO, or of K and V, as the products take them.
  struct Rows {
    Run run;
    Matrix first, second;
    bool wasFlushed = false;
  };
  Rows readQueries(Run run) const;
  Rows readKeys(Run run) const;

  /// `rowsum(dO * O) - dLSE`, and the LSE.
  Bounded delta(int64_t query) const;
  double lse(int64_t query) const;

  /// Matrices `[queries, keys]`. A hidden score has zeros.
  struct Block {
    /// P after dropout, and dS times a derivative.
    std::vector<Bounded> probs, gradients;
  };
  Block compute(const Rows &queries, const Rows &keys,
                const GradientSpec::Derivative &derivative) const;

  /// Whether any of the queries sees any of the keys.
  bool meet(Run queries, Run keys) const;

private:
  std::array<int64_t, 3> placeOf(int64_t query) const;

  const GradientSpec &spec;
  const AttentionSpec &forward;
  int64_t entry, head;
  EntryRows rows;
  float flushesBelow;
};

/// The error of an f32 sum of `terms` products, for each unit of their absolute
/// values.
double sumError(const DotRounding &chip, int64_t terms);

} // namespace ckc::reference
