"""From version 1.10, scikit-learn's scorers and estimators request weights without being told."""

import sklearn

_SETTING = "enable_metadata_auto_requests"
HAS_AUTO_REQUESTS = _SETTING in sklearn.get_config()
NO_AUTO_REQUESTS = {_SETTING: False} if HAS_AUTO_REQUESTS else {}
