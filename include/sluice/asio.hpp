#pragma once

// Waiting as operations of Boost.Asio. CMake target: sluice::asio.

#include <sluice/adapters/asio.hpp>
