"""The likelihood of counts between thresholds, on arrays alone."""
