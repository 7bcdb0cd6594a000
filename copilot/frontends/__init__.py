"""The command, the batch runner and the servers. Each consumes the one stream of events and holds no logic."""
