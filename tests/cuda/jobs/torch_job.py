"""Trains a small network from a fixed seed, and prints its losses and its allocator's own counts."""

import json
import os

import torch

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
torch.use_deterministic_algorithms(True)
torch.manual_seed(1)
model = torch.nn.Sequential(torch.nn.Linear(256, 1024), torch.nn.GELU(), torch.nn.Linear(1024, 1)).cuda()
inputs = torch.randn(4096, 256).cuda()
losses = []
for _ in range(20):
    loss = (model(inputs) - inputs[:, :1]).square().mean()
    with torch.no_grad():
        for weight, slope in zip(
            model.parameters(), torch.autograd.grad(loss, model.parameters()), strict=True
        ):
            weight.sub_(slope, alpha=0.01)
    losses.append(loss.item())
print(json.dumps({"result": losses, "held_bytes": torch.cuda.memory_reserved(), "sent_bytes": inputs.nbytes}))
