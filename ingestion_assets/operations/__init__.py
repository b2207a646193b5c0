"""What the person on call needs: problems, alerts, health and retention."""
