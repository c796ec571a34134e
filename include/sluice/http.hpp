#pragma once

// The HTTP middleware, free of any framework. It needs the system's socket headers.

#include <sluice/base/needs_cpp20.hpp>

#include <sluice/http/address_ranges.hpp>
#include <sluice/http/client_identifier.hpp>
#include <sluice/http/field_writer.hpp>
#include <sluice/http/framework.hpp>
#include <sluice/http/middleware.hpp>
#include <sluice/http/options.hpp>
