"""Settings of the `nsibf` detector."""

from typing import Literal

from pydantic import Field

from plantwatch.settings import Duration, Settings

Score = Literal["filter", "reconstruction", "prediction"]


class NsibfSettings(Settings):
    """`type = "nsibf"`."""

    score: Score = "filter"
    """The filter's Mahalanobis distance, or the networks' plain error, to compare it with."""
    stack: int = Field(1, ge=1, le=256)
    """Steps joined into one measurement. The filter runs once for each stack."""
    history: int = Field(8, ge=1, le=1024)
    """Steps of sensors and actuators that the LSTM reads."""
    state: int | None = Field(None, ge=1, le=128)
    """The size of the hidden state. Default: that of a measurement, up to 24."""
    lstm_units: int = Field(32, ge=1, le=512)
    """The width of each LSTM layer."""
    lstm_layers: int = Field(1, ge=1, le=4)
    """How many LSTM layers there are."""
    dense_units: int = Field(64, ge=1, le=1024)
    """The width of each hidden layer of the encoder, the transition and the decoder."""
    dense_layers: int = Field(1, ge=1, le=4)
    """How many hidden layers each of those has."""
    epochs: int = Field(40, ge=1, le=10_000)
    """Passes over the history, each of at most 16,384 windows. The best one is kept."""
    accuracy: float = Field(0.001, gt=0, lt=1)
    """The share of a sensor's reading that is not trusted, as rounding may change it."""
    seed: int = Field(0, ge=0)
    """The same seed and history give the same model."""
    search: Duration = 0
    """Time to spend trying other network sizes, such as "10min". A trial under way is finished."""
