"""A stacked LSTM classifier in PyTorch, on one core."""

import math
from collections.abc import Callable

import torch
from torch import nn

from pdm_core.lstm import Examples, Lstm

torch.set_num_threads(1)
torch.set_flush_denormal(True)  # as TensorFlow does
torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports much of the library


class Classifier(nn.Module):
    def __init__(self, settings: Lstm, inputs: int, classes: int) -> None:
        super().__init__()
        units = settings.units
        if len(set(units)) == 1 and not settings.relu and not settings.dropout:
            self.layers = nn.ModuleList([nn.LSTM(inputs, units[0], len(units))])
        else:
            self.layers = nn.ModuleList(map(nn.LSTM, (inputs, *units), units))
        self.between = nn.Sequential(
            nn.ReLU() if settings.relu else nn.Identity(), nn.Dropout(settings.dropout)
        )
        self.head = nn.Linear(units[-1], classes)
        # Keras's starting weights, from which these networks learn sooner than from PyTorch's.
        for name, weight in self.named_parameters():
            if "weight_hh" in name:
                nn.init.orthogonal_(weight)
            elif "weight" in name:
                nn.init.xavier_uniform_(weight)
            else:
                nn.init.zeros_(weight)
                if "bias_ih" in name:
                    nn.init.ones_(weight.chunk(4)[1])

    def forward(self, sequences: torch.Tensor) -> torch.Tensor:
        steps = sequences.transpose(0, 1)
        for layer in self.layers:
            steps = self.between(layer(steps)[0])
        return self.head(steps[-1])


def fit(
    settings: Lstm,
    training: Examples,
    validation: Examples,
    seed: int = 0,
    after_epoch: Callable[[dict[str, float]], None] = lambda measured: None,
) -> float:
    """Returns the last validation accuracy."""
    torch.manual_seed(seed)
    inputs, held_inputs = (torch.from_numpy(part.sequences) for part in (training, validation))
    labels, held = (torch.from_numpy(part.targets).argmax(1) for part in (training, validation))
    model = Classifier(settings, inputs.shape[2], training.targets.shape[1])
    rate = settings.learning_rate
    optimizer = (
        torch.optim.Adam(model.parameters(), rate, eps=1e-7, fused=True)
        if settings.optimizer == "adam"
        else torch.optim.RMSprop(model.parameters(), rate, alpha=0.9, foreach=True)
    )
    lowest, lowest_epoch = math.inf, 0
    for epoch in range(settings.epochs):
        model.train()
        for rows in torch.randperm(len(labels)).split(settings.batch_size):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(inputs[rows]), labels[rows]).backward()
            optimizer.step()
        model.eval()
        with torch.inference_mode():
            outputs = model(held_inputs)
            loss = nn.functional.cross_entropy(outputs, held).item()
            accuracy = (outputs.argmax(1) == held).float().mean().item()
        after_epoch({"val_loss": loss, "val_accuracy": accuracy})
        if loss < lowest:
            lowest, lowest_epoch = loss, epoch
        elif settings.patience and epoch - lowest_epoch >= settings.patience:
            break
    return accuracy
