#pragma once

// Waiting as operations of Boost.Asio. CMake target: sluice::asio.

#include <sluice/base/needs_cpp20.hpp>

#include <sluice/adapters/asio.hpp>
