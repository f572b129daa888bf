"""Figures from "Optimization of Design Parameters in LSTM Model for Predictive Maintenance"."""

STAGE_ACCURACY = 0.9814

# Table 4: mean training and validation accuracy of the stage model, by features.
SUBSETS = {
    frozenset(names.split()): accuracies
    for names, accuracies in {
        "kurtosis": (0.8043, 0.7946),
        "skewness": (0.8188, 0.7950),
        "crest_factor": (0.7432, 0.7113),
        "waveform_entropy": (0.8341, 0.8296),
        "kurtosis skewness": (0.8703, 0.8678),
        "kurtosis crest_factor": (0.8654, 0.8642),
        "kurtosis waveform_entropy": (0.8987, 0.8413),
        "skewness crest_factor": (0.8422, 0.8063),
        "skewness waveform_entropy": (0.9011, 0.8710),
        "crest_factor waveform_entropy": (0.9237, 0.8823),
        "kurtosis skewness crest_factor": (0.9568, 0.9234),
        "kurtosis skewness waveform_entropy": (0.9612, 0.9175),
        "kurtosis crest_factor waveform_entropy": (0.9301, 0.8958),
        "skewness crest_factor waveform_entropy": (0.8939, 0.8813),
    }.items()
}

# Table 5: the best figure of each study that the paper compares itself with.
OTHER_STUDIES = {
    "Ali et al., fuzzy ARTMAP": 0.7420,
    "Zhang et al., LSTM": 0.9312,
    "Yu, k-NN": 0.9722,
    "Roy et al., random forest": 0.9824,
    "Zhou et al., CNN": 0.9858,
}
