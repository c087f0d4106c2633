"""Works out whose fault it is that turns fail: the history's, or the setup's. It is no stage, and holds no rule."""
