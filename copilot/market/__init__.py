"""What the market knows: measures, periods and companies. Nothing here calculates or fetches."""
