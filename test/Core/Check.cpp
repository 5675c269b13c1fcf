#include "Check.h"

#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

namespace torch_layout::test {
namespace {

std::vector<std::pair<const char *, void (*)()>> &tests() {
  static std::vector<std::pair<const char *, void (*)()>> all;
  return all;
}

} // namespace

bool addTest(const char *name, void (*body)()) noexcept {
  tests().emplace_back(name, body);
  return true;
}

void check(bool holds, std::source_location where) {
  if (!holds)
    throw std::logic_error(std::string(where.file_name()) + ":" + std::to_string(where.line()));
}

} // namespace torch_layout::test

int main() {
  int failures = 0;
  for (auto [name, body] : torch_layout::test::tests()) {
    try {
      body();
    } catch (const std::exception &error) {
      std::cout << "FAILED " << name << ": " << error.what() << "\n";
      ++failures;
    }
  }
  std::cout << torch_layout::test::tests().size() << " tests of Core, " << failures << " failed\n";
  return failures == 0 ? 0 : 1;
}
