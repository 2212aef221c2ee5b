// Runs the 8-bit L2 kernel on 12,288 pairs, so that an emulator can count its instructions.
//
//     byte_kernel COLUMNS PASSES
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "nearmost/detail/scan/quantized/panels.hpp"

int main(int count, char** arguments) {
  if (count != 3) return 2;
  using Panels = nearmost::detail::Panels<nearmost::detail::ByteProducts>;
  constexpr std::size_t rows = 1024;
  const std::size_t columns = std::stoul(arguments[1]);
  nearmost::Buffer<std::uint8_t> bytes(Panels::size_for(rows, columns));
  std::ranges::fill(bytes, 1);
  const std::vector<std::int8_t> codes(nearmost::detail::code_stride(columns), 1);
  std::vector<Panels::Record> records(rows / Panels::rows);
  std::vector<std::uint32_t> numbers(records.size());
  std::vector<Panels::Query> queries(
      12, {.codes = codes.data(), .records = records.data(), .panels = numbers.data()});
  for (int pass = std::stoi(arguments[2]); pass > 0; --pass)
    Panels(bytes, columns).compare({0, records.size()}, queries);
}
