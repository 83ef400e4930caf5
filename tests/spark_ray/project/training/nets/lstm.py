from torch import nn

from . import sizes


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(20, 8)
        self.lstm = nn.LSTM(8, sizes.hidden(), batch_first=True)
        self.score = nn.Linear(sizes.hidden(), 1)

    def forward(self, tokens):
        states, _ = self.lstm(self.embedding(tokens))
        return self.score(states[:, -1]).sigmoid()
