#pragma once

namespace sluice {

/// The library's version. CMakeLists.txt reads these three lines, so they are its only source.
inline constexpr int version_major = 2;
inline constexpr int version_minor = 0;
inline constexpr int version_patch = 0;

}  // namespace sluice
