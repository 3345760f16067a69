//===- IssueBound.cpp - A pipelined loop's cycles, by the rules of issue --===//
//
// These formulas approximate what the cycle model (docs/cycles.md) finds for
// the code that the passes make, without making it. All figures are cycles.
// The shares are round numbers fitted to that model, and not to hardware;
// `bench/cycle_ranking.py` shows what a change to them does.
//
//===----------------------------------------------------------------------===//

#include "IssueBound.h"

namespace ckc {
namespace {

/// One instruction's turn; an LDS read that nothing hides; a barrier, with its
/// wait; and the scalar instructions and the branch of an iteration.
constexpr double kTurn = 4, kLdsLatency = 90, kBarrier = 40, kLoopControl = 70;

/// The largest of the times, and a little more where others come close to it:
/// the norm of order 8.
Time compete(llvm::ArrayRef<Time> parts) {
  Time result = overlap(parts, 0);
  double sum = 0;
  for (const Time &part : parts) {
    double square = part.cycles * part.cycles / (result.cycles * result.cycles);
    sum += square * square * square * square;
  }
  result.cycles *= std::sqrt(std::sqrt(std::sqrt(sum)));
  return result;
}

/// One iteration of one workgroup.
class Iteration {
public:
  Iteration(const WaveWork &counted, const Schedule &schedule,
            const Target &target)
      : work(counted), schedule(schedule), target(target),
        timing(*target.issue), waves(real(schedule.waves)),
        wavesPerSimd(real(ceilDiv(schedule.waves, target.simdsPerUnit))),
        loadsToLds(schedule.stages == 3 && schedule.slots > 1 &&
                   !schedule.isPingPong() && work.avoidableWrites > 0) {
    if (loadsToLds) {
      work.ldsWrites -= work.avoidableWrites;
      work.writtenBytes -= work.avoidableBytes;
    }
  }

  /// How long a wave keeps its vector pipe, and how long its LDS writes hold
  /// it.
  double vectorPipe() const {
    return work.matrix * real(timing.matrixIssueCycles) + work.vectorCycles;
  }
  double writing() const {
    return work.ldsWrites * kTurn + work.writtenBytes / real(target.waveSize);
  }

  /// How long all the waves keep LDS, and the path to L2.
  double lds() const {
    // Writes use only 32 banks.
    constexpr double kWriteBytesPerCycle = 128;
    return waves * (work.readBytes / real(target.ldsBytesPerCycle) +
                    work.writtenBytes / kWriteBytesPerCycle);
  }
  double transfer(double lineBytes) const {
    return waves * lineBytes / real(timing.missBytesPerCycle);
  }

  /// With the compute unit to itself.
  Time alone() const {
    Time compute = schedule.isPingPong() ? pingPong() : interleaved();
    double loading = transfer(work.lineBytes),
           latency = real(timing.missLatency);
    // A loop of one stage, and an inner loop, wait for each trip's loads.
    if (schedule.stages == 1)
      return {compute.cycles + loading + latency, Bound::Latency};
    if (work.innerTrips > 0)
      return compete(
          {{compute.cycles + 2 * latency, compute.bound},
           {loading + (work.innerTrips + 1) * latency, Bound::Latency}});
    // Loads to LDS all start after one barrier, and must end before the next.
    if (loadsToLds) {
      constexpr double kUnhiddenShare = 0.3;
      compute.cycles += std::max(0.0, loading - window());
      return overlap({compute, {loading + latency, Bound::Latency}},
                     kUnhiddenShare);
    }
    // A load to registers has a whole iteration. It queues behind some of the
    // others, and may have to go as far as a busy DRAM.
    constexpr double kQueued = 0.3, kWarm = 1.2, kCold = 3;
    return compete({compute,
                    {loading, Bound::Cache},
                    {(kWarm + kCold * work.coldShare) * latency +
                         kQueued * loading + writing(),
                     Bound::Latency}});
  }

private:
  /// How long the loads that can be in flight take to arrive.
  double window() const {
    return real(timing.windowBytes) / real(timing.missBytesPerCycle);
  }

  Time interleaved() const {
    // A lone wave's write shows if it outlasts a matrix instruction's shadow.
    double shadow = work.matrixCycles / work.matrix - kTurn;
    double exposed = wavesPerSimd > 1
                         ? 0
                         : std::max(0.0, writing() - work.ldsWrites * shadow);
    double issue = kTurn * (work.matrix + work.ldsReads + 2 * work.loads) +
                   writing() + work.vectorCycles + kLoopControl;
    Time time = compete(
        {{work.matrixCycles * wavesPerSimd + exposed, Bound::Matrix},
         {std::max(issue, vectorPipe() * wavesPerSimd), Bound::Instructions},
         {lds(), Bound::Lds}});

    // The waves of a workgroup keep in step, and so stall together. These
    // shares of their other work leave the matrix pipe idle.
    constexpr double kOfChained = 0.75, kOfVector = 0.15, kOfLds = 0.05;
    time.cycles +=
        wavesPerSimd * (kOfChained * work.chainedCycles +
                        kOfVector * (work.vectorCycles - work.chainedCycles)) +
        kOfLds * lds() * (wavesPerSimd - 1) +
        (work.chainedCycles > 0 ? 2 * kLdsLatency : 0) +
        kBarrier * (schedule.slots > 1 ? 2 : 3);

    // Two SIMDs share a bus to LDS.
    double copying =
        writing() * std::min(waves, 2.0) * wavesPerSimd + 2 * kLdsLatency;
    if (schedule.stages < 3) {
      // The copies and the first reads overlap no dot.
      time.cycles += 2 * copying + lds() / real(work.slices);
    } else if (schedule.slots == 1) {
      // The copies overlap only the last slice, so the loads come in a burst.
      double burst =
          transfer(work.lineBytes) - window() + real(timing.missLatency);
      double slice = work.matrixCycles * wavesPerSimd / real(work.slices);
      time.cycles += std::max(0.0, std::max(copying, 2 * burst) - slice);
    }
    return time;
  }

