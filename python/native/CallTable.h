//===- CallTable.h - Calls on PyTorch's tensors that run no Python --------===//

#pragma once

#include "Executable.h"

#include <nanobind/nanobind.h>

namespace ckc::python {

/// Adds the classes `CallTable` and `PreparedCall`.
void bindCallTable(nanobind::module_ &module);

} // namespace ckc::python
