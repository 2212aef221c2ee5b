// The checksum of a saved index.
#pragma once

#include "nearmost/detail/core/parallel.hpp"

namespace nearmost::detail {

using Bytes = std::span<const std::byte>;

static_assert(std::endian::native == std::endian::little && sizeof(std::size_t) == 8,
              "saved indexes are read in place, which takes a little-endian 64-bit machine");

/// Calls use(piece) on consecutive pieces that are each quick to read or write.
template <class Byte, class Use>
void for_pieces(std::span<Byte> bytes, Job& job, const Use& use) {
  constexpr std::size_t max_size = 1U << 21U;
  for (std::size_t first = 0; first < bytes.size(); first += max_size) {
    job.checkpoint();
    use(bytes.subspan(first, std::min(max_size, bytes.size() - first)));
  }
}

/// XXH64 with seed 0, of one or more bytes, padded with zeros to a multiple of 64.
inline std::uint64_t checksum(Bytes bytes, Job& job) {
  constexpr std::uint64_t p1 = 0x9E3779B185EBCA87;
  constexpr std::uint64_t p2 = 0xC2B2AE3D27D4EB4F;
  constexpr std::uint64_t p3 = 0x165667B19E3779F9;
  constexpr std::uint64_t p4 = 0x85EBCA77C2B2AE63;
  const auto mix = [](std::uint64_t lane, std::uint64_t word) {
    return std::rotl(lane + word * p2, 31) * p1;
  };
  std::array<std::uint64_t, 4> lanes{p1 + p2, p2, 0, 0 - p1};
  const auto absorb = [&](const std::byte* block, std::size_t size) {
    std::array<std::uint64_t, 8> words{};
    std::memcpy(words.data(), block, size);
    for (std::size_t i = 0; i < words.size(); ++i) lanes[i % 4] = mix(lanes[i % 4], words[i]);
  };
  for_pieces(bytes, job, [&](Bytes piece) {
    for (; piece.size() >= 64; piece = piece.subspan(64)) absorb(piece.data(), 64);
    if (!piece.empty()) absorb(piece.data(), piece.size());
  });
  std::uint64_t sum = std::rotl(lanes[0], 1) + std::rotl(lanes[1], 7) + std::rotl(lanes[2], 12) +
                      std::rotl(lanes[3], 18);
  for (const std::uint64_t lane : lanes) sum = (sum ^ mix(0, lane)) * p1 + p4;
  sum += round_up(bytes.size(), 64);
  sum = (sum ^ (sum >> 33U)) * p2;
  sum = (sum ^ (sum >> 29U)) * p3;
  return sum ^ (sum >> 32U);
}

}  // namespace nearmost::detail
