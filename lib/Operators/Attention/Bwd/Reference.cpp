//===- Reference.cpp - The reference for attention's gradient -------------===//
//
// Each gradient is a sum over blocks of scores. P and dS are never rounded; the
// intervals allow for a kernel that rounds them to the type of Q.
//
//===----------------------------------------------------------------------===//

#include "Scores.h"

#include "ckc/Operators/Vectorized.h"

#include <algorithm>
#include <cmath>

namespace ckc::reference {
namespace {

/// The rows of a gradient in one block of the reference, and the rows of the
/// other side that it takes at once.
constexpr int64_t kBlockRows = 96, kChunk = 192;

/// With an error that is not finite, it admits any number.
Expected withError(double value, double error) {
  if (std::isfinite(value) && !std::isfinite(error))
    return {value, -INFINITY, INFINITY, /*isVague=*/true};
  return Expected::around(value, error);
}

/// One row of a product whose left operand is rounded.
class RowSum {
public:
  explicit RowSum(int64_t columns)
      : values(columns), errors(columns), squares(columns) {}

  /// `factor.error` leaves out the rounding of `factor` to a normal number.
  CKC_VECTORIZED void add(Bounded factor, const float *row) {
    for (size_t column = 0; column < values.size(); ++column) {
      double element = row[column], product = factor.value * element;
      values[column] += product;
      errors[column] += factor.error * std::abs(element);
      squares[column] += product * product;
    }
  }

  /// Errors of rounding that are common to all terms scale the sum. Independent
  /// ones add in quadrature, and this is about seven standard deviations.
  Expected at(int64_t column, double scale, double roundoff) const {
    double value = values[column];
    double error =
        errors[column] + 4 * kF32Roundoff * std::abs(value) +
        roundoff * (std::abs(value) + 4 * std::sqrt(squares[column]));
    // A sum may flush what is below f32's normal range.
    error += error > 0 ? 0x1p-118 : 0;
    return withError(value * scale, error * std::abs(scale));
  }

private:
  std::vector<double> values, errors, squares;
};

/// The rows of dQ, or those of dK and dV, that one block computes.
struct Sums {
  std::vector<RowSum> first, second;
  bool wasFlushed = false;
};

class GradientReference final : public Reference {
public:
  explicit GradientReference(GradientSpec gradient);

  int64_t blockCount() const override {
    return parts.back().blocksBefore + parts.back().blocks();
  }
  std::optional<int64_t> blockOf(const Array &output,
                                 int64_t offset) const override;
  void compute(int64_t index, const Sink &sink) const override;

private:
  /// An output whose axes 0 and 1 are batch and head, and whose axis 2 is cut
  /// into blocks of `kBlockRows`. `dv` shares the blocks of `dk`.
  struct Part {
    enum class Kind : uint8_t { Queries, Keys, Input, Sinks };
    Kind kind;
    View view;
    const GradientSpec::Derivative *derivative = nullptr;
    int64_t blocksBefore = 0;

    int64_t rowBlocks() const { return ceilDiv(view.shape[2], kBlockRows); }
    int64_t blocks() const {
      return view.shape[0] * view.shape[1] * rowBlocks();
    }
  };
  /// A block's batch, head and first row.
  using Place = std::array<int64_t, 3>;

  HeadScores scoresOf(int64_t entry, int64_t head, float flushesBelow) const {
    return {spec, entry, entries[entry], head, flushesBelow};
  }
  Bounded rounded(Bounded factor, int64_t terms) const;
  void addProducts(const HeadScores &scores, bool isKeys, Run own, int64_t row,
                   int64_t others, Sums &sums) const;
  Sums sumRows(bool isKeys, Place place, int64_t count,
               float flushesBelow) const;
  void emitRows(bool isKeys, Place place, int64_t count,
                const Sink &sink) const;
  std::vector<Bounded> sumInput(const Part &part, Place place, int64_t count,
                                float flushesBelow) const;
  void emitInput(const Part &part, Place place, int64_t count,
                 const Sink &sink) const;
  Expected sumSink(int64_t head) const;

