"""Knows a record by its digest, so that one which has not changed is neither mapped nor looked up."""
