//===- Executable.h - A program loaded on a device ------------------------===//

#pragma once

#include "HostArrays.h"
#include "ckc/Driver/Compiler.h"
#include "ckc/Runtime/DeviceUse.h"
#include "ckc/Runtime/Overlap.h"

#include <mutex>
#include <variant>

namespace ckc::python {

/// A device that several threads may use.
struct SharedDevice {
  explicit SharedDevice(std::unique_ptr<Device> device)
      : device(std::move(device)) {}
  ~SharedDevice() { abandonIfLost(*device, device); }

  /// Gives one thread exclusive use of the device.
  struct Lock {
    explicit Lock(SharedDevice &shared)
        : use(*shared.device), lock(shared.mutex) {}

    DeviceUse use;
    std::scoped_lock<std::mutex> lock;
  };

  std::unique_ptr<Device> device;
  std::mutex mutex;
};

struct Executable {
  Executable(std::shared_ptr<SharedDevice> device, const Program &program);
  ~Executable() { abandonIfLost(*shared->device, module); }

  std::shared_ptr<SharedDevice> shared;
  Manifest manifest;
  std::unique_ptr<Module> module;
};

/// An address or an integer, or a float.
using Argument = std::variant<int64_t, double>;

/// An executable at fixed sizes. Its launches are made once, and each call only
/// fills in its addresses and floats, unless it brings other integers. The
/// caller vouches for the arrays' sizes and alignment. `values` are in the
/// order of the program's parameters. Thread-safe.
class Launcher {
public:
  /// Only the sizes among `values` count. Throws `SizeError` if they break the
  /// program's requirements.
  Launcher(const std::shared_ptr<Executable> &executable,
           const std::vector<Argument> &values);

  uint64_t workspaceBytes() const { return workspaceSize; }

  /// All that `launch` does before it calls the device.
  std::vector<Launch> prepare(const std::vector<Argument> &values,
                              DevicePtr workspace) const;

  /// Queues the program on memory of the device, and does not wait.
  void launch(const std::vector<Argument> &values, DevicePtr workspace,
              uintptr_t stream) const;

  /// Runs the program on host memory, which is copied there and back.
  void runOnHostMemory(const std::vector<Argument> &values) const;

private:
  Launcher(const std::shared_ptr<Executable> &executable, const Sizes &sizes);

  /// Where a launch holds an address or a float.
  struct Slot {
    size_t launch;
    /// The parameter's index. One past the last stands for the workspace.
    size_t parameter;
    /// The offset in the argument block, or the index of a tensor map.
    size_t place;
    ArgType type;
  };
  void findSlots(const Plan &plan);

  /// Names the values, and checks their overlap.
  Arguments bind(const std::vector<Argument> &values,
                 DevicePtr workspace) const;

  std::shared_ptr<Executable> executable;
  uint64_t workspaceSize;
  OverlapCheck checkOverlap;
  std::vector<HostArray> arrays;
  /// The manifest without its tensors, whose addresses may then overlap.
  Manifest plans;
  /// The launches for these integers, with `kPlaceholder` for every address.
  Sizes integers;
  std::vector<Launch> launches;
  std::vector<Slot> slots;
};

} // namespace ckc::python
