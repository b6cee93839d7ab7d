"""Turn a U-Net that reads 2 × 2 elements at a time into one that reads 4 × 4 of a finer grid.

It begins by drawing much what it drew before, so that training need only add the detail.

python scripts/refine_model.py runs/release runs/refined.safetensors
"""

import sys

import torch
from torch.nn import functional as F

from topogan.inference.model_file import read_model, save_model
from topogan.inference.predictor import KIND
from topogan.networks.generator import Generator

source, target = sys.argv[1:]
details, weights = read_model(source, KIND)
stem = weights["network.stem.weight"].repeat_interleave(2, 2).repeat_interleave(2, 3)
# A support or a load marks one layer of elements on any grid, and so half as much of the area.
marks = [name.startswith(("support", "load")) for name in details["channels"]]
shares = torch.tensor([0.5 if is_mark else 0.25 for is_mark in marks])
weights["network.stem.weight"] = stem * shares[:, None, None]
for name in ("network.head.weight", "network.head.bias"):
    patches = weights[name].reshape(4, -1).T.reshape(-1, 1, 2, 2)
    finer = F.interpolate(patches, scale_factor=2, mode="bilinear")
    weights[name] = finer.reshape(-1, 16).T.reshape(16, *weights[name].shape[1:])
details["architecture"]["patch"] = 4
details["trained_on"]["elements"] *= 4
generator = Generator(details["architecture"], len(details["channels"]))
generator.load_state_dict(weights)
save_model(target, KIND, generator, details)