  Time pingPong() const {
    Time half = work.chainedCycles > 0 ? chainedPhases() : memoryPhases();
    return {2 * half.cycles, half.bound};
  }

  /// One wave's dots, beside the other's work between its dots.
  Time chainedPhases() const {
    constexpr double kHandOver = 100, kWaits = 300;
    Time time = compete({{work.matrixCycles + kHandOver, Bound::Matrix},
                         {vectorPipe() + kWaits, Bound::Instructions}});
    // Half of the waves read in a phase, and reach little more than half of
    // LDS's rate.
    constexpr double kOfLds = 0.85;
    time = overlap({time, {kOfLds * lds(), Bound::Lds}}, 0);
    // With one slot, the writes need phases of their own.
    time.cycles += schedule.slots == 1 ? writing() + 6 * kBarrier : 0;
    return time;
  }

  /// One wave's dots, beside the other's memory accesses.
  Time memoryPhases() const {
    double phases =
        real(countPingPongPhases(std::lround(work.matrixCycles), work.slices));
    // An operand's narrow loads all queue for L1 in one of the phases.
    constexpr double kNarrowLoad = 15;
    double others = work.vectorCycles + 2 * kTurn * work.loads + kLoopControl +
                    phases * phases * kNarrowLoad * work.extraLoads;
    double memory = lds() / 2 + others + phases * kLdsLatency;
    constexpr double kUnhiddenShare = 0.01, kSerialShare = 0.97;
    double cycles = std::max(work.matrixCycles + kUnhiddenShare * memory,
                             kSerialShare * memory);
    if (schedule.slots == 1) {
      // The last phase of dots is halved, to cover the writes too.
      double cover = work.matrixCycles / phases / 2;
      double reads = waves / 2 * work.readBytes / real(target.ldsBytesPerCycle);
      cycles = work.matrixCycles + kBarrier;
      for (double accesses : {reads / phases, 2 * writing()})
        cycles += std::max(0.0, accesses + others / 2 + kLdsLatency - cover);
    }
    constexpr double kNearlyBusy = 1.1;
    return {cycles, cycles > kNearlyBusy * work.matrixCycles ? Bound::Lds
                                                             : Bound::Matrix};
  }

  WaveWork work;
  const Schedule &schedule;
  const Target &target;
  const IssueTiming &timing;
  double waves, wavesPerSimd;
  bool loadsToLds;
};

} // namespace

Time estimateIssueBound(const WaveWork &work, const WaveEpilogue &epilogue,
                        int64_t iterations, int64_t workgroups,
                        const Schedule &schedule, const Target &target) {
  Iteration iteration(work, schedule, target);
  double steps = real(iterations), latency = real(target.issue->missLatency);
  double ownWaves = real(ceilDiv(schedule.waves, target.simdsPerUnit));
  double loads = iteration.transfer(work.lineBytes),
         stores = iteration.transfer(epilogue.lineBytes);

  // A third stage loads twice before the loop, and again past its end. Under
  // ping-pong, half of the waves start late.
  constexpr double kStart = 500;
  Time life = iteration.alone();
  double prologue =
      kStart + latency + loads +
      (schedule.stages == 3 ? 2 * (latency + iteration.writing()) : 0) +
      (schedule.isPingPong() ? life.cycles / 2 : 0);
  life.cycles = prologue + life.cycles * steps +
                std::max(epilogue.vectorCycles * ownWaves, stores) / 2;
  if (workgroups == 1)
    return life;

  // Workgroups do not keep in step, but still collide: each further wave slows
  // the others, and a share of its other work is lost to the matrix pipe.
  constexpr double kSlowdown = 0.03, kLostShare = 0.4, kStalls = 100;
  double count = real(workgroups),
         waves =
             real(ceilDiv(workgroups * schedule.waves, target.simdsPerUnit));
  life.cycles *= 1 + kSlowdown * (waves - ownWaves);
  double matrix = work.matrixCycles * steps,
         vector = iteration.vectorPipe() * steps + epilogue.vectorCycles;
  double others =
      epilogue.vectorCycles + steps * (work.vectorCycles + iteration.writing() +
                                       kStalls + work.ldsReads * kTurn / 2);
  return compete({life,
                  {waves * (std::max(matrix, vector) + kLostShare * others),
                   matrix > vector ? Bound::Matrix : Bound::Instructions},
                  {count * steps * iteration.lds(), Bound::Lds},
                  {count * (steps * loads + stores), Bound::Cache}});
}

} // namespace ckc
