"""What a report is made of: its options, its desks, the valuation behind its view, and its pages."""
