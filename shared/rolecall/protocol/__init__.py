"""The records that are sent and stored: messages, plans, tasks, results and jobs. None does any I/O."""
