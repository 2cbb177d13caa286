"""IR rewrites for what AMD's chips do in steps, or not at all."""
