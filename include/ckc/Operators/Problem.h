//===- Problem.h - Operators, and the problems that they pose -------------===//
//
// An operator is described once, in its own folder, by an `Operator` and a
// subclass of `Problem`. Flags, help, problem lists, the C API, Python, tuning,
// random sweeps, bundles and the reference page all work from that description.
// Nothing here needs LLVM. docs/adding-an-operator.md is the guide.
//
//===----------------------------------------------------------------------===//

#pragma once

#include "ckc/Operators/Data.h"
#include "ckc/Operators/Reference.h"
#include "ckc/Operators/Tensors.h"
#include "ckc/Runtime/Manifest.h"

#include <variant>

namespace ckc {

class Conditions;
class FlagList;
class Problem;
class RandomFlags;

/// A problem's tensors by name.
using Views = std::map<std::string, reference::View>;

/// Flags by their names without dashes. One that takes no value maps to "".
using FlagValues = std::map<std::string, std::string>;

struct Operator {
  /// What command lines call it.
  std::string_view name;
  /// For the reference page: what it computes, and the flags of an example.
  std::string_view summary, example;
  /// Returns a problem whose flags are still to be read.
  std::unique_ptr<Problem> (*create)();
  /// Draws the flags of a small problem. They need not be valid together.
  void (*drawFlags)(RandomFlags &random);
  /// The sizes that grow in large problems, and so decide among schedules.
  std::string_view scalingSizes;
  /// For a gradient: the forward operator, and the input that it is taken for.
  std::string_view forward, withRespectTo;
};

#define CKC_OPERATOR(Name) extern const Operator k##Name;
#include "lib/Operators/Registry.def"

std::span<const Operator *const> allOperators();
std::vector<std::string> operatorNames();
/// Throws `InputError`, listing the operators, if there is no such one.
const Operator &findOperator(std::string_view name);

/// What a run puts in a tensor unless the user says otherwise.
using Filling = std::variant<harness::Distribution,
                             std::shared_ptr<const reference::Array>>;

/// An operator with values for its flags.
class Problem {
public:
  virtual ~Problem() = default;
  virtual const Operator &kind() const = 0;
  virtual std::unique_ptr<Problem> clone() const = 0;

  /// Ties each flag to its field, in the order in which they are printed.
  virtual void describe(FlagList &flags) = 0;
  /// States what the sizes must satisfy. Throws `InputError` for other faults.
  virtual void check(Conditions &conditions) const = 0;
  /// In the order of the program's parameters: operands, fused tensors, index
  /// tensors, results.
  virtual std::vector<TensorSpec> tensors() const = 0;

  // The rest needs fixed sizes.

  /// The floating-point operations that count towards TFLOP/s, and the type of
  /// their operands.
  virtual double flop() const = 0;
  virtual DataType multipliedType() const = 0;
  virtual bool allowsTf32() const { return false; }

  /// Lets the shapes of the user's input files settle flags that `given` lacks.
  using Shapes = std::map<std::string, std::vector<int64_t>>;
  virtual void adaptToFiles(const Shapes &files, const FlagValues &given) = 0;
  /// By name. A tensor that is left out gets the operands' distribution.
  virtual std::map<std::string, Filling> defaultData(int64_t seed) const = 0;
  /// By name, the inputs that follow from the others in `views`, as a forward
  /// pass's results do. A run uses them unless the user gives those inputs.
  using DerivedData =
      std::map<std::string, std::shared_ptr<const reference::Array>>;
  virtual DerivedData derivedData(Views views, std::string_view target) const {
    return {};
  }
  /// Marks, by axes 0 and 2 of an input, the rows that the result must not
  /// depend on. A run fills them with NaN. `includesMasked` adds those that
  /// belong to the problem, but that a mask hides.
  virtual std::map<std::string, std::vector<bool>>
  unusedRows(Views views, bool includesMasked) const {
    return {};
  }

  /// The right answers on `target`. `isRandom` tells whether a tensor's
  /// elements are independent draws. Throws `InputError` for bad index tensors.
  using IsRandom = std::function<bool(const std::string &)>;
  virtual std::unique_ptr<reference::Reference>
  reference(Views views, std::string_view target,
            const IsRandom &isRandom) const = 0;

  /// For random sweeps: perhaps adds `--init` flags with extreme values, and
  /// some of the operator's own schedule keys.
  virtual void drawData(RandomFlags &random) const = 0;
  virtual void drawSchedule(RandomFlags &random) const = 0;
};

/// Gives `Derived`, a subclass of `Base`, its `kind`, `clone` and `create`.
template <typename Derived, const Operator &Kind, typename Base = Problem>
class ProblemOf : public Base {
public:
  static std::unique_ptr<Problem> create() {
    return std::make_unique<Derived>();
  }
  const Operator &kind() const override { return Kind; }
  std::unique_ptr<Problem> clone() const override {
    return std::make_unique<Derived>(static_cast<const Derived &>(*this));
  }
};

/// A size of a problem that may be `dyn`.
struct NamedSize {
  /// What the program's parameter is called when it is.
  std::string name;
  Size size;
  /// I32, or I64 for a stride.
  ArgType type;
};

std::vector<NamedSize> listSizes(const Problem &problem);

/// The sizes that are `dyn`, in the order of the program's parameters. They
/// follow the tensors.
std::vector<NamedSize> runTimeParameters(const Problem &problem);

/// A copy in which the named sizes are `dyn`; `all` names every one.
std::unique_ptr<Problem> makeDynamic(const Problem &problem,
                                     const std::vector<std::string> &names);

/// A condition on sizes that are `dyn`, for launchers to check.
struct Condition {
  enum class Relation : uint8_t { AtMost, MultipleOf };

  Size lhs;
  Relation relation;
  Size rhs;
  std::string message;

  /// In the syntax of a manifest's formulas.
  std::string str() const;
};

/// Throws `InputError`, with the numbers that disagree, unless the fixed sizes
/// and the types make sense. Returns the checks that must wait for run time.
std::vector<Condition> validate(const Problem &problem);

/// The tensors of a problem whose sizes are fixed, over these arrays.
Views viewsOf(const Problem &problem, const reference::Arrays &arrays);

} // namespace ckc
