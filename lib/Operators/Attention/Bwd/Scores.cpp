//===- Scores.cpp - The reference's blocks of P and dS --------------------===//

#include "Scores.h"

#include "ckc/Support/Error.h"

#include <algorithm>
#include <cmath>

namespace ckc::reference {

/// Kernels may flush an exponential, or a product, that is smaller.
constexpr double kLeastNormal = 0x1p-126;

double sumError(const DotRounding &chip, int64_t terms) {
  return kF32Roundoff * (4 + std::sqrt(terms)) +
         truncationError(chip, terms, 1, 1);
}

HeadScores::HeadScores(const GradientSpec &spec, int64_t entry,
                       const EntryRows &rows, int64_t head, float flushesBelow)
    : spec(spec), forward(spec.forward), entry(entry), head(head), rows(rows),
      flushesBelow(flushesBelow) {}

std::array<int64_t, 3> HeadScores::placeOf(int64_t query) const {
  return {forward.queryStarts ? 0 : entry, head, rows.queryStart + query};
}

/// `count` rows of a view, from `place` on, rounded to `type`.
static Matrix readRows(const View &view, std::array<int64_t, 3> place,
                       int64_t count, DataType type) {
  int64_t columns = view.shape[3];
  Matrix matrix(count, columns);
  std::vector<int64_t> offsets = progression(0, view.strides[3], columns);
  for (int64_t row = 0; row < count; ++row, ++place[2]) {
    view.array->gather(view.offsetOf(place), offsets, matrix[row]);
    if (view.array->type != type)
      for (float &element : std::span(matrix[row], columns))
        element = static_cast<float>(roundToType(type, element));
  }
  return matrix;
}

static HeadScores::Rows readPair(const View &first, const View &second,
                                 std::array<int64_t, 3> place, Run run,
                                 float flushesBelow) {
  DataType type = first.array->type;
  HeadScores::Rows rows = {run, readRows(first, place, run.count, type),
                           readRows(second, place, run.count, type)};
  rows.wasFlushed = flush(rows.first, run.count, first.shape[3], flushesBelow);
  rows.wasFlushed |=
      flush(rows.second, run.count, second.shape[3], flushesBelow);
  return rows;
}

HeadScores::Rows HeadScores::readQueries(Run run) const {
  return readPair(forward.q, spec.dout, placeOf(run.first), run, flushesBelow);
}

HeadScores::Rows HeadScores::readKeys(Run run) const {
  return readPair(forward.k, forward.v,
                  {forward.keyStarts ? 0 : entry,
                   head / (forward.q.shape[1] / forward.k.shape[1]),
                   rows.keyStart + run.first},
                  run, flushesBelow);
}

double HeadScores::lse(int64_t query) const {
  return forward.lse.at(placeOf(query));
}

Bounded HeadScores::delta(int64_t query) const {
  Matrix dout = readRows(spec.dout, placeOf(query), 1, forward.q.array->type);
  Matrix o = readRows(forward.o, placeOf(query), 1, forward.o.array->type);
  double sum = spec.dlse ? -spec.dlse.at(placeOf(query)) : 0;
  double magnitude = std::abs(sum);
  int64_t columns = forward.o.shape[3];
  for (int64_t column = 0; column < columns; ++column) {
    double product = double{dout[0][column]} * o[0][column];
    sum += product;
    magnitude += std::abs(product);
  }
  return {sum, sumError({}, columns) * magnitude};
}

bool HeadScores::meet(Run queries, Run keys) const {
  auto seenBy = [&](int64_t query) {
    return forward.mask.keysSeenBy(query, rows.queries, rows.keys);
  };
  return seenBy(queries.first).first < keys.first + keys.count &&
         seenBy(queries.first + queries.count - 1).second > keys.first;
}

namespace {

/// `left * transpose(right)`, with a bound for each element.
class RowProducts {
public:
  RowProducts(const Matrix &left, int64_t rows, const Matrix &right,
              int64_t columns, int64_t depth, const DotRounding &chip)
      : values(rows, columns) {
    Matrix transposed(depth, columns);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t d = 0; d < depth; ++d)
        transposed[d][column] = right[column][d];
      columnNorms.push_back(std::sqrt(sumOfSquares(right[column], depth)));
    }
    for (int64_t row = 0; row < rows; ++row)
      rowErrors.push_back(sumError(chip, depth) *
                          std::sqrt(sumOfSquares(left[row], depth)));
    multiply(left, transposed, values, rows, columns, depth);
  }

