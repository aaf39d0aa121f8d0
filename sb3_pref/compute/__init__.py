"""Arithmetic shared by the reward networks, the fast policies and the offline learners."""
