// The options of the passes, with the fields of their target, as one Python class.
#pragma once

#include <nanobind/nanobind.h>

namespace torch_layout {

void defineOptions(nanobind::module_ &module);

} // namespace torch_layout
