# SPDX-License-Identifier: MIT
"""Real files at the compiler's door: from the oldest PyTorch, re-zipped, huge, or no .pt2."""

import shutil
import zipfile

import muntin
import pytest
import torch
from support import assert_close, command, compile_plain, run_file, traced
from torch import nn
from torch_2_10 import record

OLD = record.FOLDER / "dynamic.pt2"


def test_a_file_from_pytorch_2_10(tmp_path):
    refusal = command("compile", OLD, "-o", "m.mun", "--shape", "x=9x2x7x5", cwd=tmp_path, status=1)
    assert "fit: x=8x2x6x5" in refusal.stderr
    command("compile", OLD, "-o", "m.mun", "--shape", "x=3x2x8x5", cwd=tmp_path)
    compiled, model = muntin.load(tmp_path / "m.mun"), record.Model().requires_grad_(False)
    for x in torch.randn(2, 3, 2, 8, 5):
        assert_close(compiled(x), model(x))


def test_unpacked_renamed_and_zipped_again(tmp_path):
    with zipfile.ZipFile(OLD) as archive:
        archive.extractall(tmp_path / "in")
    (tmp_path / "in/dynamic").rename(tmp_path / "in/modèle 2")
    (tmp_path / "in/__MACOSX/modèle 2/models").mkdir(parents=True)
    (tmp_path / "in/__MACOSX/modèle 2/models/._model.json").write_text("what Finder adds")
    again = shutil.make_archive(tmp_path / "again", "zip", tmp_path / "in")
    command("compile", OLD, "-o", "first.mun", cwd=tmp_path)
    command("compile", again, "-o", "second.mun", cwd=tmp_path)
    assert (tmp_path / "first.mun").read_bytes() == (tmp_path / "second.mun").read_bytes()


def save_from_the_meta_device(model, path):
    torch.export.save(torch.export.export(model.to("meta"), (torch.ones(2, device="meta"),)), path)


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda model, path: torch.save(model.state_dict(), path), "state_dict"),
        (lambda model, path: traced(model, torch.ones(2)).save(path), "TorchScript"),
        (save_from_the_meta_device, "'weight' was saved without values"),
    ],
)
def test_other_files_are_named(tmp_path, save, cause):
    save(nn.Linear(2, 2), tmp_path / "m.pt2")
    assert cause in command("compile", "m.pt2", "-o", "m.mun", cwd=tmp_path, status=1).stderr


@pytest.mark.full
def test_files_over_4_gib(tmp_path):
    table = torch.empty(1_100_000, 1024)
    model = nn.Sequential(nn.Embedding.from_pretrained(table), nn.Linear(1024, 8))
    rows = torch.tensor([0, 2**19, 2**20, len(table) - 1])
    table[rows] = torch.randn(4, 1024)
    try:
        assert compile_plain(model, (rows,), tmp_path).stat().st_size > 2**32
        assert_close(run_file(tmp_path, (rows,))[1], model(rows).detach())
    finally:
        shutil.rmtree(tmp_path)
