"""Writes the TorchScript models of the tests into this folder. Each takes rows of 6 features, and gives 3 scores."""

import io
import zipfile
from pathlib import Path

import torch
from torch import nn

HERE = Path(__file__).parent


def tied() -> nn.Module:
    first, second = nn.Linear(6, 6), nn.Linear(6, 6)
    second.weight = first.weight
    return nn.Sequential(first, nn.Tanh(), second, nn.Tanh(), nn.Linear(6, 3))


def normalised() -> nn.Module:
    return nn.Sequential(nn.Linear(6, 5), nn.BatchNorm1d(5), nn.Tanh(), nn.Linear(5, 3))


def save(module: torch.jit.ScriptModule, name: str) -> None:
    """Leaves out the debugging records, which hold the paths of this PyTorch's files."""
    whole = io.BytesIO()
    torch.jit.save(module, whole)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(HERE / name, "w") as target:
        for entry in source.namelist():
            if not entry.endswith(".debug_pkl"):
                target.writestr(zipfile.ZipInfo(entry), source.read(entry))


def main() -> None:
    torch.manual_seed(0)
    save(torch.jit.script(tied()), "tied.pt")
    save(torch.jit.script(normalised()), "running-statistics.pt")
    save(torch.jit.trace(normalised().eval(), torch.rand(2, 6)), "fixed-statistics.pt")


if __name__ == "__main__":
    main()
