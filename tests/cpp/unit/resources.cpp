// The memory check, and reading cgroup limits from a folder that stands in for the root.
#include "nearmost/detail/platform/resources.hpp"

#include <doctest/doctest.h>

#include "scratch_folder.hpp"

namespace resources {

using nearmost::detail::available_memory;
using nearmost::detail::cpu_quota;
using nearmost::detail::infinity;

TEST_CASE("the system's figure for memory admits 64 MiB and refuses 4 PiB") {
  using nearmost::detail::require_memory;
  CHECK_NOTHROW(require_memory(0x1p26, "an array", "use less"));
  CHECK_THROWS_AS(require_memory(0x1p52, "an array", "use less"), nearmost::OutOfMemory);
  CHECK(cpu_quota() >= 1);
}

#ifdef __linux__
TEST_CASE("the CPU quota under cgroup v2 is the tightest on the way up, rounded up") {
  const ScratchFolder root;
  CHECK(cpu_quota(root.path) == infinity);
  root.write("proc/self/cgroup", "0::/pods/one:two");
  root.write("sys/fs/cgroup/pods/one:two/cpu.max", "max 100000");
  CHECK(cpu_quota(root.path) == infinity);
  root.write("sys/fs/cgroup/pods/cpu.max", "200000 100000");
  CHECK(cpu_quota(root.path) == 2);
  root.write("sys/fs/cgroup/pods/one:two/cpu.max", "10000 50000");
  CHECK(cpu_quota(root.path) == 1);
}

TEST_CASE("a container sees its own group at the mount point, whatever its path") {
  const ScratchFolder root;
  SUBCASE("v2") {
    root.write("proc/self/cgroup", "0::/");
    root.write("sys/fs/cgroup/cpu.max", "250000 100000");
  }
  SUBCASE("v1") {
    root.write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/docker/abc");
    root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
    root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
    CHECK(cpu_quota(root.path) == infinity);
    root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "250000");
  }
  CHECK(cpu_quota(root.path) == 3);
}

TEST_CASE("available memory is the least that the machine and each group leave") {
  const ScratchFolder root;
  root.write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 4000 kB\nSwapFree: 1000 kB");
  CHECK(available_memory(root.path) == 5000 * 1024);
  SUBCASE("v2") {
    root.write("proc/self/cgroup", "0::/pods/one");
    root.write("sys/fs/cgroup/pods/one/memory.max", "max");
    root.write("sys/fs/cgroup/pods/memory.max", "3000");
    root.write("sys/fs/cgroup/pods/memory.stat", "anon 700\nfile 1500\nshmem 300\nanon_thp 0");
  }
  SUBCASE("v1") {
    root.write("proc/self/cgroup", "7:memory:/job");
    root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
    root.write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "3000");
    root.write("sys/fs/cgroup/memory/job/memory.stat", "rss 5\ntotal_rss 700\ntotal_shmem 300");
  }
  CHECK(available_memory(root.path) == 2000);
}
#endif

}  // namespace resources
