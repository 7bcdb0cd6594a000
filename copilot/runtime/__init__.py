"""What a run works with: its tables, budget and events, and the services that outlive it."""
