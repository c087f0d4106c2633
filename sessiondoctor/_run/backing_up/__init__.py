"""The steps of `backup` besides the copying."""
