"""What the sweeps are for: offers across suppliers, and the moves of prices."""
