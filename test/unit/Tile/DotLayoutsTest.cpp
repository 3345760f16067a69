//===- DotLayoutsTest.cpp - The layouts of dots ---------------------------===//

#include "Holdings.h"
#include "Instructions.h"

#include "ckc/Tile/DirectDots.h"

namespace ckc::test {
namespace {

using Kind = MatrixInstruction::Kind;

struct Case {
  /// In instructions, or for those within a lane in sixteens.
  int64_t m, n, k;
  WaveGrid waves;
};

/// Single instructions, odd factors, and more waves than there is work for.
constexpr Case kCases[] = {{1, 1, 1, {1, 1}}, {4, 4, 4, {2, 2}},
                           {6, 3, 3, {2, 1}}, {1, 10, 2, {1, 2}},
                           {1, 2, 6, {2, 4}}, {7, 1, 1, {4, 1}}};

template <typename Visit>
void forEachDot(const Visit &visit) {
  forEachInstruction([&](const Target &target, const MatrixInstruction &row) {
    for (Case each : kCases) {
      int64_t unit = std::max<int64_t>(row.size, 16);
      Case dot = {each.m * unit, each.n * unit, each.k * row.k, each.waves};
      SCOPED_TRACE(testing::Message() << dot.m << "x" << dot.n << "x" << dot.k);
      visit(target, row, dot,
            dotLayouts(row, dot.m, dot.n, dot.k, dot.waves, target.waveSize));
    }
  });
}

TEST(DotLayouts, HoldTheirTiles) {
  forEachDot([](const Target &target, const MatrixInstruction &, Case dot,
                const DotLayouts &layouts) {
    int64_t lanes = target.waveSize, waves = dot.waves.m * dot.waves.n;
    EXPECT_TRUE(holdsExactly(layouts.a, {dot.m, dot.k}, lanes, waves));
    EXPECT_TRUE(holdsExactly(layouts.b, {dot.k, dot.n}, lanes, waves));
    EXPECT_TRUE(holdsExactly(layouts.acc, {dot.m, dot.n}, lanes, waves));
  });
}

/// The positions along `dim` that a lane's registers hold.
std::set<int64_t> held(const Layout &layout, int64_t dim, int64_t lane,
                       int64_t wave) {
  std::set<int64_t> positions;
  for (int64_t reg = 0; reg < count(layout.registers); ++reg)
    positions.insert(elementAt(layout, 2, reg, lane, wave)[dim]);
  return positions;
}

/// Lane `i` of a matrix instruction supplies row `i` of A and column `i` of B.
TEST(DotLayouts, PutOperandsWhereTheInstructionTakesThemFrom) {
  forEachDot([](const Target &target, const MatrixInstruction &row, Case dot,
                const DotLayouts &layouts) {
    if (row.isOnTensorCores())
      return;
    int64_t wave = dot.waves.m * dot.waves.n - 1;
    int64_t width = count(row.result.registers);
    for (int64_t lane = 0; lane < target.waveSize; ++lane) {
      ASSERT_EQ(held(layouts.a, 1, lane, wave), held(layouts.b, 0, lane, wave));
      for (int64_t reg = 0; reg < count(layouts.acc.registers); ++reg) {
        Coordinate from =
            row.kind == Kind::Dlops
                ? Coordinate{lane, lane}
                : elementAt(layoutOf(row.result), 2, reg % width, lane);
        // One instruction takes the same registers from every lane.
        Coordinate first = elementAt(layouts.acc, 2, reg - reg % width, 0);
        ASSERT_EQ(
            elementAt(layouts.acc, 2, reg, lane, wave),
            (Coordinate{first[0] + elementAt(layouts.a, 2, 0, from[1], wave)[0],
                        first[1] +
                            elementAt(layouts.b, 2, 0, from[0], wave)[1]}));
      }
    }
  });
}

/// The formulas are those of the PTX manual, for `mma.m16n8k8` to `k32`.
TEST(DotLayouts, TensorCoresGetTheFragmentsOfThePtxManual) {
  forEachInstruction([](const Target &, const MatrixInstruction &row) {
    if (!row.isOnTensorCores())
      return;
    DotLayouts layouts = dotLayouts(row, 16, 16, row.k, {}, 32);
    EXPECT_EQ(layouts.a, layoutOf(row.operand).simplified());
    EXPECT_EQ(layouts.acc, layoutOf(row.result));
    int64_t word = elementsIn(row.type, 4);
    for (int64_t lane = 0; lane < 32; ++lane) {
      int64_t group = lane / 4, inGroup = lane % 4;
      for (int64_t i = 0; i < 4 * word; ++i)
        ASSERT_EQ(
            elementAt(layouts.a, 2, i, lane),
            (Coordinate{group + i / word % 2 * 8,
                        inGroup * word + i % word + i / word / 2 * row.k / 2}));
      for (int64_t i = 0; i < 2 * word; ++i)
        ASSERT_EQ(elementAt(layouts.b, 2, i, lane),
                  (Coordinate{inGroup * word + i % word + i / word * row.k / 2,
                              group}));
      for (int64_t i = 0; i < 4; ++i)
        ASSERT_EQ(elementAt(layouts.acc, 2, i, lane),
                  (Coordinate{group + i / 2 * 8, inGroup * 2 + i % 2}));
    }
  });
}

/// The hardware pairs registers as the usual layouts say, so those must agree
/// on one renaming of K, and one of the columns.
TEST(DotLayouts, ADirectDotOnlyRenamesItsDepthAndItsColumns) {
  forEachInstruction([](const Target &, const MatrixInstruction &row) {
    if (row.kind != Kind::MmaSync)
      return;
    DotLayouts usual = dotLayouts(row, 32, 32, 2 * row.k, {}, 32);
    DotLayouts direct = withAdjacentRuns(usual, row);
    EXPECT_TRUE(direct.a.covers({32, 2 * row.k}));
    EXPECT_TRUE(direct.b.covers({2 * row.k, 32}));
    EXPECT_EQ(direct.a.contiguity(1), elementsIn(row.type, 8));
    EXPECT_EQ(direct.acc.contiguity(1), 4);
    std::map<int64_t, int64_t> rows, depths, columns;
    for (auto [tile, names] :
         {std::pair(&DotLayouts::a, std::array{&rows, &depths}),
          {&DotLayouts::b, {&depths, &columns}},
          {&DotLayouts::acc, {&rows, &columns}}})
      for (int64_t i = 0; i < 32 * count((usual.*tile).registers); ++i) {
        Coordinate from = elementAt(usual.*tile, 2, i / 32, i % 32);
        Coordinate to = elementAt(direct.*tile, 2, i / 32, i % 32);
        for (int dim : {0, 1})
          ASSERT_EQ(names[dim]->emplace(from[dim], to[dim]).first->second,
                    to[dim]);
      }
  });
}

TEST(DotLayouts, AWarpgroupHoldsSixtyFourNeighbouringRows) {
  const Target &target = *TargetId::parse("sm_90a").chip;
  for (WaveGrid waves : {WaveGrid{8, 1}, {4, 2}}) {
    Layout sums =
        dotLayouts(target.instructions[0], 384, 192, 64, waves, 32).acc;
    EXPECT_EQ(fragmentColumns(sums), waves.n == 1 ? 192 : 32);
    for (int64_t wave = 0; wave < 8; ++wave)
      EXPECT_EQ(elementAt(sums, 2, 0, 0, wave)[0], wave % waves.m * 16);
  }
}

TEST(DotLayouts, ASliceOfKHasTheLayoutsOfAShallowDot) {
  forEachDot([](const Target &target, const MatrixInstruction &row, Case dot,
                const DotLayouts &layouts) {
    int64_t depth = dotSliceDepth(row, dot.k);
    ASSERT_EQ(dot.k % depth, 0);
    DotLayouts slice =
        dotLayouts(row, dot.m, dot.n, depth, dot.waves, target.waveSize);
    EXPECT_EQ(layouts.a.truncated(1, depth), slice.a);
    EXPECT_EQ(layouts.b.truncated(0, depth), slice.b);
    EXPECT_EQ(layouts.acc, slice.acc);
  });
}

TEST(DotLayouts, OperandsAreReadSixteenBytesAtATime) {
  forEachArrangedInstruction(
      [](const Target &target, const MatrixInstruction &row) {
        DotLayouts layouts =
            dotLayouts(row, 128, 128, 128, {2, 2}, target.waveSize);
        EXPECT_GE(byteCount(row.type, layouts.a.contiguity(1)), kWidestAccess);
        EXPECT_GE(byteCount(row.type, layouts.b.contiguity(0)), kWidestAccess);
      });
}

TEST(DotLayouts, AResultFeedsTheNextDotWithoutLds) {
  forEachInstruction([](const Target &target, const MatrixInstruction &row) {
    for (int64_t keys : {32, 64, 96, 128}) {
      // Tensor cores give a lane two sums side by side, but take four bytes,
      // or one `f32`.
      if (row.kind == Kind::Dlops || keys % row.k != 0 ||
          (row.isOnTensorCores() && bitWidth(row.type) != 16))
        continue;
      Layout scores =
          dotLayouts(row, 128, keys, 128, {4, 1}, target.waveSize).acc;
      Layout left = dotLayouts(row, 128, 64, keys, {4, 1}, target.waveSize).a;
      // Where both halves of a wave need a whole row, they trade their halves.
      if (row.operand.lanes.back().isCopy())
        EXPECT_TRUE(scores.exchangeFor(left)) << keys;
      else
        EXPECT_TRUE(scores.sameLanes(left)) << keys;
    }
  });
}

} // namespace
} // namespace ckc::test
