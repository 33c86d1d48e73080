"""What a tuning estimator must find: the thresholds of ``tune_rule``, with their score."""

import sklearn_aggmetrics as agg

_OF_THE_CHOICE = ("at_least", "at_most", "confidence_level")


def tuned_threshold(y, scores, measure, operator="binary", **options):
    rule = agg.tune_rule(y, scores, measure, operator, **options)
    data = {name: value for name, value in options.items() if name not in _OF_THE_CHOICE}
    value = agg.score(y, scores, measure, operator, threshold=rule.thresholds, **data)
    return agg.BestThreshold(rule.thresholds, value, rule.pos_label)
