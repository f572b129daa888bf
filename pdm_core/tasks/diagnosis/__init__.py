"""Which fault a raw signal shows: the stacked-LSTM paper, and our recipes beside it."""
