"""From a recipe and rows to fitted planes: pose the problems, solve them, and collect a predictor."""
