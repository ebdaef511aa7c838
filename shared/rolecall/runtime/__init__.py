"""What running a task takes, on a worker or a manager: its lease, journal, model calls and agent loop."""
