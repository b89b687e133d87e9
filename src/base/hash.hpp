#pragma once

#include <cstdint>

namespace harker {

/// Spreads a key over all 64 bits, the same on every machine: one step of SplitMix64.
/// Free flags depend on it, so it must never change.
constexpr std::uint64_t scramble(std::uint64_t key) {
  key += 0x9e3779b97f4a7c15;
  key = (key ^ (key >> 30)) * 0xbf58476d1ce4e5b9;
  key = (key ^ (key >> 27)) * 0x94d049bb133111eb;
  return key ^ (key >> 31);
}

/// A number from 0 to below 1 that looks random but depends on the key alone: for repeatable sampling.
constexpr double hashed_fraction(std::uint64_t key) {
  return static_cast<double>(scramble(key) >> 11) * 0x1p-53;
}

}  // namespace harker
