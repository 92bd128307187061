"""Problems with a variable t ≥ ‖w‖, which any solver can take as a short series of ordinary ones."""