  GradientSpec spec;
  const AttentionSpec &forward;
  std::vector<EntryRows> entries;
  std::vector<Part> parts;
  Rounding precision;
};

GradientReference::GradientReference(GradientSpec gradient)
    : spec(std::move(gradient)), forward(spec.forward),
      entries(readEntries(forward)),
      precision(roundingOf(forward.q.array->type)) {
  auto add = [&](Part part) {
    part.blocksBefore = parts.empty() ? 0 : blockCount();
    parts.push_back(std::move(part));
  };
  add({Part::Kind::Queries, spec.dq});
  add({Part::Kind::Keys, spec.dk});
  for (const GradientSpec::Input &input : spec.inputs)
    add({Part::Kind::Input, input.gradient, &input.derivative});
  if (const View &sinks = spec.dsinks)
    add({Part::Kind::Sinks,
         {sinks.array,
          {1, sinks.shape[0], 1, 1},
          {0, sinks.strides[0], 0, 0},
          sinks.offset}});
}

std::optional<int64_t> GradientReference::blockOf(const Array &output,
                                                  int64_t offset) const {
  for (const Part &part : parts) {
    const View &view = part.kind == Part::Kind::Keys && &output == spec.dv.array
                           ? spec.dv
                           : part.view;
    if (std::array<int64_t, 4> at;
        &output == view.array && Locator(view).locate(offset, at))
      return part.blocksBefore +
             (at[0] * view.shape[1] + at[1]) * part.rowBlocks() +
             at[2] / kBlockRows;
  }
  return std::nullopt;
}

/// Adds to a factor's error what `RowSum` does not count by itself.
Bounded GradientReference::rounded(Bounded factor, int64_t terms) const {
  double size = std::abs(factor.value) + factor.error;
  double lost = size < 1.0625 * forward.numerics.flushesBelow + 2 * factor.error
                    ? std::min<double>(size, forward.numerics.flushesBelow)
                    : 0;
  if (size - 2 * factor.error < precision.smallestNormal)
    lost += std::min(size, precision.smallestNormal * precision.roundoff);
  double share = sumError(forward.numerics, terms) +
                 (spec.isRandom ? 0 : precision.roundoff);
  return {factor.value,
          factor.error * (1 + precision.roundoff) + lost + share * size};
}

/// Adds one head's scores to the sums of the rows `own`, which start at `row`
/// of `sums`. The other side has `others` rows.
void GradientReference::addProducts(const HeadScores &scores, bool isKeys,
                                    Run own, int64_t row, int64_t others,
                                    Sums &sums) const {
  int64_t terms =
      others * (isKeys ? forward.q.shape[1] / forward.k.shape[1] : 1);
  HeadScores::Rows staying =
      isKeys ? scores.readKeys(own) : scores.readQueries(own);
  for (int64_t first = 0; first < others; first += kChunk) {
    Run run = {first, std::min(kChunk, others - first)};
    if (!(isKeys ? scores.meet(run, own) : scores.meet(own, run)))
      continue;
    HeadScores::Rows passing =
        isKeys ? scores.readQueries(run) : scores.readKeys(run);
    sums.wasFlushed |= staying.wasFlushed || passing.wasFlushed;
    HeadScores::Block block =
        isKeys ? scores.compute(passing, staying, spec.slope)
               : scores.compute(staying, passing, spec.slope);
    for (int64_t i = 0; i < own.count; ++i)
      for (int64_t j = 0; j < run.count; ++j) {
        int64_t at = isKeys ? j * own.count + i : i * run.count + j;
        if (Bounded ds = block.gradients[at]; ds.value != 0 || ds.error != 0)
          sums.first[row + i].add(rounded(ds, terms), passing.first[j]);
        if (Bounded p = block.probs[at]; isKeys && p.error != 0)
          sums.second[row + i].add(rounded(p, terms), passing.second[j]);
      }
  }
}

/// Of the rows from `first` to `first + count` of a tensor, those that lie in
/// an entry's, counted from its start.
Run overlap(int64_t first, int64_t count, int64_t start, int64_t length) {
  int64_t begin = std::max<int64_t>(first - start, 0);
  return {begin, std::min(first + count - start, length) - begin};
}

Sums GradientReference::sumRows(bool isKeys, Place place, int64_t count,
                                float flushesBelow) const {
  Sums sums = {std::vector(count, RowSum(forward.q.shape[3])),
               std::vector(isKeys ? count : 0, RowSum(forward.v.shape[3]))};
  auto [batch, ownHead, firstRow] = place;
  bool isPacked =
      static_cast<bool>(isKeys ? forward.keyStarts : forward.queryStarts);
  int64_t heads = isKeys ? forward.q.shape[1] / forward.k.shape[1] : 1;
  for (int64_t entry = batch;
       entry < (isPacked ? std::ssize(entries) : batch + 1); ++entry) {
    const EntryRows &rows = entries[entry];
    int64_t start = isKeys ? rows.keyStart : rows.queryStart;
    Run own =
        overlap(firstRow, count, start, isKeys ? rows.keys : rows.queries);
    for (int64_t head = 0; head < heads && own.count > 0; ++head)
      addProducts(scoresOf(entry, ownHead * heads + head, flushesBelow), isKeys,
                  own, start + own.first - firstRow,
                  isKeys ? rows.queries : rows.keys, sums);
  }
  return sums;
}

void GradientReference::emitRows(bool isKeys, Place place, int64_t count,
                                 const Sink &sink) const {
  Sums flushed = sumRows(isKeys, place, count, forward.numerics.flushesBelow);
  Sums kept = flushed.wasFlushed ? sumRows(isKeys, place, count, 0) : flushed;
  double roundoff = spec.isRandom ? precision.roundoff : 0;
  auto emit = [&](const View &view, auto member, double scale) {
    std::vector<Expected> run(view.shape[3]);
    Place at = place;
    for (int64_t row = 0; row < count; ++row, ++at[2]) {
      for (int64_t column = 0; column < view.shape[3]; ++column)
        run[column] =
            (kept.*member)[row]
                .at(column, scale, roundoff)
                .orFlushed((flushed.*member)[row].at(column, scale, roundoff));
      sink(*view.array, view.offsetOf(at), view.strides[3], run);
    }
  };
  emit(isKeys ? spec.dk : spec.dq, &Sums::first, forward.scale);
  if (isKeys)
    emit(spec.dv, &Sums::second, forward.dropout.factor());
}

std::vector<Bounded> GradientReference::sumInput(const Part &part, Place place,
                                                 int64_t count,
                                                 float flushesBelow) const {
  const std::vector<int64_t> &shape = part.view.shape;
  std::vector<Bounded> sums(count * shape[3]);
  // Along a summed axis, all scores add to the gradient's one element.
  auto along = [&](size_t axis, int64_t all) {
    return shape[axis] == 1 ? Run{0, all} : Run{place[axis], 1};
  };
  Run ownEntries = along(0, std::ssize(entries));
  Run heads = along(1, forward.q.shape[1]);
  int64_t terms = ownEntries.count * heads.count *
                  (shape[2] == 1 ? forward.q.shape[2] : 1) *
                  (shape[3] == 1 ? forward.k.shape[2] : 1);
  auto addBlock = [&](const HeadScores &scores, const EntryRows &rows,
                      Run queries, Run keys) {
    HeadScores::Block block = scores.compute(
        scores.readQueries(queries), scores.readKeys(keys), *part.derivative);
    for (int64_t at = 0; at < queries.count * keys.count; ++at) {
      int64_t row = rows.queryStart + queries.first + at / keys.count;
      int64_t column = rows.keyStart + keys.first + at % keys.count;
      Bounded &sum = sums[(shape[2] == 1 ? 0 : row - place[2]) * shape[3] +
                          (shape[3] == 1 ? 0 : column)];
      auto [value, error] = block.gradients[at];
      sum.value += value;
      sum.error += error + sumError({}, terms) * std::abs(value);
    }
  };
  for (int64_t index = 0; index < ownEntries.count * heads.count; ++index) {
    int64_t entry = ownEntries.first + index / heads.count;
    const EntryRows &rows = entries[entry];
    HeadScores scores =
        scoresOf(entry, heads.first + index % heads.count, flushesBelow);
    Run own = shape[2] == 1
                  ? Run{0, rows.queries}
                  : overlap(place[2], count, rows.queryStart, rows.queries);
    for (int64_t i = 0; i < own.count; i += kBlockRows)
      for (int64_t j = 0; j < rows.keys; j += kChunk)
        addBlock(scores, rows,
                 {own.first + i, std::min(kBlockRows, own.count - i)},
                 {j, std::min(kChunk, rows.keys - j)});
  }
  return sums;
}

void GradientReference::emitInput(const Part &part, Place place, int64_t count,
                                  const Sink &sink) const {
  std::vector<Bounded> kept = sumInput(part, place, count, 0);
  float limit = forward.numerics.flushesBelow;
  std::vector<Bounded> flushed =
      limit > 0 ? sumInput(part, place, count, limit) : kept;
  const View &view = part.view;
  std::vector<Expected> run(view.shape[3]);
  for (size_t at = 0; count-- > 0; ++place[2]) {
    for (Expected &each : run) {
      each = withError(kept[at].value, kept[at].error)
                 .orFlushed(withError(flushed[at].value, flushed[at].error));
      ++at;
    }
    sink(*view.array, view.offsetOf(place), view.strides[3], run);
  }
}

Expected GradientReference::sumSink(int64_t head) const {
  double logit = forward.sinks.at({head}), sum = 0, error = 0;
  double perUnit = sumError({}, forward.q.shape[0] * forward.q.shape[2]);
  for (int64_t entry = 0; entry < std::ssize(entries); ++entry) {
    HeadScores scores = scoresOf(entry, head, 0);
    for (int64_t query = 0; query < entries[entry].queries; ++query) {
      double lse = scores.lse(query);
      if (logit == -INFINITY || lse == -INFINITY)
        continue;
      double share = std::exp(logit - lse);
      Bounded delta = scores.delta(query);
      double relative =
          perUnit + 4 * kF32Roundoff * (4 + std::abs(logit - lse));
      sum -= share * delta.value;
      error += (share * relative + 0x1p-126) * std::abs(delta.value) +
               share * delta.error;
    }
  }
  return withError(sum, error);
}

void GradientReference::compute(int64_t index, const Sink &sink) const {
  const Part &part =
      *(std::ranges::upper_bound(parts, index, {}, &Part::blocksBefore) - 1);
  index -= part.blocksBefore;
  int64_t matrix = index / part.rowBlocks();
  Place place = {matrix / part.view.shape[1], matrix % part.view.shape[1],
                 index % part.rowBlocks() * kBlockRows};
  int64_t count = std::min(kBlockRows, part.view.shape[2] - place[2]);
  switch (part.kind) {
  case Part::Kind::Queries:
  case Part::Kind::Keys:
    return emitRows(part.kind == Part::Kind::Keys, place, count, sink);
  case Part::Kind::Input:
    return emitInput(part, place, count, sink);
  case Part::Kind::Sinks:
    Expected sum = sumSink(place[1]);
    return sink(*part.view.array, part.view.offsetOf(place), 1, {&sum, 1});
  }
}

} // namespace

std::unique_ptr<Reference> attentionGradient(GradientSpec spec) {
  return std::make_unique<GradientReference>(std::move(spec));
}

} // namespace ckc::reference
