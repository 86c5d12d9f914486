"""How far the gaps could move an answer: bounds, the estimate along delta, and the tipping point."""
