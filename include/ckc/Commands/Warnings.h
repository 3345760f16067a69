//===- Warnings.h - What the tools say of a problem that they accept ------===//

#pragma once

#include "ckc/Operators/Problem.h"

namespace ckc {

/// What a user should know before relying on the problem's results on `target`.
/// Empty if there is nothing.
std::string findWarning(const Problem &problem, std::string_view target);

/// Prints a warning on standard error, unless it is empty or this process has
/// printed it before.
void warnOnce(const std::string &warning);

} // namespace ckc
