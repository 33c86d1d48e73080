"""The internal reader, with the keywords of the public functions."""

from sklearn_aggmetrics import _input


def read_data(y_true, y_pred, **keywords):
    return _input.read_data(y_true, y_pred, _input.Options.read(keywords))


def read_scores(y_true, y_score, **keywords):
    return _input.read_scores(y_true, y_score, _input.Options.read(keywords))
