#pragma once

// All of a service's limits. An HTTP middleware takes one in the place of a limiter.

#include <sluice/base/needs_cpp20.hpp>

#include <sluice/policy/detail/policy_judge.hpp>
#include <sluice/policy/policy.hpp>
