"""R's syntax trees as pandas. What a step becomes depends on the values that it meets."""
