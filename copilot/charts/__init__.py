"""Charts: what one shows (`plot`), and its picture (`drawing`, which loads matplotlib)."""