  Bounded at(int64_t row, int64_t column) const {
    return {values[row][column], rowErrors[row] * columnNorms[column]};
  }

private:
  Matrix values;
  std::vector<double> rowErrors, columnNorms;
};

Bounded times(Bounded x, Bounded y) {
  double value = x.value * y.value;
  return {value, x.error * (std::abs(y.value) + y.error) +
                     y.error * std::abs(x.value) +
                     2 * kF32Roundoff * std::abs(value)};
}

/// `exp(logit - lse)`. A kernel may round each of the two after scaling it.
Bounded probability(Bounded logit, double lse) {
  if (logit.value == -INFINITY)
    return {};
  double value = std::exp(logit.value - lse);
  double shift = logit.error +
                 4 * kF32Roundoff * (4 + std::abs(logit.value) + std::abs(lse));
  return {value, std::exp(logit.value - lse + shift) - value + kLeastNormal};
}

} // namespace

HeadScores::Block
HeadScores::compute(const Rows &queries, const Rows &keys,
                    const GradientSpec::Derivative &derivative) const {
  auto [firstQuery, height] = queries.run;
  auto [firstKey, width] = keys.run;
  RowProducts dots(queries.first, height, keys.first, width, forward.q.shape[3],
                   forward.numerics);
  RowProducts dp(queries.second, height, keys.second, width, forward.v.shape[3],
                 forward.numerics);
  Block block = {std::vector<Bounded>(height * width),
                 std::vector<Bounded>(height * width)};
  for (int64_t i = 0; i < height; ++i) {
    int64_t query = firstQuery + i;
    auto [begin, end] = forward.mask.keysSeenBy(query, rows.queries, rows.keys);
    begin = std::max(begin, firstKey);
    end = std::min(end, firstKey + width);
    double rowLse = begin < end ? lse(query) : -INFINITY;
    if (rowLse == -INFINITY)
      continue;
    Bounded rowDelta = delta(query);
    ScoreRun run = {entry,        head,      query,           begin,
                    rows.queries, rows.keys, rows.queryStart, rows.keyStart};
    // The scores, and then the same at the far end of their intervals, to see
    // what the modifier makes of their errors.
    std::array<std::vector<float>, 2> logits;
    std::array<std::vector<Expected>, 2> slopes;
    for (size_t far : {0, 1}) {
      for (int64_t key = begin; key < end; ++key) {
        Bounded score = times(dots.at(i, key - firstKey), {forward.scale});
        logits[far].push_back(
            static_cast<float>(score.value + (far ? 2 * score.error : 0)));
      }
      slopes[far].resize(end - begin, Expected::exactly(1));
      if (derivative)
        derivative(run, logits[far], slopes[far]);
      if (forward.score)
        forward.score(run, logits[far]);
    }
    for (int64_t key = begin; key < end; ++key) {
      int64_t at = key - begin, j = key - firstKey;
      double logit = logits[0][at];
      Bounded p =
          probability({logit, std::abs(logits[1][at] - logit) +
                                  8 * kF32Roundoff * forward.scoreMagnitude},
                      rowLse);
      if (p.error == 0)
        continue;
      // Kernels scale probabilities up to fill f16, counting on at most 1.
      if (p.value - p.error > 256)
        throw InputError("lse is not that of these scores: it gives query ",
                         query, " a probability of ", p.value,
                         "; give the forward's result, or a larger one");
      Bounded factor = {forward.dropout.factorOf(entry, head, query, key)};
      Bounded difference = times(dp.at(i, j), factor);
      difference = {difference.value - rowDelta.value,
                    difference.error + rowDelta.error};
      const Expected &slope = slopes[0][at];
      double spread =
          slope.high - slope.low + std::abs(slopes[1][at].value - slope.value);
      block.probs[i * width + j] = factor.value == 0 ? factor : p;
      block.gradients[i * width + j] =
          times(times(p, difference), {slope.value, spread});
    }
  }
  return block;
}

} // namespace ckc::reference
