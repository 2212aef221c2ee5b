// A folder that lasts for one test.
#pragma once

#include <filesystem>
#include <fstream>
#include <random>
#include <string>

struct ScratchFolder {
  ScratchFolder() { create_directory(path); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { remove_all(path); }

  void write(const std::string& name, const std::string& text) const {
    create_directories((path / name).parent_path());
    std::ofstream(path / name) << text << '\n';
  }

  std::filesystem::path path = std::filesystem::temp_directory_path() /
                               ("nearmost-" + std::to_string(std::random_device{}()));
};
