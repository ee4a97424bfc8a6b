"""Writes the files in this folder, which the fuzzer starts from. Needs NumPy and safetensors."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

here = Path(__file__).parent
arrays = {"w": np.arange(6, dtype="f4").reshape(2, 3), "step": np.array(7), "mask": np.array([True, False])}
np.savez(here / "plain.npz", **arrays)
np.savez_compressed(here / "compressed.npz", **arrays)
save_file(arrays, here / "small.safetensors", metadata={"format": "np"})
