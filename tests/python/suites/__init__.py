# SPDX-License-Identifier: MIT
"""Programs to compare with eager PyTorch. A case is a function that returns (model, inputs)."""
