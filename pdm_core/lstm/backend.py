"""TensorFlow, set up to train on one core."""

import contextlib
import os
from typing import TypeAlias

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import tensorflow as tf

# One thread per training: the products are too small to share, and sums keep a fixed order.
# TensorFlow refuses if the caller has already used it; training then runs on their threads.
with contextlib.suppress(RuntimeError):
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)

Tensor: TypeAlias = tf.Tensor

__all__ = ["Tensor", "tf"]
