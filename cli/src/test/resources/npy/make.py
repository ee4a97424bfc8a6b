"""Writes the fixtures beside it with NumPy: CASE-RANK.npy for three ranks, and CASE-all.npy from numpy.concatenate."""

import warnings
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
warnings.simplefilter("ignore")


def numbers(shape, dtype, start=0):
    return (np.arange(np.prod(shape)) + start).reshape(shape).astype(dtype)


def records(rows, dtype):
    array = np.zeros(rows, dtype)
    for i, name in enumerate(array.dtype.names):
        array[name] = numbers(array[name].shape, "i4", 10 * rows + i).astype(array[name].dtype)
    return array


fortran = np.asfortranarray
padded = {"names": ["a", "b"], "formats": [">i2", "<f8"], "offsets": [0, 8], "itemsize": 24}
nested = [(("title", "it's"), ">i2", (2,)), ("π", [("x", "S3"), ("y", ">c8")], (2,))]
CASES = {
    "versions": [numbers((n, 3), "f4", 10 * n) for n in (2, 0, 5)],
    "fortran": [fortran(numbers((n, 3, 2), "i2", 100 * n)) for n in (4, 1, 3)],
    "hollow": [fortran(numbers((n, 3), "u1", 20 * n)) for n in (4, 0, 3)],
    "orders": [fortran(numbers((3, 2, 4), "i4")), numbers((2, 2, 4), "i4", 50), fortran(numbers((2, 2, 4), ">i4", 90))],
    "swapped": [numbers((2,), ">c16", 1) * 1j, numbers((3,), ">c16", 7), numbers((1,), ">c16", 4)],
    "strings": [np.array(["a", "ü"]), np.array(["three", "😀"], ">U5"), np.array(["xy"])],
    "times": [numbers((n,), "M8[ms]", n) for n in (1, 2, 3)],
    "padded": [records(n, padded) for n in (1, 2, 3)],
    "nested": [records(n, nested) for n in (2, 1, 0)],
    "empty": [np.zeros((0, 4), bool)] * 3,
}

for case, shards in CASES.items():
    for rank, shard in enumerate(shards):
        with open(HERE / f"{case}-{rank}.npy", "wb") as file:
            np.lib.format.write_array(file, shard, (rank + 1, 0) if case == "versions" else None)
    np.save(HERE / f"{case}-all.npy", np.concatenate([np.load(HERE / f"{case}-{rank}.npy") for rank in range(3)]))

np.save(HERE / "scalar.npy", np.float32(1))
np.save(HERE / "objects.npy", np.array([None, 1]))
np.save(HERE / "doubles.npy", numbers((2, 3), "f8"))
np.save(HERE / "wider.npy", numbers((2, 4), "f4"))
