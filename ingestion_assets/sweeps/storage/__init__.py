"""What a sweep writes: rows, history, quarantine, retirements and its own record."""
