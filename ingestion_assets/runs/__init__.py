"""What the runs of both jobs share: pauses, failures and lateness."""
