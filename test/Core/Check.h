// A test needs only a name and conditions, so building the tests downloads nothing.
#pragma once

#include <source_location>

namespace torch_layout::test {

bool addTest(const char *name, void (*body)()) noexcept;

/// Ends the current test unless `holds`.
void check(bool holds, std::source_location where = std::source_location::current());

} // namespace torch_layout::test

#define TEST(name)                                                                                           \
  void name();                                                                                               \
  [[maybe_unused]] const bool name##Added = addTest(#name, name);                                            \
  void name()
