# SPDX-License-Identifier: MIT

shapes_sources = files()
