// Counts what the library allocates. Its Buffer is counted too, by its shared_ptr's control block.
#include <cstddef>
#include <cstdlib>
#include <new>

// Unused here: a definition that lacked `inline` would fail to link.
#include <nearmost/nearmost.hpp>

std::size_t allocations = 0;

void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
