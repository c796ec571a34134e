#pragma once

// A client that follows its provider's limit. It needs only the standard library.

#include <sluice/base/needs_cpp20.hpp>

#include <sluice/upstream/upstream.hpp>
