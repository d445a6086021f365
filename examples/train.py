"""A training loop with two common mistakes. Try `gpuwhy run python examples/train.py`, and then with --fixed."""

import sys

import torch
from torch import nn

is_fixed = "--fixed" in sys.argv
model = nn.Sequential(*(nn.Sequential(nn.Linear(2048, 2048), nn.ReLU()) for _ in range(4)), nn.Linear(2048, 10)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
batches = [(torch.randn(4096, 2048), torch.randint(10, (4096,))) for _ in range(4)]
if is_fixed:
    batches = [(inputs.pin_memory(), labels.pin_memory()) for inputs, labels in batches]

total = 0.0
for inputs, labels in batches * 15:
    inputs, labels = inputs.to("cuda", non_blocking=is_fixed), labels.to("cuda", non_blocking=is_fixed)
    loss = nn.functional.cross_entropy(model(inputs), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    total += loss.detach() if is_fixed else loss.item()
print(f"mean loss {total / 60:.3f}")
