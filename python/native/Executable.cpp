//===- Executable.cpp - A program loaded on a device ----------------------===//

#include "Executable.h"

#include "ckc/Runtime/Gpu.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ckc::python {

static Arguments toArguments(const Manifest &manifest,
                             const std::vector<Argument> &values) {
  if (values.size() != manifest.parameters.size())
    throw InputError("'", manifest.name, "' takes ", manifest.parameters.size(),
                     " arguments, not ", values.size());
  Arguments arguments;
  for (size_t i = 0; i < values.size(); ++i) {
    const Parameter &parameter = manifest.parameters[i];
    if (parameter.type == ArgType::F32)
      arguments.floats[parameter.name] =
          static_cast<float>(std::get<double>(values[i]));
    else if (parameter.type == ArgType::Ptr)
      arguments.pointers[parameter.name] = std::get<int64_t>(values[i]);
    else
      arguments.sizes[parameter.name] = std::get<int64_t>(values[i]);
  }
  return arguments;
}

Executable::Executable(std::shared_ptr<SharedDevice> device,
                       const Program &program)
    : shared(std::move(device)), manifest(program.manifest) {
  const DeviceInfo &info = shared->device->info();
  if (info.backend != "emulator" && !targetRunsOn(manifest.target, info.target))
    throw WrongDevice("'" + manifest.name + "' is for " + manifest.target +
                      ", but the GPU is " + info.target + "; compile for that");
  // A GPU's driver may compile as it loads, so threads load side by side.
  DeviceUse use(*shared->device);
  std::unique_lock lock(shared->mutex, std::defer_lock);
  if (!info.isHardware)
    lock.lock();
  module = shared->device->load(program.codeObject);
}

Launcher::Launcher(const std::shared_ptr<Executable> &executable,
                   const std::vector<Argument> &values)
    : Launcher(executable, toArguments(executable->manifest, values).sizes) {}

/// An address that has any alignment that a kernel may need.
constexpr DevicePtr kPlaceholder = 1 << 20;

Launcher::Launcher(const std::shared_ptr<Executable> &executable,
                   const Sizes &sizes)
    : executable(executable),
      workspaceSize(ckc::workspaceBytes(executable->manifest, sizes)),
      checkOverlap(executable->manifest, sizes, workspaceSize),
      plans(executable->manifest), integers(sizes) {
  Arguments placeholders = {.sizes = sizes,
                            .workspace = workspaceSize ? kPlaceholder : 0};
  for (Parameter &parameter : plans.parameters) {
    bool isEmpty = false;
    if (const TensorInfo *tensor = parameter.anyTensor()) {
      arrays.push_back(
          {parameter.name, TensorLayout(*tensor, sizes), tensor->written});
      isEmpty = arrays.back().layout.end == 0;
    }
    parameter.tensor = parameter.reversedTensor = std::nullopt;
    placeholders.pointers[parameter.name] = isEmpty ? 0 : kPlaceholder;
    placeholders.floats[parameter.name] = 0;
  }
  launches = prepareLaunches(plans, placeholders);
  findSlots(choosePlan(plans, sizes));
}

void Launcher::findSlots(const Plan &plan) {
  const std::vector<Parameter> &parameters = executable->manifest.parameters;
  auto indexOf = [&](const std::string &name) -> size_t {
    return std::ranges::find(parameters, name, &Parameter::name) -
           parameters.begin();
  };
  for (size_t index = 0; const Launch &launch : launches) {
    size_t map = 0;
    for (const KernelArg &arg :
         std::ranges::find(plan.kernels, launch.kernel, &Kernel::name)->args) {
      if (arg.map && launch.config.tensorMaps[map++].address != 0)
        slots.push_back({index, indexOf(arg.map->base), map - 1, arg.type});
      else if (!arg.value &&
               (arg.type == ArgType::Ptr || arg.type == ArgType::F32))
        slots.push_back({index, indexOf(arg.name), arg.offset, arg.type});
    }
    ++index;
  }
}

Arguments Launcher::bind(const std::vector<Argument> &values,
                         DevicePtr workspace) const {
  Arguments arguments = toArguments(executable->manifest, values);
  arguments.workspace = workspace;
  checkOverlap(arguments);
  return arguments;
}

std::vector<Launch> Launcher::prepare(const std::vector<Argument> &values,
                                      DevicePtr workspace) const {
  if (Arguments arguments = bind(values, workspace);
      arguments.sizes != integers)
    return prepareLaunches(plans, arguments);
  std::vector<Launch> filled = launches;
  for (const auto &[index, parameter, place, type] : slots) {
    Launch &launch = filled[index];
    if (type == ArgType::F32) {
      auto number = static_cast<float>(std::get<double>(values[parameter]));
      std::memcpy(&launch.arguments[place], &number, sizeof number);
      continue;
    }
    DevicePtr address = parameter < values.size()
                            ? std::get<int64_t>(values[parameter])
                            : workspace;
    if (type == ArgType::Ptr)
      std::memcpy(&launch.arguments[place], &address, sizeof address);
    else
      launch.config.tensorMaps[place].address += address - kPlaceholder;
  }
  return filled;
}

void Launcher::launch(const std::vector<Argument> &values, DevicePtr workspace,
                      uintptr_t stream) const {
  std::vector<Launch> filled = prepare(values, workspace);
  SharedDevice::Lock lock(*executable->shared);
  enqueue(*executable->module, filled, std::bit_cast<Stream>(stream));
}

void Launcher::runOnHostMemory(const std::vector<Argument> &values) const {
  Arguments arguments = bind(values, /*workspace=*/0);
  SharedDevice::Lock lock(*executable->shared);
  Device &device = *executable->shared->device;
  DeviceCopies copies(device, arrays, arguments);
  std::vector<Argument> onDevice = values;
  for (size_t i = 0; const Parameter &each : executable->manifest.parameters) {
    if (each.type == ArgType::Ptr)
      onDevice[i] = static_cast<int64_t>(copies.arguments().pointer(each.name));
    ++i;
  }
  DeviceBuffer workspace;
  if (workspaceSize != 0)
    workspace = DeviceBuffer(device, workspaceSize, "workspace");
  enqueue(*executable->module, prepare(onDevice, workspace.get()));
  device.synchronize(nullptr);
  copies.copyBack();
}

} // namespace ckc::python
