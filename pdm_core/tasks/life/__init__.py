"""Remaining life: a quantile LSTM on finished lives, scored on bearings that it has not seen."""
