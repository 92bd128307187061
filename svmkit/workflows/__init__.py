"""Work made of many fits: tuning, auditing, comparing and evaluating."""
